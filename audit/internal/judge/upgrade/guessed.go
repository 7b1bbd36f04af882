package upgrade

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// unions are sets of fields of which a block may have only one.
var unions = [][]string{{"value", "valueFrom"}, {"minAvailable", "maxUnavailable"}, valueSources, handlers, volumeSources}

// A guessed manifest is the part of the live object that the deployer owns. It lacks every declared
// field that an edit has taken over, so a forecast from it must allow for what it cannot show.

// withOverwrittenFields adds an unknown value for each field that the source must have declared.
func (deploy Deploy) withOverwrittenFields() diff.Input {
	in := deploy.Input
	if !in.Guessed {
		return in
	}

	in.Desired = object.Map(object.MapLeaves(in.Desired, func(v any) any { return v }))

	for _, d := range deploy.Differences {
		if parent := object.Map(d.Path.Parent().In(in.Desired)); parent != nil && d.Change == diff.Changed && d.Desired == nil {
			parent[d.Path.Last()] = object.Opaque{}
		}
	}

	return in
}

// guessedOutcome is the outcome of an edit to an object whose manifest is guessed. known is as for simulate.
func (deploy Deploy) guessedOutcome(d diff.Difference, effect Effect, known bool) Outcome {
	replaces := deploy.Method == source.Replace || deploy.Method == source.Rerun
	if !replaces && deploy.swapsUnion(d) {
		return Outcome{OnUpgrade: report.Conflicts, Blocks: true}
	}

	outcome := effect.OutcomeOf(d)
	if !known || outcome.OnUpgrade == report.Survives && mayBeDeclared(d) {
		return Outcome{}
	}

	return outcome
}

// mayBeDeclared reports whether an edit may have taken the field from the deployer. An edit to a
// list item leaves the item itself with its first owner, and scaling to zero leaves no owner at all.
func mayBeDeclared(d diff.Difference) bool {
	return len(d.Owners) > 0 && !d.Unit.IsListItem() || d.Path.Equal(object.NewPath("spec", "replicas"))
}

// swapsUnion reports whether an edit put a member of a union into a block that was already there. That block must have
// had another member before, so the source declares that other member.
func (deploy Deploy) swapsUnion(d diff.Difference) bool {
	if d.Change != diff.LiveOnly || d.Path.Root() != "spec" || deploy.Schema.Custom {
		return false
	}

	// An update owns each block that it creates, and no block that it only adds to.
	isPutIn := func(member object.Path) bool {
		inUnion := slices.ContainsFunc(unions, func(union []string) bool { return slices.Contains(union, member.Last()) })

		return inUnion && slices.ContainsFunc(deploy.Own, func(h object.OwnedSet) bool {
			return !h.IsApply() && h.Has(member) && !h.Has(member.Parent())
		})
	}

	block, isBlock := d.Live.(object.Tree)
	for field, v := range block {
		if object.Map(v) != nil && isPutIn(d.Path.Field(field)) {
			return true
		}
	}

	// If the member has defaults of its own, the difference is reported inside the member.
	return isBlock && isPutIn(d.Path) || isPutIn(d.Path.Parent())
}
