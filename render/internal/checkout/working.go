package checkout

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"
	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

// This file is about the working tree, and the commit that it is on.

// head gives the commit that is checked out, or nil. The caller holds the lock.
func (c *checkout) head() *gitobject.Commit {
	if c.git == nil {
		return nil
	}

	// A linked working tree has a HEAD of its own, and shares its branches.
	own := cmp.Or(pathIn(filepath.Join(c.dir, ".git"), "gitdir: "), filepath.Join(c.dir, ".git"))

	head, err := storeIn(own).Reference(plumbing.HEAD)
	if err == nil && head.Type() == plumbing.SymbolicReference {
		head, err = c.git.Reference(head.Target())
	}

	if err != nil {
		return nil
	}

	commit, _ := gitobject.GetCommit(c.git, head.Hash())

	return commit
}

// IsBehind reports whether a repository's checkout is sure to be on a branch that lacks a commit.
func (s *Set) IsBehind(url, commit string) bool {
	c := s.serving(url)
	if c == nil || c.git == nil {
		return false
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	head := c.head()

	wanted, err := gitobject.GetCommit(c.git, plumbing.NewHash(commit))
	if err != nil || head == nil {
		return false
	}

	isThere, err := wanted.IsAncestor(head)

	return err == nil && !isThere
}

// copyWorkingTree leaves out the files that Git ignores, since no commit would have them.
func (c *checkout) copyWorkingTree(to folder) error {
	c.mu.Lock()
	defer c.mu.Unlock()

	from := os.DirFS(c.dir)
	ignores := &ignores{head: c.head()}

	return fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}

		// The temporary folder may lie inside the working tree.
		isLeftOut := path.Base(name) == ".git" || filepath.Join(c.dir, name) == filepath.Dir(to.root.Name()) ||
			ignores.cover(name, entry.IsDir())

		switch {
		case entry.IsDir() && isLeftOut:
			return fs.SkipDir
		case entry.IsDir():
			ignores.readFolder(from, name)
			return nil
		case isLeftOut:
			return nil
		}

		return copyEntry(from, name, to)
	})
}

// ignores are the patterns of the .gitignore files that a walk has met. They do not hold for what has been committed.
type ignores struct {
	head     *gitobject.Commit
	patterns []gitignore.Pattern
}

func (i *ignores) readFolder(from fs.FS, dir string) {
	name := path.Join(dir, ".gitignore")
	if info, err := fs.Lstat(from, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return
	}

	domain := strings.Split(name, "/")
	content, _ := fs.ReadFile(from, name) // The copy of this file reports the error.
	i.patterns = append(i.patterns, sourceignore.ReadPatterns(bytes.NewReader(content), domain[:len(domain)-1])...)
}

func (i *ignores) cover(name string, isDir bool) bool {
	if i.head == nil || !sourceignore.NewMatcher(i.patterns).Match(strings.Split(name, "/"), isDir) {
		return false
	}

	tree, err := i.head.Tree()
	if err == nil {
		_, err = tree.FindEntry(name)
	}

	return errors.Is(err, gitobject.ErrEntryNotFound) || errors.Is(err, gitobject.ErrDirectoryNotFound)
}
