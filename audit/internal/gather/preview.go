package gather

import (
	"context"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/source"
)

// preview says what an upgrade would do to a release.
func (r *run) preview(ctx context.Context) error {
	selected := r.selection(source.Upgrades)
	selected.Upgrade = r.Upgrade

	found := r.find(ctx, r.fetcher, selected)
	if found.err != nil {
		return found.err
	}

	t, surveyor := found.targets[0], r.newSurveyor(source.Reach{})

	snapshot := surveyor.declare(ctx, t)
	if snapshot.Undeclared != nil {
		return snapshot.Undeclared
	}

	var proposal source.Proposal
	var err error

	r.ledger.addGaps("", r.fetcher.ask(ctx, snapshot.Facts, func(q *evidence.Inquiry) { proposal, err = t.Target.(source.Proposer).Propose(q) }))

	if err != nil {
		return err
	}

	surveyor.settle(ctx, t, snapshot, func() (judge.TargetResult, judge.Needs) { return judge.Preview(*snapshot, proposal, r.Rules) })

	overtaken, _ := r.findOvertaken(ctx, selected, found.targets)
	r.refuseOvertaken(overtaken)
	r.fileAll(found.targets)

	return nil
}
