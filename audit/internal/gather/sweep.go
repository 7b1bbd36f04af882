package gather

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render"
	"github.com/driftaudit/driftaudit/report"
)

// plan gives the queries for a scope, and records the kinds that it passes over.
func (r *run) plan(in scope) []cluster.Query {
	in.standardOnly = r.StandardKinds

	queries, gaps := in.queries(r.fetcher.blank)
	r.ledger.addGaps("", gaps)

	return queries
}

// list streams metadata and counts it. It gives what was listed and an error for each query, and files none.
func (r *run) list(ctx context.Context, queries []cluster.Query, visit func(*object.Meta)) (evidence.Swept, []error) {
	objects, withManagedFields := 0, 0

	errs := r.Reader.Metadata(ctx, queries, func(_ int, m *object.Meta) {
		objects++

		if len(m.Entries) > 0 {
			withManagedFields++
		}

		if r.Progress != nil {
			r.Progress(objects)
		}

		visit(m)
	})

	swept := evidence.Swept{}
	for i, q := range queries {
		if errs[i] == nil {
			swept[object.NewRef(q.GroupKind(), q.Namespace, "")] = true
		}
	}

	r.ledger.addSweep(swept, objects, withManagedFields)

	return swept, errs
}

// sweep lists the metadata of every kind, for the search for unmanaged objects.
type sweep struct {
	*run
	listing judge.Listing
	// records are the objects that the deployers keep for themselves.
	records []*object.Meta
	running sync.WaitGroup
}

// startSweep sweeps the run's namespace, or the cluster, beside the audits. With --kinds standard
// it must wait for them, to learn which kinds the manifests use.
func (r *run) startSweep(ctx context.Context) *sweep {
	s := &sweep{run: r, listing: judge.NewListing()}

	if !r.StandardKinds {
		s.running.Go(func() { s.sweepOwnScope(ctx, nil) })
	}

	return s
}

func (s *sweep) finish(ctx context.Context, targets []*target) {
	if s.StandardKinds {
		s.sweepOwnScope(ctx, targets)
	}

	s.running.Wait()
}

func (s *sweep) sweepOwnScope(ctx context.Context, targets []*target) {
	s.ledger.refuse("", refusal.Guard(func() error {
		s.takeAll(ctx, s.planFor(s.Namespace, targets))
		return nil
	}))
}

func (s *sweep) planFor(namespace string, targets []*target) []cluster.Query {
	declared := map[object.Kind]bool{}

	for _, t := range targets {
		for _, o := range t.result.Target.Objects {
			declared[object.RefOf(o).GroupKind()] = true
		}
	}

	return s.plan(scope{namespace: namespace, declared: declared, leaveOut: slices.Concat(views, runtimeState)})
}

// take adds the objects of some queries to the listing.
func (s *sweep) take(ctx context.Context, queries []cluster.Query) []error {
	swept, errs := s.list(ctx, queries, func(m *object.Meta) {
		isRecord := slices.ContainsFunc(s.Deployers, func(d render.Deployer) bool { return d.Keeps(m) })
		if isRecord {
			s.records = append(s.records, m.Slim())
		}

		s.listing.Add(m, isRecord, s.Rules)
	})

	maps.Copy(s.listing.Swept, swept)

	return errs
}

// takeAll is take for queries that must succeed, but for those of kinds that the audit can do without.
func (s *sweep) takeAll(ctx context.Context, queries []cluster.Query) {
	var denied []cluster.Query

	for i, err := range s.take(ctx, queries) {
		if refusal.Denied(err) != nil && slices.Contains(dispensable, queries[i].GroupKind()) {
			denied = append(denied, queries[i])
		} else {
			s.ledger.refuse("", err)
		}
	}

	// Asked twice, so that a passing 403 cannot change the report.
	for _, q := range s.takeIfAllowed(ctx, denied) {
		s.ledger.skip(q.GroupKind(), report.SkipNotPermitted, "")
	}
}

// takeIfAllowed is take for queries that RBAC may forbid. It gives those that it does.
func (s *sweep) takeIfAllowed(ctx context.Context, queries []cluster.Query) (denied []cluster.Query) {
	for i, err := range s.take(ctx, queries) {
		if refusal.Denied(err) != nil {
			denied = append(denied, queries[i])
		} else {
			s.ledger.refuse("", err)
		}
	}

	return denied
}

// sweepAround lists each kind across the cluster, since what targets left behind may be anywhere.
// Unless all namespaces were asked for, a user who may not do that gets the targets' own.
func (r *run) sweepAround(ctx context.Context, targets []*target) *sweep {
	s := &sweep{run: r, listing: judge.NewListing()}
	queries := s.planFor("", targets)

	if r.Namespace == "" {
		s.takeAll(ctx, queries)
		return s
	}

	homes := map[string]bool{}
	for _, t := range targets {
		for _, namespace := range t.result.Homes() {
			homes[namespace] = true
		}
	}

	// Asked twice, so that a passing 403 cannot change the report.
	denied := s.takeIfAllowed(ctx, s.takeIfAllowed(ctx, queries))

	var narrower []cluster.Query

	for _, q := range denied {
		if !q.Namespaced {
			r.ledger.skip(q.GroupKind(), report.SkipNotPermitted, "")
			continue
		}

		for namespace := range homes {
			narrower = append(narrower, cluster.Query{Resource: q.Resource, Namespace: namespace})
		}
	}

	s.takeAll(ctx, narrower)

	return s
}
