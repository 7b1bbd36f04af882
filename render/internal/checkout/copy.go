package checkout

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"

	"github.com/driftaudit/driftaudit/internal/document"
)

// maxFile is the size past which a file is no manifest, and is not copied.
const maxFile = 4 * document.MaxManifest

// fillFolder fills a folder through a handle that cannot write outside it, then removes the links that lead out.
func fillFolder(dir string, fill func(to *os.Root) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	if err := fill(root); err != nil {
		return err
	}

	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}

		if _, err := root.Stat(name); err != nil {
			return root.Remove(name)
		}

		return nil
	})
}

func writeFile(to *os.Root, name string, isLink bool, content []byte) error {
	if err := to.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}

	if isLink {
		return to.Symlink(string(content), name)
	}

	return to.WriteFile(name, content, 0o600)
}

// copyCommit gives plumbing.ErrObjectNotFound if any part of the commit is absent, as in a shallow or partial clone.
func (c *checkout) copyCommit(hash string, to *os.Root) error {
	c.mu.Lock()
	defer c.mu.Unlock()

	commit, err := c.git.CommitObject(plumbing.NewHash(hash))
	if err != nil {
		return plumbing.ErrObjectNotFound
	}

	tree, err := commit.Tree()
	if err != nil {
		return err
	}

	return c.copyTree(tree, ".", to)
}

// copyTree walks by itself, since the library's walker takes a folder that it cannot read for the end.
func (c *checkout) copyTree(tree *gitobject.Tree, dir string, to *os.Root) error {
	for _, entry := range tree.Entries {
		var err error

		switch name := path.Join(dir, entry.Name); entry.Mode {
		case filemode.Submodule:
		case filemode.Dir:
			var below *gitobject.Tree
			if below, err = c.git.TreeObject(entry.Hash); err == nil {
				err = c.copyTree(below, name, to)
			}
		default:
			err = c.copyBlob(entry, name, to)
		}

		if err != nil {
			return err
		}
	}

	return nil
}

func (c *checkout) copyBlob(entry gitobject.TreeEntry, name string, to *os.Root) error {
	blob, err := c.git.BlobObject(entry.Hash)
	if err != nil || blob.Size > maxFile {
		return err
	}

	content, err := gitobject.NewFile(name, entry.Mode, blob).Contents()
	if err != nil {
		return err
	}

	return writeFile(to, name, entry.Mode == filemode.Symlink, []byte(content))
}

func (c *checkout) copyWorkingTree(to *os.Root) error {
	return copyFolder(c.dir, to, func(name string, _ fs.DirEntry) bool { return path.Base(name) != ".git" })
}

// copyFolder copies the files and links that keep accepts. A folder that it refuses is not entered.
func copyFolder(dir string, to *os.Root, keep func(name string, entry fs.DirEntry) bool) error {
	from := os.DirFS(dir)

	return fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}

		// The temporary folder may lie inside the one that is being copied.
		isCopy := filepath.Join(dir, name) == filepath.Dir(to.Name())

		switch kept := keep(name, entry); {
		case entry.IsDir() && (!kept || isCopy):
			return fs.SkipDir
		case entry.IsDir(), !kept:
			return nil
		}

		return copyEntry(from, name, to)
	})
}

func copyEntry(from fs.FS, name string, to *os.Root) error {
	info, err := fs.Lstat(from, name)
	if err != nil {
		return err
	}

	if info.Mode().Type() == fs.ModeSymlink {
		target, err := fs.ReadLink(from, name)
		return cmp.Or(err, writeFile(to, name, true, []byte(target)))
	}

	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil
	}

	content, err := fs.ReadFile(from, name)
	if err != nil {
		return err
	}

	return writeFile(to, name, false, content)
}
