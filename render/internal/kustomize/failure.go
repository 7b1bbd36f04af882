package kustomize

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render/internal/manifest"
	"github.com/driftaudit/driftaudit/report"
)

// kustomize's own errors quote values, so this file says in other words why a build fails.

// Failed is the refusal for a kustomization that does not build.
func Failed() error {
	return refusal.New(report.ReasonUnreadable,
		"The target's kustomization does not build from these files. Run kustomize build to see the reason, which may quote values.")
}

// While kustomize renames or moves an object, it keeps the object's earlier names in a list with commas. So it panics on a name
// such as db-${NAME,,}, which is one of Flux's variables. Flux's own build fails in the same way.
var errPanic = refusal.New(report.ReasonUnreadable, "The target's kustomization does not build, because kustomize crashes on it. "+
	"One known cause is a comma in the name of an object that gets another namespace or name, as in db-${NAME,,}.")

// FailedToScan is Failed for a folder without a kustomization file, in which each YAML file is a resource.
func (f Folder) FailedToScan() error {
	var resources []string

	_ = filepath.WalkDir(f.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && FileIn(path) != "" {
			return filepath.SkipDir
		}

		if slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)) {
			resources = append(resources, path)
		}

		return nil
	})

	return f.failedAmong(resources)
}

// failedAmong is Failed, but names the first of some resource files that holds no valid manifest. It reads nothing outside Root.
func (f Folder) failedAmong(resources []string) error {
	root, err := os.OpenRoot(f.Root)
	if err != nil {
		return Failed()
	}
	defer func() { _ = root.Close() }()

	for _, path := range resources {
		name, _ := filepath.Rel(f.Root, path)

		data, err := root.ReadFile(name)
		if err != nil {
			continue
		}

		text, err := io.ReadAll(document.Text(bytes.NewReader(data)))
		if err != nil {
			continue
		}

		if _, err := manifest.Parse(filepath.ToSlash(name), string(text)); err != nil {
			return refusal.New(report.ReasonUnreadable, "The target's kustomization does not build. %s", refusal.Of(err).Advice)
		}
	}

	return Failed()
}
