package format

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

var (
	severityStyles = map[report.Severity]string{report.High: red, report.Medium: yellow, report.Low: faint}
	verdictStyles  = map[report.Verdict]string{report.Clean: green, report.Drift: yellow, report.Refused: red, gone: faint}
)

func writeText(w io.Writer, r *result.Result, o Options) error {
	p := &page{Writer: bufio.NewWriter(w), Options: o}

	if r.Trace != nil {
		p.trace(r.Trace)
		p.refusals(r.Report)
	} else {
		p.audit(r)
	}

	if r.Trace == nil || r.Verdict != report.Clean {
		p.footer(r.Report)
	}

	return p.Flush()
}

func (p *page) audit(r *result.Result) {
	blocks := worstFirst(r)

	if looksBack(r) {
		p.changes(r.Report, blocks)
	}

	p.overview(blocks)

	if lead := previewLead(r.Report); lead != "" {
		p.paragraph(0, bold, lead)
	}

	p.refusals(r.Report)

	var ordered []report.Finding

	for _, b := range blocks {
		ordered = append(ordered, b.Findings...)
		b.Findings = slices.DeleteFunc(slices.Clone(b.Findings), isOfUnknownProgram)

		if looksBack(r) {
			b.Notes = slices.DeleteFunc(b.Notes, isAboutPast)
		}

		changes, folded := sourceChanges(b.Notes)
		b.Notes = slices.DeleteFunc(b.Notes, isSourceChange)

		p.target(b)
		p.sourceChanges(b.Targets[0], changes, folded)
	}

	for _, program := range unknownPrograms(ordered) {
		p.unknownProgram(program, r.AuditedAt)
	}

	p.managers(r.Managers)
	p.steps(r.Steps)
}

// overview gives each target one line.
func (p *page) overview(blocks []result.Block) {
	if p.started {
		p.blank()
	}

	rows := make([][]cell, len(blocks))
	for i, b := range blocks {
		verdict := shownVerdict(b)
		rows[i] = []cell{{verdictStyles[verdict], string(verdict)}, {plain, TargetName(b.Targets[0])}, {plain, tally(b)}, {bold, headline(b)}}
	}

	p.rows(0, rows...)
}

func (p *page) refusals(r report.Report) {
	if len(r.Refusals) > 0 {
		p.heading("Could not measure")
	}

	for _, line := range slices.Concat(refusals(r)...) {
		p.line(2, plain, line)
	}
}

// severityColumn is the width of the longest severity. underSeverity is the column at which the text after a severity
// starts.
const (
	severityColumn = len(report.Medium)
	underSeverity  = 2 + severityColumn + 2
)

func (p *page) target(b result.Block) {
	if len(b.Findings)+len(b.Notes) == 0 {
		return
	}

	t := b.Targets[0]
	p.heading(targetTitle(t))

	for i, group := range sharingAdvice(entriesOf(b.Findings, b.Targets)) {
		if i > 0 {
			p.blank()
		}

		for _, e := range group {
			p.entry(e, t.Namespace, b.TargetAuditedAt())
		}

		p.line(underSeverity, plain, "→ "+shared(len(group), group[0].Advice))
	}

	if len(b.Findings) > 0 && len(b.Notes) > 0 {
		p.blank()
	}

	for _, group := range groupBy(b.Notes, noteText) {
		for _, n := range group {
			p.row(2, []int{severityColumn}, []cell{{faint, "note"}, {faint, place(n, t.Namespace) + " (" + noteKind(n) + ")"}})
		}

		p.paragraph(underSeverity, faint, shared(len(group), noteText(group[0])))
	}
}

func (p *page) entry(e entry, namespace string, auditedAt time.Time) {
	p.row(2, []int{severityColumn}, []cell{{severityStyles[e.Severity], string(e.Severity)}, {bold, e.place(namespace)}})

	// Findings that differ only in their types share one line.
	withoutType := func(f report.Finding) [2]string { return [2]string{what(f), particulars(f, "", auditedAt)} }

	for _, group := range groupBy(e.Spelt, withoutType) {
		line := particulars(group[0], entry{Spelt: group}.Kinds(), auditedAt)
		if within := what(group[0]); within != e.What() {
			line = cmp.Or(within, "the object") + ": " + line
		}

		p.paragraph(underSeverity, faint, line)
	}

	if count := e.Count(); count != "" {
		p.paragraph(underSeverity, faint, count)
	}
}

func (p *page) unknownProgram(u unknownProgram, auditedAt time.Time) {
	p.heading(u.Title())

	for _, e := range entriesOf(u.Findings, nil) {
		p.entry(e, "", auditedAt)

		// What comes before the advice on the writer is the risk of this one finding.
		if risk, _, found := strings.Cut(e.Advice, "Nothing shows that "); found && risk != "" {
			p.paragraph(underSeverity, plain, strings.TrimSpace(risk))
		}
	}

	p.line(underSeverity, plain, "→ "+u.Decision())
}

