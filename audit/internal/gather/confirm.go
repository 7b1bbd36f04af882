package gather

import (
	"context"
	"slices"
	"sync"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/report"
)

// confirmation keeps a deploy that lands during the run from looking like drift. The lists of a run are not one
// snapshot, so an object may have been read after a deploy, and its source before that deploy.
//
// A run that has found something takes these steps. A clean run takes none of them.
//
//  1. Read the sources again: the targets, the deployers' records and their inventories.
//  2. Audit again each target that has changed. Refuse a target that has findings and has then changed once more.
//  3. Judge the reported objects again by the fresh sources. If a target has changed, judge all objects again.
//  4. Read the reported objects again. Withdraw the findings on an object that has gone or was replaced.
//
// So an object is drift only if we saw it both before and after we read its source again.
type confirmation struct {
	// run has an empty cache, so that it reads everything again.
	run *run
	set *targetSet
	// scope is nil for a command that does not sweep.
	scope *scopeAudit
}

// confirm takes the steps of a confirmation, if the run has found something. scope may be nil.
func confirm(ctx context.Context, first *run, set *targetSet, scope *scopeAudit) {
	var reported map[object.Ref]bool
	if scope != nil {
		reported = scope.reported()
	}

	isInDoubt := func(t *target) bool {
		return t.hasFindings() || !t.result.Measured && first.results.hasRefusal(t.id(), report.ReasonInProgress)
	}
	if !first.mayChange() || len(reported) == 0 && !slices.ContainsFunc(set.targets, isInDoubt) {
		return
	}

	c := &confirmation{run: first.withEmptyCache(), set: set, scope: scope}

	// The sources of the reported objects are read while the targets are, which saves a round trip.
	var reading sync.WaitGroup

	if scope != nil {
		// The targets will be read whole again. One such read also serves for their digests, whichever is asked for first.
		sources := first.fetcher.shared.widened(c.forgetInputs())
		if len(reported) > 0 {
			reading.Go(func() { c.run.fetcher.fill(ctx, c.run.fetcher.newCache(), sources) })
		}
	}

	changed := c.reauditChanged(ctx)
	reading.Wait()

	if scope == nil || !changed && len(reported) == 0 {
		return
	}

	c.readRecords(ctx)

	if changed {
		scope.judgeAll(ctx, set.targets)
	} else {
		scope.judgeAgain(ctx, reported)
	}

	c.readReported(ctx)
}
