package gather

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// trace looks for the object in each destination and, if none has it, in the run's own cluster.
func (r *run) trace(ctx context.Context) error {
	var contexts, having []string
	for _, d := range r.Destinations {
		contexts = append(contexts, d.Context)
	}

	slices.Sort(contexts)

	var found *ledger

	for _, name := range slices.Compact(contexts) {
		spoke, err := r.inContext(ctx, name)
		if err == nil {
			err = spoke.traceHere(ctx)
		}

		spoke.ledger.end(err)

		isAbsent := func(refused report.Refusal) bool { return refused.Reason == report.ReasonNoTarget }
		if !slices.ContainsFunc(spoke.ledger.result.Refusals, isAbsent) {
			found, having = spoke.ledger, append(having, name)
		}
	}

	switch len(having) {
	case 0:
		return r.traceHere(ctx)
	case 1:
		sole := judge.ScopeTarget(r.Namespace)
		sole.Destination = having[0]

		found.result.Framed = false
		found.file(sole, nil)
		r.ledger = found

		return nil
	}

	return refusal.New(report.ReasonNoTarget, "It may be in each of the contexts %s; give only the --destination that you mean.", strings.Join(having, ", "))
}

// traceHere says who delivers one object, and who owns which of its fields.
func (r *run) traceHere(ctx context.Context) error {
	surveyor := r.newSurveyor(source.Reach{})

	kind, name, _ := strings.Cut(r.Name, "/")
	snapshot := judge.TraceSnapshot{Evidence: surveyor.newEvidence(), Kind: kind, Namespace: r.Namespace, Name: name}

	result, err := evidence.Replay(ctx,
		func() (judge.TraceResult, judge.Needs) { return judge.Trace(snapshot, r.Rules) },
		func(needs judge.Needs) { surveyor.supply(ctx, &snapshot.Evidence, needs) })
	if err != nil {
		return err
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
