// Package files is the deployer for a source of truth on disk, which any tool may have applied.
package files

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render/internal/helm"
	"github.com/driftaudit/driftaudit/report"
)

// Deployer stands for whoever applies files.
type Deployer struct{ hookAnnotations []string }

// New makes the deployer. An object with one of those annotations is a hook.
func New(hookAnnotations []string) Deployer { return Deployer{hookAnnotations} }

// Profile has no managers of its own, only what kubectl apply --applyset adds.
func (Deployer) Profile() source.Profile {
	return source.Profile{Stamps: object.MustPatterns(`metadata.labels["applyset.kubernetes.io/part-of"]`)}
}

// Keeps no record in the cluster.
func (Deployer) Keeps(*object.Meta) bool { return false }

// Survey knows nothing beyond the files.
func (Deployer) Survey(*evidence.Inquiry, source.Reach) source.Survey { return source.Unsurveyed{} }

// Targets gives the one target that a local source is.
func (d Deployer) Targets(_ *evidence.Inquiry, selected source.Selection) ([]source.Target, error) {
	if selected.Family != source.Files {
		return nil, nil
	}

	id := source.ReleaseID{Namespace: selected.Namespace, Name: selected.Name}

	return []source.Target{target{id: id, namespace: cmp.Or(selected.Namespace, selected.DefaultNamespace), local: selected.Local, hookAnnotations: d.hookAnnotations}}, nil
}

type target struct {
	source.Static
	// id names the target, and the Helm release that the source describes, if it does.
	id source.ReleaseID
	// namespace is for the objects that name none.
	namespace       string
	local           source.Local
	hookAnnotations []string
}

func (t target) Identity() source.Identity {
	return source.Identity{Target: report.Target{Type: report.TargetManifests, Namespace: t.id.Namespace, Name: t.id.Name}, Release: t.id}
}

func (t target) Declare(q *evidence.Inquiry, _ *source.Manifests) (d source.Declaration, err error) {
	if t.local.Chart != "" {
		d, err = helm.RenderChart(q, t.local, t.id)
	} else {
		d.Objects, err = Read(t.local, t.hookAnnotations)
	}

	d.Evidence = source.FromManifests
	d.Namespace = t.namespace
	d.Applier = source.Applier{Anyone: true}

	onlyHooks := !slices.ContainsFunc(d.Objects, func(o source.Object) bool { return !o.Hook })
	if err == nil && onlyHooks {
		err = source.NoManifests()
	}

	return d, err
}

func (t target) Refine(_ *evidence.Inquiry, declared source.Object, live *object.Object) (source.Object, error) {
	if live != nil {
		declared.Tree = helm.AsApplied(declared.Tree, live.Meta)
	}

	return declared, nil
}
