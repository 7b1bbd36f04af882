package judge

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/report"
)

// ReportOnce removes a finding that several targets report for the same object. The first target keeps it.
func ReportOnce(targets []*TargetResult) {
	type said struct {
		object     object.Ref
		path, name string
		// sort is empty for every difference in a field, because two sources may give the same difference different
		// types.
		sort report.Type
	}

	first := map[said]*TargetResult{}

	for _, t := range targets {
		t.Findings = slices.DeleteFunc(t.Findings, func(f finding.Draft) bool {
			key := said{object.RefOf(f.Object), f.Path.String(), f.Name, f.Type}
			if f.Type.Info().OfField {
				key.sort = ""
			}

			first[key] = cmp.Or(first[key], t)

			return first[key] != t && !f.Type.Info().OfTarget
		})
	}
}
