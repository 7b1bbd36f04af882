package format

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"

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
	Summary           string
	Refused, Covered  []string
	Types             []htmlSegment
	Bars              []htmlBar
	MoreBars          int
	Style             template.CSS
	Script            template.JS
	ScriptHash, Timed string
}

type htmlBar struct {
	Target   string
	Total    int
	Percent  float64
	Segments []htmlSegment
}

type htmlSegment struct {
	Type         report.Type
	Colour, Size int
}

// maxBars is how many targets the chart shows, those with most findings first.
const maxBars = 15

func writeHTML(w io.Writer, r *result.Result, _ Options) error {
	hash := sha256.Sum256([]byte(pageJS))
	page := htmlPage{
		Report: r.Report, Summary: counts(r.Report), Covered: coverage(r.Coverage), Timed: r.AuditedAt.Format(minutes), Types: segments(r.Findings),
		Style: template.CSS(pageCSS), Script: template.JS(pageJS), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
	}

	page.Refused = slices.Concat(refusals(r.Report)...)
	for _, b := range r.Blocks() {
		if len(b.Findings) > 0 {
			page.Bars = append(page.Bars, htmlBar{Target: b.Targets[0].ID(), Total: len(b.Findings), Segments: segments(b.Findings)})
		}
	}
	slices.SortStableFunc(page.Bars, func(a, b htmlBar) int { return b.Total - a.Total })

	page.Bars, page.MoreBars = page.Bars[:min(len(page.Bars), maxBars)], max(0, len(page.Bars)-maxBars)
	for i, bar := range page.Bars {
		page.Bars[i].Percent = 100 * float64(bar.Total) / float64(page.Bars[0].Total)
	}

	t, err := template.New("page").Funcs(template.FuncMap{
		"text": printable.Line, "what": what, "who": who, "kindOf": kindOf, "noteText": noteText, "outcome": outcome,
		"object": func(o report.Object) string { return objectName(o, o.Namespace) },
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
			i, all = len(all), append(all, htmlSegment{Type: f.Type, Colour: slices.Index(result.FindingTypes(), f.Type) + 1})
		}
		all[i].Size++
	}
	slices.SortFunc(all, func(a, b htmlSegment) int { return cmp.Or(a.Colour-b.Colour, cmp.Compare(a.Type, b.Type)) })

	return all
}
