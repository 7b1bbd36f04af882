package gather

import (
	"context"
	"slices"
	"sync"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/finding"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// Lists are not one snapshot, so a deploy that lands between two reads can look like drift. A run
// that has found something therefore reads its sources again, and then the objects that it accuses.
// What was there before and after a source that lacks it is drift.

// lineup is the targets of a run, and the way to find them again.
type lineup struct {
	targets []*target
	find    func(context.Context, *run) found
	// audit is how they are audited.
	audit func(context.Context, *run, []*target)
}

func auditAll(ctx context.Context, r *run, targets []*target) { r.auditAll(ctx, targets) }

// readingBy is the same run, with another fetcher.
func (r *run) readingBy(f *fetcher) *run {
	other := new(*r)
	other.fetcher = f

	return other
}

// afresh is the same run, but for all that it has read.
func (r *run) afresh() *run { return r.readingBy(r.fetcher.afresh()) }

// conclude judges what lies around the targets, confirms all that was found, and files it.
func (r *run) conclude(ctx context.Context, l *lineup, sweep *sweep, extent judge.Extent) {
	around := r.newSurroundings(sweep, extent)
	around.judge(ctx, l.targets)

	switch {
	case !r.mayChange():
	case around.accuses():
		// Two sets of a hub's inventories would be twice the memory, so the first goes before the second comes.
		needs := around.evidenceRead()
		around = r.afresh().newSurroundings(sweep, extent)
		r.fetcher.forget()

		var reading sync.WaitGroup

		reading.Go(func() { around.fetcher.fill(ctx, around.estate.Facts, needs) })
		around.catchUp(ctx, l)
		reading.Wait()

		around.confirm(ctx, l.targets)
	case slices.ContainsFunc(l.targets, r.isInDoubt):
		if later := r.afresh(); later.catchUp(ctx, l) {
			around = later.newSurroundings(sweep, extent)
			around.confirm(ctx, l.targets)
		}
	}

	around.file(l.targets)
}

func (r *run) mayChange() bool { return !r.fetcher.blank.Catalog.Dump }

func isFinding(d finding.Draft) bool { return !d.Type.Info().Note }

func (t *target) hasFindings() bool { return slices.ContainsFunc(t.result.Findings, isFinding) }

// isInDoubt reports whether a deploy could explain what a target's audit came to.
func (r *run) isInDoubt(t *target) bool {
	return t.hasFindings() || !t.result.Measured && r.ledger.hasRefusal(t.id(), report.ReasonInProgress)
}

// catchUp audits once more the targets that have moved or come since they were found, and drops
// those that have gone. It reports whether there were any.
func (r *run) catchUp(ctx context.Context, l *lineup) (moved bool) {
	if slices.ContainsFunc(l.targets, (*target).lacksAKind) {
		r = r.discoverAgain(ctx)
	}

	now := l.find(ctx, r)
	if r.ledger.refuse("", now.err) || now.incomplete {
		// What was found in targets that have all gone since is no drift.
		if now.foundNone() {
			withdraw(l.targets)
		}

		return now.foundNone()
	}

	standing := r.standing(ctx, l.targets, now.targets)

	var again []*target

	for i, t := range now.targets {
		if was := standing[t.id()]; was != nil {
			now.targets[i] = was
		} else {
			again = append(again, t)
		}
	}

	for _, t := range l.targets {
		if standing[t.id()] == nil {
			r.ledger.forget(t.id())
		}
	}

	moved, l.targets = len(again) > 0 || len(standing) < len(l.targets), now.targets

	if len(again) > 0 {
		r = r.discoverAgain(ctx)
		l.audit(ctx, r, again)
		r.afresh().refuseIfMoved(ctx, l, slices.DeleteFunc(again, func(t *target) bool { return !t.hasFindings() }))
	}

	return moved
}

// refuseIfMoved is for targets that have had their second audit.
func (r *run) refuseIfMoved(ctx context.Context, l *lineup, targets []*target) {
	if len(targets) == 0 {
		return
	}

	now := l.find(ctx, r)
	if now.incomplete || !now.foundNone() && r.ledger.refuse("", now.err) {
		return
	}

	standing := r.standing(ctx, targets, now.targets)

	for _, t := range targets {
		if standing[t.id()] == nil {
			withdraw([]*target{t})
			r.ledger.refuse(t.id(), source.InProgress(t.result.Target.Name))
		}
	}
}

func withdraw(targets []*target) {
	for _, t := range targets {
		t.result.Findings, t.result.Measured = nil, false
	}
}

func (t *target) missing() (refs []object.Ref) {
	for _, f := range t.result.Findings {
		if f.Type == report.ObjectMissing {
			refs = append(refs, object.RefOf(f.Object))
		}
	}

	return refs
}

// lacksAKind reports whether something is missing for want of its kind, which may have come since.
func (t *target) lacksAKind() bool {
	return slices.ContainsFunc(t.missing(), func(ref object.Ref) bool { return !t.kinds.Serves(ref.GroupKind()) })
}

// discoverAgain is the same run, with the kinds that the cluster serves now.
func (r *run) discoverAgain(ctx context.Context) *run {
	kinds, err := r.Reader.Discover(ctx)
	if r.ledger.refuse("", err) {
		return r
	}

	f := new(*r.fetcher)
	f.blank.Catalog = kinds

	return r.readingBy(f)
}

// standing gives, by id, those of the audited targets that are as they were: of the same version, and missing the same objects.
func (r *run) standing(ctx context.Context, audited, now []*target) map[string]*target {
	before := map[string]*target{}
	for _, t := range audited {
		before[t.id()] = t
	}

	var same map[string]*target

	r.ledger.addGaps("", r.fetcher.ask(ctx, r.fetcher.newFacts(), func(q *evidence.Inquiry) {
		same = map[string]*target{}

		for _, t := range now {
			if was := before[t.id()]; was != nil && was.isStill(q, t) {
				same[t.id()] = was
			}
		}
	}))

	return same
}

// isStill takes what cannot be read for unchanged, and refuses the target for that.
func (t *target) isStill(q *evidence.Inquiry, now *target) bool {
	var isSame bool

	switch version, err := now.Version(q); {
	case err == nil:
		isSame = t.versionKnown && version == t.version
	case !t.versionKnown:
		isSame = true // It could not be read then either, and is refused for that.
	case !refusal.Is(err, report.ReasonNoRelease):
		isSame = q.RefuseFor(t.id(), err)
	}

	for _, ref := range t.missing() {
		live, err := q.Object(ref, "")
		q.RefuseFor(t.id(), err)

		kindHasCome := q.Catalog.Serves(ref.GroupKind()) && !t.kinds.Serves(ref.GroupKind())
		isSame = isSame && live == nil && !kindHasCome
	}

	return isSame
}
