package gather

import (
	"context"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// auditFiles audits a namespace against a local source of truth.
func auditFiles(ctx context.Context, r *run) error {
	set := &targetSet{find: findFiles, audit: auditTargets}

	first := findFiles(ctx, r)
	if first.err != nil {
		return first.err
	}

	set.targets = first.targets

	// If the files cannot be read, there is no point in sweeping the cluster.
	audit := startTargetAudit(ctx, newIndexer(r, source.Reach{}), set.targets[0])
	if audit.snapshot.DesiredUnknown != nil {
		return audit.snapshot.DesiredUnknown
	}

	sweep := startSweep(ctx, r)
	err := audit.finish(ctx)
	sweep.finish(ctx, set.targets)

	if err == nil {
		auditScope(ctx, r, set, sweep, judge.OneNamespace)
	}

	return err
}

func findFiles(ctx context.Context, r *run) found {
	return findTargets(ctx, r, selectionOf(r, source.Files))
}