func (p *page) sourceChanges(t report.Target, changes []objectChange, folded string) {
	if len(changes) == 0 && folded == "" {
		return
	}

	p.heading("What the new source changes in " + TargetName(t))

	for _, c := range changes {
		p.row(2, []int{0}, []cell{{bold, objectName(c.object, t.Namespace)}, {faint, c.remark()}})

		for _, field := range c.fields {
			p.row(4, []int{len("removes")}, []cell{{faint, field.verb}, {plain, field.path}})
		}
	}

	if folded != "" {
		p.line(2, faint, folded)
	}
}

// changes starts a comparison or a history with what has happened.
func (p *page) changes(r report.Report, blocks []result.Block) {
	p.heading(changesLead(r))

	var rows [][]cell

	add := func(label cell, f report.Finding) {
		rows = append(rows, []cell{label, {plain, place(f, f.Object.Namespace) + " in " + targetNamed(f.Target)}})
	}

	for _, f := range slices.SortedStableFunc(slices.Values(r.Findings), func(a, b report.Finding) int { return gravity(b) - gravity(a) }) {
		if mark := novelty(f); mark != "" {
			add(cell{severityStyles[f.Severity], mark}, f)
		}
	}

	for _, n := range resolvedFindings(r) {
		add(cell{green, string(n.Type)}, n)

		if times := stay(n); times != "" {
			rows = append(rows, []cell{{}, {faint, string(n.Severity) + "; " + times}})
		}
	}

	for _, n := range r.Notes {
		if isChange(n) && n.Type != report.Resolved {
			add(cell{yellow, string(n.Type)}, n)
			rows = append(rows, []cell{{}, {faint, n.Advice}})
		}
	}

	for _, line := range unauditedRevisions(blocks) {
		rows = append(rows, []cell{{yellow, "not audited"}, {plain, line}})
	}

	p.rows(2, rows...)
}

func (p *page) steps(steps []string) {
	if len(steps) > 0 {
		p.heading("Safe order")
	}

	for i, step := range steps {
		p.rows(2, []cell{{faint, fmt.Sprint(i+1, ".")}, {plain, step}})
	}
}

func (p *page) managers(managers []report.ManagerSummary) {
	if len(managers) == 0 {
		return
	}

	p.heading("Managers")

	rows := [][]cell{
		{{faint, "STATUS"}, {faint, "OBJECTS"}, {faint, "SOLE OWNER"}, {faint, "BEYOND LABELS"}, {faint, "LAST WRITE"}, {faint, "NAME"}},
	}

	for _, m := range managers {
		lastWrite := ""
		if !m.LastWrite.IsZero() {
			lastWrite = m.LastWrite.UTC().Format(time.DateOnly)
		}

		rows = append(rows, []cell{
			{map[string]string{"dead": red, "suspected": yellow}[m.Status], m.Status}, {plain, fmt.Sprint(m.Objects)},
			{plain, fmt.Sprint(m.SoleOwnerObjects)}, {plain, fmt.Sprint(m.SoleOwnerBeyondTracking)}, {plain, lastWrite}, {bold, m.Name},
		})
	}

	p.rows(2, rows...)

	for _, m := range managers {
		if len(m.Evidence) > 0 {
			p.line(2, plain, m.Name+" is "+m.Status+": "+strings.Join(m.Evidence, "; ")+".")
		}
	}
}

func (p *page) footer(r report.Report) {
	p.blank()

	for _, line := range coverage(r.Coverage) {
		p.line(0, faint, line)
	}

	for _, line := range caveats(r) {
		p.line(0, yellow, line)
	}

	p.line(0, verdictStyles[r.Verdict], "Verdict: "+Summary(r))
}

func (p *page) trace(t *report.Trace) {
	if t == nil || len(t.Chain) == 0 {
		return
	}
	p.heading(objectName(t.Chain[0], ""))

	for _, owner := range t.Chain[1:] {
		p.line(2, plain, "owned by "+objectName(owner, t.Chain[0].Namespace))
	}

	for _, target := range t.DeliveredBy {
		p.line(2, green, "delivered by "+target)
	}

	if len(t.DeliveredBy) == 0 {
		p.line(2, yellow, "delivered by no release, Kustomization or Application")
	}

	for _, owned := range t.Fields {
		p.heading(owned.Manager.Operation + " by " + managerName(owned.Manager))

		for _, path := range owned.Paths {
			p.line(2, plain, path)
		}
	}
}
