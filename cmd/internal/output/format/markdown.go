package format

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// maxMarkdown keeps the page within the 65,536 characters of a pull request comment.
const maxMarkdown = 60000

var (
	// Markup, HTML, table cells, mentions, issue numbers and emoji all start with one of these.
	markup   = regexp.MustCompile("[\\\\`*_\\[\\]<>|#&~!$]")
	autolink = strings.NewReplacer("@", "@&#8203;", "://", ":&#8203;//", "www.", "www&#8203;.")
)

func md(s string) string { return autolink.Replace(markup.ReplaceAllString(printable.Line(s), `\$0`)) }

func writeMarkdown(w io.Writer, r *result.Result, _ Options) error {
	var b strings.Builder
	row := func(cells ...string) {
		for _, c := range cells {
			b.WriteString("| " + md(c) + " ")
		}
		b.WriteString("|\n")
	}
	table := func(titles ...string) {
		b.WriteString("\n")
		row(titles...)
		b.WriteString(strings.Repeat("|---", len(titles)) + "|\n")
	}
	fmt.Fprintf(&b, "## driftaudit: %s\n", md(Summary(r.Report)))

	if lead := previewLead(r.Report); lead != "" {
		b.WriteString("\n" + lead + "\n")
	}

	if r.Compared {
		b.WriteString("\n" + changesLead(r.Report) + ".\n")
	}

	for _, line := range caveats(r.Report) {
		b.WriteString("\n" + md(printable.Clip(line, 2000)) + "\n")
	}

	if len(r.Refusals) > 0 {
		b.WriteString("\n### Could not measure\n\n")

		for _, lines := range refusals(r.Report) {
			b.WriteString("- " + md(strings.Join(lines, " ")) + "\n")
		}
	}

	left := 0
	for _, block := range worstFirst(r) {
		if len(block.Findings) == 0 || b.Len() > maxMarkdown {
			left += len(block.Findings)
			continue
		}
		fmt.Fprintf(&b, "\n### %s\n", md(targetTitle(block.Targets[0])))
		table("Severity", "Finding", "Object", "What", "Written by", "Next deploy", "Advice")

		for _, f := range block.Findings {
			if b.Len() > maxMarkdown {
				left++
				continue
			}
			row(string(f.Severity), strings.TrimSpace(novelty(f)+" "+kindOf(f)),
				objectName(shownObject(f), block.Targets[0].Namespace), what(f), who(f), outcome(f), withOwner(f))
		}
	}

	if left > 0 {
		fmt.Fprintf(&b, "\n%s did not fit here; the JSON report has them all.\n", plural(left, "more finding"))
	}
	b.WriteString("\n")

	for i, step := range r.Steps {
		fmt.Fprintf(&b, "%d. %s\n", i+1, md(step))
	}

	if len(r.Notes) > 0 && b.Len() < maxMarkdown {
		fmt.Fprintf(&b, "\n<details><summary>%s</summary>\n", plural(len(r.Notes), "note"))
		table("Note", "Object", "What", "Why")

		for _, n := range r.Notes {
			if b.Len() < maxMarkdown {
				row(string(n.Type), objectName(n.Object, ""), what(n), noteText(n))
			}
		}
		b.WriteString("\n</details>\n\n")
	}
	fmt.Fprintf(&b, "%s audited on %s. %s\n", plural(len(r.Targets), "target"), r.AuditedAt.Format(minutes),
		md(printable.Clip(strings.Join(coverage(r.Coverage), " "), 2000)))
	_, err := io.WriteString(w, b.String())

	return err
}

func withOwner(f report.Finding) string {
	if f.Owner == "" {
		return f.Advice
	}

	return "For " + f.Owner + ": " + f.Advice
}
