package testworld

import (
	"os"
	"testing"

	git "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

// Commit commits all that is in a folder to its branch main, and gives the hash.
// The same files always give the same first commit, so a recording can name it.
func Commit(t testing.TB, dir string) string {
	t.Helper()

	w := New(t)

	repository, err := git.PlainOpen(dir)
	if err != nil {
		repository, err = git.PlainInitWithOptions(dir, &git.PlainInitOptions{InitOptions: git.InitOptions{DefaultBranch: plumbing.Main}})
	}

	w.must(err)

	tree, err := repository.Worktree()
	w.must(err)
	w.must(tree.AddWithOptions(&git.AddOptions{All: true}))

	author := &gitobject.Signature{Name: "test", Email: "test@example.com", When: w.Now}
	hash, err := tree.Commit("must-not-print", &git.CommitOptions{Author: author, AllowEmptyCommits: true})
	w.must(err)

	return hash.String()
}

// Repository makes a repository of a copy of a folder, and gives its commit.
func Repository(t testing.TB, from, to string) string {
	t.Helper()

	New(t).must(os.CopyFS(to, os.DirFS(from)))

	return Commit(t, to)
}
