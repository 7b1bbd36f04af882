package gather

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// trace looks for the object in each destination and, if no destination has it, in the run's own cluster.
func trace(ctx context.Context, r *run) error {
	var (
		having   []string
		failures []report.Refusal
	)

	found := r.results

	for _, name := range contextsOf(r.request.Destinations) {
		results, _ := inDestination(ctx, r, name, func(spoke *run) error { return traceHere(ctx, spoke) })

		switch {
		case len(results.compared) > 0:
			found = results
			having = append(having, name)
		case !results.hasRefusal("", report.ReasonNoTarget):
			// The object may be in a destination that could not be read.
			failures = append(failures, result.InContext(name, results.result.Refusals)...)
		}
	}

	if len(having) == 1 {
		sole := judge.ScopeTarget(r.request.Namespace)
		sole.Destination = having[0]

		r.results.replaceWith(found)
		r.results.file(sole, nil)
	}

	r.results.addGaps("", lookup.Gaps{Refusals: failures})

	switch {
	case len(having) > 1:
		const advice = "The object may be in each of the contexts %s. Give only the --destination that you mean."

		return refusal.New(report.ReasonNoTarget, advice, strings.Join(having, ", "))
	case len(having) == 0 && len(failures) == 0:
		return traceHere(ctx, r)
	}

	return nil
}

func contextsOf(mappings []request.Destination) []string {
	contexts := make([]string, len(mappings))
	for i, d := range mappings {
		contexts[i] = d.Context
	}

	slices.Sort(contexts)

	return slices.Compact(contexts)
}

// traceHere says who delivers one object, and who owns which of its fields.
func traceHere(ctx context.Context, r *run) error {
	indexer := newIndexer(r, source.Reach{})
	kind, name, _ := strings.Cut(r.request.Name, "/")
	snapshot := judge.TraceSnapshot{Inputs: indexer.newInputs(), Kind: kind, Namespace: r.request.Namespace, Name: name}

	traced, err := replay(ctx, r,
		func() (judge.TraceResult, judge.Needs) { return judge.Trace(snapshot, r.rules) },
		func(needs judge.Needs) { indexer.supply(ctx, &snapshot.Inputs, needs) })
	r.results.addCoverage("", traced.Coverage)

	if traced.Top == nil {
		return cmp.Or(err, errFiled)
	}

	inventories, err := indexer.inventories(ctx)
	if err != nil {
		return err
	}

	renderers, err := ask(ctx, r, "", snapshot.Cache, func(look *lookup.Lookup) (all []source.Deliverer, failed error) {
		for _, index := range indexer.indexes {
			found, err := index.FindDeliverers(look, traced.Top)
			all = append(all, found...)
			failed = cmp.Or(failed, err)
		}

		return all, failed
	})
	if err != nil {
		return err
	}

	if traced.Trace.DeliveredBy, err = judge.DeliveredBy(traced.Top.Ref, renderers, inventories); err != nil {
		return err
	}

	r.results.result.Trace = &traced.Trace

	return nil
}
