package gather

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// placement sorts GitOps targets by the cluster that they deliver to.
type placement struct {
	local, unmapped []*target
	// mapped are by their context.
	mapped map[string][]*target
}

func (p placement) audited() []*target {
	return slices.Concat(append(slices.Collect(maps.Values(p.mapped)), p.local)...)
}

func (r *run) place(ctx context.Context, targets []*target) placement {
	placed := placement{mapped: map[string][]*target{}}

	for _, t := range targets {
		switch name := r.contextOf(t.Identity()); {
		case !t.Identity().Remote():
			placed.local = append(placed.local, t)
		case name == "":
			placed.unmapped = append(placed.unmapped, t)
		default:
			placed.mapped[name] = append(placed.mapped[name], t)
		}
	}

	r.expectCheckouts(ctx, placed.audited())

	return placed
}

// contextOf is the context to which the user mapped a target's destination, or "".
func (r *run) contextOf(identity source.Identity) string {
	for _, name := range identity.Destination {
		if i := slices.IndexFunc(r.Destinations, func(d request.Destination) bool { return d.Name == name }); i >= 0 {
			return r.Destinations[i].Context
		}
	}

	return ""
}

// inContext starts a run in a cluster to which this one delivers. It has a ledger of its own, even with an error.
func (r *run) inContext(ctx context.Context, name string) (*run, error) {
	spoke := &run{Audit: r.Audit, ledger: newLedger(string(r.Command), r.Now), checkouts: r.checkouts, context: name}
	spoke.Progress = nil

	var err error
	if spoke.Reader, err = r.ReaderOf(name); err != nil {
		return spoke, err
	}

	kinds, err := spoke.Reader.Discover(ctx)
	if err != nil {
		return spoke, err
	}

	hub := &evidence.Hub{Catalog: r.fetcher.blank.Catalog}
	for _, d := range r.Destinations {
		if d.Context == name {
			hub.Destinations = append(hub.Destinations, d.Name)
		}
	}

	spoke.fetcher = spoke.newFetcher(kinds)
	spoke.fetcher.hub, spoke.fetcher.blank.Hub = r.fetcher, hub

	return spoke, nil
}

// clustersAtOnce bounds the other clusters that are read, and so held in memory, at one time.
const clustersAtOnce = 4

// auditElsewhere starts on the targets that deliver to other clusters. What it gives waits for them, and files their results.
func (r *run) auditElsewhere(ctx context.Context, selected source.Selection, placed placement) (finish func()) {
	var running sync.WaitGroup

	contexts := slices.Sorted(maps.Keys(placed.mapped))
	ledgers := make([]*ledger, len(contexts))
	slots := make(chan struct{}, clustersAtOnce)

	for i, name := range contexts {
		running.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()

			r.ledger.refuse("", refusal.Guard(func() error {
				ledgers[i] = r.auditIn(ctx, name, selected, placed.mapped[name])
				return nil
			}))
		})
	}

	return func() {
		r.diagnoseUnmapped(ctx, placed.unmapped)
		running.Wait()

		for i, other := range ledgers {
			if other != nil {
				r.ledger.absorb(other, contexts[i])
			}
		}
	}
}

// auditIn audits the targets of one destination. If that cannot be reached, the hub still says how their delivery stands.
func (r *run) auditIn(ctx context.Context, name string, selected source.Selection, targets []*target) *ledger {
	spoke, err := r.inContext(ctx, name)
	if !spoke.ledger.refuse("", err) {
		spoke.auditDelivered(ctx, selected, targets)
		spoke.addOwners(ctx)

		return spoke.ledger
	}

	for _, t := range targets {
		r.diagnose(ctx, t)
	}

	spoke.fileAll(targets)

	return spoke.ledger
}

// diagnoseUnmapped records targets as not audited. One is listed only if it is blocked, since it must not read as clean.
func (r *run) diagnoseUnmapped(ctx context.Context, targets []*target) {
	var group errgroup.Group
	group.SetLimit(r.Cluster.Limits.Concurrency + 1)

	for _, t := range targets {
		r.ledger.skip(object.RefOf(t.Identity().Resource).GroupKind(), report.SkipRemoteCluster, t.id())

		group.Go(func() error {
			return refusal.Guard(func() error {
				if refused := r.diagnose(ctx, t); refused || len(t.result.Findings) > 0 {
					r.ledger.fileTarget(&t.result)
				}

				return nil
			})
		})
	}

	r.ledger.refuse("", group.Wait())
}

// diagnose judges a target's delivery by what the hub alone shows, and reports whether part of that could not be read.
func (r *run) diagnose(ctx context.Context, t *target) (refused bool) {
	var delivery source.Delivery

	gaps := r.fetcher.ask(ctx, r.fetcher.newFacts(), func(q *evidence.Inquiry) { delivery = t.Delivery(q, nil) })
	r.ledger.addGaps(t.id(), gaps)

	if delivery.Blocked() {
		t.result = judge.Undelivered(t.Identity(), delivery)
	}

	return len(gaps.Refusals) > 0
}
