package gather

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// target is one target on its way through a run.
type target struct {
	source.Target
	// version is the one that was declared, if versionKnown.
	version      string
	versionKnown bool
	// kinds are those that the cluster served when it was audited.
	kinds  *catalog.Catalog
	result judge.TargetResult
}

func newTarget(t source.Target) *target {
	return &target{Target: t, result: judge.NewTargetResult(t.Identity(), source.Declaration{})}
}

func (t *target) id() string { return t.result.Target.ID() }

// atOnce is how many targets are audited, and so held in memory, at one time.
const atOnce = 8

// auditAll gathers and judges each target.
func (r *run) auditAll(ctx context.Context, targets []*target) {
	surveyor := r.inBulk(len(targets)).newSurveyor(source.Reach{})

	var group errgroup.Group
	group.SetLimit(atOnce)

	for _, t := range targets {
		group.Go(func() error {
			r.ledger.refuse(t.id(), refusal.Guard(func() error {
				surveyor.judgeTarget(ctx, t, surveyor.declare(ctx, t))
				return nil
			}))

			return nil
		})
	}

	_ = group.Wait()
}

// inBulk is the same run, with a reader that lists a kind once where so many targets would each ask for their own.
func (r *run) inBulk(targets int) *run {
	api, connected := r.Reader.(*cluster.API)
	if !connected || targets < cluster.WorthListing {
		return r
	}

	// The objects of GitOps targets are in other namespaces than they are.
	namespace := r.Namespace
	if r.Command == request.GitOps {
		namespace = ""
	}

	f := new(*r.fetcher)
	f.reader = api.InBulk(namespace, targets)

	return r.readingBy(f)
}

// declare starts a target's snapshot with what it says should exist.
func (s *surveyor) declare(ctx context.Context, t *target) *judge.Snapshot {
	snapshot := &judge.Snapshot{
		Evidence:  s.newEvidence(),
		Identity:  t.Identity(),
		Revisions: map[string]judge.Revision{},
		Primary:   judge.Primary{Deployment: s.Deployment, Container: s.Container},

		WantsRemedies: (s.Undo || s.Adopt) && t.Identity().Type == report.TargetHelm,
	}

	manifests, remarks, err := s.manifestsOf(ctx, t)
	if s.ledger.refuse(t.id(), err) {
		snapshot.Undeclared = refusal.From(err)
		return snapshot
	}

	var declared source.Declaration
	var undeclared, unversioned error

	s.ledger.addGaps(t.id(), s.fetcher.ask(ctx, snapshot.Facts, func(q *evidence.Inquiry) {
		t.version, unversioned = t.Version(q)
		declared, undeclared = t.Declare(q, manifests)
	}))

	t.versionKnown, t.kinds = unversioned == nil, snapshot.Catalog

	declared.Remarks = append(declared.Remarks, remarks...)
	declared.Objects = source.Merge(source.Placed(declared.Objects, snapshot.Catalog, declared.Namespace))
	if undeclared != nil {
		declared.Objects = nil
	}

	snapshot.Declaration, snapshot.Undeclared = declared, refusal.From(undeclared)

	return snapshot
}

// judgeTarget completes a snapshot, and has it judged until the judge lacks nothing.
func (s *surveyor) judgeTarget(ctx context.Context, t *target, snapshot *judge.Snapshot) {
	declared := snapshot.Declaration

	refs := make([]object.Ref, len(declared.Objects))
	for i, o := range declared.Objects {
		refs[i] = o.Ref
	}

	s.ledger.addGaps(t.id(), s.fetcher.ask(ctx, snapshot.Facts, func(q *evidence.Inquiry) {
		snapshot.Declaration.Objects = refined(q, t, declared.Objects)
		snapshot.Declaration.Dropped = withFates(q, t, declared.Dropped)
		snapshot.Declaration.Departed = withFates(q, t, declared.Departed)
		snapshot.Delivery = t.Delivery(q, refs)
	}))

	s.settle(ctx, t, snapshot, func() (judge.TargetResult, judge.Needs) { return judge.Target(*snapshot, s.Rules) })

	if snapshot.WantsRemedies {
		s.findRemedies(ctx, t, snapshot)
	}
}

// settle adds to a snapshot until a judgement of it lacks nothing.
func (s *surveyor) settle(ctx context.Context, t *target, snapshot *judge.Snapshot, judgement func() (judge.TargetResult, judge.Needs)) {
	result, err := evidence.Replay(ctx, judgement, func(needs judge.Needs) {
		s.supply(ctx, &snapshot.Evidence, needs)
		s.addRevisions(ctx, t, snapshot, needs.Revisions)
	})
	if !s.ledger.refuse(t.id(), err) {
		t.result = result
	}
}

// liveSide looks up a declared object for its deployer's sake. It is the judge that reports what cannot be read.
func liveSide(q *evidence.Inquiry, o source.Object) (live *object.Object, known bool) {
	if !q.Readable(o.GroupKind()) {
		return nil, !q.Excludes(o.GroupKind())
	}

	// Asked for here, so that it comes with the object.
	if resource, _ := q.Catalog.Find(o.GroupKind()); !q.Catalog.Dump {
		_, _ = q.Shape(resource.In(o.Version).GroupVersionKind)
	}

	live, err := q.Object(o.Ref, o.Version)

	return live, err == nil
}

func refined(q *evidence.Inquiry, t source.Target, declared []source.Object) []source.Object {
	objects := slices.Clone(declared)

	for i, o := range objects {
		live, known := liveSide(q, o)
		if !known {
			continue
		}

		if o, err := t.Refine(q, o, live); !q.Refuse(err) {
			objects[i] = o
		}
	}

	return objects
}

// withFates leaves out, as refused, the objects whose fate cannot be told.
func withFates(q *evidence.Inquiry, t source.Target, leaving []source.Object) []source.Object {
	var objects []source.Object

	for _, o := range leaving {
		var err error
		if live, _ := liveSide(q, o); live != nil {
			o.Fate, err = t.Fate(q, live.Meta)
		}

		if !q.Refuse(err) {
			objects = append(objects, o)
		}
	}

	return objects
}

func (s *surveyor) addRevisions(ctx context.Context, t *target, snapshot *judge.Snapshot, names []string) {
	s.ledger.addGaps(t.id(), s.fetcher.ask(ctx, snapshot.Facts, func(q *evidence.Inquiry) {
		for _, name := range names {
			if _, known := snapshot.Revisions[name]; known {
				continue
			}

			if objects, err := t.Revision(q, name); !errors.Is(err, evidence.ErrPending) {
				snapshot.Revisions[name] = judge.Revision{Objects: objects, Refusal: refusal.From(err)}
			}
		}
	}))
}
