package result

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/hosting"
	"github.com/driftaudit/driftaudit/report"
)

// Blocks splits a finished result into one report for each target, each whole in itself.
func (r *Result) Blocks() []hosting.Block {
	if len(r.Targets) == 0 {
		return []hosting.Block{{Report: r.Report}}
	}
	findings, notes := byTarget(r.Findings), byTarget(r.Notes)
	blocks := make([]hosting.Block, len(r.Targets))
	for i, t := range r.Targets {
		id, part := t.ID(), r.Report
		part.Targets, part.Verdict = []report.Target{t}, t.Verdict
		part.Findings, part.Notes = append([]report.Finding{}, findings[id]...), append([]report.Finding{}, notes[id]...)
		part.FindingCount = len(part.Findings) + r.Omitted[id]
		part.Refusals = slices.DeleteFunc(slices.Clone(r.Refusals), func(f report.Refusal) bool { return f.Target != "" && f.Target != id })
		blocks[i] = hosting.Block{Report: part, View: r.Views[id]}
	}
	return blocks
}

func byTarget(findings []report.Finding) map[string][]report.Finding {
	groups := map[string][]report.Finding{}
	for _, f := range findings {
		groups[f.Target] = append(groups[f.Target], f)
	}
	return groups
}
