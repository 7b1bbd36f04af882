package gather

import (
	"cmp"
	"context"
	"slices"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// found is the targets that the deployers have for a selection.
type found struct {
	// targets are in the order of their ids.
	targets []*target
	// incomplete means that some could not be read, which is in the ledger.
	incomplete bool
	// err is a deployer's reason for having none.
	err error
}

func (r *run) selection(family source.Family) source.Selection {
	return source.Selection{
		Family: family, Namespace: r.Namespace, Name: r.Name,
		Local: r.Local, DefaultNamespace: r.DefaultNamespace, ExpectRevision: r.ExpectRevision,
	}
}

func (r *run) find(ctx context.Context, from *fetcher, selected source.Selection) found {
	var f found

	gaps := from.ask(ctx, from.newFacts(), func(q *evidence.Inquiry) {
		f = found{}

		for _, deployer := range r.Deployers {
			targets, err := deployer.Targets(q, selected)
			f.err = cmp.Or(f.err, err)

			for _, t := range targets {
				if identity := t.Identity(); identity.Release.Name != "" && identity.Release == r.SkipRelease {
					q.Skipped = append(q.Skipped, report.Skipped{Kind: "Release", Reason: report.SkipRelease, Target: identity.ID()})
				} else {
					f.targets = append(f.targets, newTarget(t))
				}
			}
		}
	})

	r.ledger.addGaps("", gaps)
	f.incomplete = len(gaps.Refusals) > 0
	slices.SortFunc(f.targets, func(a, b *target) int { return cmp.Compare(a.id(), b.id()) })

	return f
}

// findOvertaken reads the targets again. It gives those of the audited ones that a deploy has
// changed or removed meanwhile, and those that are new.
func (r *run) findOvertaken(ctx context.Context, selected source.Selection, audited []*target) (overtaken, added []*target) {
	if r.fetcher.blank.Catalog.Dump {
		return nil, nil
	}

	fresh := r.fetcher.afresh()

	now := r.find(ctx, fresh, selected)
	if refusal.Is(now.err, report.ReasonNoRelease) {
		now.err = nil
	}

	if r.ledger.refuse("", now.err) || now.incomplete {
		return nil, nil
	}

	before := map[string]*target{}
	for _, t := range audited {
		before[t.id()] = t
	}

	// A target whose version cannot be read is refused for that, and not called overtaken too.
	unchanged := map[string]bool{}

	r.ledger.addGaps("", fresh.ask(ctx, fresh.newFacts(), func(q *evidence.Inquiry) {
		for _, t := range now.targets {
			if was := before[t.id()]; was != nil && was.versionKnown {
				version, err := t.Version(q)
				unchanged[t.id()] = q.RefuseFor(t.id(), err) || version == was.version
			}
		}
	}))

	overtaken = slices.DeleteFunc(slices.Clone(audited), func(t *target) bool { return !t.versionKnown || unchanged[t.id()] })
	added = slices.DeleteFunc(now.targets, func(t *target) bool { return before[t.id()] != nil })

	return overtaken, added
}

// refuseOvertaken drops what was found in targets that a deploy overtook while they were being read.
func (r *run) refuseOvertaken(targets []*target) {
	for _, t := range targets {
		t.result.Findings, t.result.Measured = nil, false
		r.ledger.refuse(t.id(), source.InProgress(t.result.Target.Name))
	}
}
