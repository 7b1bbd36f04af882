package gather

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// target is one target on its way through a run.
type target struct {
	source source.Target
	// version is the target's version when it was audited. It counts only if versionKnown is set.
	version      string
	versionKnown bool
	// kinds are the kinds that the cluster served when the target was audited.
	kinds  *discovery.Catalog
	result judge.TargetResult
}

func newTarget(t source.Target) *target {
	return &target{source: t, result: judge.NewTargetResult(t.Identity(), source.Desired{})}
}

func (t *target) id() string { return t.result.Target.ID() }

func (t *target) identity() source.Identity { return t.source.Identity() }

func compareTargets(a, b *target) int { return cmp.Compare(a.id(), b.id()) }

func (t *target) hasFindings() bool {
	return slices.ContainsFunc(t.result.Findings, func(d finding.Draft) bool { return !d.IsNote() })
}

// atOnce is how many targets are audited, and so held in memory, at one time.
const atOnce = 8

// auditTargets gathers and judges each target.
func auditTargets(ctx context.Context, r *run, targets []*target) {
	r = r.withBulkReader(len(targets))
	indexer := newIndexer(r, source.Reach{})

	var group errgroup.Group

	group.SetLimit(atOnce)

	for _, t := range targets {
		group.Go(func() error {
			r.results.refuse(t.id(), refusal.Guard(func() error {
				return startTargetAudit(ctx, indexer, t).finish(ctx)
			}))

			return nil
		})
	}

	_ = group.Wait()
}

// targetAudit builds the snapshot of one target, and has it judged.
type targetAudit struct {
	run      *run
	indexer  *indexer
	target   *target
	snapshot *judge.Snapshot
}

// startTargetAudit starts a target's snapshot with what the target says should exist.
func startTargetAudit(ctx context.Context, indexer *indexer, t *target) *targetAudit {
	a := newTargetAudit(indexer, t)
	a.snapshot.DesiredUnknown = refusal.From(a.declare(ctx))

	return a
}

func newTargetAudit(indexer *indexer, t *target) *targetAudit {
	r := indexer.run

	return &targetAudit{run: r, indexer: indexer, target: t, snapshot: &judge.Snapshot{
		Inputs:        indexer.newInputs(),
		Identity:      t.identity(),
		Revisions:     map[string]judge.Revision{},
		Primary:       judge.Primary{Deployment: r.request.Deployment, Container: r.request.Container},
		WantsRemedies: (r.request.Undo || r.request.Adopt) && t.identity().Type == report.TargetHelm,
	}}
}

// declare fills in what the target declares. With an error, the snapshot has no declared objects.
func (a *targetAudit) declare(ctx context.Context) error {
	t := a.target

	manifests, remarks, err := manifestsOf(ctx, a.run, t)
	if a.run.results.refuse(t.id(), err) {
		return err
	}

	type versioned struct {
		source.Desired
		version      string
		versionKnown bool
	}

	declared, err := ask(ctx, a.run, t.id(), a.snapshot.Cache, func(look *lookup.Lookup) (versioned, error) {
		version, unversioned := t.source.Version(look)
		desired, err := t.source.Declare(look, manifests)

		return versioned{desired, version, unversioned == nil}, err
	})

	// Among many targets, a release with only CRDs or hooks must not refuse the run.
	if refusal.Is(err, report.ReasonEmptyManifest) && declared.Release.Name != "" && a.run.request.Name == "" {
		release := report.Object{Kind: "Release", Namespace: declared.Release.Namespace, Name: declared.Release.Name}
		remarks = append(remarks, finding.About(release, report.NotCompared,
			"The release's manifest is empty, so only its CRDs and hooks were compared."))
		err = nil
	}

	t.version = declared.version
	t.versionKnown = declared.versionKnown
	t.kinds = a.run.kinds()

	declared.Remarks = append(declared.Remarks, remarks...)
	declared.Objects = source.Merge(source.Placed(declared.Objects, t.kinds, declared.Namespace))
	declared.WithOwnValues = source.Placed(declared.WithOwnValues, t.kinds, declared.Namespace)

	if err != nil {
		declared.Objects = nil
	}

	a.snapshot.Desired = declared.Desired

	return err
}

