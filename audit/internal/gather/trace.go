package gather

import (
	"cmp"
	"context"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/source"
)

// trace says who delivers one object, and who owns which of its fields.
func (r *run) trace(ctx context.Context) error {
	surveyor := r.newSurveyor(source.Reach{})

	kind, name, _ := strings.Cut(r.Name, "/")
	snapshot := judge.TraceSnapshot{Evidence: surveyor.newEvidence(), Kind: kind, Namespace: r.Namespace, Name: name}

	result, needs := judge.Trace(snapshot, r.Rules)
	for !needs.None() {
		surveyor.supply(ctx, &snapshot.Evidence, needs)
		result, needs = judge.Trace(snapshot, r.Rules)
	}

	r.ledger.addCoverage("", result.Coverage)

	if result.Top == nil {
		return errFiled
	}

	inventories := surveyor.inventories(ctx)

	var renderers []source.Deliverer
	var failed error

	r.ledger.addGaps("", r.fetcher.ask(ctx, snapshot.Facts, func(q *evidence.Inquiry) {
		renderers, failed = nil, nil

		for _, survey := range surveyor.surveys {
			found, err := survey.Renderers(q, result.Top)
			renderers, failed = append(renderers, found...), cmp.Or(failed, err)
		}
	}))

	if failed != nil {
		return failed
	}

	deliveredBy, err := judge.DeliveredBy(result.Top.Ref, renderers, inventories)
	if err != nil {
		return err
	}

	result.Trace.DeliveredBy = deliveredBy
	r.ledger.result.Trace = &result.Trace

	return nil
}
