package manifest

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
)

// ReadPaths reads files, folders at any depth, and standard input for "-".
func ReadPaths(paths []string, stdin io.Reader) ([]source.Object, error) {
	var all []source.Object

	for _, path := range paths {
		names, err := manifestFiles(path)
		if err != nil {
			return nil, err
		}

		for _, name := range names {
			objects, err := ParseFile(name, stdin)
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
