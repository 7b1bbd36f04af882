package source

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// InventoryIndex says who delivers which object. It is a sorted list, since a map would take ten times the memory.
type InventoryIndex []InventoryEntry

// InventoryEntry is one object on one inventory.
type InventoryEntry struct {
	Object *object.PackedRef
	By     *Deliverer
}

// Sort must be called before Of.
func (l InventoryIndex) Sort() {
	slices.SortFunc(l, func(a, b InventoryEntry) int { return object.CompareRefs(a.Object.Ref(), b.Object.Ref()) })
}

// Of gives the targets that deliver an object.
func (l InventoryIndex) Of(ref object.Ref) (found []*Deliverer) {
	i, _ := slices.BinarySearchFunc(l, ref, func(entry InventoryEntry, ref object.Ref) int {
		return object.CompareRefs(entry.Object.Ref(), ref)
	})
	for ; i < len(l) && l[i].Object.Ref() == ref; i++ {
		found = append(found, l[i].By)
	}

	return found
}
