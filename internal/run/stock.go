package run

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit/unmanaged"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
)

// stock is what a sweep leaves for the search for unmanaged objects.
type stock struct {
	// loose are the objects that are not furniture.
	loose map[object.Ref]*object.Meta
	// furnished are the Secrets that are.
	furnished map[object.Ref]bool
	// present says which kinds have objects in which namespaces.
	present  map[object.Ref]bool
	releases histories
	// targets are the Flux and Argo CD objects that were seen.
	targets []object.Ref
}

func newStock() *stock {
	return &stock{loose: map[object.Ref]*object.Meta{}, furnished: map[object.Ref]bool{}, present: map[object.Ref]bool{}, releases: histories{}}
}

func (k *stock) take(m *object.Meta) {
	kind := m.GroupKind()
	k.present[object.NewRef(kind, m.Namespace, "")] = true
	if slices.Contains(gitops.Kinds, kind) {
		k.targets = append(k.targets, m.Ref)
	}
	if !unmanaged.Furniture(m) {
		k.loose[m.Ref] = unmanaged.Slim(m)
	} else if kind == object.Secret || kind == object.ConfigMap {
		k.furnished[m.Ref] = true
		k.releases.add(m)
	}
}

func declaredKinds(all []*audited) map[object.Kind]bool {
	kinds := map[object.Kind]bool{}
	for _, a := range all {
		for _, o := range a.target.Objects {
			kinds[object.RefOf(o).GroupKind()] = true
		}
	}
	return kinds
}

// startStock sweeps a namespace, or the cluster, beside the audits. With --kinds standard it must
// wait for them, to learn which kinds the manifests use.
func (s *session) startStock(namespace string) (finish func([]*audited) *stock) {
	k := newStock()
	sweep := func(declared map[object.Kind]bool) {
		s.refuse("", s.sweep(s.queries(scope{namespace, declared, slices.Concat(views, runtimeState)}), k.take)...)
		k.releases.sorted()
	}
	if s.StandardKinds {
		return func(all []*audited) *stock {
			sweep(declaredKinds(all))
			return k
		}
	}
	wait := s.background(func() { sweep(nil) })
	return func([]*audited) *stock {
		wait()
		return k
	}
}
