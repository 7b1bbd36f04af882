package gather

import (
	"cmp"
	"context"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render"
	"github.com/driftaudit/driftaudit/report"
)

// change is one target on its way through the preview of a merge.
type change struct {
	// target is the target as it is now or, unless it exists, as the merge creates it.
	*target
	exists bool
	run    *run

	// before is nil until it has been worked out. old is what it renders, and is nil until that is needed.
	before *render.Side
	old    *source.Manifests

	outcome
}

// outcome is what the last round has found out about a target.
type outcome struct {
	after *render.Side
	// read holds the hub's objects that decide what the target deploys.
	read map[object.Ref]bool
	// ownFilesChange means that the merge changes the target, whatever the other targets do.
	ownFilesChange bool
	// propose is nil unless the merge changes the target. secret are the texts that a Secret's variable went into.
	propose func(look *lookup.Lookup, deployed source.Desired, secret []finding.Concealment) (source.Proposal, error)
	// audit is nil until the change has been judged. failure is set if it is not known what the merge does to the target.
	audit    *targetAudit
	proposal source.Proposal
	failure  error
}

func (c *change) reads(ref object.Ref) bool { return ref == c.resource() || c.read[ref] }

// compare finds out whether the merge changes the target, given the plan so far.
func (c *change) compare(ctx context.Context, m *merge) error {
	c.outcome = outcome{read: map[object.Ref]bool{}}
	c.result = judge.NewTargetResult(c.identity(), source.Desired{})

	planned, isPlanned := m.plan[c.resource()]

	switch {
	case !c.exists && planned.After == nil:
		return nil
	case isPlanned && planned.After == nil:
		c.prepareRemoval(ctx)
		return nil
	}

	merged := c.target

	var err error
	if isPlanned {
		if merged, err = m.afterMerge(ctx, c.run, c.resource()); err != nil {
			return err
		}
	}

	if !slices.Equal(merged.identity().Destination, c.identity().Destination) {
		return source.Unrenderable("it delivers to another cluster after the merge")
	}

	if isSame, err := c.compareInputs(ctx, m, merged); isSame || err != nil {
		return err
	}

	return c.compareRenderings(ctx)
}

// compareInputs reports whether the target is sure to render the same after the merge.
func (c *change) compareInputs(ctx context.Context, m *merge, merged *target) (isSame bool, err error) {
	checkouts := c.run.audit.checkouts
	cache := m.plannedCache(c.run)

	cache.Consulted = c.read
	c.after, err = ask(ctx, c.run, c.id(), cache, func(look *lookup.Lookup) (*render.Side, error) {
		return checkouts.Merged(look, merged.source)
	})

	if err != nil || !c.exists {
		return false, err
	}

	if c.before == nil {
		c.before, err = ask(ctx, c.run, c.id(), c.run.fetcher.newCache(), func(look *lookup.Lookup) (*render.Side, error) {
			return checkouts.Applied(look, c.source)
		})
		if err != nil {
			return false, err
		}
	}

	isSame, sameFiles, err := c.before.SameInput(c.after)
	c.ownFilesChange = !sameFiles

	return isSame, err
}

// rendered gives a side's manifests, or nil for a side that has none.
func (c *change) rendered(ctx context.Context, side *render.Side) (*source.Manifests, error) {
	if side == nil || side.Render == nil {
		return nil, nil
	}

	manifests, err := ask(ctx, c.run, c.id(), c.run.fetcher.newCache(), side.Render)
	conceal(c.run, manifests)

	if err != nil {
		return nil, err
	}

	return manifests, nil
}

func (c *change) compareRenderings(ctx context.Context) error {
	manifests, err := c.rendered(ctx, c.after)
	if err == nil && c.old == nil {
		c.old, err = c.rendered(ctx, c.before)
	}

	if err != nil || c.exists && render.SameRendering(c.before, c.after, c.old, manifests) {
		return err
	}

	c.propose = func(look *lookup.Lookup, deployed source.Desired, secret []finding.Concealment) (source.Proposal, error) {
		return c.after.Propose(look, render.Deploy{Deployed: deployed, Manifests: manifests, Secret: secret})
	}

	return nil
}

// prepareRemoval needs no checkout, since the target's inventory or its record says what the target would delete.
func (c *change) prepareRemoval(ctx context.Context) {
	if c.old == nil {
		// This rendering only helps to tell the hand edits, and to conceal names.
		c.old, _ = c.rendered(ctx, c.before)
	}

	c.propose = func(look *lookup.Lookup, deployed source.Desired, _ []finding.Concealment) (source.Proposal, error) {
		return render.Removal(look, c.source, deployed)
	}
}

// judge makes the target's snapshot and its proposal, and has them judged for the plan.
func (c *change) judge(ctx context.Context, secret []finding.Concealment) (err error) {
	if c.identity().Remote() && c.run.destination == "" {
		c.run.results.skip(c.resource().GroupKind(), report.SkipRemoteCluster, c.id())

		return refusal.New(report.ReasonNoTarget,
			"The merge changes %s, which delivers to another cluster. Map that cluster to a context with --destination.", c.resource())
	}

	a := newTargetAudit(newIndexer(c.run, source.Reach{}), c.target)
	a.snapshot.IsMerge = true

	if a.snapshot.Desired, err = c.deployed(ctx, a.snapshot.Cache); err != nil {
		return err
	}

	c.proposal, err = ask(ctx, c.run, c.id(), a.snapshot.Cache, func(look *lookup.Lookup) (source.Proposal, error) {
		return c.propose(look, a.snapshot.Desired, secret)
	})
	if err != nil {
		c.proposal = source.Proposal{}
		return err
	}

	c.audit = a

	return a.preview(ctx, c.proposal)
}

// deployed says what the target has deployed, which may be nothing.
func (c *change) deployed(ctx context.Context, cache lookup.Cache) (source.Desired, error) {
	return ask(ctx, c.run, c.id(), cache, func(look *lookup.Lookup) (source.Desired, error) {
		version, unversioned := c.source.Version(look)
		c.version = version
		c.versionKnown = unversioned == nil
		c.kinds = c.run.kinds()

		d, err := c.source.Declare(look, c.old)

		switch {
		case refusal.Is(err, report.ReasonNoRelease), refusal.Is(err, report.ReasonEmptyManifest):
		case err != nil:
			return d, err
		case d.IsChanging:
			return d, source.InProgress(c.resource().String())
		case d.NoInventory != nil && d.NoInventory.Reason == report.ReasonUnreadable && c.old == nil:
			// With the old rendering at hand, a pull request that mends a source which does not render can be previewed.
			return d, d.NoInventory
		}

		// The upgrade starts from the revision that someone has made by hand.
		if d.MadeByHand {
			d.Objects = d.Deployed
		}

		d.MadeByHand = false
		d.Deployed = nil
		d.Objects = refined(look, c.source, source.Merge(source.Placed(d.Objects, look.Catalog, cmp.Or(d.Namespace, "default"))))

		return d, nil
	})
}
