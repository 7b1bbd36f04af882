package gather

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// views are kinds that only display other things, such as events and metrics. They hold no configuration.
var views = []string{
	"Event", "Event.events.k8s.io", "ComponentStatus", "*.metrics.k8s.io",
	"PackageManifest.packages.operators.coreos.com", "ProjectRequest.project.openshift.io",
}

// runtimeState are kinds that programs write for themselves as they run. Only their managers are of interest.
var runtimeState = []string{"Lease.coordination.k8s.io"}

// dispensable are kinds that Kubernetes nearly always writes itself. A narrow role need not be allowed to list them.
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

// listRequests gives one request for each kind in scope, and says which kinds are skipped.
func (s sweepPlan) listRequests(cache lookup.Cache) ([]cluster.ListRequest, lookup.Gaps) {
	look := &lookup.Lookup{Cache: cache}

	var requests []cluster.ListRequest

	for _, r := range look.Catalog.Resources {
		kind := r.GroupKind()
		wanted := !s.standardOnly || s.declared[kind] || slices.Contains(object.StandardKinds, kind)
		inReach := r.Namespaced || s.namespace == ""

		switch {
		case look.Excludes(kind):
			look.Skip(kind, report.SkipExcluded)
		case !wanted, !inReach:
		case r.StoresNothing, wildcard.Any(s.leaveOut, r.KindName()):
			look.Skip(kind, report.SkipNoConfiguration)
		default:
			requests = append(requests, cluster.ListRequest{Resource: r, Namespace: s.namespace})
		}
	}

	noteAbsentKinds(look)
	s.noteBrokenGroups(look)

	return requests, look.Gaps
}

// noteAbsentKinds records the kinds that someone expects, and the catalog lacks.
func noteAbsentKinds(look *lookup.Lookup) {
	for _, pattern := range look.Excluded {
		if !slices.ContainsFunc(look.Catalog.Resources, func(r discovery.Resource) bool { return r.Is(pattern) }) {
			look.Skipped = append(look.Skipped, report.Skipped{Kind: pattern, Reason: report.SkipExcluded})
		}
	}

	for _, kind := range object.StandardKinds {
		switch {
		case look.Catalog.KnownAbsent(kind):
			look.Skip(kind, report.SkipNotServed)
		case look.Catalog.Dump && !look.Catalog.Serves(kind):
			look.Skip(kind, report.SkipNotInDump)
		}
	}
}

func (s sweepPlan) noteBrokenGroups(look *lookup.Lookup) {
	for _, group := range look.Catalog.Broken {
		anyKind := object.Kind{Group: group, Kind: "*"}
		hasStandardKind := slices.ContainsFunc(object.StandardKinds, func(k object.Kind) bool { return k.Group == group })

		switch {
		case wildcard.Any(views, anyKind.String()):
			look.Skip(anyKind, report.SkipNoConfiguration)
		case look.Excludes(anyKind):
			look.Skip(anyKind, report.SkipExcluded)
		case !s.standardOnly || hasStandardKind:
			look.Refuse(lookup.BrokenGroup(group))
		}
	}
}

// planSweep gives the requests of a plan, and records the kinds that the plan skips.
func planSweep(r *run, plan sweepPlan) []cluster.ListRequest {
	plan.standardOnly = r.request.StandardKinds

	requests, gaps := plan.listRequests(r.fetcher.blank)
	r.results.addGaps("", gaps)

	return requests
}
