package run

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// Kinds that are a view of something else, and hold no configuration.
var views = []string{"Event", "Event.events.k8s.io", "ComponentStatus", "*.metrics.k8s.io", "PackageManifest.packages.operators.coreos.com"}

// Kinds that programs write for themselves as they run. Only their managers are of interest.
var runtimeState = []string{"Endpoints", "EndpointSlice.discovery.k8s.io", "Lease.coordination.k8s.io"}

// scope says what a sweep lists.
type scope struct {
	// namespace is empty for the whole cluster, with its cluster-scoped kinds.
	namespace string
	// declared are the kinds that --kinds standard lists beside its own.
	declared map[object.Kind]bool
	// leaveOut are patterns for the kinds that hold no configuration.
	leaveOut []string
}

// queries gives one query for each kind in scope, and records the kinds that are passed over.
func (s *session) queries(in scope) []cluster.Query {
	wanted := func(kind object.Kind) bool {
		return !s.StandardKinds || in.declared[kind] || slices.Contains(object.StandardKinds, kind)
	}
	var queries []cluster.Query
	for _, r := range s.catalog.Resources {
		switch kind := r.GroupKind(); {
		case s.excluded(kind):
			s.skip(r.KindName(), report.SkipExcluded, "")
		case !r.Namespaced && in.namespace != "", !wanted(kind):
		case wildcard.Any(in.leaveOut, r.KindName()):
			s.skip(r.KindName(), report.SkipNoConfiguration, "")
		default:
			queries = append(queries, cluster.Query{Resource: r, Namespace: in.namespace})
		}
	}
	for _, pattern := range s.Exclude {
		if !slices.ContainsFunc(s.catalog.Resources, func(r catalog.Resource) bool { return r.Is(pattern) }) {
			s.skip(pattern, report.SkipExcluded, "")
		}
	}
	for _, kind := range object.StandardKinds {
		if _, found := s.catalog.Find(kind); !found && s.catalog.Dump {
			s.skip(kind.String(), report.SkipNotInDump, "")
		} else if s.catalog.KnownAbsent(kind) {
			s.skip(kind.String(), report.SkipNotServed, "")
		}
	}
	for _, group := range s.catalog.Broken {
		anyKind := object.Kind{Group: group, Kind: "*"}
		switch {
		case wildcard.Any(views, anyKind.String()):
			s.skip(anyKind.String(), report.SkipNoConfiguration, "")
		case s.excluded(anyKind):
			s.skip(anyKind.String(), report.SkipExcluded, "")
		case !s.StandardKinds || slices.ContainsFunc(object.StandardKinds, func(k object.Kind) bool { return k.Group == group }):
			s.refuse("", brokenGroup(group))
		}
	}
	return queries
}

// sweep lists metadata and counts it. It gives an error for each query, and files none.
func (s *session) sweep(queries []cluster.Query, visit func(*object.Meta)) []error {
	objects, tracked := 0, 0
	errs := s.Reader.Metadata(s.ctx, queries, func(_ int, m *object.Meta) {
		if objects++; len(m.Entries) > 0 {
			tracked++
		}
		if s.Progress != nil {
			s.Progress(objects)
		}
		visit(m)
	})
	s.locked(func() {
		c := &s.result.Coverage
		c.Objects, c.ObjectsWithManagedFields = c.Objects+objects, c.ObjectsWithManagedFields+tracked
		for i, q := range queries {
			if errs[i] == nil {
				c.Audited = append(c.Audited, q.KindName())
				s.swept[object.NewRef(q.GroupKind(), q.Namespace, "")] = true
			}
		}
	})
	return errs
}
