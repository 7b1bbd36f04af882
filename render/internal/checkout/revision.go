package checkout

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/driftaudit/driftaudit/internal/model/source"
)

// Working stands in place of a commit for the files as they are on disk.
const Working = "working"

// Serves reports whether a checkout was given for a repository.
func (s *Set) Serves(url string) bool { return s.serving(url) != nil }

// AllUsed reports whether each checkout has been asked for a tree.
func (s *Set) AllUsed() bool {
	return !slices.ContainsFunc(s.all, func(c *checkout) bool { return !c.isUsed.Load() })
}

// ErrLacksRevision is for a tag or a commit that a target is pinned to.
const ErrLacksRevision = source.Unrenderable("it is pinned to a tag or a commit that the checkout lacks, or to a range of tags")

// ErrLacksApplied is for a checkout in which the files that a target has applied cannot be found.
const ErrLacksApplied = source.Unrenderable("the checkout lacks the commit that it applied, so it is not known what the merge changes; " +
	"fetch the repository's whole history")

// Resolve gives the commit that a tag, or a commit's whole hash, stands for in a repository's checkout.
func (s *Set) Resolve(url, pin string) (string, error) {
	c := s.serving(url)
	if c == nil || c.git == nil {
		return "", ErrLacksRevision
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	hash := plumbing.NewHash(pin)

	if name := plumbing.NewTagReferenceName(pin); !plumbing.IsHash(pin) && name.Validate() == nil {
		if tag, err := c.git.Reference(name); err == nil {
			hash = tag.Hash()
		}
	}

	// An annotated tag is an object of its own, which points to the commit.
	tag, err := gitobject.GetTag(c.git, hash)
	if err == nil {
		hash = tag.Target
	}

	if _, err = gitobject.GetCommit(c.git, hash); errors.Is(err, plumbing.ErrObjectNotFound) {
		return "", ErrLacksRevision
	}

	return hash.String(), explain(err)
}

// Fetched gives the commit that a tag or a branch had when the checkout last fetched from origin. It gives "" if that is not known.
func (s *Set) Fetched(url, name string) string {
	commit, err := s.Resolve(url, name)

	c := s.serving(url)
	if err == nil || c == nil || c.git == nil {
		return commit
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	branch := plumbing.NewRemoteReferenceName("origin", cmp.Or(strings.TrimPrefix(name, "refs/heads/"), "HEAD"))
	if branch.Validate() != nil {
		return ""
	}

	tip, err := storer.ResolveReference(c.git, branch)
	if err != nil {
		return ""
	}

	return tip.Hash().String()
}
