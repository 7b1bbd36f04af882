package gather

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// merge is the preview of what merging the working trees does to the GitOps targets.
//
// One target may deliver another target, or what another target reads. So the preview works in rounds. Each round previews some
// targets, and puts what they write into a plan. The next round previews again the targets that read something from that plan.
// All targets take part, also those that the user has not selected, because a selected target may be delivered by any of them.
type merge struct {
	hub *run
	// spokes holds the run in each destination, by its context. A run is nil if its destination cannot be reached.
	spokes map[string]*run
	// results holds the collector of each destination.
	results map[string]*collector
	changes map[object.Ref]*change
	plan    lookup.Plan
}

// maxRounds is far more than the depth to which people nest their targets.
const maxRounds = 20

func previewMerge(ctx context.Context, r *run) error {
	r.results.result.MultiTarget = true

	found := findTargets(ctx, r, source.Selection{Family: source.GitOps})
	r.results.result.Searches = nil

	switch {
	case found.err != nil || found.incomplete:
		return cmp.Or(found.err, errFiled)
	case len(found.targets) == 0:
		return noTarget(r, source.Selection{})
	}

	expectCheckouts(ctx, r, found.targets)

	m := &merge{hub: r, spokes: map[string]*run{}, results: map[string]*collector{}, changes: map[object.Ref]*change{}}
	for _, t := range found.targets {
		m.changes[t.resource()] = &change{target: t, exists: true}
	}

	defer m.closeDestinations()

	if err := m.follow(ctx); err != nil {
		return err
	}

	return m.report(ctx)
}

func (t *target) resource() object.Ref { return object.RefOf(t.identity().Resource) }

// inOrder gives all targets, in the order of their identities.
func (m *merge) inOrder() []*change {
	return slices.SortedFunc(maps.Values(m.changes), func(a, b *change) int { return compareTargets(a.target, b.target) })
}

// follow previews targets until the plan no longer changes.
func (m *merge) follow(ctx context.Context) error {
	due := m.inOrder()

	for round := 0; len(due) > 0; round++ {
		if round == maxRounds {
			return refusal.New(report.ReasonLimit, "The targets keep changing each other after %d rounds of reconciles. "+
				"Look for two targets that write each other's spec.", maxRounds)
		}

		m.previewAll(ctx, due)

		plan := m.newPlan()
		moved := differences(m.plan, plan)
		m.plan = plan

		if err := cmp.Or(ctx.Err(), m.addNewTargets(ctx)); err != nil {
			return err
		}

		due = slices.DeleteFunc(m.inOrder(), func(c *change) bool { return !slices.ContainsFunc(moved, c.reads) })
	}

	return nil
}

func (m *merge) previewAll(ctx context.Context, due []*change) {
	for _, c := range due {
		if c.run == nil {
			c.run = m.runFor(ctx, c.target)
		}

		c.run.results.forget(c.id())
	}

	forEachChange(due, func(c *change) error { return c.compare(ctx, m) })

	changed := slices.DeleteFunc(slices.Clone(due), func(c *change) bool { return c.propose == nil })
	if len(changed) == 0 {
		return
	}

	m.concealUnchanged(ctx)
	secret := result.FromSecrets(m.hub.results.concealed.all)

	forEachChange(changed, func(c *change) error { return c.judge(ctx, secret) })
}

// forEachChange takes one step for several targets side by side, and keeps each target's error as its failure.
func forEachChange(changes []*change, step func(*change) error) {
	var group errgroup.Group

	group.SetLimit(atOnce)

	for _, c := range changes {
		group.Go(func() error {
			c.failure = refusal.Guard(func() error { return step(c) })
			return nil
		})
	}

	_ = group.Wait()
}

// concealUnchanged renders the unchanged targets that have variables from Secrets. They may have named a changed target.
func (m *merge) concealUnchanged(ctx context.Context) {
	for _, c := range m.inOrder() {
		if c.old == nil && c.before != nil && c.before.HasSecretVariables {
			c.old, _ = c.rendered(ctx, c.before)
		}
	}
}

// runFor gives the run in the cluster that a target delivers to. It gives the hub's run if that cluster cannot be read.
func (m *merge) runFor(ctx context.Context, t *target) *run {
	name := contextOf(t, m.hub.request.Destinations)
	if name == "" {
		return m.hub
	}

	if m.results[name] == nil {
		m.results[name] = newSpokeCollector(m.hub)

		spoke, err := openDestination(ctx, m.hub, name, m.results[name])
		m.results[name].refuse("", err)
		m.spokes[name] = spoke
	}

	return cmp.Or(m.spokes[name], m.hub)
}

func (m *merge) closeDestinations() {
	for _, name := range slices.Sorted(maps.Keys(m.results)) {
		m.hub.results.absorb(m.results[name], name)
	}
}

// newPlan joins what the targets do to the hub. An object that moves between two targets stays.
func (m *merge) newPlan() lookup.Plan {
	plan := lookup.Plan{}

	for _, c := range m.inOrder() {
		for ref, planned := range c.result.Plan {
			if c.run == m.hub && plan[ref].After == nil {
				plan[ref] = planned
			}
		}
	}

	for _, c := range m.inOrder() {
		for _, o := range c.proposal.Objects {
			if planned, isPlanned := plan[o.Ref]; c.run == m.hub && isPlanned && planned.After == nil {
				delete(plan, o.Ref)
			}
		}
	}

	return plan
}

// differences lists the objects on which two plans differ.
func differences(a, b lookup.Plan) (refs []object.Ref) {
	for _, ref := range slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)) {
		old, inA := a[ref]
		planned, inB := b[ref]

		if inA != inB || !reflect.DeepEqual(old.After, planned.After) {
			refs = append(refs, ref)
		}
	}

	return refs
}

// addNewTargets adds the targets that the merge creates.
func (m *merge) addNewTargets(ctx context.Context) error {
	for ref, planned := range m.plan {
		if m.changes[ref] != nil || planned.After == nil || m.hub.rules.KindOf(ref.GroupKind()).Kind == "" {
			continue
		}

		t, err := m.afterMerge(ctx, m.hub, ref)
		if err != nil {
			return err
		}

		m.changes[ref] = &change{target: t}
	}

	return nil
}

// plannedCache is a cache in which the hub's objects are as the merge leaves them.
func (m *merge) plannedCache(r *run) lookup.Cache {
	cache := r.fetcher.newCache()
	cache.Plan = m.plan

	return cache
}

// afterMerge gives a target that the merge creates or changes.
func (m *merge) afterMerge(ctx context.Context, r *run, ref object.Ref) (*target, error) {
	return ask(ctx, r, "", m.plannedCache(r), func(look *lookup.Lookup) (*target, error) {
		for _, deployer := range r.audit.deployers {
			if targets, err := deployer.Targets(look, source.Selection{Family: source.GitOps, Exactly: ref}); len(targets) > 0 {
				return newTarget(targets[0]), err
			}
		}

		return nil, errors.New("no deployer has a target of this kind")
	})
}

// isSelected reports whether the user has asked for a target.
func (m *merge) isSelected(ref object.Ref) bool {
	request := m.hub.request

	kind, name, byKind := strings.Cut(request.Name, "/")
	if !byKind {
		name = request.Name
	}

	return cmp.Or(request.Namespace, ref.Namespace) == ref.Namespace && cmp.Or(name, ref.Name) == ref.Name &&
		(!byKind || m.hub.rules.KindOf(ref.GroupKind()).Is(kind))
}
