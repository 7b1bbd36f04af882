package gather

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// auditGitOps audits the targets that are custom resources: all in scope, or those called NAME or KIND/NAME.
func (r *run) auditGitOps(ctx context.Context) error {
	selected := r.selection(source.GitOps)
	if kind, name, byKind := strings.Cut(r.Name, "/"); byKind {
		selected.Kind, selected.Name = kind, name
	}

	found := r.find(ctx, selected)
	if r.Name != "" {
		r.ledger.result.Framed, r.ledger.result.Coverage.Scope = len(found.targets) > 1, ""
	}

	switch {
	case found.err != nil:
		return found.err
	case len(found.targets) == 0 && found.incomplete:
		return errFiled
	case len(found.targets) == 0:
		return r.noTarget(selected)
	}

	placed := r.place(ctx, found.targets)
	if err := r.checkPlaced(placed); err != nil {
		r.diagnoseUnmapped(ctx, placed.unmapped)
		return err
	}

	defer r.auditElsewhere(ctx, selected, placed)()

	r.auditDelivered(ctx, selected, placed.local)

	return nil
}

func (r *run) checkPlaced(placed placement) error {
	switch audited := placed.audited(); {
	case len(audited) == 0:
		const advice = "Every target that was found delivers to another cluster, so nothing could be audited; map that to a context with --destination."
		return refusal.New(report.ReasonNoTarget, advice)
	case r.Local.Given() && (len(audited) > 1 || !audited[0].Identity().TakesManifests):
		return refusal.New(report.ReasonNoTarget, "Manifests describe one Kustomization or Application; name it as KIND/NAME.")
	}

	return nil
}

// auditDelivered audits the GitOps targets that deliver to the run's cluster, and what lies around them.
func (r *run) auditDelivered(ctx context.Context, selected source.Selection, targets []*target) {
	if len(targets) == 0 {
		return
	}

	r.auditAll(ctx, targets)

	findAgain := func(ctx context.Context, r *run) found {
		f := r.findDelivered(ctx, selected)
		if len(f.targets) == 0 && !f.incomplete {
			f.err = cmp.Or(f.err, r.noTarget(selected))
		}

		return f
	}

	r.conclude(ctx, &lineup{targets: targets, find: findAgain, audit: auditAll}, r.sweepAround(ctx, targets), judge.AroundTargets)
}

// findDelivered finds the GitOps targets that deliver to the run's cluster.
func (r *run) findDelivered(ctx context.Context, selected source.Selection) found {
	f := r.find(ctx, selected)
	f.targets = slices.DeleteFunc(f.targets, func(t *target) bool {
		return t.Identity().Remote() != (r.context != "") || r.contextOf(t.Identity()) != r.context
	})

	return f
}

func (r *run) noTarget(selected source.Selection) error {
	var kinds []string

	for _, profile := range r.Rules.Profiles {
		for _, kind := range profile.Kinds {
			kinds = append(kinds, kind.Kind)
		}
	}

	last := len(kinds) - 1
	what := strings.TrimSpace(strings.Join(kinds[:last], ", ") + " or " + kinds[last] + " " + selected.Name)

	where := "the cluster"
	if r.Namespace != "" {
		where = "namespace " + r.Namespace
	}

	return refusal.New(report.ReasonNoTarget, "No %s was found in %s.", what, where)
}
