// Package upgrade works out, locally, what the next deploy of the same source does to each difference.
package upgrade

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// Outcome is what becomes of one difference.
type Outcome struct {
	report.OnUpgrade
	// Blocks means that this difference is one that makes the deploy fail.
	Blocks bool
}

// Predict gives the outcome of each difference. guessed means that the manifest was inferred from
// ownership, so a field that someone else owns may have been declared after all.
func Predict(method source.Method, in diff.Input, diffs []diff.Difference, guessed bool) []Outcome {
	outcomes := make([]Outcome, len(diffs))
	if !slices.ContainsFunc(diffs, func(d diff.Difference) bool { return d.Change.IsDrift() }) {
		return outcomes
	}
	predict := predictor(method, in)
	for i, d := range diffs {
		if !d.Change.IsDrift() {
			continue
		}
		o := predict(d)
		if guessed && o == report.Survives && method != source.Untouched && mayBeDeclared(d) {
			o = ""
		}
		outcomes[i] = Outcome{o, o == report.Conflicts}
	}
	if method != source.Replace {
		markRejected(in.Live, diffs, outcomes)
	}
	if slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Blocks }) {
		for i, o := range outcomes {
			if o.OnUpgrade == report.Reverted {
				outcomes[i].OnUpgrade = report.Conflicts
			}
		}
	}
	return outcomes
}

// mayBeDeclared reports whether an edit may have taken the field from the deployer. An edit to a
// list item leaves the item itself with its first owner.
func mayBeDeclared(d diff.Difference) bool { return len(d.Owners) > 0 && d.Unit.FieldAt(-1) != "" }

func predictor(method source.Method, in diff.Input) func(diff.Difference) report.OnUpgrade {
	always := func(o report.OnUpgrade) func(diff.Difference) report.OnUpgrade {
		return func(diff.Difference) report.OnUpgrade { return o }
	}
	switch method {
	case source.BuiltinPatch, source.ClientApply:
		return afterPatch(method, in)
	case source.Apply, source.ForceApply, source.Takeover:
		return func(d diff.Difference) report.OnUpgrade { return afterApply(method, in, d) }
	case source.Replace:
		return always(report.Reverted)
	case source.Untouched:
		return always(report.Survives)
	default:
		return always("")
	}
}

// The managers that kustomize-controller absorbs before it applies.
var absorbed = actor.Group{"kubectl*", actor.BeforeFirstApply, "kustomize-controller"}

func afterApply(method source.Method, in diff.Input, d diff.Difference) report.OnUpgrade {
	others := slices.ContainsFunc(d.Owners, func(e object.Entry) bool {
		ours := in.Deployer.Has(e) && e.IsApply() || method == source.Takeover && absorbed.Has(e)
		return !ours || e.Subresource != ""
	})
	// stringData overwrites data after ownership has been settled.
	viaStringData := d.Path.FieldAt(0) == "data" && object.Get(in.Desired, "stringData", d.Path.FieldAt(1)) != nil
	switch {
	case d.Reordered:
		return report.Reverted
	case d.Applied && others && method == source.Apply && !viaStringData:
		return report.Conflicts
	case d.Applied, len(d.Owners) > 0 && !others:
		return report.Reverted
	}
	return report.Survives
}
