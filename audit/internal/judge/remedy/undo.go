package remedy

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// Undo works out what brings an object back to its manifest. If nothing needs to be done, the result has no edits and
// no foreign fields.
func Undo(o *Object) finding.Undo {
	u := finding.Undo{Ref: o.Declared.Ref, Version: o.Declared.Version, Revision: o.Revision, Hook: o.Declared.Hook, Keeper: o.keeper()}

	for _, e := range o.Edits {
		edit := finding.Edit{Finding: e.Finding}

		for _, d := range e.Differences {
			changes, unit := o.changesFor(d)
			edit.Changes = append(edit.Changes, changes...)
			edit.Units = append(edit.Units, unit)
		}

		u.Edits = append(u.Edits, edit)
	}

	for _, d := range o.Excused {
		u.Excused = append(u.Excused, d.Unit)
	}

	if o.Live != nil {
		u.State = o.Live.State()
		u.Version = o.Live.Version
		u.Foreign = o.ownedByEditors(u.Keeper)
	}

	return u
}

// keeper is the entry under which the next deploy writes.
func (o *Object) keeper() report.Manager {
	keeper := report.Manager{Name: o.Deployer[0], Operation: "Update"}
	if o.Declared.Method == source.Apply || o.Declared.Method == source.ForceApply {
		keeper.Operation = "Apply"
	}

	for _, h := range o.Own {
		if o.Deployer.Has(h.Entry) && h.Operation == keeper.Operation && h.Subresource == "" {
			keeper.Name = h.Name
		}
	}

	return keeper
}

// changesFor gives the changes that take a difference away, and the path that they write.
func (o *Object) changesFor(d diff.Difference) (changes []finding.Change, unit object.Path) {
	path := d.Path
	unit = d.Unit
	live, repeatedLive := diff.Locate(o.Schema, path, o.Live.Tree)
	declared, repeatedDeclared := diff.Locate(o.Schema, path, o.Stored())

	// Items with the same keys cannot be told apart, so the whole list is restored.
	if repeatedLive || repeatedDeclared {
		length := len(declared)
		if repeatedLive {
			length = len(live)
		}

		return o.changesFor(diff.Difference{Path: path[:length], Unit: path[:min(length, len(unit))]})
	}

	if d.Reordered {
		return []finding.Change{{Action: finding.Sort, At: live, From: declared}}, unit
	}

	for len(live) < len(path) && path[len(live)].FieldName != nil {
		live = live.Field(path.FieldAt(len(live)))
	}

	switch {
	case len(live) < len(path):
		return putBack(path[:len(live)+1], live, declared), unit
	case len(declared) == len(path):
		changes = []finding.Change{{Action: finding.Restore, At: live, From: declared}}
	default:
		changes = takeOut(live, len(declared))
	}

	return append(changes, o.followers(path, live, declared)...), unit
}

// putBack adds a declared item to a live list.
func putBack(item object.Path, list, declared object.Location) []finding.Change {
	changes := []finding.Change{{Action: finding.Append, At: list, From: declared[:len(item)]}}

	if item.Equal(item.Parent().Item(object.Tree{"name": item.Key()})) {
		changes = append(changes, finding.Change{Action: finding.Sort, At: list, From: declared[:len(list)]})
	}

	return changes
}

// takeOut removes a live value, and the blocks that were only there to hold it. declared is the number of steps of the
// location that the manifest has too.
func takeOut(live object.Location, declared int) []finding.Change {
	changes := []finding.Change{{Action: finding.Restore, At: live}}
	for length := len(live) - 1; length > declared; length-- {
		changes = append(changes, finding.Change{Action: finding.Tidy, At: live[:length]})
	}

	return changes
}

// followers takes back the neighbouring fields that the server wrote because of an edit.
func (o *Object) followers(path object.Path, live, declared object.Location) (changes []finding.Change) {
	if path.IsListItem() || len(declared) < len(path)-1 {
		return nil
	}

	parent := live[:len(live)-1]
	declaredParent := declared[:len(path)-1]

	if path.Last() == "serviceAccountName" && !o.Schema.Custom {
		const alias = "serviceAccount"
		changes = append(changes, finding.Change{Action: finding.Restore, At: parent.Field(alias), From: declaredParent.Field(alias)})
	}

	node, _ := o.Schema.At(path.Parent())

	for name, field := range node.Fields {
		sibling := path.Parent().Field(name)
		owners := o.Own.Owners(sibling)
		isUndeclaredDefault := field.Default != nil && declaredParent.Field(name).In(o.Desired) == nil

		if isUndeclaredDefault && len(owners) > 0 && !o.Deployer.Any(owners) && !o.differsAt(sibling) {
			changes = append(changes, finding.Change{Action: finding.Restore, At: parent.Field(name)})
		}
	}

	return changes
}

func (o *Object) differences() []diff.Difference {
	var all []diff.Difference
	for _, e := range o.Edits {
		all = append(all, e.Differences...)
	}

	return all
}

func (o *Object) differsAt(path object.Path) bool {
	return slices.ContainsFunc(append(o.differences(), o.Excused...), func(d diff.Difference) bool { return d.Path.HasPrefix(path) })
}

// ownedByEditors lists the declared fields that are owned by the managers who edited the object. Each such field could
// make an apply conflict.
func (o *Object) ownedByEditors(keeper report.Manager) (foreign []finding.ForeignField) {
	editors := map[report.Manager]bool{}

	for _, d := range append(o.differences(), o.Foreign...) {
		for _, owner := range d.Owners {
			isKeeper := owner.Name == keeper.Name && owner.Operation == keeper.Operation
			editors[owner.Manager] = !isKeeper && !o.Controllers.Has(owner)
		}
	}

	declared := o.Stored()

	for _, h := range o.Own {
		if !editors[h.Manager] {
			continue
		}

		for member := range h.Set.All() {
			path := slices.Clone(object.Path(member))

			at, repeated := diff.Locate(o.Schema, path, declared)
			if keys, spellable := h.Keys(path); spellable && (repeated || len(at) == len(path)) {
				foreign = append(foreign, finding.ForeignField{Path: path, Owner: h.Manager, Keys: keys})
			}
		}
	}

	return foreign
}
