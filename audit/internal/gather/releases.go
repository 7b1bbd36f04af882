package gather

import (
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
	sweep := r.startSweep(ctx)

	var placed placement
	if r.GitOps {
		placed = r.place(ctx, r.find(ctx, r.selection(source.GitOps)).targets)
		defer r.auditElsewhere(ctx, r.selection(source.GitOps), placed)()
	}

	first := r.withReleases(ctx, found{targets: placed.local})
	r.auditAll(ctx, first.targets)

	// Even with no release, the sweep ends, so that one message names every forbidden kind.
	sweep.finish(ctx, first.targets)

	if first.err != nil {
		return first.err
	}

	extent := judge.OneNamespace
	if r.Namespace == "" {
		extent = judge.WholeCluster
	}

	r.conclude(ctx, &lineup{targets: first.targets, find: findAmongReleases, audit: auditAll}, sweep, extent)

	if r.Name == "" && !r.GitOps {
		for _, ref := range sweep.listing.Targets {
			r.ledger.skip(ref.GroupKind(), report.SkipGitOpsTarget, source.TargetOf(ref).ID())
		}
	}

	return nil
}

func findAmongReleases(ctx context.Context, r *run) found {
	var delivered found
	if r.GitOps {
		delivered = r.findDelivered(ctx, r.selection(source.GitOps))
	}

	return r.withReleases(ctx, delivered)
}

// withReleases adds the releases and the files to a run's GitOps targets.
func (r *run) withReleases(ctx context.Context, delivered found) found {
	f := r.find(ctx, r.selection(source.Releases))
	f.targets = slices.Concat(delivered.targets, unclaimed(f.targets, delivered.targets), r.filesAmongReleases(ctx))
	f.incomplete = f.incomplete || delivered.incomplete

	needsNoRelease := r.Unmanaged == report.UnmanagedAll && r.Name == ""
	if needsNoRelease && refusal.Is(f.err, report.ReasonNoRelease) {
		f.err = nil
	}

	return f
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

	return r.find(ctx, selected).targets
}

// auditFiles audits a namespace against a local source of truth.
func (r *run) auditFiles(ctx context.Context) error {
	targets := r.find(ctx, r.selection(source.Files)).targets
	surveyor := r.newSurveyor(source.Reach{})

	// The cluster is not swept for files that cannot be read.
	snapshot := surveyor.declare(ctx, targets[0])
	if snapshot.Undeclared != nil {
		return snapshot.Undeclared
	}

	sweep := r.startSweep(ctx)
	surveyor.judgeTarget(ctx, targets[0], snapshot)
	sweep.finish(ctx, targets)

	findFiles := func(ctx context.Context, r *run) found { return r.find(ctx, r.selection(source.Files)) }
	r.conclude(ctx, &lineup{targets: targets, find: findFiles, audit: auditAll}, sweep, judge.OneNamespace)

	return nil
}
