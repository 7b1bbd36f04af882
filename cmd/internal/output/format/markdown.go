package format

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// maxMarkdown keeps the page within the 65,536 characters of a pull request comment.
const maxMarkdown = 58000

var (
	// Markup, HTML, table cells, mentions, issue numbers and emoji all start with one of these.
	markup   = regexp.MustCompile("[\\\\`*_\\[\\]<>|#&~!$]")
	autolink = strings.NewReplacer("@", "@&#8203;", "://", ":&#8203;//", "www.", "www&#8203;.")
)

func md(s string) string { return autolink.Replace(markup.ReplaceAllString(printable.Line(s), `\$0`)) }

// markdown is a page that is being written.
type markdown struct {
	strings.Builder
	// leftOut counts the lines about the new source's changes that did not fit.
	leftOut int
}

func (m *markdown) isFull() bool { return m.Len() > maxMarkdown }

func (m *markdown) paragraph(text string) {
	m.WriteString("\n" + md(printable.Clip(text, 2000)) + "\n")
}

func (m *markdown) heading(text string) { m.WriteString("\n### " + md(text) + "\n") }

func (m *markdown) row(cells ...string) {
	for _, c := range cells {
		m.WriteString("| " + md(c) + " ")
	}

	m.WriteString("|\n")
}

// table writes as many rows as fit, and gives the number of those that do not.
func (m *markdown) table(titles []string, rows [][]string) (left int) {
	m.WriteString("\n")
	m.row(titles...)
	m.WriteString(strings.Repeat("|---", len(titles)) + "|\n")

	for i, cells := range rows {
		if m.isFull() {
			return len(rows) - i
		}

		m.row(cells...)
	}

	return 0
}

func (m *markdown) didNotFit(count int, noun string) {
	if count > 0 {
		m.paragraph(plural(count, "more "+noun) + " did not fit here; the JSON report has them all.")
	}
}

func writeMarkdown(w io.Writer, r *result.Result, _ Options) error {
	m := &markdown{}
	blocks := worstFirst(r)
	notes := r.Notes

	fmt.Fprintf(&m.Builder, "## driftaudit: %s\n", md(Summary(r.Report)))

	if lead := previewLead(r.Report); lead != "" {
		m.paragraph(lead)
	}

	if looksBack(r) {
		m.paragraph(changesLead(r.Report) + ".")
	}

	for _, line := range caveats(r.Report) {
		m.paragraph(line)
	}

	m.goneTargets(r.Targets)

	if len(r.Refusals) > 0 {
		m.heading("Could not measure")
		m.WriteString("\n")

		for _, lines := range refusals(r.Report) {
			m.WriteString("- " + md(strings.Join(lines, " ")) + "\n")
		}
	}

	m.findings(blocks, knowsAges(r.Report))

	for _, b := range blocks {
		m.sourceChanges(b)
	}

	m.didNotFit(m.leftOut, "change")

	notes = slices.DeleteFunc(slices.Clone(notes), isSourceChange)

	if !r.Since.IsZero() {
		m.history(r.Report, blocks)

		notes = slices.DeleteFunc(notes, isInHistory)
	}

	m.WriteString("\n")

	for i, step := range r.Steps {
		fmt.Fprintf(&m.Builder, "%d. %s\n", i+1, md(step))
	}

	m.notes(notes)

	fmt.Fprintf(&m.Builder, "%s audited on %s. %s\n", plural(len(r.Targets), "target"), r.AuditedAt.Format(minutes),
		md(printable.Clip(strings.Join(coverage(r.Coverage), " "), 2000)))

	_, err := io.WriteString(w, m.String())

	return err
}

func (m *markdown) goneTargets(targets []report.Target) {
	var names []string

	for _, t := range targets {
		if since := whenGone(t); since != "" {
			names = append(names, TargetName(t)+" "+since)
		}
	}

	if len(names) > 0 {
		m.paragraph("Gone: " + strings.Join(names, ", ") + ".")
	}
}

