// Package upgrade works out, locally, what the next deploy of the same source does to each difference.
package upgrade

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// Outcome is what becomes of one difference.
type Outcome struct {
	report.OnUpgrade
	// Blocks means that this difference is one that makes the deploy fail.
	Blocks bool
	// Contested means that it does so because another manager owns it.
	Contested bool
	// Recreates means that it is reverted by deleting the object.
	Recreates bool
}

// Deploy is the next deploy of one object.
type Deploy struct {
	diff.Input
	Method    source.Method
	Recreates source.Recreation
	Applier   source.Applier
	// Keeps reports whether the deployer has been told to leave a difference alone.
	Keeps func(diff.Difference) bool
}

// Predict gives the outcome of each difference.
func (deploy Deploy) Predict(diffs []diff.Difference) []Outcome {
	if !slices.ContainsFunc(diffs, diff.Difference.IsDrift) {
		return make([]Outcome, len(diffs))
	}

	outcomes := deploy.eachAlone(diffs)

	// A dry run comes before the takeover, so it meets the fields that would have been absorbed.
	if deploy.Applier.DryRunsFirst && deploy.Method == source.Takeover {
		dryRun := deploy
		dryRun.Method = source.ForceApply

		for i, outcome := range dryRun.eachAlone(diffs) {
			if outcome.Blocks {
				outcomes[i] = outcome
			}
		}
	}

	fails := slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Blocks })
	recreates := deploy.Recreates == source.Always || deploy.Recreates == source.IfRejected && fails

	for i, o := range outcomes {
		switch {
		case recreates && diffs[i].IsDrift():
			outcomes[i] = Outcome{OnUpgrade: report.Reverted, Recreates: true}
		case fails && o.OnUpgrade == report.Reverted:
			// An apply that fails reverts nothing.
			outcomes[i].OnUpgrade = report.Conflicts
		}
	}

	return outcomes
}

// eachAlone gives the outcomes as if none made the deploy fail for the others.
func (deploy Deploy) eachAlone(diffs []diff.Difference) []Outcome {
	outcomes := make([]Outcome, len(diffs))
	predict := deploy.predictor(diffs)

	for i, d := range diffs {
		if !d.IsDrift() {
			continue
		}

		outcome := predict(d)
		contested := outcome == report.Conflicts

		switch {
		case deploy.Keeps(d), deploy.Method == source.Untouched:
			outcome = report.Survives
		case deploy.Guessed && deploy.Method != source.Replace && deploy.swapsUnion(d):
			outcome = report.Conflicts
		case deploy.Guessed && outcome == report.Survives && mayBeDeclared(d):
			outcome = ""
		}

		outcomes[i] = Outcome{OnUpgrade: outcome, Blocks: outcome == report.Conflicts, Contested: contested && outcome == report.Conflicts}
	}

	if deploy.Method != source.Replace {
		deploy.markRejected(diffs, outcomes)
	}

	return outcomes
}

// mayBeDeclared reports whether an edit may have taken the field from the deployer. An edit to a
// list item leaves the item itself with its first owner, and scaling to zero leaves no owner at all.
func mayBeDeclared(d diff.Difference) bool {
	return len(d.Owners) > 0 && !d.Unit.IsListItem() || d.Path.Equal(object.NewPath("spec", "replicas"))
}

// predictor says what becomes of one difference, if the deploy goes through.
type predictor func(diff.Difference) report.OnUpgrade

func always(outcome report.OnUpgrade) predictor {
	return func(diff.Difference) report.OnUpgrade { return outcome }
}

func (deploy Deploy) predictor(diffs []diff.Difference) predictor {
	switch deploy.Method {
	case source.BuiltinPatch, source.ClientApply:
		return deploy.afterPatch(diffs)
	case source.Apply, source.ForceApply, source.Takeover:
		return deploy.afterApply
	case source.Replace:
		return always(report.Reverted)
	case source.Untouched:
		return always(report.Survives)
	default:
		return always("")
	}
}

func (deploy Deploy) afterApply(d diff.Difference) report.OnUpgrade {
	heldByOthers := slices.ContainsFunc(d.Owners, func(e object.Entry) bool { return !deploy.speaksFor(e) })

	// stringData overwrites data after ownership has been settled.
	conflicts := heldByOthers && deploy.Method == source.Apply && !deploy.ViaStringData(d.Path)

	switch {
	case d.Reordered:
		return report.Reverted
	case d.Applied && conflicts:
		return report.Conflicts
	case d.Applied, len(d.Owners) > 0 && !heldByOthers:
		return report.Reverted
	}

	return report.Survives
}

// speaksFor reports whether the next apply replaces an entry.
func (deploy Deploy) speaksFor(e object.Entry) bool {
	own := deploy.Deployer.Has(e) && e.IsApply()
	absorbed := deploy.Method == source.Takeover && deploy.Applier.Absorbs.Has(e)

	return e.Subresource == "" && (own || absorbed)
}
