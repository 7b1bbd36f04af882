package prune

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// Undeclared finds the Namespaces and CRDs that a Kustomization needs from another that need not
// come first. It works today, and fails when the cluster is rebuilt. crdOf names a kind's definition.
func Undeclared(t *gitops.Target, index *gitops.Index, crdOf func(object.Kind) string) audit.Sheet {
	var sheet audit.Sheet
	if t.GroupKind() != gitops.Kustomization {
		return sheet
	}
	// First come its dependencies, and the Kustomization that creates it, and theirs in turn.
	first := []*gitops.Target{t}
	for i := 0; i < len(first); i++ {
		earlier := slices.Clone(index.Declaring(first[i].Ref))
		for _, ref := range first[i].DependsOn() {
			earlier = append(earlier, index.Find(ref))
		}
		for _, e := range earlier {
			if e != nil && !slices.ContainsFunc(first, func(known *gitops.Target) bool { return known.Ref == e.Ref }) {
				first = append(first, e)
			}
		}
	}
	needed := map[object.Ref]bool{}
	for _, e := range t.Inventory {
		needed[object.NewRef(object.Namespace, "", e.Namespace)], needed[object.NewRef(object.CRD, "", crdOf(e.GroupKind()))] = true, true
	}
	for ref := range needed {
		providers := slices.DeleteFunc(slices.Clone(index.Declaring(ref)), (*gitops.Target).IsArgo)
		if len(providers) == 0 || slices.ContainsFunc(first, func(f *gitops.Target) bool { return f.Declares(ref) }) {
			continue
		}
		sheet.Add(report.Finding{
			Type: report.DependencyUndeclared, Object: ref.Report(), Name: providers[0].Name,
			Advice: "It needs this " + ref.Kind + " from " + providers[0].String() + ", which it does not depend on; add that to dependsOn.",
		})
	}
	return sheet
}
