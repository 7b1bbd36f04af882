package format

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"time"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

type htmlPage struct {
	report.Report
	Summary                   string
	Refused, Covered, Caveats []string
	Types                     []htmlSegment
	// Lines are the lines of the worst targets. MoreLines are the lines of the other targets.
	Lines, MoreLines []htmlLine
	// Ordered holds the findings, worst first. Drifting and Owners are the targets and the owners that the reader can
	// filter by.
	Ordered          []report.Finding
	Drifting, Owners []string
	KnowsAges        bool
	// Entries are the rows of the findings. Those of the unknown programs come last, program by program.
	Entries  []entry
	Programs []unknownProgram
	// History is nil without --since. OtherNotes are the notes that the history does not show.
	History    *htmlHistory
	OtherNotes []report.Finding

	Style             template.CSS
	Script            template.JS
	ScriptHash, Timed string
}

type htmlHistory struct {
	Timeline  *timeline
	Resolved  []report.Finding
	Unaudited []string
}

// htmlLine is one target.
type htmlLine struct {
	Name, Revision, Tally, Headline string
	Verdict                         report.Verdict
	// First is the id of the target's worst finding.
	First    string
	Percent  float64
	Segments []htmlSegment
}

type htmlSegment struct {
	Type         report.Type
	Colour, Size int
}

// maxLines is how many targets the page starts with.
const maxLines = 15

func (page *htmlPage) addTargets(blocks []result.Block) {
	most := 1
	for _, b := range blocks {
		most = max(most, len(b.Findings))
	}

	for _, b := range blocks {
		line := htmlLine{
			Name: TargetName(b.Targets[0]), Revision: b.Targets[0].Revision, Tally: tally(b), Headline: headline(b), Verdict: shownVerdict(b),
			Percent: 100 * float64(len(b.Findings)) / float64(most), Segments: segments(b.Findings),
		}

		if len(b.Findings) > 0 {
			line.First = b.Findings[0].ID
			page.Drifting = append(page.Drifting, line.Name)
		}

		page.Lines = append(page.Lines, line)
		page.Ordered = append(page.Ordered, b.Findings...)
	}

	shown := min(len(page.Lines), maxLines)
	page.MoreLines = page.Lines[shown:]
	page.Lines = page.Lines[:shown]
}

func writeHTML(w io.Writer, r *result.Result, _ Options) error {
	hash := sha256.Sum256([]byte(pageJS))
	page := htmlPage{
		Report: r.Report, Summary: counts(r.Report), Timed: r.AuditedAt.Format(minutes), Types: segments(r.Findings),
		Refused: slices.Concat(refusals(r.Report)...), Covered: coverage(r.Coverage), Caveats: caveats(r.Report),
		Style: template.CSS(pageCSS), Script: template.JS(pageJS), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
	}
	blocks := worstFirst(r)
	page.addTargets(blocks)
	page.Entries = entriesOf(slices.DeleteFunc(slices.Clone(page.Ordered), isOfUnknownProgram), r.Targets)
	page.Programs = unknownPrograms(page.Ordered)

	for _, program := range page.Programs {
		page.Entries = append(page.Entries, entriesOf(program.Findings, nil)...)
	}

	page.KnowsAges = knowsAges(r.Report)
	page.OtherNotes = r.Notes

	if looksBack(r) {
		page.Caveats = append([]string{changesLead(r.Report) + "."}, page.Caveats...)
	}

	if !r.Since.IsZero() {
		page.History = &htmlHistory{newTimeline(r.Report), resolvedFindings(r.Report), unauditedRevisions(blocks)}
		page.OtherNotes = slices.DeleteFunc(slices.Clone(r.Notes), isInHistory)
	}

	audited := map[string]time.Time{}
	for _, b := range blocks {
		audited[b.Targets[0].ID()] = b.TargetAuditedAt()
	}

	for _, f := range r.Findings {
		if f.Owner != "" {
			page.Owners = append(page.Owners, f.Owner)
		}
	}

	page.Owners = slices.Compact(slices.Sorted(slices.Values(page.Owners)))

	t, err := template.New("page").Funcs(template.FuncMap{
		"text": printable.Line, "what": what, "who": who, "noteText": noteText,
		"novelty": novelty, "target": targetNamed,
		"object": func(f report.Finding) string { return objectName(shownObject(f), f.Object.Namespace) },
		"age":    func(f report.Finding) string { return openFor(f, audited[f.Target]) },
		"time":   func(t time.Time) string { return t.Format(minutes) },
		"name":   func(t report.Type) string { return printable.Line(string(t)) },
	}).Parse(pageHTML)
	if err != nil {
		return err
	}

	return t.Execute(w, page)
}

// segments counts findings by type. A type has the same colour on every page.
func segments(findings []report.Finding) []htmlSegment {
	var all []htmlSegment
	for _, f := range findings {
		i := slices.IndexFunc(all, func(s htmlSegment) bool { return s.Type == f.Type })
		if i < 0 {
			i = len(all)
			all = append(all, htmlSegment{Type: f.Type, Colour: slices.Index(result.FindingTypes(), f.Type) + 1})
		}
		all[i].Size++
	}
	slices.SortFunc(all, func(a, b htmlSegment) int { return cmp.Or(a.Colour-b.Colour, cmp.Compare(a.Type, b.Type)) })

	return all
}
