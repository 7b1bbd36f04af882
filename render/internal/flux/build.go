package flux

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/render/internal/helm"
	"github.com/driftaudit/driftaudit/render/internal/kustomize"
)

// Repositories gives the URLs that the Kustomization's files come from. If its source cannot be read, it gives a text that
// stands for the source.
func (k *kustomization) Repositories(look *lookup.Lookup) []string {
	from, _ := originOf(look, k.Spec("sourceRef"), k.Namespace)
	return from.repositories(look)
}

// RenderFolder builds a folder as if it were the Kustomization's path.
func (k *kustomization) RenderFolder(look *lookup.Lookup, dir string) (*source.Manifests, error) {
	variables := k.allVariables(look.Home(), time.Time{})
	if err := look.Pending(); err != nil {
		return nil, err
	}

	return k.build(kustomize.Folder{Dir: dir}, variables)
}

// RenderCheckout builds the revision that the Kustomization has applied. Even with an error, the manifests may say what to conceal.
func (k *kustomization) RenderCheckout(look *lookup.Lookup, checkouts *checkout.Set, _ *helm.Fetcher) (*source.Manifests, error) {
	from, err := originOf(look, k.Spec("sourceRef"), k.Namespace)
	if err != nil {
		return nil, err
	}

	revision, overwritten := k.onCluster()

	files, err := from.artifactAt(look, checkouts, revision)
	if err != nil {
		return nil, err
	}

	variables := k.allVariables(look.Home(), k.lastReconciled())

	switch {
	case look.Pending() != nil:
		return nil, lookup.ErrPending
	case revision == "":
		return nil, source.Unrenderable("it has not applied any revision")
	}

	manifests, err := k.buildPath(files.Tree, variables)
	observed, _ := k.Status("observedGeneration").(int64)

	switch {
	case observed < k.Generation:
		return manifests, source.Unrenderable("its spec has changed since it was last applied")
	case files.isGuess && (err != nil || !k.rendersItsInventory(look, manifests)):
		return manifests, errOtherFiles
	case err != nil:
		return nil, err
	}

	manifests.OfCheckout = true
	manifests.Uncommitted = files.Uncommitted
	manifests.Overwritten = overwritten

	return manifests, nil
}

const errOtherFiles = source.Unrenderable("the checkout does not render the objects of its inventory, " +
	"as when its artifact was pushed from a subfolder or from other files")

func (k *kustomization) buildPath(tree checkout.Tree, variables variables) (*source.Manifests, error) {
	dir, err := tree.Folder(object.String(k.Spec("path")))
	if err != nil {
		return nil, err
	}

	return k.build(kustomize.Folder{Root: tree.Root, Dir: dir}, variables)
}

// rendersItsInventory reports whether the manifests hold just the objects that the controller has applied.
func (k *kustomization) rendersItsInventory(look *lookup.Lookup, manifests *source.Manifests) bool {
	namespace := cmp.Or(k.targetNamespace(), "default")

	var rendered, applied []object.Ref
	for _, o := range source.Placed(manifests.Objects, look.Catalog, namespace) {
		rendered = append(rendered, o.Ref)
	}

	for _, ref := range k.inventory.Refs() {
		applied = append(applied, look.Catalog.Place(ref, namespace))
	}

	slices.SortFunc(rendered, object.CompareRefs)
	slices.SortFunc(applied, object.CompareRefs)

	return slices.Equal(rendered, applied)
}

// onCluster gives the revision whose objects are live, and whether part of a later revision may be live too. Flux calls
// a revision applied only once its health checks have passed.
func (k *kustomization) onCluster() (revision string, overwritten bool) {
	applied := object.String(k.Status("lastAppliedRevision"))
	attempted := object.String(k.Status("lastAttemptedRevision"))

	// An OCI or external artifact may say which commit it was made from.
	origin := cmp.Or(object.String(k.Status("lastAppliedOriginRevision")), applied)

	switch k.Condition("Ready").Reason {
	case "HealthCheckFailed", "PruneFailed":
		if attempted == applied {
			return origin, false
		}

		return attempted, false
	case "BuildFailed", "ArtifactFailed":
		return origin, false
	}

	return origin, attempted != "" && attempted != applied
}

// build does what the controller does between fetching a source and applying it.
func (k *kustomization) build(folder kustomize.Folder, variables variables) (*source.Manifests, error) {
	var err error

	generator := fluxkustomize.NewGenerator(folder.Root, unstructured.Unstructured{Object: k.Tree})
	if folder.Content, folder.File, _, err = generator.GenerateManifest(folder.Dir); err != nil {
		return nil, folder.FailedToScan()
	}

	folder.AddsToSchema = true

	objects, err := folder.Build()
	if err != nil {
		return nil, err
	}

	if k.Spec("decryption") != nil && slices.ContainsFunc(objects, isGeneratedFromEncrypted) {
		return nil, source.Unrenderable("it generates a Secret or ConfigMap from an encrypted file")
	}

	return k.afterBuild(objects, variables)
}

// isGeneratedFromEncrypted reports whether an object holds a SOPS file. Even the object's name may depend on that
// file's content.
func isGeneratedFromEncrypted(o source.Object) bool {
	for _, v := range object.Map(o.Tree, "data") {
		decoded, _ := base64.StdEncoding.DecodeString(object.String(v))
		if o.Tree["sops"] == nil && strings.Contains(object.String(v)+string(decoded), "ENC[AES256_GCM") {
			return true
		}
	}

	return false
}

// fromFiles applies the controller's own steps to rendered files. It takes only the steps that do no harm if they have
// been taken already.
func (k *kustomization) fromFiles(objects []source.Object) (_ *source.Manifests, err error) {
	if k.targetNamespace() != "" && len(objects) > 0 {
		if objects, err = kustomize.InNamespace(source.Merge(objects), k.targetNamespace()); err != nil {
			return nil, err
		}
	}

	return k.afterBuild(objects, k.inlineVariables())
}

func (k *kustomization) afterBuild(built []source.Object, variables variables) (*source.Manifests, error) {
	manifests := &source.Manifests{Final: true, Objects: slices.Clone(built)}

	substitutes := k.Spec("postBuild") != nil && (variables.any() || k.Spec("postBuild", "substituteStrategy") == "Always")
	if substitutes {
		if err := variables.substituteIn(manifests.Objects); err != nil {
			return nil, err
		}

		manifests.Concealed = variables.trace(built, manifests.Objects, k.inventory.Refs())
	}

	for i := range manifests.Objects {
		o := &manifests.Objects[i]

		o.Tree = gitops.WithCommonMetadata(o.Tree, k.Spec("commonMetadata"))

		// A hook's annotation means nothing to the controller.
		o.Hook = false
		o.MayBeAbsent = skipped(object.Declared(o.Tree))
	}

	return manifests, nil
}
