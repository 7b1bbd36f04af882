package gather

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// views are kinds that show something else, and hold no configuration.
var views = []string{
	"Event", "Event.events.k8s.io", "ComponentStatus", "*.metrics.k8s.io", "PackageManifest.packages.operators.coreos.com", "ProjectRequest.project.openshift.io",
}

// runtimeState are kinds that programs write for themselves as they run. Only their managers are of interest.
var runtimeState = []string{"Lease.coordination.k8s.io"}

// dispensable are kinds that Kubernetes nearly always writes itself, so that a narrow role need not list them.
var dispensable = []object.Kind{object.Endpoints, object.EndpointSlice}

// sweepPlan says what a sweep lists.
type sweepPlan struct {
	// namespace is empty for the whole cluster, with its cluster-scoped kinds.
	namespace string
	// standardOnly keeps to the standard kinds, and those in declared.
	standardOnly bool
	declared     map[object.Kind]bool
	// leaveOut are patterns for the kinds that hold no configuration.
	leaveOut []string
}

// queries gives one query for each kind in scope, and says which kinds are passed over.
func (s sweepPlan) queries(facts evidence.Facts) ([]cluster.Query, evidence.Gaps) {
	q := &evidence.Inquiry{Facts: facts}

	var queries []cluster.Query

	for _, r := range q.Catalog.Resources {
		kind := r.GroupKind()
		wanted := !s.standardOnly || s.declared[kind] || slices.Contains(object.StandardKinds, kind)
		inReach := r.Namespaced || s.namespace == ""

		switch {
		case q.Excludes(kind):
			q.Skip(kind, report.SkipExcluded)
		case !wanted, !inReach:
		case r.StoresNothing, wildcard.Any(s.leaveOut, r.KindName()):
			q.Skip(kind, report.SkipNoConfiguration)
		default:
			queries = append(queries, cluster.Query{Resource: r, Namespace: s.namespace})
		}
	}

	noteAbsentKinds(q)
	s.noteBrokenGroups(q)

	return queries, q.Gaps
}

// noteAbsentKinds records the kinds that someone expects, and the catalog lacks.
func noteAbsentKinds(q *evidence.Inquiry) {
	for _, pattern := range q.Excluded {
		if !slices.ContainsFunc(q.Catalog.Resources, func(r catalog.Resource) bool { return r.Is(pattern) }) {
			q.Skipped = append(q.Skipped, report.Skipped{Kind: pattern, Reason: report.SkipExcluded})
		}
	}

	for _, kind := range object.StandardKinds {
		switch {
		case q.Catalog.KnownAbsent(kind):
			q.Skip(kind, report.SkipNotServed)
		case q.Catalog.Dump && !q.Catalog.Serves(kind):
			q.Skip(kind, report.SkipNotInDump)
		}
	}
}

func (s sweepPlan) noteBrokenGroups(q *evidence.Inquiry) {
	for _, group := range q.Catalog.Broken {
		anyKind := object.Kind{Group: group, Kind: "*"}
		hasStandardKind := slices.ContainsFunc(object.StandardKinds, func(k object.Kind) bool { return k.Group == group })

		switch {
		case wildcard.Any(views, anyKind.String()):
			q.Skip(anyKind, report.SkipNoConfiguration)
		case q.Excludes(anyKind):
			q.Skip(anyKind, report.SkipExcluded)
		case !s.standardOnly || hasStandardKind:
			q.Refuse(evidence.BrokenGroup(group))
		}
	}
}

// planSweep gives the queries of a plan, and records the kinds that the plan passes over.
func planSweep(r *run, plan sweepPlan) []cluster.Query {
	plan.standardOnly = r.request.StandardKinds

	queries, gaps := plan.queries(r.fetcher.blank)
	r.results.addGaps("", gaps)

	return queries
}
