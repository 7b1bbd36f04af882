package object

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// Managers is a list of patterns for the names of field managers.
type Managers []string

// The managers that Kubernetes itself names.
const (
	// ClientSideApply is "kubectl apply" without --server-side.
	ClientSideApply = "kubectl-client-side-apply"
	// BeforeFirstApply is the server's placeholder for fields older than field tracking.
	BeforeFirstApply = "before-first-apply"
)

// Has reports whether the entry belongs to one of these managers.
func (g Managers) Has(e Entry) bool { return wildcard.Any(g, e.Name) }

// Any reports whether at least one entry belongs to these managers.
func (g Managers) Any(entries []Entry) bool { return slices.ContainsFunc(entries, g.Has) }

// All reports whether every entry belongs to these managers. It is true if there are no entries.
func (g Managers) All(entries []Entry) bool {
	return !slices.ContainsFunc(entries, func(e Entry) bool { return !g.Has(e) })
}

// Only reports whether there are entries, and every entry belongs to these managers.
func (g Managers) Only(entries []Entry) bool { return len(entries) > 0 && g.All(entries) }

// Writers leaves out the entries that only report status.
func (m *Meta) Writers() []Entry {
	return slices.DeleteFunc(slices.Clone(m.Entries), func(e Entry) bool { return e.Subresource == "status" })
}

// Reported lists entries as a report holds them.
func Reported(entries []Entry) []report.Manager {
	managers := make([]report.Manager, len(entries))
	for i, e := range entries {
		managers[i] = e.Manager
	}

	return managers
}
