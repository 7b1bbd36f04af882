package gather

import (
	"cmp"
	"context"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// auditReleases audits the release of the request's name or, with no name, every release in scope.
func (r *run) auditReleases(ctx context.Context) error {
	selected := r.selection(source.Releases)
	sweep := r.startSweep(ctx)

	found := r.find(ctx, r.fetcher, selected)
	r.auditAll(ctx, found.targets, nil)

	// Even with no release, the sweep ends, so that one message names every forbidden kind.
	sweep.finish(ctx, found.targets)

	isSole := r.Name != ""
	needsNoRelease := r.Unmanaged == report.UnmanagedAll && !isSole

	if found.err != nil && (!needsNoRelease || !refusal.Is(found.err, report.ReasonNoRelease)) {
		return found.err
	}

	overtaken, added := r.findOvertaken(ctx, selected, found.targets)
	r.refuseOvertaken(slices.Concat(overtaken, added))

	targets := slices.Concat(found.targets, added)
	slices.SortFunc(targets, func(a, b *target) int { return cmp.Compare(a.id(), b.id()) })

	switch {
	case r.Namespace == "":
		r.judgeSurroundings(ctx, targets, sweep, judge.WholeCluster)
	case !isSole || targets[0].result.Measured:
		r.judgeSurroundings(ctx, targets, sweep, judge.OneNamespace)
	}

	if !isSole {
		for _, ref := range sweep.listing.Targets {
			r.ledger.skip(ref.GroupKind(), report.SkipGitOpsTarget, source.TargetOf(ref).ID())
		}
	}

	r.fileAll(targets)

	return nil
}

// auditFiles audits a namespace against a local source of truth.
func (r *run) auditFiles(ctx context.Context) error {
	targets := r.find(ctx, r.fetcher, r.selection(source.Files)).targets
	surveyor := r.newSurveyor(source.Reach{})

	// The cluster is not swept for files that cannot be read.
	snapshot := surveyor.declare(ctx, targets[0], nil)
	if snapshot.Undeclared != nil {
		return snapshot.Undeclared
	}

	sweep := r.startSweep(ctx)
	surveyor.judgeTarget(ctx, targets[0], snapshot)
	sweep.finish(ctx, targets)

	r.judgeSurroundings(ctx, targets, sweep, judge.OneNamespace)
	r.fileAll(targets)

	return nil
}
