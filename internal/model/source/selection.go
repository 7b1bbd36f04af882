package source

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/report"
)

// Family is a sort of target. Each deployer answers for those that are its own.
type Family int

// The families.
const (
	// Releases are recorded in the cluster by a tool that someone runs.
	Releases Family = iota + 1
	// Files are on disk.
	Files
	// GitOps targets are custom resources, which a controller reconciles.
	GitOps
	// Upgrades are releases as an upgrade would find them.
	Upgrades
)

// Selection says which targets are wanted.
type Selection struct {
	Family Family
	// Namespace is where they are, or empty for everywhere.
	Namespace string
	// Name is empty for all of them.
	Name string
	// Kind is a user's KIND[.GROUP] for GitOps targets, or empty for every kind.
	Kind string
	// Exactly is set in place of the three above for one target, which is wanted even if it does not exist yet.
	Exactly object.Ref
	// Local is the source of a Files target, and DefaultNamespace where its objects go if neither they nor the selection name one.
	Local            Local
	DefaultNamespace string
	// Upgrade is the one that is meant for an Upgrades target.
	Upgrade Upgrade
	// ExpectRevision is the deploy that the audit is meant for, or "".
	ExpectRevision string
}

// Resources looks up the selected custom resources of one kind. What cannot be read is recorded in the inquiry.
func (s Selection) Resources(look *lookup.Lookup, kind object.Kind) []*object.Object {
	if s.Family != GitOps {
		return nil
	}

	look = look.Home()

	if s.Exactly != (object.Ref{}) {
		return s.exactly(look, kind)
	}

	switch {
	case look.Excludes(kind):
		look.Skip(kind, report.SkipExcluded)
	case slices.Contains(look.Catalog.Broken, kind.Group):
		look.Refuse(lookup.BrokenGroup(kind.Group))
	case look.Catalog.KnownAbsent(kind):
		look.Skip(kind, report.SkipNotServed)
	}

	if r, served := look.Catalog.Find(kind); !served || s.Kind != "" && !r.Is(s.Kind) {
		return nil
	}

	objects, err := look.List(object.NewRef(kind, s.Namespace, s.Name))
	look.DoWithout(err)

	return objects
}

func (s Selection) exactly(look *lookup.Lookup, kind object.Kind) []*object.Object {
	if s.Exactly.GroupKind() != kind {
		return nil
	}

	o, err := look.Object(s.Exactly, "")
	if look.Refuse(err) {
		return nil
	}

	if o == nil {
		o = &object.Object{Meta: &object.Meta{Ref: s.Exactly}}
	}

	return []*object.Object{o}
}
