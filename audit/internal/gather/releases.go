package gather

import (
	"context"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// auditReleases audits the release of the request's name or, with no name, every release in scope.
// An audit of the whole cluster may take in files and GitOps targets too.
func auditReleases(ctx context.Context, r *run) error {
	sweep := startSweep(ctx, r)
	selected := selectionOf(r, source.GitOps)

	var placed placement
	if r.request.GitOps {
		placed = place(ctx, r, findTargets(ctx, r, selected).targets)
	}

	elsewhere := startDestinations(ctx, r, selected, placed)
	first := withReleases(ctx, r, found{targets: placed.local})
	auditTargets(ctx, r, first.targets)
	// The sweep is finished even if there is no release, so that one run names every forbidden kind.
	sweep.finish(ctx, first.targets)

	if first.err == nil {
		set := &targetSet{targets: first.targets, find: findAmongReleases, audit: auditTargets}
		auditScope(ctx, r, set, sweep, scopeKindOfReleases(r))
		skipGitOpsTargets(r, sweep)
	}

	elsewhere.finish(ctx)

	return first.err
}

func scopeKindOfReleases(r *run) judge.ScopeKind {
	if r.request.Namespace == "" {
		return judge.WholeCluster
	}

	return judge.OneNamespace
}

// skipGitOpsTargets records the GitOps targets that an audit of all releases has met, and has not audited.
func skipGitOpsTargets(r *run, sweep *sweep) {
	if r.request.Name != "" || r.request.GitOps {
		return
	}

	for _, ref := range sweep.metadata.Targets {
		r.results.skip(ref.GroupKind(), report.SkipGitOpsTarget, source.TargetOf(ref).ID())
	}
}

func findAmongReleases(ctx context.Context, r *run) found {
	var delivered found
	if r.request.GitOps {
		delivered = findDelivered(ctx, r, selectionOf(r, source.GitOps))
	}

	return withReleases(ctx, r, delivered)
}

// withReleases adds the releases and the files to a run's GitOps targets.
func withReleases(ctx context.Context, r *run, delivered found) found {
	f := findTargets(ctx, r, selectionOf(r, source.Releases))
	f.targets = slices.Concat(delivered.targets, withoutManaged(f.targets, delivered.targets), filesAmongReleases(ctx, r))
	f.incomplete = f.incomplete || delivered.incomplete

	needsNoRelease := r.request.Unmanaged == report.UnmanagedAll && r.request.Name == ""
	if needsNoRelease && refusal.Is(f.err, report.ReasonNoRelease) {
		f.err = nil
	}

	return f
}

// withoutManaged leaves out each release that one of the GitOps targets manages. Such a release is audited as that target.
func withoutManaged(releases, delivered []*target) []*target {
	managed := map[source.ReleaseID]bool{}

	for _, t := range delivered {
		managed[t.identity().Release] = true
		managed[t.identity().Stored] = true
	}

	return slices.DeleteFunc(slices.Clone(releases), func(t *target) bool { return managed[t.identity().Release] })
}

// filesAmongReleases gives the target for the files that the user added to an audit of the whole cluster, if there are
// any.
func filesAmongReleases(ctx context.Context, r *run) []*target {
	if !r.request.Local.Given() {
		return nil
	}

	selected := selectionOf(r, source.Files)
	selected.Name = r.request.Local.Name()

	return findTargets(ctx, r, selected).targets
}
