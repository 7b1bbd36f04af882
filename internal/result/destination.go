package result

import (
	"slices"
)

// AddDestination takes in what the same run found in another cluster. What refused that part refuses only its own targets.
func (r *Result) AddDestination(other *Result, context string) {
	other.Refusals = slices.Clone(other.Refusals)
	for i, refused := range other.Refusals {
		other.Refusals[i].Advice = "In context " + context + ": " + refused.Advice
	}

	targets := slices.Clone(other.Targets)
	for i, t := range targets {
		targets[i].Destination = context

		// A namespace of that cluster is not the one of the same name here.
		if IsScope(t) {
			targets[i].Cluster = context
		}
	}

	r.absorb(other.renamed(targets))
	addCoverage(&r.Coverage, other.Coverage)
}

// Elsewhere holds the ids of the targets whose objects are in another cluster.
func (r *Result) Elsewhere() map[string]bool {
	ids := map[string]bool{}
	for _, t := range r.Targets {
		ids[t.ID()] = t.Destination != ""
	}

	return ids
}
