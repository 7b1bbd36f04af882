package gather

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// auditGitOps audits the targets that are custom resources: all in scope, or those called NAME or KIND/NAME.
func auditGitOps(ctx context.Context, r *run) error {
	selected := selectionOf(r, source.GitOps)
	if kind, name, byKind := strings.Cut(r.request.Name, "/"); byKind {
		selected.Kind = kind
		selected.Name = name
	}

	found := findTargets(ctx, r, selected)
	if r.request.Name != "" {
		r.results.result.MultiTarget = len(found.targets) > 1
		r.results.result.Coverage.Scope = ""
	}

	switch {
	case found.err != nil:
		return found.err
	case len(found.targets) == 0 && found.incomplete:
		return errFiled
	case len(found.targets) == 0:
		return noTarget(r, selected)
	}

	placed := place(ctx, r, found.targets)
	if err := checkPlaced(placed, r.request.Local); err != nil {
		diagnoseUnmapped(ctx, r, placed.unmapped)
		return err
	}

	elsewhere := startDestinations(ctx, r, selected, placed)
	auditDelivered(ctx, r, selected, placed.local)
	elsewhere.finish(ctx)

	return nil
}

func checkPlaced(placed placement, manifests source.Local) error {
	const allRemote = "Every target that was found delivers to another cluster, so nothing could be audited. " +
		"Map each cluster to a context with --destination."

	switch audited := placed.audited(); {
	case len(audited) == 0:
		return refusal.New(report.ReasonNoTarget, allRemote)
	case manifests.Given() && (len(audited) > 1 || !audited[0].identity().TakesManifests):
		return refusal.New(report.ReasonNoTarget,
			"-f and -k give the manifests of one Kustomization or Application. Name that target as KIND/NAME.")
	}

	return nil
}

// auditDelivered audits the GitOps targets that deliver to the run's cluster, and the objects around them.
func auditDelivered(ctx context.Context, r *run, selected source.Selection, targets []*target) {
	if len(targets) == 0 {
		return
	}

	findAgain := func(ctx context.Context, r *run) found {
		f := findDelivered(ctx, r, selected)
		if len(f.targets) == 0 && !f.incomplete {
			f.err = cmp.Or(f.err, noTarget(r, selected))
		}

		return f
	}

	auditTargets(ctx, r, targets)
	sweep := sweepAround(ctx, r, targets)
	auditScope(ctx, r, &targetSet{targets: targets, find: findAgain, audit: auditTargets}, sweep, judge.AroundTargets)
}

// findDelivered finds the GitOps targets that deliver to the run's cluster.
func findDelivered(ctx context.Context, r *run, selected source.Selection) found {
	f := findTargets(ctx, r, selected)
	f.targets = slices.DeleteFunc(f.targets, func(t *target) bool {
		return t.identity().Remote() != (r.destination != "") || contextOf(t, r.request.Destinations) != r.destination
	})

	return f
}

func noTarget(r *run, selected source.Selection) error {
	var kinds []string

	for _, profile := range r.rules.Profiles {
		for _, kind := range profile.Kinds {
			kinds = append(kinds, kind.Kind)
		}
	}

	last := len(kinds) - 1
	what := strings.TrimSpace(strings.Join(kinds[:last], ", ") + " or " + kinds[last] + " " + selected.Name)

	where := "the cluster"
	if r.request.Namespace != "" {
		where = "namespace " + r.request.Namespace
	}

	return refusal.New(report.ReasonNoTarget, "No %s was found in %s. Check the name and -n, or look everywhere with -A.", what, where)
}
