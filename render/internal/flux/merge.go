package flux

import (
	"cmp"
	"math"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/render/internal/helm"
	"github.com/driftaudit/driftaudit/report"
)

// This file says what a merge does to a Kustomization.

// timing are the fields of a spec that say when the controller works, and not what it applies.
var timing = []string{"interval", "retryInterval", "timeout", "dependsOn", "healthChecks", "healthCheckExprs", "wait", "suspend"}

// Side gives what the Kustomization has applied or, with isMerged, what it applies after a merge.
func (k *kustomization) Side(look *lookup.Lookup, checkouts *checkout.Set, _ *helm.Fetcher, isMerged bool) (*gitops.Side, error) {
	from, err := originOf(look, k.Spec("sourceRef"), k.Namespace)
	variables := k.allVariables(look.Home(), time.Time{})

	if err = cmp.Or(look.Pending(), err); err != nil {
		return nil, err
	}

	settings := object.Tree{
		"spec": gitops.Without(object.Map(k.Spec()), timing...), "source": gitops.Without(from.spec(), timing...), "variables": variables.values,
	}

	if isMerged && from.Object == nil && !look.Catalog.Dump {
		return gitops.Unrenderable(settings, source.Unrenderable("its source "+from.ref.String()+" does not exist after the merge")), nil
	}

	applied, overwritten := k.onCluster()
	revision := applied
	neverApplied := revision == "" && !isMerged

	if isMerged {
		revision = checkout.Working
	} else if neverApplied {
		revision = from.servedRevision()
	}

	files, err := from.artifactAt(look, checkouts, revision)

	switch {
	case look.Pending() != nil:
		return nil, lookup.ErrPending
	case err != nil && !slices.ContainsFunc(from.repositories(look), checkouts.Serves):
		return gitops.Unrenderable(settings, err), nil
	case neverApplied && (err != nil || revision == "" || files.Uncommitted):
		return &gitops.Side{Render: gitops.RenderNothing}, nil //nolint:nilerr // Without the old files, the target counts as changed.
	case err != nil:
		return nil, err
	case files.Uncommitted && !isMerged:
		return nil, checkout.ErrLacksApplied
	}

	render := func(look *lookup.Lookup) (*source.Manifests, error) {
		manifests, err := k.buildPath(files.Tree, variables)

		switch {
		case err != nil:
			return nil, err
		case len(variables.doubted) > 0:
			return manifests, source.Unrenderable("a ConfigMap or a Secret of its substituteFrom does not exist, or cannot be read")
		case files.isGuess && !isMerged && !k.rendersItsInventory(look, manifests):
			return manifests, errOtherFiles
		}

		manifests.OfCheckout = true
		manifests.Overwritten = overwritten

		return manifests, nil
	}

	if neverApplied {
		render = gitops.RenderNothing
	}

	urls := from.repositories(look)

	propose := func(look *lookup.Lookup, deploy gitops.Deploy) (source.Proposal, error) {
		p, err := k.propose(look, deploy)
		if files.Uncommitted && slices.ContainsFunc(urls, func(url string) bool { return checkouts.IsBehind(url, commitOf(applied)) }) {
			p.Remarks = append(p.Remarks, gitops.BehindNote(k.Report()))
		}

		return p, err
	}

	return &gitops.Side{
		Settings: settings, Files: []checkout.Reach{{Tree: files.Tree, Names: k.folders()}},
		HasSecretVariables: variables.fromSecret(), Render: render, Propose: propose,
	}, nil
}

// servedRevision is the revision of the files that a source serves now. It is empty if the source serves none.
func (o origin) servedRevision() string {
	if o.Object == nil {
		return ""
	}

	served := o.Status("artifact")

	return cmp.Or(object.String(served, "metadata", "org.opencontainers.image.revision"), object.String(served, "revision"))
}

// folders are the folders that the spec names.
func (k *kustomization) folders() []string {
	folders := []string{path.Join("/", object.String(k.Spec("path")))}
	for _, component := range object.Strings(k.Spec("components")) {
		folders = append(folders, path.Join(folders[0], component))
	}

	return folders
}

// mergedCommit is the commit that a source serves after a merge. A source that follows a branch serves the working tree.
func (o origin) mergedCommit(look *lookup.Lookup, checkouts *checkout.Set) (string, error) {
	if o.Object == nil {
		return "", source.Unrenderable("its source does not exist after the merge")
	}

	before := look.BeforeMerge(o.Object)
	isSameRef := before != nil && reflect.DeepEqual(before.Spec("ref"), o.Spec("ref"))

	switch pin := pinOf(object.Map(o.Spec("ref"))); {
	case o.Kind != "GitRepository" && !isSameRef:
		return "", source.Unrenderable("its source changes to an artifact that is in no checkout")
	case o.Kind != "GitRepository", pin == "" && (isSameRef || before == nil):
		return checkout.Working, nil
	case pin == "":
		return "", source.Unrenderable("its source follows another branch after the merge")
	case isSameRef:
		return checkouts.Resolve(o.url(), commitOf(object.String(o.Status("artifact", "revision"))))
	default:
		return checkouts.Resolve(o.url(), pin)
	}
}

