package render

import (
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/argo"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/render/internal/helm"
)

// Side is what a GitOps target is delivered from, before a merge or after it.
type Side = gitops.Side

// Deploy is what a side's proposal is made from.
type Deploy = gitops.Deploy

// mergeable is a target that can say what a merge does to it. Every GitOps target is one.
type mergeable interface {
	Side(look *lookup.Lookup, checkouts *checkout.Set, charts *helm.Fetcher, isMerged bool) (*Side, error)
	ProposeRemoval(look *lookup.Lookup, deployed source.Desired) (source.Proposal, error)
}

// Applied gives what a GitOps target is delivered from now.
func (c *Checkouts) Applied(look *lookup.Lookup, t source.Target) (*Side, error) {
	return t.(mergeable).Side(look, c.set, c.charts, false)
}

// Merged gives what a GitOps target is delivered from once the working trees have been merged. The Lookup has the merge's plan.
func (c *Checkouts) Merged(look *lookup.Lookup, t source.Target) (*Side, error) {
	return t.(mergeable).Side(look, c.set, c.charts, true)
}

// Removal says what the engine deletes together with a GitOps target.
func Removal(look *lookup.Lookup, t source.Target, deployed source.Desired) (source.Proposal, error) {
	return t.(mergeable).ProposeRemoval(look, deployed)
}

// SameRendering reports whether a deploy of one side does the same as a deploy of the other. The manifests are what each side
// has rendered, or nil.
func SameRendering(before, after *Side, old, merged *source.Manifests) bool {
	return before.Manner == after.Manner && old != nil && merged != nil && gitops.SameObjects(old, merged)
}

// ChangedExpansions finds the objects that make targets, and that get other input from a merge. The Lookup has the merge's plan.
func (c *Checkouts) ChangedExpansions(look *lookup.Lookup) ([]source.Expansion, error) {
	return argo.ChangedSets(look, c.set)
}

// AllUsed reports whether each checkout has turned out to be the repository of some target.
func (c *Checkouts) AllUsed() bool { return c.set.AllUsed() }
