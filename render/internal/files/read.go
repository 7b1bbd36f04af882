package files

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render/internal/kustomize"
	"github.com/driftaudit/driftaudit/render/internal/manifest"
	"github.com/driftaudit/driftaudit/report"
)

// Read reads rendered manifests, and builds kustomizations.
func Read(local source.Local, hookAnnotations []string) ([]source.Object, error) {
	objects, err := readPaths(local.Files, local.Stdin)
	if err != nil {
		return nil, err
	}

	for _, dir := range local.Kustomizations {
		built, err := kustomize.Plain(dir)
		if err != nil {
			const advice = "The kustomization in %s does not build; kubectl kustomize gives the reason, which may quote values."
			return nil, refusal.New(report.ReasonUnreadable, advice, dir)
		}

		objects = append(objects, built...)
	}

	// With no record of whether a hook ran, its absence means nothing.
	for i, o := range objects {
		if slices.ContainsFunc(hookAnnotations, func(key string) bool { return object.Annotation(key).In(o.Tree) != nil }) {
			objects[i].Hook, objects[i].MayBeAbsent = true, true
		}
	}

	return objects, nil
}

// readPaths reads files, folders at any depth, and standard input for "-".
func readPaths(paths []string, stdin io.Reader) ([]source.Object, error) {
	var all []source.Object

	for _, path := range paths {
		names, err := manifestFiles(path)
		if err != nil {
			return nil, err
		}

		for _, name := range names {
			objects, err := manifest.ParseFile(name, stdin)
			if err != nil {
				return nil, err
			}

			all = append(all, objects...)
		}
	}

	return all, nil
}

func manifestFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Opening it gives the error, and "-" is no file.
	}

	var names []string

	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		full := filepath.Join(path, name)
		if err != nil {
			return refusal.File("read", full, err)
		}

		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}

		if !hidden && !entry.IsDir() && isManifest(entry.Name()) {
			names = append(names, full)
		}

		return nil
	})

	return names, err
}

func isManifest(name string) bool {
	name = strings.ToLower(name)
	return !strings.HasPrefix(name, "kustomization.") && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name))
}
