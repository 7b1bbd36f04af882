package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// The bounds of a chat message.
const (
	maxChatLines = 10
	maxChatLine  = 200
	// maxChatRefusals is how many refusals are listed beside a full list of findings.
	maxChatRefusals = 3
)

// inertInChat keeps a name from ending the code block, and from making a mention or a link in Slack or Mattermost.
var inertInChat = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "&", "＆", "@", "@\u200b", "://", ":\u200b//", "www.", "www\u200b.")

// Chat is a short message about the new or changed findings, worst first, and the refusals. It is "" if there are none.
func Chat(r *result.Result) string {
	var news []report.Finding

	count := map[string]int{}

	for _, b := range worstFirst(r) {
		for _, f := range b.Findings {
			if mark := novelty(f); mark != "" {
				count[mark]++
				news = append(news, f)
			}
		}
	}

	slices.SortStableFunc(news, func(a, b report.Finding) int { return cmp.Or(bySeverityAlone(a, b), gravity(b)-gravity(a)) })

	lines := chatEntries(entriesOf(news, r.Targets))

	refused := Refusals(r.Report)
	if most := max(maxChatRefusals, maxChatLines-len(lines)); len(refused) > most {
		refused = append(refused[:most], "and "+plural(len(refused)-most, "more refusal"))
	}

	if lines = append(lines, refused...); len(lines) == 0 {
		return ""
	}

	// The labels are what tells one cluster's message from another's.
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		lines = append(lines, key+"="+r.Labels[key])
	}

	for i, line := range lines {
		lines[i] = inertInChat.Replace(printable.Clip(printable.Line(line), maxChatLine))
	}

	return fmt.Sprintf("driftaudit: %d new, %d changed, %s.\n```\n%s\n```", count["new"],
		count["changed"], plural(len(r.Refusals), "refusal"), strings.Join(lines, "\n"))
}

// chatEntries lists the first entries, and counts the rest by their owners.
func chatEntries(entries []entry) (lines []string) {
	listed := min(len(entries), maxChatLines)

	for _, e := range entries[:listed] {
		lead := novelty(e.Finding) + ", " + string(e.Severity)
		if e.Owner != "" {
			lead += ", for " + e.Owner
		}

		target, _ := result.ParseTarget(e.Target)
		line := fmt.Sprintf("%s, in %s: %s (%s)", lead, targetNamed(e.Target), e.place(target.Namespace), e.Kinds())

		if e.isOfRevision() {
			line += fmt.Sprintf(", with %s", plural(len(e.Counted), "change"))
		}

		lines = append(lines, line)
	}

	if listed == len(entries) {
		return lines
	}

	// The owners keep the order of their worst findings.
	var owners []string

	count := map[string]int{}

	for _, e := range entries[listed:] {
		if count[e.Owner]++; count[e.Owner] == 1 && e.Owner != "" {
			owners = append(owners, e.Owner)
		}
	}

	rest := fmt.Sprintf("and %d more", len(entries)-listed)
	for _, owner := range owners {
		rest += fmt.Sprintf(", %d for %s", count[owner], owner)
	}

	return append(lines, rest)
}
