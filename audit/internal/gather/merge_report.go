package gather

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/dryrun"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// This file has the last step of a merge's preview, in which the changed targets are judged together.

func (m *merge) report(ctx context.Context) error {
	wanted := m.wanted(ctx)
	if len(wanted) == 0 {
		return noTarget(m.hub, source.Selection{Name: m.hub.request.Name})
	}

	m.refuseExpansions(ctx, wanted)

	if !m.hub.audit.checkouts.AllUsed() && !slices.ContainsFunc(wanted, func(c *change) bool { return c.failure != nil }) {
		return refusal.New(report.ReasonNoTarget, "No target is delivered from a repository that --checkout gives, so the merge cannot be "+
			"previewed. If the folder's remotes differ from the URL that the targets use, give it as --checkout URL=DIR.")
	}

	changed := slices.DeleteFunc(m.inOrder(), func(c *change) bool { return c.audit == nil || c.failure != nil })

	for _, c := range changed {
		if slices.Contains(wanted, c) {
			c.failure = refusal.Guard(func() error { return c.judgeAmong(ctx, changed) })
		}
	}

	m.holdBack(changed)
	m.confirm(ctx, wanted)

	for _, c := range m.inOrder() {
		if slices.Contains(wanted, c) {
			m.file(c)
		} else {
			c.run.results.forget(c.id())
		}
	}

	for _, spoke := range m.spokes {
		if spoke != nil {
			addOwners(ctx, spoke)
		}
	}

	return nil
}

// wanted gives the selected targets and the targets that those change. It adds each target above them that could not be
// previewed, because such a target may change them too.
func (m *merge) wanted(ctx context.Context) []*change {
	all := slices.DeleteFunc(m.inOrder(), func(c *change) bool { return !c.exists && m.plan[c.resource()].After == nil })
	wanted := slices.DeleteFunc(slices.Clone(all), func(c *change) bool { return !m.isSelected(c.resource()) })

	wanted = withChanged(wanted, all)
	others := slices.DeleteFunc(all, func(c *change) bool { return slices.Contains(wanted, c) || c.identity().Remote() })
	hasFailed := func(c *change) bool { return c.failure != nil }

	if len(wanted) == 0 || !slices.ContainsFunc(others, hasFailed) {
		return wanted
	}

	return append(wanted, slices.DeleteFunc(above(ctx, wanted, others), func(c *change) bool { return !hasFailed(c) })...)
}

// withChanged adds to some targets each of the candidates that they change, directly or through each other.
func withChanged(targets, candidates []*change) []*change {
	for i := 0; i < len(targets) && len(targets) < len(candidates); i++ {
		for _, c := range candidates {
			if !slices.Contains(targets, c) && targets[i].changes(c) {
				targets = append(targets, c)
			}
		}
	}

	return targets
}

// above picks those of the candidates that deliver something which one of the targets reads, directly or through each other.
// A candidate is picked too if it is not known what that candidate delivers.
func above(ctx context.Context, targets, candidates []*change) []*change {
	delivers := map[*change][]object.Ref{}
	readers := slices.Clone(targets)

	for _, c := range candidates {
		var err error
		if delivers[c], err = c.delivered(ctx); err != nil {
			readers = append(readers, c)
		}
	}

	for i := 0; i < len(readers); i++ {
		for _, c := range candidates {
			if slices.ContainsFunc(delivers[c], readers[i].reads) && !slices.Contains(readers, c) {
				readers = append(readers, c)
			}
		}
	}

	return readers[len(targets):]
}

// changes reports whether the deploy of a target writes another target, or something that the other target reads.
func (c *change) changes(other *change) bool {
	return c.run.destination == "" && slices.ContainsFunc(slices.Collect(maps.Keys(c.result.Plan)), other.reads)
}

// delivered lists the objects that the target has deployed.
func (c *change) delivered(ctx context.Context) (refs []object.Ref, _ error) {
	if inventory, isInventoried := c.source.(source.Inventoried); isInventoried {
		return inventory.Inventory(), nil
	}

	deployed, err := c.deployed(ctx, c.run.fetcher.newCache())
	for _, o := range deployed.Objects {
		refs = append(refs, o.Ref)
	}

	return refs, err
}

