package render

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/document"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
)

// Files reads rendered manifests from files, from folders at any depth, and from stdin for "-".
func Files(paths []string, stdin io.Reader) ([]source.Object, error) {
	c := &collector{}
	for _, path := range paths {
		names, err := manifestFiles(path)
		if err != nil {
			return nil, err
		}
		for _, c.name = range names {
			if err := document.InFile(document.Each, c.name, stdin, c.add); err != nil {
				return nil, err
			}
		}
	}
	return withHooksMarked(c.objects), nil
}

func manifestFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Opening it gives the error, and "-" is no file.
	}
	var names []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		full := filepath.Join(path, name)
		switch {
		case err != nil:
			return refusal.File("read", full, err)
		case name != "." && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir(), strings.HasPrefix(entry.Name(), "."), strings.HasPrefix(strings.ToLower(entry.Name()), "kustomization."):
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			names = append(names, full)
		}
		return nil
	})
	return names, err
}

// withHooksMarked marks the hooks among rendered manifests. With no record of whether one ran,
// its absence means nothing.
func withHooksMarked(objects []source.Object) []source.Object {
	for i, o := range objects {
		annotations := object.Map(o.Tree, "metadata", "annotations")
		if annotations[source.HelmHook] != nil || annotations["argocd.argoproj.io/hook"] != nil {
			objects[i].Hook, objects[i].MayBeAbsent = true, true
		}
	}
	return objects
}
