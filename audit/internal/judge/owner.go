package judge

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// Owner is the value of the owner label for a finding. It looks at the finding's object first, then at its target, and
// then at its namespace. scope is the namespace of the run, or empty for all.
func Owner(look *lookup.Lookup, label, scope string, f report.Finding, targetLabels map[string]string) string {
	valueOn := func(ref object.Ref) string {
		// A run over the whole cluster asks once for each kind.
		namespace := ref.Namespace
		if scope == "" {
			namespace = ""
		}

		labelled, err := look.Labelled(ref.GroupKind(), namespace, label)
		look.DoWithout(err)

		i, found := slices.BinarySearchFunc(labelled, ref, func(m *object.Meta, ref object.Ref) int { return object.CompareRefs(m.Ref, ref) })
		if !found {
			return ""
		}

		return labelled[i].Labels[label]
	}

	// The object of a stuck release is its Helm record. Helm's own labels on that record, such as "owner", must not
	// count.
	var onObject string
	if f.Type != report.ReleaseStuck {
		onObject = valueOn(object.RefOf(f.Object))
	}

	return cmp.Or(onObject, targetLabels[label], valueOn(object.NewRef(object.Namespace, "", result.HomeOf(f.Target, f.Object))))
}