// refuseExpansions refuses the merge if it may make, change or remove targets in a way that cannot be worked out.
func (m *merge) refuseExpansions(ctx context.Context, wanted []*change) {
	const advice = "The merge changes %s%s in namespace %s. driftaudit cannot work out which targets its controller then makes, so review " +
		"that change by hand."

	for _, c := range wanted {
		for ref, planned := range c.result.Plan {
			isSame := planned.Before != nil && planned.After != nil && reflect.DeepEqual(planned.Before.Spec(), planned.After.Spec())
			expands := func(p source.Profile) bool { return slices.Contains(p.Expands, ref.GroupKind()) }

			if !isSame && slices.ContainsFunc(m.hub.rules.Profiles, expands) {
				c.run.results.refuse(c.id(), refusal.New(report.ReasonUnreadable, advice, "", ref, ref.Namespace))
			}
		}
	}

	changed, err := ask(ctx, m.hub, "", m.plannedCache(m.hub), m.hub.audit.checkouts.ChangedExpansions)
	m.hub.results.refuse("", err)

	for _, e := range changed {
		if m.isSelected(e.Ref) || slices.ContainsFunc(e.Makes, m.isSelected) {
			m.hub.results.refuse("", refusal.New(report.ReasonUnreadable, advice, "what is read by a generator of ", e.Ref, e.Namespace))
		}
	}
}

// judgeAmong judges the target again, now that it is known what the other changed targets write.
func (c *change) judgeAmong(ctx context.Context, changed []*change) error {
	snapshot := c.audit.snapshot
	proposal := c.proposal

	below := withChanged([]*change{c}, changed)

	proposal.MovesTo = map[object.Ref]object.Ref{}

	for _, other := range changed {
		if other == c || other.run != c.run {
			continue
		}

		// What a target creates only after this target's deploy is not there for that deploy.
		comesFirst := !slices.Contains(below, other)

		for _, o := range slices.Concat(other.proposal.Prerequisites, other.proposal.Objects) {
			if !o.Hook {
				proposal.MovesTo[o.Ref] = other.resource()
			}

			if planned := other.result.Plan[o.Ref]; comesFirst && planned.After != nil && (planned.Before == nil || o.GroupKind() == object.CRD) {
				proposal.Provided = append(proposal.Provided, o)
			}
		}
	}

	if c.run.request.Upgrade.ServerCheck {
		snapshot.DryRuns = map[dryrun.Key]dryrun.Outcome{}
	}

	return c.audit.preview(ctx, proposal)
}

// holdBack finds the targets whose change never arrives, because the targets that would deliver the change fail first.
func (m *merge) holdBack(changed []*change) {
	isHeld := map[*change]bool{}

	arrives := func(c *change) bool {
		return c.ownFilesChange && c.exists || slices.ContainsFunc(changed, func(parent *change) bool {
			return slices.ContainsFunc(slices.Collect(maps.Keys(parent.result.Plan)), func(ref object.Ref) bool {
				return parent.run == m.hub && c.reads(ref) && !parent.result.Unreached[ref]
			})
		})
	}

	for before := -1; before < len(isHeld); {
		before = len(isHeld)

		for _, c := range changed {
			if !isHeld[c] && !arrives(c) && slices.ContainsFunc(changed, func(parent *change) bool { return parent.changes(c) }) {
				isHeld[c] = true
				c.result.HoldBack()
			}
		}
	}
}

// confirm refuses each target that has findings, and on which a deploy has landed during the run.
func (m *merge) confirm(ctx context.Context, wanted []*change) {
	byRun := map[*run][]*target{}

	for _, c := range wanted {
		if c.exists && c.failure == nil && c.hasFindings() && c.run.mayChange() {
			byRun[c.run] = append(byRun[c.run], c.target)
		}
	}

	findAll := func(ctx context.Context, r *run) found {
		return findTargets(ctx, r, source.Selection{Family: source.GitOps})
	}

	for r, targets := range byRun {
		(&confirmation{set: &targetSet{find: findAll}}).refuseIfChanged(ctx, r.withEmptyCache(), targets)
		r.results.result.Searches = nil
	}
}

func (m *merge) file(c *change) {
	results := c.run.results

	if why, isUnrenderable := errors.AsType[source.Unrenderable](c.failure); isUnrenderable {
		c.failure = refusal.New(report.ReasonUnreadable, "The merge may change %s, which cannot be previewed, since %s.", c.resource(), why)
	}

	switch {
	case results.refuse(c.id(), c.failure):
		results.file(c.identity().Target, nil)
	case c.audit != nil:
		results.fileTarget(&c.result)
		m.hub.results.result.Steps = append(m.hub.results.result.Steps, c.result.SafeOrder(c.proposal, c.run.rules)...)
	case results.hasRefusalFor(c.id()):
		results.file(c.identity().Target, nil)
	default:
		m.hub.results.result.Coverage.Unchanged++
	}
}
