package judge

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/remedy"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// remediable starts the record of a declared object from which its remedies are worked out. It gives nil unless
// remedies are wanted.
func (t *targetAudit) remediable(c *comparison) *remedy.Object {
	if !t.snapshot.WantsRemedies {
		return nil
	}

	o := &remedy.Object{Input: c.Input, Declared: c.declared, Revision: cmp.Or(c.ranIn, t.snapshot.Desired.Revision)}
	o.MadeByHand = t.snapshot.Desired.MadeByHand
	t.result.Remediable = append(t.result.Remediable, o)

	return o
}

// recordForRemedies completes the record of an object whose fields differ from its manifest.
func (a *fieldAudit) recordForRemedies(drift, foreignNotes []finding.Draft) {
	o := a.remedy
	o.Edits = asEdits(a.edits)
	o.Excused = a.excused
	o.TakenOver = slices.ContainsFunc(drift, func(f finding.Draft) bool { return f.Type == report.OwnerConflict })

	// A note without a path stands for all the foreign fields of its object.
	for _, note := range foreignNotes {
		fields := slices.DeleteFunc(slices.Clone(a.diffs), func(d diff.Difference) bool {
			return d.Change != diff.ForeignOwned || note.Path != nil && !note.Path.Equal(d.Path.Named())
		})

		o.Foreign = append(o.Foreign, remedy.Edit{Finding: note, Differences: fields})
	}

	managers := a.target.liveness(a.comparison)

	for _, e := range a.Live.Writers() {
		if a.rules.Deployers.Has(e) && !a.Deployer.Has(e) && managers.IsLiving(e) {
			o.OtherDeployers = append(o.OtherDeployers, e)
		}
	}

	if len(o.Edits) > 0 {
		a.target.recordFailedRevisions(o)
	}
}

// recordFailedRevisions adds what the deploys that failed after the declared revision say of an object.
func (t *targetAudit) recordFailedRevisions(o *remedy.Object) {
	// A hook is compared with the revision in which it ran, whether or not that revision failed.
	if o.Declared.Hook {
		return
	}

	o.Unfinished = t.snapshot.Desired.Unfinished

	failed := slices.DeleteFunc(slices.Clone(t.snapshot.Desired.History), func(r source.Revision) bool { return !r.Failed || r.Older })
	failed = failed[:min(len(failed), source.LookBack)]

	revisions, err := t.revisions(failed)
	if err != nil {
		return
	}

	for i, revision := range revisions {
		if revision.Refusal != nil {
			t.Refuse(revision.Refusal)
			return
		}

		o.Failed = append(o.Failed, remedy.FailedRevision{Name: failed[i].Name, Tree: byRef(revision.Objects)[o.Declared.Ref].Tree})
	}
}

// asEdits groups differences in the same way as onePerThing groups their findings.
func asEdits(edits []handEdit) []remedy.Edit {
	var grouped []remedy.Edit

	for _, e := range edits {
		if len(grouped) == 0 || !join(&grouped[len(grouped)-1].Finding, e.finding) {
			grouped = append(grouped, remedy.Edit{Finding: e.finding})
		}

		last := &grouped[len(grouped)-1]
		last.Differences = append(last.Differences, e.Difference)
	}

	return grouped
}

// AddValuesKeys adds the result of the search for a values key to each finding.
func (r *TargetResult) AddValuesKeys(adoptions []finding.Adoption) {
	byID := map[string]finding.Adoption{}
	for _, a := range adoptions {
		byID[result.ID(a.Finding.Written(""))] = a
	}

	for i := range r.Findings {
		f := &r.Findings[i]

		switch a, searched := byID[result.ID(f.Written(""))]; {
		case a.Key != nil && r.Reconciler.Name != "":
			f.ValuesKey = a.Key.String()
			f.Advice += " To keep it, set the value `" + f.ValuesKey + "` in Git, under spec.values of " + r.Reconciler.String() + "."
		case a.Key != nil:
			f.ValuesKey = a.Key.String()
			f.Advice += " The chart can declare it through the value `" + f.ValuesKey + "`."
		case searched && !a.Unsought:
			f.Advice += " No key of the values was found for it: " + a.WhyNot + "."
		}
	}
}