func (m *markdown) findings(blocks []result.Block, withAges bool) {
	// The ages come before the advice, which is the last and the longest column.
	cells := func(age string, others ...string) []string {
		if withAges {
			return slices.Insert(others, len(others)-1, age)
		}

		return others
	}

	left := 0

	for _, b := range blocks {
		if len(b.Findings) == 0 || m.isFull() {
			left += len(b.Findings)
			continue
		}

		var rows [][]string

		for _, group := range sharingAdvice(entriesOf(b.Findings, b.Targets)) {
			for i, e := range group {
				advice := e.Advice
				if i > 0 {
					advice = asAbove
				}

				rows = append(rows, cells(openFor(e.Finding, b.TargetAuditedAt()), string(e.Severity),
					strings.TrimSpace(novelty(e.Finding)+" "+e.Kinds()), e.Title(b.Targets[0].Namespace),
					strings.TrimSpace(e.What()+" "+e.Count()), e.Who(), e.Outcome(), withOwner(e.Owner, advice)))
			}
		}

		m.heading(targetTitle(b.Targets[0]))
		left += m.table(cells("Open for", "Severity", "Finding", "Object", "What", "Written by", "Next deploy", "Advice"), rows)
	}

	m.didNotFit(left, "finding")
}

func (m *markdown) sourceChanges(b result.Block) {
	changes, folded := sourceChanges(b.Notes)
	if len(changes) == 0 && folded == "" {
		return
	}

	var lines []string

	for _, c := range changes {
		lines = append(lines, "- **"+md(objectName(c.object, b.Targets[0].Namespace))+"** "+md(c.remark()))

		for _, field := range c.fields {
			lines = append(lines, "  - "+field.verb+" "+md(field.path))
		}
	}

	if !m.isFull() {
		m.heading("What the new source changes in " + TargetName(b.Targets[0]))
		m.WriteString("\n")
	}

	for ; len(lines) > 0 && !m.isFull(); lines = lines[1:] {
		m.WriteString(strings.TrimRight(lines[0], " ") + "\n")
	}

	if folded != "" && !m.isFull() {
		m.paragraph(folded)
	}

	m.leftOut += len(lines)
}

func (m *markdown) history(r report.Report, blocks []result.Block) {
	if lines := unauditedRevisions(blocks); len(lines) > 0 {
		m.paragraph("Not audited: " + strings.Join(lines, "; ") + ".")
	}

	var rows [][]string
	for _, n := range resolvedFindings(r) {
		rows = append(rows, []string{string(n.Severity), place(n, n.Object.Namespace), targetNamed(n.Target),
			n.FirstSeen.Format(minutes), n.ResolvedAt.Format(minutes), openFor(n, n.ResolvedAt)})
	}

	if len(rows) > 0 {
		m.heading("Resolved")
		m.didNotFit(m.table([]string{"Severity", "What", "Target", "First seen", "Resolved", "Open for"}, rows), "resolved finding")
	}
}

func (m *markdown) notes(notes []report.Finding) {
	if len(notes) == 0 || m.isFull() {
		return
	}

	var rows [][]string

	for _, group := range groupBy(notes, noteText) {
		why := noteText(group[0])

		for _, n := range group {
			rows = append(rows, []string{noteKind(n), objectName(n.Object, ""), what(n), why})
			why = asAbove
		}
	}

	fmt.Fprintf(&m.Builder, "\n<details><summary>%s</summary>\n", plural(len(notes), "note"))
	m.didNotFit(m.table([]string{"Note", "Object", "What", "Why"}, rows), "note")
	m.WriteString("\n</details>\n\n")
}

// asAbove stands in a row for the advice of the row before it.
const asAbove = "As in the row above."

func withOwner(owner, advice string) string {
	if owner == "" {
		return advice
	}

	return "For " + owner + ": " + advice
}
