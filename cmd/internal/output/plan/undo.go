package plan

import (
	"cmp"
	_ "embed"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

//go:embed undo.sh
var undoPrelude string

// undoStep is what the script needs to know about one object.
type undoStep struct {
	Kind       string        `json:"kind,omitempty"`
	APIVersion string        `json:"apiVersion,omitempty"`
	State      *object.State `json:"state,omitempty"`
	// Part and Revision say what to ask helm get for, and File where to save the object.
	Part     string `json:"part,omitempty"`
	Revision string `json:"revision,omitempty"`
	File     string `json:"file,omitempty"`

	Keeper  report.Manager   `json:"keeper,omitzero"`
	Changes []finding.Change `json:"changes,omitempty"`
	Held    []heldField      `json:"held,omitempty"`
}

type heldField struct {
	From string   `json:"from"`
	Keys []string `json:"keys"`
}

// undoPlan is the script for one result, as far as it has been written.
type undoPlan struct {
	*script
	exempt func(report.Finding) bool
	// open holds the ids of the findings that no step has undone yet.
	open map[string]bool
}

// Undo writes the script that undoes the edits to a result's releases. It touches nothing that is exempt.
func Undo(r *result.Result, exempt func(report.Finding) bool) []byte {
	p := &undoPlan{script: newReleaseScript(undoPrelude), exempt: exempt, open: map[string]bool{}}
	for _, f := range r.Findings {
		p.open[f.ID] = true
	}

	for _, remedies := range r.Remedies {
		if len(remedies.Undo) > 0 {
			p.release(remedies)
		}

		for _, u := range remedies.Undo {
			p.undo(remedies.Target, u)
		}
	}

	for _, f := range r.Findings {
		if ref := object.RefOf(f.Object); f.Type == report.ObjectUnmanaged {
			p.WriteString("\n")
			p.comment("DECIDE %s. %s To delete it, take the # off this:", title(ref), f.Advice)
			p.disabled(commandOn("delete", ref, "", string(toJSON(undoStep{State: r.States[ref], File: savedAs(ref, r.States[ref])}))))
		}
	}

	p.residue(r.Findings)
	p.WriteString(ending)

	return []byte(p.String())
}

func savedAs(ref object.Ref, state *object.State) string {
	return fileName(ref, state.UID, state.ResourceVersion) + ".json"
}

func (p *undoPlan) undo(target string, u finding.Undo) {
	step := undoStep{
		Kind: u.Kind, APIVersion: u.GroupKind().WithVersion(u.Version).GroupVersion().String(),
		State: u.State, Part: "manifest", Revision: u.Revision, Keeper: u.Keeper,
	}
	if u.Hook {
		step.Part = "hooks"
	}

	edits, untouchable := p.sortOut(target, u)

	var said []string

	for _, e := range edits {
		f := e.Finding.Written(target)
		delete(p.open, result.ID(f))

		step.Changes = append(step.Changes, e.Changes...)
		said = append(said, "undo "+describe(f))
	}

	for _, held := range u.Foreign {
		if !slices.ContainsFunc(untouchable, held.Path.HasPrefix) && !p.exempt(asChanged(target, u.Ref, held)) {
			step.Held = append(step.Held, heldField{From: held.Owner.Name, Keys: held.Keys})
			said = append(said, "hand back to Helm the declared fields that "+held.Owner.Name+" owns")
		}
	}

	if len(said) == 0 {
		return
	}

	p.WriteString("\n")
	p.comment("%s", title(u.Ref))

	for _, line := range slices.Compact(said) {
		p.comment("  %s", line)
	}

	function := "create"
	if u.State != nil {
		function = "undo"
		step.File = savedAs(u.Ref, u.State)
		step.Changes = inOrder(step.Changes)
	}

	p.WriteString(commandOn(function, u.Ref, u.Version, string(toJSON(step))))
}

// sortOut gives the edits to undo, and the units to leave alone. An edit stays if undoing it would write one of those.
func (p *undoPlan) sortOut(target string, u finding.Undo) (edits []finding.Edit, untouchable []object.Path) {
	untouchable = slices.Clone(u.Excused)

	for _, e := range u.Edits {
		if p.open[result.ID(e.Finding.Written(target))] {
			edits = append(edits, e)
		} else {
			untouchable = append(untouchable, e.Units...)
		}
	}

	reaches := func(unit object.Path) bool {
		return slices.ContainsFunc(untouchable, func(other object.Path) bool { return other.HasPrefix(unit) })
	}

	return slices.DeleteFunc(edits, func(e finding.Edit) bool { return slices.ContainsFunc(e.Units, reaches) }), untouchable
}

// asChanged is the finding that a held field would be if its owner changed it, which an exemption may allow.
func asChanged(target string, ref object.Ref, held finding.ForeignField) report.Finding {
	return finding.Draft{
		Type: report.FieldChanged, Object: ref.Report(), Path: held.Path, Managers: []report.Manager{held.Owner},
	}.Written(target)
}

// inOrder puts the deepest and last first, so that no change moves an item that a later one counts on.
func inOrder(changes []finding.Change) []finding.Change {
	turn := []finding.Action{finding.Append, finding.Sort, finding.Restore, finding.Tidy}

	compare := func(a, b finding.Change) int {
		return cmp.Or(object.CompareLocations(b.At, a.At), slices.Index(turn, a.Action)-slices.Index(turn, b.Action),
			object.CompareLocations(a.From, b.From))
	}
	slices.SortFunc(changes, compare)

	return slices.CompactFunc(changes, func(a, b finding.Change) bool { return compare(a, b) == 0 })
}

func (p *undoPlan) residue(findings []report.Finding) {
	p.WriteString("\n")
	p.comment("Findings that no step is for. They need a decision, go with another, or share one value with what must stay:")

	for _, f := range findings {
		if p.open[f.ID] {
			p.comment("  %s %s", title(object.RefOf(f.Object)), describe(f))
		}
	}

	if len(p.open) == 0 {
		p.comment("  none")
	}
}
