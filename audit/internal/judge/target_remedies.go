package judge

import (
	"cmp"

	"github.com/driftaudit/driftaudit/audit/internal/judge/remedy"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/result"
)

// remediable starts the record of a declared object from which its remedies are worked out. It gives nil unless
// remedies are wanted.
func (t *targetAudit) remediable(c *comparison) *remedy.Object {
	if !t.snapshot.WantsRemedies {
		return nil
	}

	o := &remedy.Object{Input: c.Input, Declared: c.declared, Revision: cmp.Or(c.ranIn, t.snapshot.Desired.Revision)}
	t.result.Remediable = append(t.result.Remediable, o)

	return o
}

// asEdits groups differences in the same way as onePerThing groups their findings.
func asEdits(edits []handEdit) []remedy.Edit {
	var grouped []remedy.Edit

	for _, e := range edits {
		if len(grouped) == 0 || !join(&grouped[len(grouped)-1].Finding, e.finding) {
			grouped = append(grouped, remedy.Edit{Finding: e.finding})
		}

		last := &grouped[len(grouped)-1]
		last.Differences = append(last.Differences, e.Difference)
	}

	return grouped
}

// AddValuesKeys adds the result of the search for a values key to each finding.
func (r *TargetResult) AddValuesKeys(adoptions []finding.Adoption) {
	byID := map[string]finding.Adoption{}
	for _, a := range adoptions {
		byID[result.ID(a.Finding.Written(""))] = a
	}

	for i := range r.Findings {
		f := &r.Findings[i]

		switch a, searched := byID[result.ID(f.Written(""))]; {
		case a.Key != nil:
			f.ValuesKey = a.Key.String()
			f.Advice += " To keep it, declare it as `" + f.ValuesKey + "`."
		case searched:
			f.Advice += " No key of the values was found for it: " + a.WhyNot + "."
		}
	}
}
