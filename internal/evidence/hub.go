package evidence

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/catalog"
)

// Hub is the cluster that holds the targets which deliver to the audited one.
type Hub struct {
	Catalog *catalog.Catalog
	// Destinations are the names by which its targets know the audited cluster.
	Destinations []string
}

// Home is the inquiry into the cluster that holds the audited targets, their sources and their controller's settings.
// What it lacks or cannot read is recorded in this one.
func (q *Inquiry) Home() *Inquiry {
	if q.Hub == nil {
		return q
	}

	facts := q.Facts
	facts.Catalog, facts.Hub = q.Hub.Catalog, nil

	return &Inquiry{Facts: facts, spoke: q}
}

// Homes are the inquiries into each cluster whose targets may deliver to the audited one.
func (q *Inquiry) Homes() []*Inquiry { return slices.Compact([]*Inquiry{q.Home(), q}) }

// Audited is the inquiry into the audited cluster.
func (q *Inquiry) Audited() *Inquiry { return cmp.Or(q.spoke, q) }

// Reaches reports whether a target of this cluster delivers to the audited one. destination is empty if it delivers to its own.
func (q *Inquiry) Reaches(destination []string) bool {
	if q.spoke == nil {
		return len(destination) == 0
	}

	return slices.ContainsFunc(destination, func(name string) bool { return slices.Contains(q.spoke.Hub.Destinations, name) })
}
