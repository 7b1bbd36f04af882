package judge

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/dead"
	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/hazard"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/audit/internal/judge/upgrade"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

var typeOfChange = map[diff.Change]report.Type{
	diff.LiveOnly:     report.FieldLiveOnly,
	diff.Changed:      report.FieldChanged,
	diff.Missing:      report.FieldMissing,
	diff.Dropped:      report.NeverAccepted,
	diff.Unexplained:  report.UnknownField,
	diff.Padded:       report.ControllerWritten,
	diff.ForeignOwned: report.UpgradeConflict,
}

// fieldAudit turns the differences in one object into findings and notes.
type fieldAudit struct {
	*comparison
	target   *targetAudit
	diffs    []diff.Difference
	managers dead.LivenessByManager
	ignored  []ignoreRule
	// keys holds the keys of each ConfigMap and Secret that a live-only variable may shadow.
	keys map[object.Ref][]string
	// sinceDeploy are the differences from what a release last applied. It is nil until needed.
	sinceDeploy []diff.Difference

	drift, notes, foreign []finding.Draft
	// edits are the differences that people made on the cluster. excused are the differences that controllers made.
	edits   []handEdit
	excused []diff.Difference
}

func (t *targetAudit) judgeFields(c *comparison) (drift, notes []finding.Draft, err error) {
	diffs, err := t.differences(c)
	if err != nil || len(diffs) == 0 {
		return nil, nil, err
	}

	a := &fieldAudit{comparison: c, target: t, diffs: diffs}

	if slices.ContainsFunc(diffs, diff.Difference.IsDrift) {
		a.managers = t.liveness(c)
		a.ignored = c.ignoreRules()
		a.noteUnusedRules()

		if err := a.lookUpKeys(diffs); err != nil {
			return nil, nil, err
		}
	}

	if c.Guessed {
		markOverwritten(diffs)
	}

	outcomes := a.forecast()

	for i, d := range diffs {
		a.file(d, outcomes[i])
	}

	drift = onePerThing(a.drift)
	if !t.applier.Anyone {
		markOwnerConflicts(drift, t.rules)
	}

	foreignNotes := a.foreignOwnerNotes()

	if c.remedy != nil {
		a.recordForRemedies(drift, foreignNotes)
	}

	return drift, append(onePerThing(a.notes), foreignNotes...), nil
}

// forecast says what the next deploy and the next reconcile do to each difference.
func (a *fieldAudit) forecast() []upgrade.Outcome {
	desired := a.target.snapshot.Desired
	ignored, kept := a.coveredByRules()

	deploy := upgrade.Deploy{
		Input: a.Input, Method: a.declared.Method, Recreates: a.declared.Recreates, Applier: a.target.applier,
		Differences: a.diffs, Kept: kept,
	}

	if deployed, found := a.target.deployed(a.declared.Ref); found && desired.MadeByHand {
		deploy.Previous = deployed.Tree
	}

	outcomes := deploy.Forecast()

	if desired.Reconciler.Name != "" {
		upgrade.Reconcile{
			Deploy: deploy, Healing: a.declared.Healing, Redeploys: desired.Redeploys, OutOfSync: a.declared.OutOfSync, Ignored: ignored,
		}.AddTo(outcomes)
	}

	return outcomes
}

// markOverwritten corrects the comparison with a guessed manifest. A container must have had an image, and a variable
// that the deployer owns must have had a value. So these fields were changed, and not added.
func markOverwritten(diffs []diff.Difference) {
	for i, d := range diffs {
		isImage := d.Path.Last() == "image" && (len(d.Path) == 1 || d.Path.Parent().IsListItem())
		isValue := d.Path.Last() == "value" && d.Path.Parent().IsItemOf("env")

		if d.Change == diff.LiveOnly && (isImage || isValue) {
			diffs[i].Change = diff.Changed
			diffs[i].Applied = true
		}
	}
}

// liveness judges the object's managers. Other deployers are asked only if one has written to it.
func (t *targetAudit) liveness(c *comparison) dead.LivenessByManager {
	byAnotherDeployer := func(e object.Entry) bool { return !c.Deployer.Has(e) && t.rules.ProfileOf(e).Managers != nil }

	var view DeployerView
	if slices.ContainsFunc(c.Live.Entries, byAnotherDeployer) {
		view, _ = t.view(c.Live.Meta)
	}

	return dead.Case{Meta: c.Live.Meta, Hints: view.Hints, Deployer: c.Deployer, Rules: t.rules}.Liveness()
}

func (a *fieldAudit) file(d diff.Difference, outcome upgrade.Outcome) {
	f := a.draft(d, outcome)

	switch {
	case a.isStamp(d):
	case d.Change == diff.ForeignOwned:
		a.foreign = append(a.foreign, f)
	case !d.IsDrift():
		a.notes = append(a.notes, f)
	default:
		a.fileDrift(d, f, outcome)
	}
}

// isStamp reports whether a difference is something that the deployer adds to each object.
func (a *fieldAudit) isStamp(d diff.Difference) bool {
	return d.Change == diff.LiveOnly && a.Deployer.All(d.Owners) && a.target.applier.Stamps.Cover(d.Path)
}

// mayBeScaled reports whether a difference was last written through the scale subresource. Scaling to zero leaves the
// field without an owner.
func mayBeScaled(d diff.Difference) bool {
	return slices.ContainsFunc(d.Owners, func(e object.Entry) bool { return e.Subresource == object.Scale }) ||
		len(d.Owners) == 0 && d.Path.Equal(object.NewPath("spec", "replicas"))
}

