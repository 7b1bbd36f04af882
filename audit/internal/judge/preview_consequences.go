package judge

import (
	"fmt"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// This file says what a proposed deploy means for each object and each hand edit.

// handEdit is a hand edit, and the finding that an audit makes of it.
type handEdit struct {
	diff.Difference
	finding finding.Draft
}

// keepEdit keeps a difference for a preview. It skips what a failed revision left, and what admission will write again,
// because neither is a hand edit.
func (a *fieldAudit) keepEdit(d diff.Difference, f finding.Draft) {
	if a.target.edits == nil || f.Revision != "" || a.mayBeAdmitted(d) && len(a.mutators().names) > 0 {
		return
	}

	a.target.edits[a.declared.Ref] = append(a.target.edits[a.declared.Ref], handEdit{d, f})
}

// fate is what becomes of an edit.
type fate struct {
	sort    report.Type
	outcome report.OnUpgrade
	advice  string
}

var (
	lost       = fate{report.UpgradeReverts, report.Reverted, "The upgrade wipes out this hand edit. If the edit is still needed, "}
	lostLater  = fate{report.UpgradeNotReached, report.Conflicts, "Once the upgrade no longer fails, it wipes out this hand edit."}
	survives   = fate{report.EditSurvives, report.Survives, "The upgrade leaves this hand edit alone."}
	blocks     = fate{report.EditSurvives, report.Conflicts, "The upgrade leaves this hand edit alone, and fails because of it."}
	isDeclared = fate{report.EditDeclared, report.Survives, "The new source declares this hand edit, so it is no longer drift."}
)

func lostIf(reached bool) fate {
	if reached {
		return lost
	}

	return lostLater
}

// judgeEdits files each edit of an object, once.
func (p *previewAudit) judgeEdits(ref object.Ref, fateOf func(handEdit) fate) {
	byFate := map[fate][]finding.Draft{}
	for _, e := range p.edits[ref] {
		byFate[fateOf(e)] = append(byFate[fateOf(e)], e.finding)
	}

	delete(p.edits, ref)

	for fate, findings := range byFate {
		for _, f := range onePerThing(findings) {
			f.Type = fate.sort
			f.Underlying = ""
			f.OnUpgrade = fate.outcome
			f.Recreates = false
			f.WriterUnknown = false
			f.OnReconcile = ""
			f.Advice = fate.advice

			if fate == lost {
				f.Advice += p.proposal.Advice.Declare + "."
			}

			// Even an annotation may be someone's hotfix.
			if f.Severity != report.High {
				f.Severity = report.Medium
			}

			p.add(f)
		}
	}
}

// describe says what a step changes. reached is false if the deploy fails before or at it.
func (p *previewAudit) describe(s *step, reached bool) {
	p.noteChanges(s)
	p.planWrite(s, reached)
	p.judgeLosses(s, reached)

	if s.declared.Hook {
		p.judgeHookDeletion(s, reached)
	}

	if s.Live == nil {
		p.judgeEdits(s.declared.Ref, func(handEdit) fate { return lostIf(reached) })
		return
	}

	declared := s.declared
	declared.Tree = s.decrypted(declared.Tree)
	declared.Approximate = false
	remaining := diff.Compare(s.against(declared))

	p.judgeEdits(s.declared.Ref, func(e handEdit) fate {
		switch {
		case s.effect.Undoes(e.Difference):
			return lostIf(reached)
		case !slices.ContainsFunc(remaining, e.Overlaps):
			return isDeclared
		case s.declared.Recreates == source.Always, s.declared.Method == source.Create:
			return lostIf(reached)
		case s.effect.OutcomeOf(e.Difference).Blocks:
			return blocks
		}

		return survives
	})
}

// rolls are the kinds that replace their pods when their template changes.
var rolls = []string{"Deployment", "StatefulSet", "DaemonSet", "Rollout"}

func (p *previewAudit) noteChanges(s *step) {
	note := func(sort report.Type, advice string) { p.add(finding.About(s.identity(), sort, advice)) }

	switch before := p.deployed[s.declared.Ref]; {
	case before != nil && before.written != nil:
		if changes := intendedChanges(before, s); len(changes.Paths) > 0 {
			p.add(changes)
		}
	case s.Live != nil && s.declared.Hook:
		note(report.UpgradeChanges, "The new source adds it as a hook, in place of the object that is there.")
	case s.Live == nil:
		note(report.UpgradeChanges, "The new source adds it.")
	default:
		note(report.UpgradeChanges, "The new source adds it, and the deploy takes over the object that is there.")
	}

	inTemplate := func(d diff.Difference) bool { return d.Path.HasPrefix(object.NewPath("spec", "template")) }
	rollsOnDelete := object.Get(s.declared.Tree, "spec", "updateStrategy", "type") == "OnDelete"

	if slices.Contains(rolls, s.declared.Kind) && !rollsOnDelete && slices.ContainsFunc(s.effect.Changes, inTemplate) {
		note(report.UpgradeRestarts, "Its pod template changes, so its pods are replaced.")
	}
}

// intendedChanges is the note on the differences between two manifests of one object.
func intendedChanges(before *comparison, s *step) finding.Draft {
	note := finding.About(s.identity(), report.UpgradeChanges, "The new source changes 1 field.")

	if before.declared.Version != s.declared.Version {
		note.Paths = append(note.Paths, object.NewPath("apiVersion"))
	}

	for _, d := range changesBetween(before.written, s) {
		path := d.Path.Named()

		// Each member of an atomic list has a difference of its own, at the path of the list.
		isWhole := d.Member == "" && len(path) == len(d.Path)

		switch {
		case d.Change == diff.Padded, d.Change == diff.ForeignOwned, len(note.Paths) > 0 && note.Paths[len(note.Paths)-1].Equal(path):
			continue
		case isWhole && (d.Change == diff.Missing || d.Change == diff.Dropped):
			note.PathsAdded = append(note.PathsAdded, path)
		case isWhole && d.Change != diff.Changed:
			note.PathsRemoved = append(note.PathsRemoved, path)
		}

		note.Paths = append(note.Paths, path)
	}

	if len(note.Paths) > 1 {
		note.Advice = fmt.Sprintf("The new source changes %d fields.", len(note.Paths))
	}

	return note
}
