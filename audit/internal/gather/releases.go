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
// An audit of the whole cluster may take in files and GitOps targets too.
func (r *run) auditReleases(ctx context.Context) error {
	selected := r.selection(source.Releases)
	sweep := r.startSweep(ctx)

	var placed placement
	if r.GitOps {
		placed = r.place(ctx, r.find(ctx, r.fetcher, r.selection(source.GitOps)).targets)
		defer r.auditElsewhere(ctx, r.selection(source.GitOps), placed)()
	}

	found := r.find(ctx, r.fetcher, selected)
	releases := unclaimed(found.targets, placed.local)
	targets := slices.Concat(placed.local, releases, r.filesAmongReleases(ctx))

	r.auditAll(ctx, targets)

	// Even with no release, the sweep ends, so that one message names every forbidden kind.
	sweep.finish(ctx, targets)

	isSole := r.Name != ""
	needsNoRelease := r.Unmanaged == report.UnmanagedAll && !isSole

	if found.err != nil && (!needsNoRelease || !refusal.Is(found.err, report.ReasonNoRelease)) {
		return found.err
	}

	overtaken, added := r.findOvertaken(ctx, selected, releases)
	added = unclaimed(added, placed.local)

	r.refuseOvertaken(slices.Concat(overtaken, added))
	r.recheckDelivered(ctx, r.selection(source.GitOps), placed.local)

	targets = append(targets, added...)
	byID := slices.SortedFunc(slices.Values(targets), func(a, b *target) int { return cmp.Compare(a.id(), b.id()) })

	switch {
	case r.Namespace == "":
		r.judgeSurroundings(ctx, byID, sweep, judge.WholeCluster)
	case !isSole || targets[0].result.Measured:
		r.judgeSurroundings(ctx, byID, sweep, judge.OneNamespace)
	}

	if !isSole && !r.GitOps {
		for _, ref := range sweep.listing.Targets {
			r.ledger.skip(ref.GroupKind(), report.SkipGitOpsTarget, source.TargetOf(ref).ID())
		}
	}

	if r.GitOps || r.Local.Given() {
		judge.ReportOnce(resultsOf(targets))
	}

	r.fileAll(targets)

	return nil
}

// unclaimed leaves out the releases that one of the GitOps targets manages, and is audited as.
func unclaimed(releases, delivered []*target) []*target {
	managed := map[source.ReleaseID]bool{}
	for _, t := range delivered {
		managed[t.Identity().Release], managed[t.Identity().Stored] = true, true
	}

	return slices.DeleteFunc(slices.Clone(releases), func(t *target) bool { return managed[t.Identity().Release] })
}

// filesAmongReleases gives the target for the files that come with an audit of the whole cluster, if any do.
func (r *run) filesAmongReleases(ctx context.Context) []*target {
	if !r.Local.Given() {
		return nil
	}

	selected := r.selection(source.Files)
	selected.Name = r.Local.Name()

	return r.find(ctx, r.fetcher, selected).targets
}

// auditFiles audits a namespace against a local source of truth.
func (r *run) auditFiles(ctx context.Context) error {
	targets := r.find(ctx, r.fetcher, r.selection(source.Files)).targets
	surveyor := r.newSurveyor(source.Reach{})

	// The cluster is not swept for files that cannot be read.
	snapshot := surveyor.declare(ctx, targets[0])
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
