package judge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/workload"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
)

// lookUpKeys finds the keys, live or declared, of each envFrom source that a difference may shadow.
func (a *fieldAudit) lookUpKeys(diffs []diff.Difference) (failed error) {
	a.keys = map[object.Ref][]string{}

	for _, d := range diffs {
		for _, ref := range workload.ShadowNeeds(a.Input, d) {
			declared, _ := a.target.declared(ref)
			a.keys[ref] = keysOf(declared.Tree)

			if a.target.Excludes(ref.GroupKind()) {
				continue
			}

			found, err := a.target.Optional(ref)
			if !lookup.IsHidden(err) {
				failed = cmp.Or(failed, err)
			}

			for _, live := range found {
				a.keys[ref] = append(a.keys[ref], keysOf(live.Tree)...)
			}
		}
	}

	return failed
}

func keysOf(tree object.Tree) []string {
	keys := slices.Collect(maps.Keys(object.Map(tree, "data")))
	return slices.AppendSeq(keys, maps.Keys(object.Map(tree, "stringData")))
}

func (a *fieldAudit) shadows(d diff.Difference) string { return workload.Shadows(a.Input, d, a.keys) }
