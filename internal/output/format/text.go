package format

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// ANSI styles.
const (
	plain  = ""
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
)

var (
	severityStyles = map[report.Severity]string{report.High: red, report.Medium: yellow, report.Low: faint}
	verdictStyles  = map[report.Verdict]string{report.Clean: green, report.Drift: yellow, report.Refused: red}
)

// cell is a piece of a line. All text reaches the page through one, and is escaped there.
type cell struct{ style, text string }

type page struct {
	strings.Builder
	color bool
	// advice holds each sentence once; findings refer to it by number.
	advice []string
}

// maxColumn is the widest that one long name can make a column.
const maxColumn = 52

// rows writes lines whose cells are aligned.
func (p *page) rows(indent string, rows ...[]cell) {
	var widths []int
	for _, row := range rows {
		for i := range row {
			row[i].text = printable.Line(row[i].text)
			if i == len(widths) {
				widths = append(widths, 0)
			}

			if i < len(row)-1 {
				widths[i] = max(widths[i], min(utf8.RuneCountInString(row[i].text), maxColumn))
			}
		}
	}

	for _, row := range rows {
		line := indent
		for i, c := range row {
			gap := strings.Repeat(" ", 2+max(0, widths[i]-utf8.RuneCountInString(c.text)))
			if p.color && c.style != plain && c.text != "" {
				c.text = "\x1b[" + c.style + "m" + c.text + "\x1b[0m"
			}

			if widths[i] > 0 || i == len(row)-1 {
				line += c.text + gap
			}
		}
		p.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}

func (p *page) line(indent, style, text string) { p.rows(indent, []cell{{style, text}}) }

func (p *page) heading(text string) {
	if p.Len() > 0 {
		p.WriteString("\n")
	}
	p.line("", bold, text)
}

func writeText(w io.Writer, r *result.Result, o Options) error {
	p := &page{color: o.Color}

	var quiet [][]cell
	for _, b := range r.Blocks() {
		switch {
		case len(b.Targets) == 0 || r.Trace != nil:
		case len(r.Targets) > 1 && len(b.Findings)+len(b.Notes) == 0:
			quiet = append(quiet, []cell{{verdictStyles[b.Verdict], string(b.Verdict)}, {plain, targetTitle(b.Targets[0])}})
		default:
			p.target(b)
		}
	}

	if len(quiet) > 0 {
		p.heading("Nothing found in")
		p.rows("  ", quiet...)
	}
	p.strays(r)
	p.managers(r.Managers)
	p.trace(r.Trace)
	p.numbered("Safe order", "%d.", r.Steps)
	p.numbered("What to do", "[%d]", p.advice)

	if len(r.Refusals) > 0 {
		p.heading("Could not measure")

		for _, line := range slices.Concat(refusals(r.Report)...) {
			p.line("  ", plain, line)
		}
	}

	if r.Trace != nil && r.Verdict == report.Clean {
		_, err := io.WriteString(w, p.String())
		return err
	}
	p.WriteString("\n")

	for _, line := range coverage(r.Coverage) {
		p.line("", faint, line)
	}

	if !r.OutOfDateSince.IsZero() {
		p.line("", yellow, "Out of date: an audit on "+r.OutOfDateSince.Format(minutes)+" was refused.")
	}

	if r.Truncated {
		p.line("", faint, "The report was cut to fit a size limit; its counts are whole.")
	}
	p.line("", verdictStyles[r.Verdict], "Verdict: "+Summary(r.Report))
	_, err := io.WriteString(w, p.String())

	return err
}

func (p *page) target(b result.Block) {
	t := b.Targets[0]

	title := targetTitle(t)
	if weak := slices.DeleteFunc(slices.Clone(t.Evidence), func(e string) bool { return e == "release-record" || e == "manifests" }); len(weak) > 0 {
		title += " (fields judged by " + strings.Join(weak, " and ") + ")"
	}
	p.heading(title)

	rows := make([][]cell, len(b.Findings))
	for i, f := range b.Findings {
		rows[i] = p.finding(f)
	}
	// Rows are aligned across the target, and then dealt out under their objects.
	body := &page{color: p.color}
	body.rows("    ", rows...)

	lines, last := strings.SplitAfter(body.String(), "\n"), ""
	for i, f := range b.Findings {
		if name := objectName(f.Object, t.Namespace); name != last {
			p.WriteString("\n")
			p.line("  ", bold, name)
			last = name
		}
		p.WriteString(lines[i])
	}
	p.notes(b.Notes, t.Namespace)
}

func (p *page) finding(f report.Finding) []cell {
	if f.Type.Info().OwnAdvice {
		words := slices.DeleteFunc([]string{f.Path, f.Advice, strings.TrimSpace(newMark(f))}, func(s string) bool { return s == "" })
		return []cell{{severityStyles[f.Severity], string(f.Severity)}, {plain, kindOf(f)}, {plain, strings.Join(words, "  ")}}
	}

	n := slices.Index(p.advice, f.Advice)
	if n < 0 {
		n, p.advice = len(p.advice), append(p.advice, f.Advice)
	}

	var remarks []string
	if f.New {
		remarks = append(remarks, "new")
	}

	if f.Shadows != "" {
		remarks = append(remarks, "shadows "+f.Shadows)
	}

	if f.OnUpgrade != "" {
		remarks = append(remarks, forecast(f))
	}

	return []cell{
		{severityStyles[f.Severity], string(f.Severity)}, {plain, kindOf(f)}, {bold, what(f)}, {plain, who(f)},
		{faint, strings.TrimSpace(fmt.Sprintf("%s [%d]", strings.Join(remarks, "; "), n+1))},
	}
}

func (p *page) notes(notes []report.Finding, namespace string) {
	if len(notes) == 0 {
		return
	}
	p.WriteString("\n")
	p.line("  ", faint, "Notes")

	rows := make([][]cell, len(notes))
	for i, n := range notes {
		rows[i] = []cell{{faint, string(n.Type)}, {faint, strings.TrimSpace(objectName(n.Object, namespace) + " " + what(n))}, {faint, noteText(n)}}
	}
	p.rows("    ", rows...)
}

// strays writes a comparison's notes on targets that the later report lacks.
func (p *page) strays(r *result.Result) {
	notes := slices.DeleteFunc(slices.Clone(r.Notes), func(n report.Finding) bool { return r.Target(n.Target) != nil })
	if len(notes) > 0 {
		p.heading("Only in the earlier report")
		p.notes(notes, "")
	}
}

func (p *page) numbered(title, label string, items []string) {
	if len(items) == 0 {
		return
	}
	p.heading(title)

	rows := make([][]cell, len(items))
	for i, item := range items {
		rows[i] = []cell{{faint, fmt.Sprintf(label, i+1)}, {plain, item}}
	}
	p.rows("  ", rows...)
}

func (p *page) managers(managers []report.ManagerSummary) {
	if len(managers) == 0 {
		return
	}
	p.heading("Managers")

	rows := [][]cell{{{faint, "NAME"}, {faint, "STATUS"}, {faint, "OBJECTS"}, {faint, "SOLE OWNER"}, {faint, "BEYOND LABELS"}, {faint, "LAST WRITE"}, {faint, "EVIDENCE"}}}
	for _, m := range managers {
		style := map[string]string{"dead": red, "suspected": yellow}[m.Status]
		rows = append(rows, []cell{
			{plain, m.Name}, {style, m.Status}, {plain, fmt.Sprint(m.Objects)}, {plain, fmt.Sprint(m.SoleOwnerObjects)}, {plain, fmt.Sprint(m.SoleOwnerBeyondTracking)},
			{plain, strings.TrimSpace(managerName(report.Manager{Time: m.LastWrite}))}, {plain, strings.Join(m.Evidence, "; ")},
		})
	}
	p.rows("  ", rows...)
}

func (p *page) trace(t *report.Trace) {
	if t == nil || len(t.Chain) == 0 {
		return
	}
	p.heading(objectName(t.Chain[0], ""))

	for _, owner := range t.Chain[1:] {
		p.line("  ", plain, "owned by "+objectName(owner, t.Chain[0].Namespace))
	}

	for _, target := range t.DeliveredBy {
		p.line("  ", green, "delivered by "+target)
	}

	if len(t.DeliveredBy) == 0 {
		p.line("  ", yellow, "delivered by no release, Kustomization or Application")
	}

	for _, owned := range t.Fields {
		p.heading(owned.Manager.Operation + " by " + managerName(owned.Manager))

		for _, path := range owned.Paths {
			p.line("  ", plain, path)
		}
	}
}
