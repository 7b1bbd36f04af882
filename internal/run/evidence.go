package run

import (
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/dead"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
)

// engines is what could be read of Flux and Argo CD, anywhere in the cluster.
type engines struct {
	*gitops.Index
	judge *dead.Judge
	// forbidden is why the index is not whole, if it is not.
	forbidden error
}

// engines reads the Kustomizations and Applications, if it may. A failure is filed as a refusal.
func (s *session) engines() *engines {
	type key struct{}
	e, _ := once(s, key{}, func() (*engines, error) {
		var targets []*gitops.Target
		var forbidden error
		known := map[object.Kind]bool{}
		for _, kind := range []object.Kind{gitops.Kustomization, gitops.Application} {
			var last error
			objects, permitted, err := optional(s, kind, func() (all []*object.Object, err error) {
				all, last = s.listAfresh(kind, "")
				return all, last
			})
			if !s.refuse("", err) && !permitted {
				// Those beside the audit still say what they deliver, though not that nobody does.
				forbidden = last
				objects, _, err = optional(s, kind, func() ([]*object.Object, error) { return s.listAfresh(kind, s.Namespace) })
				s.refuse("", err)
			}
			known[kind] = permitted && !s.excluded(kind)
			for _, o := range objects {
				targets = append(targets, gitops.NewTarget(o))
			}
		}
		index := gitops.NewIndex(targets)
		engine := func(kind object.Kind) dead.Engine {
			_, served := s.catalog.Find(kind)
			return dead.Engine{
				Known: served && known[kind] || !served && s.neverServed(kind), Served: served,
				Claims:   func(m *object.Meta) bool { return index.Claims(kind, m) },
				Disowned: func(m *object.Meta) bool { return index.Tracking(kind, m) != nil },
			}
		}
		return &engines{index, &dead.Judge{Named: s.Dead, Flux: engine(gitops.Kustomization), Argo: engine(gitops.Application)}, forbidden}, nil
	})
	return e
}

// neverServed reports whether a kind that the catalog lacks is certainly not served. A dump can
// tell if it holds the definitions or the API services, and that group is in neither.
func (s *session) neverServed(kind object.Kind) bool {
	if !s.catalog.Dump {
		return s.catalog.KnownAbsent(kind)
	}
	var queries []cluster.Query
	for _, registry := range []object.Kind{object.CRD, {Group: "apiregistration.k8s.io", Kind: "APIService"}} {
		if r, ok := s.catalog.Find(registry); ok {
			queries = append(queries, cluster.Query{Resource: r})
		}
	}
	registered := false
	errs := s.Reader.Metadata(s.ctx, queries, func(_ int, m *object.Meta) { registered = registered || strings.HasSuffix(m.Name, "."+kind.Group) })
	return !s.refuse("", errs...) && len(queries) > 0 && !registered
}

// standings judges the managers of one object. It reads inventories only if the object has an
// entry of another engine than its own.
func (s *session) standings(m *object.Meta, deployer actor.Group) func(object.Entry) dead.Standing {
	return func(e object.Entry) dead.Standing {
		judge := &dead.Judge{Named: s.Dead}
		if slices.Concat(actor.Flux, actor.Argo).Has(e) && !deployer.Has(e) {
			judge = s.engines().judge
		}
		return judge.Of(m, e, deployer)
	}
}
