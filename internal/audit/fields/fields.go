// Package fields turns the differences in one object into findings and notes.
package fields

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/audit/dead"
	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/audit/upgrade"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// Input is one compared object and what is known around it.
type Input struct {
	diff.Input
	Differences []diff.Difference
	Method      source.Method
	// Guessed means that Desired was inferred from ownership.
	Guessed bool
	// Stamps are patterns for the paths that the deployer adds as it applies.
	Stamps     []string
	Autoscaled bool
	// Standing says whether a manager of this object is still there.
	Standing func(object.Entry) dead.Standing
	// Ignored gives the rule by which the user told the deployer to ignore a difference, or "".
	Ignored func(diff.Difference) string
	// Shadows gives the declared source that a live-only variable or source overrides, or "".
	Shadows func(diff.Difference) string
	// Origin gives the failed revision that declared a field as it is now, or "".
	Origin func(diff.Difference) string
}

var types = map[diff.Change]report.Type{
	diff.LiveOnly: report.FieldLiveOnly, diff.Changed: report.FieldChanged, diff.Missing: report.FieldMissing,
	diff.Dropped: report.NeverAccepted, diff.Unexplained: report.UnknownField, diff.Held: report.UpgradeConflict,
}

// Audit explains each difference.
func Audit(in Input) audit.Sheet {
	var sheet audit.Sheet
	var held []report.Finding
	for i, d := range in.Differences {
		// A container must have an image, and a variable that the deployer owns had some value.
		if last := d.Path.FieldAt(-1); in.Guessed && d.Change == diff.LiveOnly && (last == "image" && d.Path.FieldAt(-2) == "" || last == "value" && d.Path.FieldAt(-3) == "env") {
			in.Differences[i].Change, in.Differences[i].Applied = diff.Changed, true
		}
	}
	outcomes := upgrade.Predict(in.Method, in.Input, in.Differences, in.Guessed)
	for i, d := range in.Differences {
		f := in.finding(d, outcomes[i])
		switch {
		case d.Change == diff.LiveOnly && in.Deployer.All(d.Owners) &&
			slices.ContainsFunc(in.Stamps, func(p string) bool { return wildcard.Covers(p, f.Path) }):
		case d.Change == diff.Held:
			held = append(held, f)
		case !d.Change.IsDrift():
			sheet.Note(f)
		default:
			in.judge(&sheet, d, f, outcomes[i])
		}
	}
	sheet.Findings = onePerThing(sheet.Findings)
	sheet.Notes = append(onePerThing(sheet.Notes), in.heldNotes(held).Notes...)
	return sheet
}

func (in *Input) finding(d diff.Difference, outcome upgrade.Outcome) report.Finding {
	kind := in.Live.GroupKind()
	f := report.Finding{
		Type: types[d.Change], Object: in.Live.Report(), Path: d.Path.String(), Managers: object.Reported(d.Owners),
		OnUpgrade: outcome.OnUpgrade, Severity: audit.SeverityOf(kind, d.Path, d.Live), Advice: advice(in, d, outcome),
	}
	if f.Subject, f.Name = audit.SubjectOf(kind, d.Path); d.Member != "" {
		f.Name = d.Member
	}
	return f
}

// judge files a difference that is drift unless something explains it.
func (in *Input) judge(sheet *audit.Sheet, d diff.Difference, f report.Finding, outcome upgrade.Outcome) {
	standing := dead.Standing{}
	if d.Change != diff.Missing {
		standing = dead.Together(d.Owners, in.Standing)
	}
	if rule := in.Ignored(d); rule != "" {
		f.Type, f.Underlying, f.Reason = report.Exempted, f.Type, rule
		sheet.Note(f)
		return
	}
	if who := controllerOf(in, d); who != "" && !standing.Named {
		f.Type, f.Advice = report.ControllerWritten, "Written by "+who+"."
		if outcome.Blocks {
			f.Advice += " The source declares it too, so the next deploy will fail on it."
		}
		sheet.Note(f)
		return
	}
	if standing.Status == dead.Dead {
		f.Type, f.Underlying, f.Advice = report.DeadManagerField, f.Type, standing.Advice()
	}
	if f.Revision = in.Origin(d); f.Revision != "" {
		f.Advice = "Left behind by revision " + f.Revision + ", which failed; declare it or remove it."
	}
	if f.Shadows = in.Shadows(d); f.Shadows != "" {
		f.Advice = "It exists twice: this copy overrides or is overridden by " + f.Shadows + "; keep one."
	}
	if f.Shadows != "" || outcome.Blocks {
		f.Severity = report.High
	}
	sheet.Add(f)
	if standing.Status == dead.Suspected {
		f.Type, f.Advice = report.ManagerSuspected, standing.Advice()
		sheet.Note(f)
	}
}

// maxHeld is how many fields of one object are named before one note stands for them all.
const maxHeld = 3

func (in *Input) heldNotes(held []report.Finding) audit.Sheet {
	var sheet audit.Sheet
	if in.Method != source.Apply && in.Method != source.BuiltinPatch {
		return sheet
	}
	if len(held) > maxHeld {
		all := report.Finding{Type: report.UpgradeConflict, Object: held[0].Object, Advice: adviceManyHeld}
		for _, f := range held {
			all.Managers = unite(all.Managers, f.Managers)
		}
		held = []report.Finding{all}
	}
	for _, f := range held {
		sheet.Note(f)
	}
	return sheet
}
