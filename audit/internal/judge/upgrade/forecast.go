package upgrade

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// Deploy is the next deploy of one object from the same source.
type Deploy struct {
	diff.Input
	Method    source.Method
	Recreates source.Recreation
	Applier   source.Applier
	// Previous is the manifest that was deployed last, if that is not the same source.
	Previous object.Tree
	// Differences are those between the manifest and the live object.
	Differences []diff.Difference
	// Kept holds the index of each difference that the deployer has been told to leave alone.
	Kept map[int]bool
}

// Forecast gives the outcome of each difference. An outcome is empty where it is not known.
func (deploy Deploy) Forecast() []Outcome {
	if !slices.ContainsFunc(deploy.Differences, deploy.matters) {
		return make([]Outcome, len(deploy.Differences))
	}

	outcomes := deploy.outcomesBy(deploy.Method)

	// A dry run comes before the takeover, so it meets the fields that would have been absorbed.
	if deploy.Applier.DryRunsFirst && deploy.Method == source.Takeover {
		for i, outcome := range deploy.outcomesBy(source.ForceApply) {
			if outcome.Blocks {
				outcomes[i] = outcome
			}
		}
	}

	fails := slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Blocks })
	recreates := deploy.Recreates == source.Always || deploy.Recreates == source.IfRejected && fails

	for i, o := range outcomes {
		switch {
		case recreates && deploy.Differences[i].IsDrift():
			outcomes[i] = Outcome{OnUpgrade: report.Reverted, Recreates: true}
		case fails && o.OnUpgrade == report.Reverted:
			outcomes[i].OnUpgrade = report.Conflicts
		}
	}

	return outcomes
}

// matters reports whether a difference can affect the deploy. A field that has its declared value matters only if it
// can make an apply conflict. That happens when the server has filled in defaults inside an atomic value, and the
// manifest lacks them.
func (deploy Deploy) matters(d diff.Difference) bool {
	return d.IsDrift() || d.Change == diff.ForeignOwned && deploy.Method == source.Apply
}

// outcomesBy gives the outcomes of one write by that method.
func (deploy Deploy) outcomesBy(method source.Method) []Outcome {
	effect, known := deploy.simulate(method)
	outcomes := make([]Outcome, len(deploy.Differences))

	for i, d := range deploy.Differences {
		switch {
		case !d.IsDrift():
			if outcome := effect.OutcomeOf(d); deploy.matters(d) && outcome.Contested {
				outcomes[i] = outcome
			}
		case deploy.Kept[i], method == source.Untouched:
			outcomes[i].OnUpgrade = report.Survives
		case deploy.Guessed:
			outcomes[i] = deploy.guessedOutcome(d, effect, known)
		case known:
			outcomes[i] = effect.OutcomeOf(d)
		}
	}

	return outcomes
}

// simulate writes the manifest over itself. known is false if the method, or too much of the manifest, is not known.
func (deploy Deploy) simulate(method source.Method) (effect Effect, known bool) {
	if method == source.UnknownMethod {
		return Effect{}, false
	}

	w := Write{
		Input: deploy.Input, GVK: deploy.Live.GVK(), Method: method,
		Rewrites: deploy.Applier.Rewrites, AppliesAs: deploy.Deployer, Accepted: !deploy.Applier.Migrates,
	}
	w.Desired = deploy.withOverwrittenFields().Concrete(deploy.Differences)
	w.Previous = w.Desired

	if deploy.Previous != nil {
		w.Previous = deploy.Previous
	}

	if deploy.Applier.Migrates {
		w.Absorbs = deploy.Deployer
	}

	w = w.ByEngine(deploy.Applier)

	effect = Simulate(w)
	if effect.Stored == nil {
		isExact := !deploy.Guessed && !deploy.Approximate && !object.HasOpaque(deploy.Desired) && deploy.Schema.Form != schema.Unknown
		return effect, isExact
	}

	effect.Faults = slices.DeleteFunc(effect.Faults, func(f Fault) bool { return !deploy.isCausedByDrift(f, effect) })

	return effect, true
}

// isCausedByDrift reports whether a fault is real. The same manifest has been deployed before, so
// only drift can make it fail now, and only if the deployer really reverts that drift.
func (deploy Deploy) isCausedByDrift(fault Fault, effect Effect) (caused bool) {
	// A guessed manifest lacks the fields that an edit took over, so the merged object may lack them too.
	if deploy.Guessed && fault.Check == Validation {
		return false
	}

	for i, d := range deploy.Differences {
		if !deploy.matters(d) || !fault.IsCausedBy(d) {
			continue
		}

		if deploy.Kept[i] && effect.Undoes(d) {
			return false
		}

		caused = true
	}

	return caused
}
