package format

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
)

// The bounds of a chat message.
const (
	maxChatLines = 10
	maxChatLine  = 200
)

// inertInChat keeps a name from ending the code block, and from making a mention or a link in Slack or Mattermost.
var inertInChat = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "&", "＆", "@", "@\u200b", "://", ":\u200b//", "www.", "www\u200b.")

// Chat is a short message about the refusals and the new or changed findings. It is "" if there are none.
func Chat(r *result.Result) string {
	lines := Refusals(r.Report)
	count := map[string]int{}

	for _, b := range worstFirst(r) {
		for _, f := range b.Findings {
			if mark := novelty(f); mark != "" {
				count[mark]++
				lines = append(lines, fmt.Sprintf("%s, %s, in %s: %s (%s)", mark, f.Severity,
					TargetName(b.Targets[0]), place(f, b.Targets[0].Namespace), kindOf(f)))
			}
		}
	}

	if len(lines) == 0 {
		return ""
	}

	if more := len(lines) - maxChatLines; more > 0 {
		lines = append(lines[:maxChatLines], fmt.Sprintf("and %d more", more))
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
