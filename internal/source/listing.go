package source

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/object"
)

// Listing says who delivers which object. It is a sorted list, since a map would take ten times the memory.
type Listing []Listed

// Listed is one object on one inventory.
type Listed struct {
	Object *object.PackedRef
	By     *Deliverer
}

// Sort must come before Of.
func (l Listing) Sort() {
	slices.SortFunc(l, func(a, b Listed) int { return object.CompareRefs(a.Object.Ref(), b.Object.Ref()) })
}

// Of gives the targets that deliver an object.
func (l Listing) Of(ref object.Ref) (found []*Deliverer) {
	i, _ := slices.BinarySearchFunc(l, ref, func(entry Listed, ref object.Ref) int { return object.CompareRefs(entry.Object.Ref(), ref) })
	for ; i < len(l) && l[i].Object.Ref() == ref; i++ {
		found = append(found, l[i].By)
	}

	return found
}
