package lookup

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
)

// Hub is the cluster that holds the targets which deliver to the audited one.
type Hub struct {
	Catalog *discovery.Catalog
	// Destinations are the names by which its targets know the audited cluster.
	Destinations []string
}

// Home is the inquiry into the cluster that holds the audited targets, their sources and their controller's settings.
// What it lacks or cannot read is recorded in this one.
func (look *Lookup) Home() *Lookup {
	if look.Hub == nil {
		return look
	}

	cache := look.Cache
	cache.Catalog = look.Hub.Catalog
	cache.Hub = nil

	return &Lookup{Cache: cache, spoke: look}
}

// Homes are the inquiries into each cluster whose targets may deliver to the audited one.
func (look *Lookup) Homes() []*Lookup { return slices.Compact([]*Lookup{look.Home(), look}) }

// Audited is the inquiry into the audited cluster.
func (look *Lookup) Audited() *Lookup { return cmp.Or(look.spoke, look) }

// Reaches reports whether a target of this cluster delivers to the audited one. destination is empty if it delivers to its own.
func (look *Lookup) Reaches(destination []string) bool {
	if look.spoke == nil {
		return len(destination) == 0
	}

	return slices.ContainsFunc(destination, func(name string) bool { return slices.Contains(look.spoke.Hub.Destinations, name) })
}
