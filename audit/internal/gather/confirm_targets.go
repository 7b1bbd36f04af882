package gather

import (
	"context"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// reauditChanged audits again the targets that have changed or appeared since they were found. It drops the targets
// that have gone. It reports whether any target changed, appeared or went.
func (c *confirmation) reauditChanged(ctx context.Context) (changed bool) {
	r := c.run
	if slices.ContainsFunc(c.set.targets, (*target).lacksAKind) {
		r = r.withKindsDiscoveredAgain(ctx)
	}

	now := c.set.find(ctx, r)
	if r.results.refuse("", now.err) || now.incomplete {
		// All the targets have been deleted since, so their findings are not drift.
		if now.foundNone() {
			withdraw(c.set.targets...)
		}

		return now.foundNone()
	}

	unchanged := unchangedAmong(ctx, r, c.set.targets, now.targets)

	var again []*target

	for i, t := range now.targets {
		if audited := unchanged[t.id()]; audited != nil {
			now.targets[i] = audited
		} else {
			again = append(again, t)
		}
	}

	for _, t := range c.set.targets {
		if unchanged[t.id()] == nil {
			r.results.forget(t.id())
		}
	}

	changed = len(again) > 0 || len(unchanged) < len(c.set.targets)
	c.set.targets = now.targets

	if len(again) > 0 {
		r = r.withKindsDiscoveredAgain(ctx)
		c.set.audit(ctx, r, again)
		c.refuseIfChanged(ctx, r.withEmptyCache(), slices.DeleteFunc(again, func(t *target) bool { return !t.hasFindings() }))
	}

	return changed
}

// refuseIfChanged refuses the targets that have changed again after their second audit. A target gets no third audit.
func (c *confirmation) refuseIfChanged(ctx context.Context, r *run, targets []*target) {
	if len(targets) == 0 {
		return
	}

	now := c.set.find(ctx, r)
	if now.incomplete || !now.foundNone() && r.results.refuse("", now.err) {
		return
	}

	unchanged := unchangedAmong(ctx, r, targets, now.targets)

	for _, t := range targets {
		if unchanged[t.id()] == nil {
			withdraw(t)
			r.results.refuse(t.id(), source.InProgress(t.result.Target.Name))
		}
	}
}

func withdraw(targets ...*target) {
	for _, t := range targets {
		t.result.Findings = nil
		t.result.Measured = false
	}
}

// unchangedAmong gives, by id, the audited targets that have not changed. If that cannot be read, the run is refused,
// and every target counts as unchanged.
func unchangedAmong(ctx context.Context, r *run, audited, now []*target) map[string]*target {
	before := map[string]*target{}
	for _, t := range audited {
		before[t.id()] = t
	}

	unchanged, err := ask(ctx, r, "", r.fetcher.newCache(), func(look *lookup.Lookup) (map[string]*target, error) {
		unchanged := map[string]*target{}

		for _, t := range now {
			if was := before[t.id()]; was != nil && was.isUnchanged(look, t) {
				unchanged[t.id()] = was
			}
		}

		return unchanged, nil
	})
	if r.results.refuse("", err) {
		return before
	}

	return unchanged
}

// isUnchanged reports whether an audited target still has the same version, and still lacks the objects that were
// missing. If that cannot be read, the target counts as unchanged and is refused.
func (t *target) isUnchanged(look *lookup.Lookup, now *target) bool {
	var isSame bool

	switch version, err := now.source.Version(look); {
	case err == nil:
		isSame = t.versionKnown && version == t.version
	case !t.versionKnown:
		isSame = true // The version could not be read the first time either, and the target is refused for that.
	case !refusal.Is(err, report.ReasonNoRelease):
		isSame = look.RefuseFor(t.id(), err)
	}

	for _, ref := range t.missing() {
		live, err := look.Object(ref, "")
		look.RefuseFor(t.id(), err)

		kindHasCome := look.Catalog.Serves(ref.GroupKind()) && !t.kinds.Serves(ref.GroupKind())
		isSame = isSame && live == nil && !kindHasCome
	}

	return isSame
}

func (t *target) missing() (refs []object.Ref) {
	for _, f := range t.result.Findings {
		if f.Type == report.ObjectMissing {
			refs = append(refs, object.RefOf(f.Object))
		}
	}

	return refs
}

// lacksAKind reports whether an object is missing because its kind was not served. The kind may have come since.
func (t *target) lacksAKind() bool {
	return slices.ContainsFunc(t.missing(), func(ref object.Ref) bool { return !t.kinds.Serves(ref.GroupKind()) })
}