// pinOf is the commit, the tag or the range of tags that a GitRepository's ref names. It is empty for a branch.
func pinOf(ref object.Tree) string {
	name := object.String(ref, "name")
	if name != "" && !strings.HasPrefix(name, "refs/tags/") {
		return object.String(ref, "commit")
	}

	name = strings.TrimPrefix(name, "refs/tags/")

	return cmp.Or(object.String(ref, "commit"), name, object.String(ref, "semver"), object.String(ref, "tag"))
}

// reconciliation is what holds for each deploy of a Kustomization.
func (k *kustomization) reconciliation() source.Proposal {
	return source.Proposal{
		Manager: controller, Reconcile: &source.Reconcile{PruneStage: math.MaxInt}, MustDelete: true, Remarks: k.whenResumed(),
		Advice: source.Advice{
			Keep: "To keep it, first add the annotation " + noPrune.key + "=" + noPrune.value + " in Git, and wait until Flux has applied that. " +
				"Do not use kubectl for it, because Flux removes what kubectl adds.",
			Change: "Change the manifest.", Declare: "declare it in Git first",
			Fill: "Take the key out of the manifest.", Namespace: "Add the Namespace to the repository.",
		},
	}
}

// whenResumed is a note for a target that is suspended.
func (r resource) whenResumed() []finding.Draft {
	if !r.suspended() {
		return nil
	}

	note := finding.About(r.Report(), report.NotCompared, "The target is suspended, so all of this happens only once someone resumes it.")
	note.Name = "suspend"

	return []finding.Draft{note}
}

func (k *kustomization) propose(look *lookup.Lookup, deploy gitops.Deploy) (source.Proposal, error) {
	p := k.reconciliation()
	p.Reconcile.Applier = applier
	p.Reconcile.Normalises = true

	objects, err := gitops.Refined(look, k, source.Placed(deploy.Manifests.Objects, look.Catalog, cmp.Or(k.targetNamespace(), "default")))
	if err != nil {
		return p, err
	}

	for _, o := range objects {
		_, isKnown := look.Catalog.Find(o.GroupKind())

		switch isEncrypted := object.Get(o.Tree, "sops", "mac") != nil; {
		case skipped(object.Declared(o.Tree)):
			continue
		case o.Namespace != "" && object.String(o.Tree, "metadata", "namespace") == "" && isKnown:
			p.Obstacles = append(p.Obstacles, finding.About(o.Report(), report.UpgradeFails,
				"Its manifest names no namespace, and Flux has no default. Give it a namespace, or set the Kustomization's targetNamespace."))
		case isEncrypted && o.GroupKind() == object.Secret && o.Tree["data"] != nil && k.Spec("decryption") == nil:
			// The controller notices that only under data. It applies the ciphertext of stringData as it is.
			p.Obstacles = append(p.Obstacles, finding.About(o.Report(), report.UpgradeFails,
				"The Secret is encrypted with SOPS, and the Kustomization has no spec.decryption. Add that setting."))
		}

		p.Objects = append(p.Objects, o)
	}

	p.Leaving, err = gitops.Leaving(look, deploy.Deployed, objects, func(m *object.Meta) (source.Fate, error) { return k.fate(m), nil })

	return p, err
}

// ProposeRemoval says what the controller deletes together with the Kustomization.
func (k *kustomization) ProposeRemoval(look *lookup.Lookup, deployed source.Desired) (p source.Proposal, err error) {
	p = k.reconciliation()
	p.IsRemoval = true
	p.Remarks = nil

	policy := cmp.Or(object.String(k.Spec("deletionPolicy")), "MirrorPrune")
	if policy != "MirrorPrune" {
		p.Advice.Pause = "set spec.deletionPolicy to Orphan"
	}

	p.Leaving, err = gitops.Leaving(look, deployed, nil, func(m *object.Meta) (source.Fate, error) {
		fate := k.fate(m)
		fate.Prunes = policy != "MirrorPrune" || fate.Prunes

		if policy == "Orphan" || k.suspended() {
			fate.Spared = "its Kustomization is suspended, or has the deletionPolicy Orphan"
		}

		return fate, nil
	})

	return p, err
}
