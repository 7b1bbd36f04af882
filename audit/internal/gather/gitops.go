package gather

import (
	"context"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render"
	"github.com/driftaudit/driftaudit/report"
)

// auditGitOps audits the targets that are custom resources: all in scope, or those called NAME or KIND/NAME.
func (r *run) auditGitOps(ctx context.Context) error {
	selected := r.selection(source.GitOps)
	if kind, name, byKind := strings.Cut(r.Name, "/"); byKind {
		selected.Kind, selected.Name = kind, name
	}

	targets, err := r.findLocal(ctx, selected)
	if r.Name != "" {
		r.ledger.result.Framed, r.ledger.result.Coverage.Scope = len(targets) > 1, ""
	}

	if err != nil {
		return err
	}

	manifests, err := r.manifestsFor(targets)
	if err != nil {
		return err
	}

	r.auditAll(ctx, targets, manifests)
	r.judgeSurroundings(ctx, targets, r.sweepAround(ctx, targets), judge.AroundTargets)

	if measured := slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return !t.result.Measured }); len(measured) > 0 {
		overtaken, _ := r.findOvertaken(ctx, selected, measured)
		r.refuseOvertaken(overtaken)
	}

	r.fileAll(targets)

	return nil
}

// findLocal finds the targets that deliver to this cluster, and records the others as skipped.
func (r *run) findLocal(ctx context.Context, selected source.Selection) ([]*target, error) {
	found := r.find(ctx, r.fetcher, selected)
	if found.err != nil {
		return nil, found.err
	}

	var local []*target

	for _, t := range found.targets {
		if identity := t.Identity(); identity.Remote {
			r.ledger.skip(object.RefOf(identity.Resource).GroupKind(), report.SkipRemoteCluster, t.id())
		} else {
			local = append(local, t)
		}
	}

	switch {
	case len(local) > 0:
		return local, nil
	case found.incomplete:
		return nil, errFiled
	case len(found.targets) > 0:
		return nil, refusal.New(report.ReasonNoTarget, "Every target that was found delivers to another cluster, so nothing could be audited.")
	}

	return nil, r.noTarget(selected)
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

// manifestsFor reads the rendered output that the user gave, or gives nil if there is none.
func (r *run) manifestsFor(targets []*target) (*source.Manifests, error) {
	if !r.Local.Given() {
		return nil, nil
	}

	if len(targets) > 1 || !targets[0].Identity().TakesManifests {
		return nil, refusal.New(report.ReasonNoTarget, "Manifests describe one Kustomization or Application; name it as KIND/NAME.")
	}

	manifests, err := render.Manifests(r.Local)
	if err == nil && len(manifests.Objects) == 0 {
		return nil, source.NoManifests()
	}

	return manifests, err
}
