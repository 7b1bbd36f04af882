package lookup

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
)

// Hub is the cluster that holds the targets which deliver to the audited one.
type Hub struct {
	Catalog *discovery.Catalog
	// Destinations are the names by which the hub's targets know the audited cluster.
	Destinations []string
}

// Home gives the Lookup for the cluster that holds the audited targets, their sources and their controller's settings.
// Its unanswered queries and its refusals are recorded in the Lookup for the audited cluster.
func (look *Lookup) Home() *Lookup {
	if look.Hub == nil {
		return look
	}

	cache := look.Cache
	cache.Catalog = look.Hub.Catalog
	cache.Hub = nil

	return &Lookup{Cache: cache, spoke: look}
}

// Homes gives a Lookup for each cluster whose targets may deliver to the audited cluster.
func (look *Lookup) Homes() []*Lookup { return slices.Compact([]*Lookup{look.Home(), look}) }

// Audited gives the Lookup for the audited cluster.
func (look *Lookup) Audited() *Lookup { return cmp.Or(look.spoke, look) }

// Reaches reports whether a target in this cluster delivers to the audited cluster. destination is empty for a target
// that delivers to its own cluster.
func (look *Lookup) Reaches(destination []string) bool {
	if look.spoke == nil {
		return len(destination) == 0
	}

	return slices.ContainsFunc(destination, func(name string) bool { return slices.Contains(look.spoke.Hub.Destinations, name) })
}
