package plan

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

var undoProgram = program{header: "undo.txt", shell: stepsShell, jq: stepsJQ, main: `main helm "$@"`}

// Undo writes the script that undoes the edits to a result's releases. It touches nothing that is exempt.
func Undo(r *result.Result, exempt func(report.Finding) bool) []byte {
	p := newStepsPlan(r)

	contested := map[object.Ref]bool{}
	deletions := map[string][]report.Finding{}

	for _, f := range r.Findings {
		ref := object.RefOf(f.Object)
		contested[ref] = contested[ref] || f.Type == report.OwnerConflict

		if f.Type == report.ObjectUnmanaged {
			deletions[f.Target] = append(deletions[f.Target], f)
		}
	}

	for _, remedies := range r.Remedies {
		target := remedies.Target

		var objects []*objectPlan

		for _, all := range remedies.Undo {
			objects = append(objects, p.offer(target, narrowed(all, contested[all.Ref], func(m finding.Move) bool {
				return exempt(asChanged(target, all.Ref, m))
			})))
		}

		link(target, objects)

		if len(objects)+len(deletions[target]) > 0 {
			p.release(remedies)
		}

		for _, o := range inRunningOrder(objects) {
			p.write(o)
		}

		p.writeDeletions(r, deletions[target])
	}

	p.call("no_release")

	for _, t := range r.Targets {
		p.writeDeletions(r, deletions[t.ID()])
	}

	for _, f := range r.Findings {
		if !p.explained[f.ID] {
			p.leaveOut(f, "This finding is about no edit to a release's object, or the step of another finding covers it.")
		}
	}

	return p.assemble(undoProgram)
}

// narrowed takes from an object's steps what the rest of the report, or an exemption, rules out.
func narrowed(all finding.ObjectSteps, isContested bool, isExempt func(finding.Move) bool) finding.ObjectSteps {
	all.Steps = slices.Clone(all.Steps)

	for i := range all.Steps {
		s := &all.Steps[i]
		s.Moves = slices.DeleteFunc(slices.Clone(s.Moves), isExempt)

		switch {
		case s.WhyNone != "":
		case isContested:
			s.WhyNone = "Another deployer or release claims the object too. Settle whose it is first."
		case s.Verb == finding.HandBack && len(s.Moves) == 0:
			s.WhyNone = "Its owner may keep it."
		}
	}

	return all
}

// asChanged is the finding that a field would be if its owner changed it, which an exemption may allow.
func asChanged(target string, ref object.Ref, m finding.Move) report.Finding {
	return finding.Draft{Type: report.FieldChanged, Object: ref.Report(), Path: m.Path, Managers: []report.Manager{m.Owner}}.Written(target)
}

// writeDeletions adds a held step for each unmanaged object that has none yet.
func (p *stepsPlan) writeDeletions(r *result.Result, unmanaged []report.Finding) {
	for _, f := range unmanaged {
		ref := object.RefOf(f.Object)

		deletion := r.Deletions[ref]
		if p.explained[f.ID] || deletion == nil {
			continue
		}

		p.explained[f.ID] = true

		if f.Revision != "" {
			p.leaveOut(f, "It is no hand edit: revision "+f.Revision+" left it behind when it failed.")
			continue
		}

		p.write(&objectPlan{
			ObjectSteps: finding.ObjectSteps{Ref: ref, State: deletion.State},
			steps:       []*step{{reported: f, Step: finding.Step{Verb: finding.Delete, Loss: deletion.Loss, RestoreLoss: deletion.RestoreLoss}}},
		})
	}
}
