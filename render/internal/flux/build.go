package flux

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"

	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"github.com/fluxcd/pkg/sourceignore"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
	"github.com/driftaudit/driftaudit/render/internal/kustomize"
)

// Repositories gives the URL of the Kustomization's source. If the source cannot be read, it gives a text that stands
// for the source.
func (k *kustomization) Repositories(look *lookup.Lookup) []string {
	url, _, _ := k.repository(look)
	return []string{url}
}

// repository gives the URL and the spec of the Kustomization's source. With an error, the URL only stands for the source.
func (k *kustomization) repository(look *lookup.Lookup) (url string, spec object.Tree, err error) {
	ref, _ := sourceRef(k.Spec("sourceRef"), k.Namespace)

	o, err := look.Home().Related(ref)
	if o != nil {
		spec = object.Map(o.Tree, "spec")
	}

	return cmp.Or(object.String(spec, "url"), "source://"+ref.Namespace+"/"+ref.String()), spec, err
}

// RenderFolder builds a folder as if it were the Kustomization's path.
func (k *kustomization) RenderFolder(look *lookup.Lookup, dir string) (*source.Manifests, error) {
	variables := k.allVariables(look.Home())
	if err := look.Pending(); err != nil {
		return nil, err
	}

	return k.build(kustomize.Folder{Dir: dir}, variables)
}

// RenderCheckout builds the revision that the Kustomization has applied.
func (k *kustomization) RenderCheckout(look *lookup.Lookup, checkouts *checkout.Set) (*source.Manifests, error) {
	url, repository, err := k.repository(look)
	if lookup.IsHidden(err) {
		return nil, source.Unrenderable("its source cannot be read, so the files that the source ignores are not known")
	}

	if err != nil {
		return nil, err
	}

	revision, overwritten := k.onCluster()

	tree, err := checkouts.Tree(url, commitOf(revision))
	if err != nil {
		return nil, err
	}

	variables := k.allVariables(look.Home())
	observed, _ := k.Status("observedGeneration").(int64)

	switch {
	case look.Pending() != nil:
		return nil, lookup.ErrPending
	case revision == "":
		return nil, source.Unrenderable("it has not applied any revision")
	case observed < k.Generation:
		return nil, source.Unrenderable("its spec has changed since it was last applied")
	case repository["include"] != nil, repository["recurseSubmodules"] == true:
		return nil, source.Unrenderable("its source takes in other repositories")
	}

	if tree, err = artifactOf(tree, repository); err != nil {
		return nil, err
	}

	dir, err := tree.Folder(object.String(k.Spec("path")))
	if err != nil {
		return nil, err
	}

	manifests, err := k.build(kustomize.Folder{Root: tree.Root, Dir: dir}, variables)
	if err != nil {
		return nil, err
	}

	manifests.OfCheckout = true
	manifests.Uncommitted = tree.Uncommitted
	manifests.Overwritten = overwritten || variables.changed.After(k.lastReconciled())

	return manifests, nil
}

// onCluster gives the revision whose objects are live, and whether part of a later revision may be live too. Flux calls
// a revision applied only once its health checks have passed.
func (k *kustomization) onCluster() (revision string, overwritten bool) {
	applied := object.String(k.Status("lastAppliedRevision"))
	attempted := object.String(k.Status("lastAttemptedRevision"))

	switch k.Condition("Ready").Reason {
	case "HealthCheckFailed", "PruneFailed":
		return attempted, false
	case "BuildFailed", "ArtifactFailed":
		return applied, false
	}

	// An OCI artifact may say which commit it was made from.
	return cmp.Or(object.String(k.Status("lastAppliedOriginRevision")), applied), attempted != "" && attempted != applied
}

// commitOf takes the hash from a revision such as main@sha1:….
func commitOf(revision string) string { return revision[strings.LastIndexAny(revision, ":/")+1:] }

// artifactOf leaves out of a tree what source-controller leaves out of its artifact.
func artifactOf(tree checkout.Tree, repository object.Tree) (checkout.Tree, error) {
	ignore := object.String(repository, "ignore")
	sparse := object.Strings(repository, "sparseCheckout")

	return tree.Subset(fmt.Sprintf("%q %q", ignore, sparse), func() (checkout.Filter, error) {
		patterns, err := sourceignore.LoadIgnorePatterns(tree.Root, nil)
		patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(ignore), nil)...)

		// A repository's own patterns take the place of the default ones.
		ignored := sourceignore.NewDefaultMatcher(nil, nil)
		if len(patterns) > 0 {
			ignored = sourceignore.NewMatcher(append(sourceignore.VCSPatterns(nil), patterns...))
		}

		return func(name string) bool {
			isWithin := func(dir string) bool { return strings.HasPrefix(name, path.Clean(dir)) }
			return !ignored.Match(strings.Split(name, "/"), false) && (len(sparse) == 0 || slices.ContainsFunc(sparse, isWithin))
		}, err
	})
}

// build does what the controller does between fetching a source and applying it.
func (k *kustomization) build(folder kustomize.Folder, variables variables) (*source.Manifests, error) {
	var err error

	generator := fluxkustomize.NewGenerator(folder.Root, unstructured.Unstructured{Object: k.Tree})
	if folder.Content, folder.File, _, err = generator.GenerateManifest(folder.Dir); err != nil {
		return nil, kustomize.Failed()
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
		var err error
		if manifests.Concealed, err = variables.substituteIn(manifests.Objects); err != nil {
			return nil, err
		}
	}

	for i := range manifests.Objects {
		o := &manifests.Objects[i]

		for _, field := range []string{"labels", "annotations"} {
			for key, v := range object.Map(k.Spec("commonMetadata", field)) {
				o.Tree = object.With(o.Tree, v, "metadata", field, key)
			}
		}

		// A hook's annotation means nothing to the controller.
		o.Hook = false
		o.MayBeAbsent = skipped(object.Declared(o.Tree))
	}

	return manifests, nil
}
