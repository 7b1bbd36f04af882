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

func (f found) foundNone() bool {
	return refusal.Is(f.err, report.ReasonNoRelease) || refusal.Is(f.err, report.ReasonNoTarget)
}

func (r *run) selection(family source.Family) source.Selection {
	return source.Selection{
		Family: family, Namespace: r.Namespace, Name: r.Name,
		Local: r.Local, DefaultNamespace: r.DefaultNamespace, ExpectRevision: r.ExpectRevision,
	}
}

func (r *run) find(ctx context.Context, selected source.Selection) found {
	var f found

	gaps := r.fetcher.ask(ctx, r.fetcher.newFacts(), func(q *evidence.Inquiry) {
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
