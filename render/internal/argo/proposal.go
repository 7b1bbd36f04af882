package argo

import (
	"maps"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/report"
)

// This file says what Argo CD does with what a merge gives it.

func synchronisation() source.Proposal {
	return source.Proposal{
		Manager: managers[0], Reconcile: &source.Reconcile{}, MustDelete: true,
		Advice: source.Advice{
			Keep:   "To keep it, first annotate the live object with " + syncOptions + "=Prune=false.",
			Change: "Change the manifest.", Declare: "declare it in Git first", Fill: "Take the key out of the manifest.",
			Namespace: "Add the Namespace to the repository, or set the sync option CreateNamespace=true.",
		},
	}
}

func (a *application) propose(look *lookup.Lookup, deploy gitops.Deploy) (p source.Proposal, err error) {
	p = synchronisation()
	p.Reconcile.Applier = source.Applier{Absorbs: a.migratedManagers(), ResolvesKindsFirst: true}
	p.Reconcile.RedrawsUnknownValues = true
	a.rendersNothing = len(deploy.Manifests.Objects) == 0

	if a.refusesToEmpty() && len(deploy.Deployed.Objects) > 0 {
		p.Obstacles = append(p.Obstacles, finding.About(a.Report(), report.UpgradeFails,
			"Its source renders nothing after the merge, and Argo CD does not sync that by itself. "+
				"To delete all of its objects, set automated.allowEmpty or remove the Application."))
	}

	if p.Objects, err = gitops.Refined(look, a, withHooks(deploy.Manifests.Objects)); err != nil {
		return p, err
	}

	for i, o := range p.Objects {
		marks := object.Declared(o.Tree)
		p.Objects[i].Stage = stageOf(marks, o.Hook)

		switch o.Method {
		case source.Rerun:
			p.Objects[i].Method = source.Create
			p.Objects[i].Recreates = source.Always
		case source.ForceApply:
			// The object is absent. Only a server-side apply refuses a field that the server does not know.
			p.Objects[i].Method = a.methodFor(marks)
		default:
		}

		if a.syncOption(marks, "SkipDryRunOnMissingResource") == "true" {
			p.Reconcile.Applier.ResolvesKindsFirst = false
		}
	}

	bringForward(p.Objects)

	if a.appOption("CreateNamespace") == "true" {
		p.Prerequisites = []source.Object{source.NamespaceIfAbsent(a.destination())}
	}

	if !a.autoSyncs() {
		note := finding.About(a.Report(), report.NotCompared,
			"The Application has no automated sync, so all of this happens only once someone syncs it.")
		note.Name = "automated"
		p.Remarks = append(p.Remarks, note)
	}

	waves := map[object.Ref]int{}

	p.Leaving, err = gitops.Leaving(look, deploy.Deployed, p.Objects, func(m *object.Meta) (source.Fate, error) {
		if a.syncOption(m, "PruneLast") != "true" {
			waves[m.Ref] = stageOf(m, false)
		}

		return a.Fate(look, m)
	})

	p.Reconcile.PruneStage = postSync / 2
	p.Reconcile.PruneStages = reversed(waves)

	return p, err
}

// bringForward moves each Namespace and each CRD up to the first wave that needs it, as Argo CD does.
func bringForward(objects []source.Object) {
	for i, needed := range objects {
		if needed.GroupKind() != object.Namespace && needed.GroupKind() != object.CRD {
			continue
		}

		for _, o := range objects {
			if needed.GroupKind() == object.Namespace && o.Namespace == needed.Name || object.DefinedKind(needed.Tree) == o.GroupKind() {
				objects[i].Stage = min(objects[i].Stage, o.Stage)
			}
		}
	}
}

// reversed swaps the first wave with the last, and so on. Argo CD prunes in the reverse of the order in which it creates.
func reversed(waves map[object.Ref]int) map[object.Ref]int {
	used := slices.Compact(slices.Sorted(maps.Values(waves)))

	for ref, wave := range waves {
		waves[ref] = used[len(used)-1-slices.Index(used, wave)]
	}

	return waves
}

const cascadeFinalizer = "resources-finalizer.argocd.argoproj.io"

// ProposeRemoval says what Argo CD deletes together with the Application.
func (a *application) ProposeRemoval(look *lookup.Lookup, deployed source.Desired) (p source.Proposal, err error) {
	p = synchronisation()
	p.IsRemoval = true
	p.Advice.Keep = "To keep it, first annotate the live object with " + syncOptions + "=Delete=false."
	p.Advice.Pause = "remove the finalizer " + cascadeFinalizer

	cascades := slices.ContainsFunc(object.Strings(a.Tree, "metadata", "finalizers"), func(finalizer string) bool {
		return strings.HasPrefix(finalizer, cascadeFinalizer)
	})

	p.Leaving, err = gitops.Leaving(look, deployed, nil, func(m *object.Meta) (source.Fate, error) {
		fate := source.Fate{Prunes: true, Confirms: a.syncOption(m, "Delete") == "confirm"}

		switch {
		case !cascades:
			fate.Spared = "its Application lacks the finalizer " + cascadeFinalizer
		case m.GroupKind() == object.CRD:
			fate.Spared = "Argo CD never deletes a CRD together with an Application"
		case a.syncOption(m, "Delete") == "false", m.Annotations["helm.sh/resource-policy"] == "keep":
			fate.Spared = "it has the sync option Delete=false, or the resource policy keep"
		}

		return fate, nil
	})

	return p, err
}
