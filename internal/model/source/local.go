package source

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
)

// Local is a source of truth on disk: files, kustomizations or a chart.
type Local struct {
	Files, Kustomizations []string
	Chart                 string
	Values                []string
	Stdin                 io.Reader
}

// Given reports whether there is one.
func (l Local) Given() bool { return len(l.Files)+len(l.Kustomizations) > 0 || l.Chart != "" }

// Name is that of its target. It is part of each finding's id, so it does not depend on where the repository was checked out.
func (l Local) Name() string {
	path := cmp.Or(slices.Concat(l.Files, l.Kustomizations)...)
	if path == "-" {
		return "stdin"
	}

	return filepath.Base(path)
}

// Checkout is a folder that holds a repository. URL is empty where the folder is to say which.
type Checkout struct{ URL, Dir string }

// Manifests are a target's rendered output, which may be empty.
type Manifests struct {
	Objects []Object
	// Final means that its deployer's own steps have been taken already.
	Final bool
	// OfCheckout means that they stand for what was applied, so an object that they lack is not about to be pruned.
	OfCheckout bool
	// Uncommitted means that they come from a working tree, for want of the commit that was applied.
	Uncommitted bool
	// Superseded means that the deployer compares the cluster with a later commit.
	Superseded bool
	// Overwritten means that the deployer may have applied something else since, in whole or in part.
	Overwritten bool
	// Concealed is as in a Declaration.
	Concealed map[string]string
}

// Unrenderable is the error for a target that only its own deployer can render. It is a clause that says why.
type Unrenderable string

func (u Unrenderable) Error() string { return string(u) }
