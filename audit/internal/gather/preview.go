package gather

import (
	"context"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/source"
)

// preview says what an upgrade would do to a release.
func (r *run) preview(ctx context.Context) error {
	selected := r.selection(source.Upgrades)
	selected.Upgrade = r.Upgrade

	l := &lineup{
		find: func(ctx context.Context, r *run) found { return r.find(ctx, selected) },
		audit: func(ctx context.Context, r *run, targets []*target) {
			for _, t := range targets {
				r.ledger.refuse(t.id(), r.previewTarget(ctx, t))
			}
		},
	}

	first := l.find(ctx, r)
	if first.err != nil {
		return first.err
	}

	l.targets = first.targets
	l.audit(ctx, r, l.targets)

	if r.mayChange() && slices.ContainsFunc(l.targets, r.isInDoubt) {
		r.afresh().catchUp(ctx, l)
	}

	r.fileAll(l.targets)

	return nil
}

func (r *run) previewTarget(ctx context.Context, t *target) error {
	surveyor := r.newSurveyor(source.Reach{})

	snapshot := surveyor.declare(ctx, t)
	if snapshot.Undeclared != nil {
		return snapshot.Undeclared
	}

	var proposal source.Proposal
	var err error

	r.ledger.addGaps(t.id(), r.fetcher.ask(ctx, snapshot.Facts, func(q *evidence.Inquiry) { proposal, err = t.Target.(source.Proposer).Propose(q) }))

	if err == nil {
		surveyor.settle(ctx, t, snapshot, func() (judge.TargetResult, judge.Needs) { return judge.Preview(*snapshot, proposal, r.Rules) })
	}

	return err
}
