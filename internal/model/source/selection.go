package source

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/report"
)

// Family is a sort of target. Each deployer finds the targets of its own families.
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
	// Namespace is where the targets are. It is empty for all namespaces.
	Namespace string
	// Name is empty for all targets.
	Name string
	// Kind is a user's KIND[.GROUP] for GitOps targets, or empty for every kind.
	Kind string
	// Exactly selects one target, in place of Namespace, Name and Kind. That target is wanted even if it does not exist
	// yet.
	Exactly object.Ref
	// Local is the source of a Files target. DefaultNamespace is where its objects go if neither the objects nor the
	// selection name a namespace.
	Local            Local
	DefaultNamespace string
	// Upgrade is the planned upgrade of an Upgrades target.
	Upgrade Upgrade
	// ExpectRevision is the deploy that the audit is meant for, or "".
	ExpectRevision string
}

// Resources looks up the selected custom resources of one kind. It records in the Lookup what cannot be read.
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
