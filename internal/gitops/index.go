package gitops

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/object"
)

// Index finds targets by their identity and by the objects that they declare.
type Index struct {
	// Targets are sorted.
	Targets []*Target
	byRef   map[object.Ref]*Target
	byEntry map[object.Ref][]*Target
}

// NewIndex indexes targets. The inventory of one in another cluster says nothing about this one.
func NewIndex(targets []*Target) *Index {
	slices.SortFunc(targets, func(a, b *Target) int { return object.CompareRefs(a.Ref, b.Ref) })
	x := &Index{Targets: targets, byRef: map[object.Ref]*Target{}, byEntry: map[object.Ref][]*Target{}}
	for _, t := range targets {
		x.byRef[t.Ref] = t
		for _, e := range t.Inventory {
			if !t.Remote() && !e.RequiresPruning && !e.Skipped {
				x.byEntry[e.Ref] = append(x.byEntry[e.Ref], t)
			}
		}
	}
	return x
}

// Find is the target with that identity, or nil.
func (x *Index) Find(ref object.Ref) *Target { return x.byRef[ref] }

// Declaring lists the targets whose inventory holds the object.
func (x *Index) Declaring(ref object.Ref) []*Target { return x.byEntry[ref] }

// Tracking is the local target of that kind that the object's marks name, or nil.
func (x *Index) Tracking(kind object.Kind, m *object.Meta) *Target {
	var t *Target
	if owner, _ := FluxOwner(m); kind == Kustomization {
		t = x.byRef[owner]
	} else if i := slices.IndexFunc(x.Targets, func(t *Target) bool { return t.IsArgo() && t.Tracks(m) }); i >= 0 {
		t = x.Targets[i]
	}
	if t == nil || t.Remote() {
		return nil
	}
	return t
}

// Claims reports whether a target of that kind declares the object, or may: an inventory is not
// updated while a reconcile fails, though part of it was applied.
func (x *Index) Claims(kind object.Kind, m *object.Meta) bool {
	if slices.ContainsFunc(x.byEntry[m.Ref], func(t *Target) bool { return t.GroupKind() == kind }) {
		return true
	}
	t := x.Tracking(kind, m)
	return t != nil && !t.InventoryCurrent()
}

// InventoryCurrent reports whether the inventory holds all that the target has applied.
func (t *Target) InventoryCurrent() bool {
	ready := ConditionOf(t.Tree, "Ready")
	return t.Inventory != nil && t.Unparsed == 0 && (ready.Status == "" || ready.Status == "True" || ready.Reason == "HealthCheckFailed" || ready.Reason == "PruneFailed")
}
