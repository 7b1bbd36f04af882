package upgrade

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/internal/source"
)

// Step is the write of one object in a deploy of another source.
type Step struct {
	// Input holds the new manifest and the live object, which is nil if there is none.
	diff.Input
	GVK schema.GroupVersionKind
	// Previous is the manifest that was deployed before.
	Previous object.Tree
	Method   source.Method
	// Rewrites are as in an Applier, and Manager and Migrates as in a Proposal.
	Rewrites []object.Path
	Manager  string
	Migrates bool
}

// Fault is a reason for which the server refuses a write.
type Fault struct {
	Path object.Path
	// Why is a sentence.
	Why string
	// Owners are the managers that an apply conflicts with.
	Owners []object.Entry
}

// Effect is what a step does. With faults, it is what the step would do but for them.
type Effect struct {
	// Changes are the differences between the result, as what is desired, and the live object.
	Changes []diff.Difference
	Faults  []Fault
}

// Take works the step out.
func (s Step) Take() Effect {
	effect := Effect{Faults: s.Malformed()}
	if len(effect.Faults) > 0 {
		return effect
	}

	if s.Live == nil {
		return Effect{Faults: invalid(s.GVK.GroupKind(), s.Desired)}
	}

	after, faults := s.write()
	if effect.Faults = faults; after == nil {
		return effect
	}

	effect.Changes = s.changesTo(after)

	for _, d := range append(lostAssignments(s.Live, after), effect.Changes...) {
		if isImmutable(s.Live, s.Shape, d) {
			const why = "The server does not let this field change; keep it as it is, or delete the object first."
			effect.Faults = append(effect.Faults, Fault{Path: d.Path.Named(), Why: why})
		}
	}

	// What the server has stored is valid, whatever we would make of it.
	if len(effect.Changes) > 0 {
		effect.Faults = append(effect.Faults, invalid(s.GVK.GroupKind(), after)...)
	}

	return effect
}

// write gives the object as it is after the write, before the server fills in defaults.
func (s Step) write() (object.Tree, []Fault) {
	switch s.Method {
	case source.Apply, source.ForceApply:
		return s.apply()
	case source.Replace:
		return s.Desired, nil
	case source.Create:
		return nil, []Fault{{Why: "This hook's object is still there from its last run, and nothing deletes it first; give it the delete policy before-hook-creation."}}
	}

	after, err := s.patch()
	if err != nil {
		return nil, []Fault{{Why: "No patch can be made from the deployed manifest, the new one and the live object; a list probably repeats or lacks a key."}}
	}

	return after, nil
}

func (s Step) patch() (after object.Tree, _ error) {
	previous, errPrevious := json.Marshal(s.unstamped(s.Previous))
	manifest, errManifest := json.Marshal(s.Desired)
	live, errLive := json.Marshal(s.Live.Tree)

	if err := errors.Join(errPrevious, errManifest, errLive); err != nil {
		return nil, err
	}

	var patched []byte
	var err error

	switch goType, builtin := shape.GoType(s.GVK); {
	case builtin:
		patched, err = strategic(goType, previous, manifest, live)
	case s.Method == source.ClientApply:
		patched, err = merged(previous, manifest, live)
	default:
		if patched, err = jsonpatch.CreateMergePatch(previous, manifest); err == nil {
			patched, err = jsonpatch.MergePatch(live, patched)
		}
	}

	if err != nil {
		return nil, err
	}

	err = kjson.Unmarshal(patched, &after)

	return after, err
}

// unstamped is a manifest as the deployer has stored it. With none, as for an object that it adopts, it takes the new one.
func (s Step) unstamped(previous object.Tree) object.Tree {
	if previous == nil {
		return s.Desired
	}

	for _, path := range s.Rewrites {
		marks := maps.Clone(object.Map(path.Parent().In(previous)))
		delete(marks, path.Last())

		previous = object.With(previous, marks, "metadata", path.Parent().Last())
	}

	return previous
}

func (s Step) changesTo(after object.Tree) []diff.Difference {
	in := s.Input
	in.Desired, in.Served = after, nil

	// With no ownership to go by, the comparison puts nothing down to a field that was never stored.
	in.Own = slices.DeleteFunc(slices.Clone(in.Own), func(h object.Holding) bool { return in.Deployer.Has(h.Entry) && !s.Shape.Custom })

	return slices.DeleteFunc(diff.Compare(in), func(d diff.Difference) bool { return !d.IsDrift() && d.Change != diff.Unexplained })
}

// Undoes reports whether the effect takes a hand edit away, in whole or in part.
func (e Effect) Undoes(edit diff.Difference) bool {
	return slices.ContainsFunc(e.Changes, func(change diff.Difference) bool {
		overlaps := change.Path.HasPrefix(edit.Path) || edit.Path.HasPrefix(change.Path)
		sameMember := change.Member == edit.Member || change.Member == "" || edit.Member == ""

		adds := change.Change == diff.Missing
		removes := change.Change != diff.Missing && change.Change != diff.Changed

		switch {
		case !overlaps || !sameMember:
			return false
		case edit.Change == diff.Missing:
			return !removes
		}

		return !adds
	})
}
