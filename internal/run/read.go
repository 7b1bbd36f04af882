package run

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/report"
)

// resource finds a kind that the audit needs. served is false only if it is certain that the
// cluster has no such objects.
func (s *session) resource(kind object.Kind, namespace string) (r catalog.Resource, served bool, err error) {
	r, served = s.catalog.Find(kind)
	switch {
	case served && r.Namespaced && !s.catalog.Covers(namespace):
		err = refusal.New(report.ReasonUnreadable, "The dump holds nothing from namespace %s; dump that too.", namespace).For(kind.String())
	case served:
	case s.catalog.KnownAbsent(kind):
		s.skip(kind.String(), report.SkipNotServed, "")
	case s.catalog.Dump:
		err = refusal.New(report.ReasonUnreadable, "The dump holds no %s, so none can be called missing; dump that kind too, or pass --exclude-kind %[1]s.", kind).For(kind.String())
	case slices.Contains(s.catalog.Broken, kind.Group):
		err = brokenGroup(kind.Group)
	default:
		err = refusal.New(report.ReasonUnreadable, "%s cannot be listed on this cluster; pass --exclude-kind %[1]s.", kind).For(kind.String())
	}
	return r, served && err == nil, err
}

func brokenGroup(group string) error {
	return refusal.New(report.ReasonUnreadable, "The API group %s does not answer; mend or delete its APIService, or pass --exclude-kind '*.%[1]s'.", group).For("*." + group)
}

// wanted is an object to fetch, in that version if it is served.
type wanted struct {
	object.Ref
	version string
}

// fetched is the outcome of fetching objects by name.
type fetched struct {
	// found has a key for each object of which it is known whether it exists, and nil if it does not.
	found map[object.Ref]*object.Object
	errs  []error
}

// fetch gets whole objects, each by a list with a field selector.
func (s *session) fetch(all ...wanted) fetched {
	f := fetched{found: map[object.Ref]*object.Object{}}
	var queries []cluster.Query
	var refs []object.Ref
	for _, w := range all {
		if _, again := f.found[w.Ref]; again {
			continue
		}
		r, served, err := s.resource(w.GroupKind(), w.Namespace)
		if err != nil {
			f.errs = append(f.errs, err)
			continue
		}
		if f.found[w.Ref] = nil; served {
			queries, refs = append(queries, cluster.Query{Resource: r.In(w.version), Namespace: w.Namespace, Name: w.Name}), append(refs, w.Ref)
		}
	}
	for i, err := range s.Reader.Objects(s.ctx, queries, func(_ int, o *object.Object) { f.found[o.Ref] = o }) {
		if err != nil {
			f.errs = append(f.errs, err)
			delete(f.found, refs[i])
		}
	}
	return f
}

// get fetches one object. It is nil if it does not exist.
func (s *session) get(ref object.Ref) (*object.Object, error) {
	f := s.fetch(wanted{Ref: ref})
	return f.found[ref], cmp.Or(f.errs...)
}

// list gets all objects of a kind that gives context to others, once for each namespace.
// There are none if the kind is absent or excluded.
func (s *session) list(kind object.Kind, namespace string) ([]*object.Object, error) {
	type key object.Ref
	return once(s, key(object.NewRef(kind, namespace, "")), func() ([]*object.Object, error) { return s.listAfresh(kind, namespace) })
}

func (s *session) listAfresh(kind object.Kind, namespace string) (all []*object.Object, err error) {
	r, served := s.catalog.Find(kind)
	if !served || s.excluded(kind) {
		return nil, nil
	}
	errs := s.Reader.Objects(s.ctx, []cluster.Query{{Resource: r, Namespace: namespace}}, func(_ int, o *object.Object) { all = append(all, o) })
	slices.SortFunc(all, func(a, b *object.Object) int { return object.CompareRefs(a.Ref, b.Ref) })
	return all, errs[0]
}

// optional reads something that only adds evidence. permitted is false if RBAC forbids it. It asks
// twice, so that a passing 403 cannot change the report.
func optional[V any](s *session, kind object.Kind, read func() (V, error)) (v V, permitted bool, err error) {
	for range 2 {
		if v, err = read(); err == nil || refusal.Of(err).Rule == nil {
			return v, err == nil, err
		}
	}
	s.skip(kind.String(), report.SkipNotPermitted, "")
	return v, false, nil
}

// shapeOf describes a kind: from its Go type if it is built in, else from the cluster's schema.
func (s *session) shapeOf(gvk schema.GroupVersionKind) (*shape.Node, error) {
	type key schema.GroupVersionKind
	return once(s, key(gvk), func() (*shape.Node, error) {
		if n := shape.Builtin(gvk); n != nil {
			return n, nil
		}
		n, err := s.Reader.Schema(s.ctx, gvk)
		return cmp.Or(n, shape.Schemaless()), err
	})
}

// autoscaled reports whether an HPA or a ScaledObject targets the workload.
func (s *session) autoscaled(workload object.Ref) (bool, error) {
	for _, kind := range []object.Kind{object.HPA, object.ScaledObject} {
		scalers, err := s.list(kind, workload.Namespace)
		if err != nil {
			return false, err
		}
		for _, o := range scalers {
			target := object.Get(o.Tree, "spec", "scaleTargetRef")
			gvk := schema.FromAPIVersionAndKind(object.String(target, "apiVersion"), cmp.Or(object.String(target, "kind"), "Deployment"))
			if gvk.Kind == workload.Kind && object.String(target, "name") == workload.Name && (gvk.Group == workload.Group || gvk.Version == "" || gvk.Group == "extensions") {
				return true, nil
			}
		}
	}
	return false, nil
}
