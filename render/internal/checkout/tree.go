package checkout

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Tree is a private copy of one revision of a repository.
type Tree struct {
	// Root is its folder.
	Root string
	// Uncommitted means that the copy is of the working tree, because the checkout lacks the commit.
	Uncommitted bool

	// commit is set if the files are as Git stores them.
	commit *commitCopy
	set    *Set
}

// Path resolves a path that came from the cluster. The path is relative to a folder of the tree or, with a leading
// slash, to the tree's root.
func (t Tree) Path(from, name string) (string, error) {
	if strings.HasPrefix(name, "/") {
		from = t.Root
	}

	joined := filepath.Join(from, filepath.FromSlash(name))
	if within, err := filepath.Rel(t.Root, joined); err != nil || !filepath.IsLocal(within) {
		return "", refusal.New(report.ReasonUnreadable, "A path in the target's spec leads out of the checkout. Correct the path.")
	}

	return joined, nil
}

// Folder is Path for a folder that must exist. The name is relative to the root.
func (t Tree) Folder(name string) (string, error) {
	dir, err := t.Path(t.Root, name)
	if err != nil {
		return "", err
	}

	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", refusal.New(report.ReasonUnreadable, "The target's path is no folder of the checkout. "+
			"If the folder has been moved or emptied, change the path too, or the engine will fail. "+
			"Otherwise give --checkout the top of a whole clone, since a sparse clone lacks some folders.")
	}

	return realPath(dir), nil
}

// Name is what an error calls a file of the tree.
func (t Tree) Name(file string) string {
	name, _ := filepath.Rel(t.Root, file)
	return filepath.ToSlash(name)
}

// Read reads a file of the tree as text.
func (t Tree) Read(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, refusal.File("read", t.Name(file), err)
	}
	defer func() { _ = f.Close() }()

	data, err := io.ReadAll(document.Text(f))
	if err != nil {
		return nil, document.ReadError(t.Name(file), err, maxFile)
	}

	return data, nil
}

// Filter says which files belong in a subset, by their names from the root.
type Filter func(name string) bool

// Subset is a tree with only the regular files that a filter accepts. variant tells one filter from another.
func (t Tree) Subset(variant string, newFilter func() (Filter, error)) (Tree, error) {
	var err error

	whole := t.Root
	t.Root, err = t.set.copy(copyKey{whole, variant}, func(to folder) error {
		accepts, err := newFilter()
		if err != nil {
			return err
		}

		return fs.WalkDir(os.DirFS(whole), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || !accepts(name) {
				return err
			}

			return to.addShared(name, filepath.Join(whole, name))
		})
	})

	return t, explain(err)
}

// Assemble makes a tree from the files of other trees. files holds the path of each file by its name in the new tree.
func (s *Set) Assemble(files map[string]string) (Tree, error) {
	// A map is printed in the order of its keys.
	key := copyKey{variant: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", files)))}

	root, err := s.copy(key, func(to folder) error {
		for name, file := range files {
			if err := to.addShared(name, file); err != nil {
				return err
			}
		}

		return nil
	})

	return Tree{Root: root, set: s}, explain(err)
}

// Unpacked makes a tree from the content of files, by their names. key tells one such tree from another.
func (s *Set) Unpacked(key string, files map[string][]byte) (Tree, error) {
	root, err := s.copy(copyKey{variant: key}, func(to folder) error {
		for name, content := range files {
			if err := to.addFile(name, content); err != nil {
				return err
			}
		}

		return nil
	})

	return Tree{Root: root, set: s}, explain(err)
}
