// Package kustomize builds kustomizations as the GitOps controllers do, without writing to their folders.
package kustomize

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"

	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	fluxfs "github.com/fluxcd/pkg/kustomize/filesys"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/manifest"
)

// Folder is a kustomization to build.
type Folder struct {
	Dir string
	// Root, if set, is the folder that the build may not leave. Nothing is then fetched either.
	Root string
	// File is the kustomization file to use in Dir, with that content, whatever is on disk.
	File    string
	Content []byte
	// AddsToSchema means that a kustomization's own schema adds to the built-in one, and does not replace it.
	AddsToSchema bool
	// Inflate renders the kustomizations' helmCharts. If it is nil, a kustomization with charts is not built.
	Inflate Inflater
	// Check, if set, may refuse each path that a kustomization names. isVerbatim means that a generator takes in the file's bytes.
	Check func(path string, isVerbatim bool) error
}

// building is held during a build, since kustomize keeps its schema in a global.
var building sync.Mutex

// FileIn finds a folder's kustomization file, or gives "".
func FileIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name)
		}
	}

	return ""
}

// Build builds the folder, with no plug-ins.
func (f Folder) Build() ([]source.Object, error) {
	disk, err := f.disk()
	if err != nil {
		return nil, Failed()
	}

	files := &guard{
		FileSystem: fluxfs.MakeFsInMemory(disk), offline: f.Root != "",
		inflate: f.Inflate, check: f.Check, inherited: map[string]string{},
	}
	if files.WriteFile(f.File, f.Content) != nil {
		return nil, Failed()
	}

	withSchema := build
	if f.AddsToSchema {
		withSchema = fluxkustomize.Build
	}

	// Flux's own build parses the built-in schema again each time, which is most of its cost. So it is used only for a
	// kustomization with its own schema.
	built, err := files.build(f.Dir, build, withSchema)

	switch {
	case files.refused != nil:
		return nil, files.refused
	case types.IsErrOnlyBuiltinPluginsAllowed(err):
		return nil, source.Unrenderable("its kustomization runs a plugin")
	case err != nil && !errors.Is(err, errPanic):
		return nil, f.failedAmong(files.resources)
	}

	objects, err := objectsOf(built, err)
	for i, o := range objects {
		if f.Inflate != nil {
			objects[i].Tree = object.SwapLeaves(o.Tree, unknownValue, object.Opaque{})
		}
	}

	return objects, err
}

func (f Folder) disk() (filesys.FileSystem, error) {
	if f.Root == "" {
		return filesys.MakeFsOnDisk(), nil
	}

	return fluxfs.MakeFsOnDiskSecure(f.Root)
}

// Plain builds a folder as kubectl -k does.
func Plain(dir string) ([]source.Object, error) {
	run := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run

	return objectsOf((&guard{FileSystem: filesys.MakeFsOnDisk()}).build(dir, run, run))
}

type builder func(files filesys.FileSystem, dir string) (resmap.ResMap, error)

// build builds a folder from the guarded files. kustomize keeps its schema in a global, which one build leaves to the next.
// So a kustomization that turns out to bring its own schema is built again, by withSchema, between two resets of that global.
func (g *guard) build(dir string, plain, withSchema builder) (resmap.ResMap, error) {
	building.Lock()
	defer building.Unlock()

	defer g.restoreStderr()

	built, err := g.run(dir, plain)
	if !g.hasSchema {
		return built, err
	}

	openapi.ResetOpenAPI()
	defer openapi.ResetOpenAPI()

	return g.run(dir, withSchema)
}

// run turns a panic into an error. kustomize panics on some input that it does not expect.
func (g *guard) run(dir string, build builder) (_ resmap.ResMap, err error) {
	defer func() {
		if recover() != nil {
			err = errPanic
		}
	}()

	return build(g, dir)
}

// InNamespace moves objects as a kustomization's namespace does.
func InNamespace(objects []source.Object, namespace string) ([]source.Object, error) {
	return transformed(objects, object.Tree{"namespace": namespace})
}

// Patched applies inline patches, and replaces images.
func Patched(objects []source.Object, patches, images []any) ([]source.Object, error) {
	inline := make([]object.Tree, len(patches))
	for i, patch := range patches {
		inline[i] = object.Tree{"patch": object.Get(patch, "patch"), "target": object.Get(patch, "target")}
	}

	return transformed(objects, object.Tree{"patches": inline, "images": images})
}

// transformed builds a kustomization that has the objects as its only resources.
func transformed(objects []source.Object, fields object.Tree) ([]source.Object, error) {
	trees := make([]object.Tree, len(objects))
	for i, o := range objects {
		trees[i] = o.Tree
	}

	list, listErr := json.Marshal(object.Tree{"apiVersion": "v1", "kind": "List", "items": trees})
	kustomization, err := json.Marshal(object.With(fields, []string{"all.json"}, "resources"))

	files := filesys.MakeFsInMemory()
	if errors.Join(listErr, err, files.WriteFile("/all.json", list), files.WriteFile("/kustomization.yaml", kustomization)) != nil {
		return nil, Failed()
	}

	return objectsOf((&guard{FileSystem: files}).build("/", build, build))
}

func build(files filesys.FileSystem, dir string) (resmap.ResMap, error) {
	return krusty.MakeKustomizer(&krusty.Options{
		LoadRestrictions: types.LoadRestrictionsNone, PluginConfig: types.DisabledPluginConfig(),
	}).Run(files, dir)
}

func objectsOf(built resmap.ResMap, err error) ([]source.Object, error) {
	if errors.Is(err, errPanic) {
		return nil, err
	}

	if err != nil {
		return nil, Failed()
	}

	text, err := built.AsYaml()
	if err != nil {
		return nil, Failed()
	}

	return manifest.Parse("The output of the kustomization", string(text))
}