func (a *fieldAudit) draft(d diff.Difference, outcome upgrade.Outcome) finding.Draft {
	kind := a.Live.GroupKind()
	f := finding.Draft{
		Type:      typeOfChange[d.Change],
		Severity:  rules.SeverityOf(kind, d.Path, d.Live),
		Object:    a.Live.Report(),
		Path:      d.Path.Named(),
		Managers:  object.Reported(d.Owners),
		OnUpgrade: outcome.OnUpgrade,
		Recreates: outcome.Recreates,
		Advice:    a.advice(d, outcome),

		OnReconcile: outcome.OnReconcile,
	}

	f.Subject, f.Name = rules.SubjectOf(kind, d.Path)
	if d.Member != "" {
		f.Name = d.Member
	}

	if mayBeScaled(d) {
		f.ObjectState = a.Live.StateBesideScaling()
	}

	undoing := hazard.Write{Live: a.Live, Declared: a.Desired, Path: d.Path, From: d.Live, To: d.Desired}
	if d.IsDrift() && undoing.KnownLoss() != "" {
		f.Advice += " Take care when you undo it. " + undoing.KnownLoss()
	}

	return f
}

// fileDrift files a difference that is drift unless something explains it.
func (a *fieldAudit) fileDrift(d diff.Difference, f finding.Draft, outcome upgrade.Outcome) {
	var liveness source.Liveness
	if d.Change != diff.Missing {
		liveness = a.managers.Together(d.Owners)
	}

	if d.Change != diff.Missing && slices.ContainsFunc(a.declared.OptOuts, d.Path.Equal) {
		f.Severity = report.High
		f.Advice = adviceOptOut
		a.drift = append(a.drift, f)
		a.keepEdit(d, f)

		return
	}

	// A rule for drift detection does not hold for the deploy that undoes a revision.
	if a.target.snapshot.Desired.MadeByHand && a.isSourceChange(d) {
		a.target.markMadeByHand(&f)
		a.drift = append(a.drift, f)

		return
	}

	if rule, ignored := ignoredBy(a.ignored, d); ignored {
		f.Underlying = f.Type
		f.Type = report.Exempted
		f.Reason = "ignored by " + rule.Why
		a.notes = append(a.notes, f)

		return
	}

	if a.isSourceChange(d) {
		f.Advice = a.adviceOnSourceChange(d)
		a.drift = append(a.drift, f)

		return
	}

	if evidence := a.excuse(d); evidence != "" && !liveness.Named {
		f.Type = report.ControllerWritten
		f.Advice = evidence
		if outcome.Blocks {
			f.Advice += " The source declares it too, so the next deploy will fail on it."
		}

		a.notes = append(a.notes, f)
		a.excused = append(a.excused, d)

		return
	}

	a.adviseOnWriters(&f, d, outcome)

	if liveness.Status == source.Dead {
		f.Underlying = f.Type
		f.Type = report.DeadManagerField
		f.Advice = dead.Advice(liveness)
	}

	f.Revision = a.target.failedRevisionWith(a.comparison, d)
	if f.Revision != "" {
		f.Advice = "Revision " + f.Revision +
			" left this behind when it failed, so it is no hand edit. If the release still needs it, declare it. " +
			"Otherwise put it right by hand, because the undo script has no step for it."
	}

	f.Shadows = a.shadows(d)
	if f.Shadows != "" {
		f.Advice = "The container also gets this variable from " + f.Shadows +
			", and only one of the two values counts. Keep one of them."
	}

	// Where more is known of a write, a rule is not the decision to make.
	f.WriterUnknown = f.WriterUnknown && f.Underlying == "" && f.Revision == "" && f.Shadows == ""
	f.Advice = a.risk(d) + f.Advice

	losesData := outcome.Recreates && mayHoldData(a.Live.GroupKind())
	if f.Shadows != "" || outcome.Blocks || losesData {
		f.Severity = report.High
	}

	a.drift = append(a.drift, f)
	a.edits = append(a.edits, handEdit{d, f})
	a.keepEdit(d, f)

	if liveness.Status == source.Suspected {
		f.Type = report.ManagerSuspected
		f.Advice = dead.Advice(liveness)
		a.notes = append(a.notes, f)
	}
}

// maxForeignFields is how many fields of one object get a note each. Above that, one note stands for them all.
const maxForeignFields = 3

// foreignOwnerNotes warns of fields on which a later apply would conflict. A deployer that forces its apply meets no
// conflict, and every engine does.
func (a *fieldAudit) foreignOwnerNotes() []finding.Draft {
	mayConflict := a.declared.Method == source.Apply || a.declared.Method == source.BuiltinPatch
	if !mayConflict || a.target.snapshot.Desired.Reconciler.Name != "" {
		return nil
	}

	if len(a.foreign) <= maxForeignFields {
		return a.foreign
	}

	all := finding.Draft{Type: report.UpgradeConflict, Object: a.Live.Report(), Advice: adviceManyForeign}
	for _, f := range a.foreign {
		all.Managers = unite(all.Managers, f.Managers)
		all.OnUpgrade = cmp.Or(all.OnUpgrade, f.OnUpgrade)
	}

	return []finding.Draft{all}
}

// markOwnerConflicts reports a changed release annotation as a conflict between two releases.
func markOwnerConflicts(drift []finding.Draft, r *rules.Set) {
	for i, f := range drift {
		isStamp := slices.ContainsFunc(r.Profiles, func(p source.Profile) bool { return p.Release.Is(f.Path) })
		if f.Type == report.FieldChanged && isStamp {
			drift[i].Type = report.OwnerConflict
			drift[i].Severity = report.Medium
			drift[i].Advice = "This release declares the object, but the object is marked as another release's. " +
				"Take it out of one of the two charts."
		}
	}
}
