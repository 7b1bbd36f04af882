package checkout

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"

	"github.com/driftaudit/driftaudit/internal/kube/document"
)

// maxFile is the size past which a file is no manifest, and is not copied.
const maxFile = 4 * document.MaxManifest

// copyCommit gives plumbing.ErrObjectNotFound if any part of the commit is absent, as in a shallow or partial clone.
func (c *checkout) copyCommit(hash string, to folder) error {
	c.mu.Lock()
	defer c.mu.Unlock()

	commit, err := gitobject.GetCommit(c.git, plumbing.NewHash(hash))
	if err != nil {
		return err
	}

	tree, err := commit.Tree()
	if err != nil {
		return err
	}

	c.commits[hash] = &commitCopy{}

	return c.copyTree(c.commits[hash], tree, ".", to)
}

func (c *checkout) copied(commit string) *commitCopy {
	c.mu.Lock()
	defer c.mu.Unlock()

	return c.commits[commit]
}

// copyTree walks the tree itself. The library's walker stops without an error at a folder that it cannot read.
func (c *checkout) copyTree(commit *commitCopy, tree *gitobject.Tree, dir string, to folder) error {
	for _, entry := range tree.Entries {
		var err error

		switch name := path.Join(dir, entry.Name); entry.Mode {
		case filemode.Submodule:
			commit.submodules = append(commit.submodules, name)
			err = to.addFolder(name)
		case filemode.Dir:
			var below *gitobject.Tree
			if below, err = gitobject.GetTree(c.git, entry.Hash); err == nil {
				err = c.copyTree(commit, below, name, to)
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

// fileVersion is one content of one file of a repository.
type fileVersion struct {
	name string
	hash plumbing.Hash
}

// copyBlob writes each version of a file once. The commits that have the same version share that file.
func (c *checkout) copyBlob(entry gitobject.TreeEntry, name string, to folder) error {
	version := fileVersion{name, entry.Hash}
	isLink := entry.Mode == filemode.Symlink
	if existing := c.written[version]; existing != "" && !isLink {
		return to.addShared(name, existing)
	}

	blob, err := gitobject.GetBlob(c.git, entry.Hash)
	if err != nil || blob.Size > maxFile {
		return err
	}

	content, err := gitobject.NewFile(name, entry.Mode, blob).Contents()
	if err != nil {
		return err
	}

	if isLink {
		return to.addSymlink(name, content)
	}

	if err = to.addFile(name, []byte(content)); err == nil {
		c.written[version] = filepath.Join(to.root.Name(), name)
	}

	return err
}

func copyEntry(from fs.FS, name string, to folder) error {
	info, err := fs.Lstat(from, name)
	if err != nil {
		return err
	}

	if info.Mode().Type() == fs.ModeSymlink {
		target, err := fs.ReadLink(from, name)
		return cmp.Or(err, to.addSymlink(name, target))
	}

	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil
	}

	content, err := fs.ReadFile(from, name)
	if err != nil {
		return err
	}

	return to.addFile(name, content)
}
