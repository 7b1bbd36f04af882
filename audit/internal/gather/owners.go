package gather

import (
	"context"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/audit/internal/judge/remedy"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// addOwners gives each finding and note its owner, if that was asked for. Those of another cluster got theirs there.
func (r *run) addOwners(ctx context.Context) {
	if r.OwnerLabel == "" {
		return
	}

	res, elsewhere := r.ledger.result, r.ledger.result.Elsewhere()

	r.ledger.addGaps("", r.fetcher.ask(ctx, r.fetcher.newFacts(), func(q *evidence.Inquiry) {
		for _, findings := range [][]report.Finding{res.Findings, res.Notes} {
			for i, f := range findings {
				if !elsewhere[f.Target] {
					findings[i].Owner = judge.Owner(q, r.OwnerLabel, r.Namespace, f, res.TargetLabels[f.Target])
				}
			}
		}
	}))
}

// markExempt marks the edits that an exemption covers. An exemption may name an owner, so the owners are read in one batch.
func (r *run) markExempt(ctx context.Context, t *target, objects []*remedy.Object) {
	r.fetcher.ask(ctx, r.fetcher.newFacts(), func(q *evidence.Inquiry) {
		for _, o := range objects {
			for i, edit := range o.Edits {
				f := edit.Finding.Written(t.id())
				if r.OwnerLabel != "" {
					f.Owner = judge.Owner(q, r.OwnerLabel, r.Namespace, f, t.Identity().Labels)
				}

				o.Edits[i].Exempt = r.Settings.Exempts(f, r.Now)
			}
		}
	})
}

// findLabels lists the releases and the GitOps targets, for their labels alone.
func (r *run) findLabels(ctx context.Context) {
	for _, family := range []source.Family{source.Releases, source.GitOps} {
		found := r.find(ctx, r.selection(family))
		if !refusal.Is(found.err, report.ReasonNoRelease) {
			r.ledger.refuse("", found.err)
		}

		r.fileAll(found.targets)
	}
}
