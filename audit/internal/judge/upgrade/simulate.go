// Package upgrade simulates a deploy, one object at a time and without the server.
//
// Simulate takes the old manifest, the new manifest and the live object. It gives the object that the server
// would store, or the reasons for which the server would refuse the write. A preview simulates another source.
// An audit's forecast is the case in which both manifests are the same.
package upgrade

import (
	"reflect"
	"slices"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// Write is what a deploy sends for one object.
type Write struct {
	// Input holds the new manifest and the live object. The live object is nil if the write creates it.
	diff.Input
	GVK kschema.GroupVersionKind
	// Previous is the manifest that was deployed before, or nil.
	Previous object.Tree
	Method   source.Method
	// Rewrites has the same meaning as in source.Applier.
	Rewrites []object.Path
	// AppliesAs names the managers whose earlier apply a server-side apply replaces.
	AppliesAs object.Managers
	// Absorbs names the managers whose fields the deployer makes its own before a server-side apply.
	Absorbs object.Managers
	// Replaces means that the deployer first deletes the object that is there. Live is then nil.
	Replaces bool
	// Accepted means that the server has accepted this manifest by this method before, so its form is not checked again.
	Accepted bool
}

// ByEngine completes the write of a live object with what a GitOps engine's own method takes from that object.
func (w Write) ByEngine(applier source.Applier) Write {
	switch w.Method {
	case source.Takeover:
		w.Absorbs = applier.Absorbs
	case source.ClientApply:
		// Client-side apply removes what the last such apply declared, whoever made that one.
		w.Previous = nil
		_ = kjson.Unmarshal([]byte(w.Live.Annotations[object.LastApplied]), &w.Previous)
	default:
	}

	return w
}

// Simulate works out what a write does.
func Simulate(w Write) Effect {
	if !w.Accepted {
		if faults := w.Malformed(); len(faults) > 0 {
			return Effect{Faults: faults}
		}
	}

	if w.Live == nil {
		return Effect{Stored: w.Desired, Faults: append(w.invalid(w.Desired), w.rejected(w.Desired)...)}
	}

	stored, faults := w.merge()
	if stored == nil || reflect.DeepEqual(stored, w.Live.Tree) {
		return Effect{Stored: stored, Faults: faults}
	}

	effect := Effect{Stored: stored, Changes: w.changesTo(stored), Faults: faults}

	if w.Method != source.Rerun {
		effect.Faults = append(effect.Faults, w.immutableAmong(effect.Changes, stored)...)
	}

	// A null is no change to a comparison, and can still be invalid.
	if len(effect.Changes) > 0 || !w.Accepted && !reflect.DeepEqual(w.Previous, w.Desired) {
		effect.Faults = slices.Concat(effect.Faults, w.newlyInvalid(stored), w.narrowed(w.rejected(stored), effect.Changes))
	}

	return effect
}

// merge gives the object as it is after the write, before the server fills in defaults.
// The object is nil if the write cannot be made at all.
func (w Write) merge() (object.Tree, []Fault) {
	if w.applies() {
		return w.apply()
	}

	switch w.Method {
	case source.Replace, source.Rerun:
		return w.Desired, nil
	case source.Untouched:
		return w.Live.Tree, nil
	case source.Create:
		const why = "This hook's object is still there from its last run, and nothing deletes it first. " +
			"Give the hook the delete policy before-hook-creation."

		return nil, []Fault{{Why: why}}
	default:
		return w.patch()
	}
}

// changesTo compares the stored object with the live object. The stored object takes the place of the manifest.
func (w Write) changesTo(stored object.Tree) []diff.Difference {
	in := w.Input
	in.Desired = stored
	in.Served = nil
	in.Approximate = false
	// If the deployer owns a field that the live object lacks, the comparison assumes that the server never stored it.
	// Here such a field must count as a change, so the deployer's ownership is left out.
	in.Own = slices.DeleteFunc(slices.Clone(in.Own), func(h object.OwnedSet) bool { return in.Deployer.Has(h.Entry) && !w.Schema.Custom })

	return slices.DeleteFunc(diff.Compare(in), func(d diff.Difference) bool { return !d.IsDrift() && d.Change != diff.Unexplained })
}

// newlyInvalid gives the faults of the stored object that the live object does not have. The server stored the live
// object, so it allows that object's faults.
func (w Write) newlyInvalid(stored object.Tree) []Fault {
	faults := w.invalid(stored)
	if len(faults) == 0 {
		return nil
	}

	allowed := w.invalid(w.Live.Tree)

	return slices.DeleteFunc(faults, func(f Fault) bool {
		return slices.ContainsFunc(allowed, func(other Fault) bool { return other.Why == f.Why && other.Path.Equal(f.Path) })
	})
}
