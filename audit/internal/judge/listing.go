package judge

import (
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/audit/internal/judge/unmanaged"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
)

// Listing is what a sweep leaves for the search for unmanaged objects.
type Listing struct {
	Swept evidence.Swept
	// Undecided holds the trimmed metadata of each object that is not furniture.
	Undecided map[object.Ref]*object.Meta
	// Furniture holds the Secrets that are.
	Furniture map[object.Ref]bool
	// Present says which kinds have objects in which namespaces.
	Present map[object.Ref]bool
	// Targets are the objects that are themselves a deployer's target.
	Targets []object.Ref
}

// NewListing makes an empty listing.
func NewListing() Listing {
	return Listing{
		Swept:     evidence.Swept{},
		Undecided: map[object.Ref]*object.Meta{},
		Furniture: map[object.Ref]bool{},
		Present:   map[object.Ref]bool{},
	}
}

// Add takes in one object of the sweep. isRecord means that a deployer keeps it for itself.
func (l *Listing) Add(m *object.Meta, isRecord bool, r *rules.Set) {
	kind := m.GroupKind()
	l.Present[object.NewRef(kind, m.Namespace, "")] = true

	if r.KindOf(kind).Kind != "" {
		l.Targets = append(l.Targets, m.Ref)
	}

	switch {
	case !isRecord && !unmanaged.Furniture(m):
		l.Undecided[m.Ref] = m.Slim()
	case kind == object.Secret:
		l.Furniture[m.Ref] = true
	}
}

// knownEmpty reports whether the sweep has shown that a namespace has no object of a kind.
func (l *Listing) knownEmpty(kind object.Kind, namespace string) bool {
	here := object.NewRef(kind, namespace, "")
	return l.Swept.Saw(here) && !l.Present[here]
}