// finish completes the snapshot, has it judged, and works out the remedies if they are wanted.
func (a *targetAudit) finish(ctx context.Context) error {
	if err := a.addLiveSide(ctx); err != nil {
		return err
	}

	err := a.judge(ctx, func() (judge.TargetResult, judge.Needs) { return judge.Target(*a.snapshot, a.run.rules) })
	if err == nil && a.snapshot.WantsRemedies {
		a.findRemedies(ctx)
	}

	return err
}

// addLiveSide lets the deployer fill in what depends on the live objects, and say whether its delivery works.
func (a *targetAudit) addLiveSide(ctx context.Context) error {
	t := a.target.source
	declared := a.snapshot.Desired

	refs := make([]object.Ref, len(declared.Objects))
	for i, o := range declared.Objects {
		refs[i] = o.Ref
	}

	completed, err := ask(ctx, a.run, a.target.id(), a.snapshot.Cache, func(look *lookup.Lookup) (judge.Snapshot, error) {
		snapshot := *a.snapshot
		snapshot.Desired = withFates(look, t, declared)
		snapshot.Desired.Objects = refined(look, t, declared.Objects)
		snapshot.Delivery = t.Delivery(look, refs)

		return snapshot, nil
	})
	if err == nil {
		*a.snapshot = completed
	}

	return err
}

// judge adds to the snapshot until a judgement of it lacks nothing, and keeps that judgement as the target's result.
func (a *targetAudit) judge(ctx context.Context, judgement func() (judge.TargetResult, judge.Needs)) error {
	result, err := replay(ctx, a.run, judgement, func(needs judge.Needs) {
		a.indexer.supply(ctx, &a.snapshot.Inputs, needs)
		a.addRevisions(ctx, needs.Revisions)
		a.addDryRuns(ctx, needs.DryRuns)
	})
	if err == nil {
		a.target.result = result
	}

	return err
}

// addRevisions adds to the snapshot what those revisions of the target declared.
func (a *targetAudit) addRevisions(ctx context.Context, names []string) {
	if len(names) == 0 {
		return
	}

	names = slices.Compact(slices.Sorted(slices.Values(names)))

	revisions, err := ask(ctx, a.run, a.target.id(), a.snapshot.Cache, func(look *lookup.Lookup) (all []judge.Revision, _ error) {
		for _, name := range names {
			objects, err := a.target.source.Revision(look, name)
			all = append(all, judge.Revision{Objects: objects, Refusal: refusal.From(err)})
		}

		return all, nil
	})
	if err != nil {
		revisions = slices.Repeat([]judge.Revision{{Refusal: refusal.From(err)}}, len(names))
	}

	for i, name := range names {
		a.snapshot.Revisions[name] = revisions[i]
	}
}

// liveSide looks up a declared object for its deployer. It records no refusal, since the judge reports what cannot be read.
func liveSide(look *lookup.Lookup, o source.Object) (*object.Object, error) {
	if look.Excludes(o.GroupKind()) {
		return look.Related(o.Ref)
	}

	// The judge will need the schema. Asking for it here puts it in the same batch as the object.
	if resource, served := look.Catalog.Find(o.GroupKind()); served && !look.Catalog.Dump {
		_, _ = look.Schema(resource.In(o.Version).GroupVersionKind)
	}

	return look.Object(o.Ref, o.Version)
}

// refined lets the deployer refine each declared object whose live side is known.
func refined(look *lookup.Lookup, t source.Target, declared []source.Object) []source.Object {
	objects := slices.Clone(declared)

	for i, o := range objects {
		live, err := liveSide(look, o)
		if err != nil {
			continue
		}

		if o, err := t.Refine(look, o, live); !look.Refuse(err) {
			objects[i] = o
		}
	}

	return objects
}

// withFates asks the deployer what it will do with each object that has left its source.
// An object whose fate cannot be told is refused, and left out.
func withFates(look *lookup.Lookup, t source.Target, declared source.Desired) source.Desired {
	fated := func(leaving []source.Object) (objects []source.Object) {
		for _, o := range leaving {
			var err error
			if live, _ := liveSide(look, o); live != nil {
				o.Fate, err = t.Fate(look, live.Meta)
			}

			if !look.Refuse(err) {
				objects = append(objects, o)
			}
		}

		return objects
	}

	declared.Dropped = fated(declared.Dropped)
	declared.Departed = fated(declared.Departed)

	return declared
}
