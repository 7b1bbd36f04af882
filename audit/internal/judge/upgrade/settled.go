package upgrade

import (
	"maps"
	"reflect"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// Kubernetes' strategic merge takes time that is quadratic in the length of a list. An item is settled if the
// previous manifest, the new manifest and the live object agree on it. A patch leaves such an item alone, so
// settled items are taken out of long lists before the merge, and put back after it.

// longList is the length from which a list is worth shortening.
const longList = 50

// withoutSettled gives copies of the three trees without the settled items of their long lists.
func withoutSettled(previous, desired, live object.Tree) (_, _, _ object.Tree) {
	previous = maps.Clone(previous)
	desired = maps.Clone(desired)
	live = maps.Clone(live)

	for field, value := range desired {
		a := object.Map(previous[field])
		b := object.Map(value)
		c := object.Map(live[field])
		if a != nil && b != nil && c != nil {
			previous[field], desired[field], live[field] = withoutSettled(a, b, c)
		}

		x := object.List(previous[field])
		y := object.List(value)
		z := object.List(live[field])
		if x != nil && y != nil && z != nil {
			previous[field], desired[field], live[field] = withoutSettledItems(x, y, z)
		}
	}

	return previous, desired, live
}

func withoutSettledItems(previous, desired, live []any) (_, _, _ []any) {
	previous = slices.Clone(previous)
	desired = slices.Clone(desired)
	live = slices.Clone(live)
	inPrevious := byName(previous)
	inDesired := byName(desired)
	inLive := byName(live)
	// The settled items are put back in the live order, which is right only if the patch keeps that order.
	isWorthIt := len(desired) >= longList && inSameOrder(desired, inLive)
	settled := map[string]bool{}

	for name, i := range inDesired {
		j, isLive := inLive[name]
		k, wasDeclared := inPrevious[name]

		switch {
		case !isLive || !wasDeclared:
		case isWorthIt && i > 0 && reflect.DeepEqual(desired[i], live[j]) && reflect.DeepEqual(desired[i], previous[k]):
			// The first item always stays, so that no list becomes empty.
			settled[name] = true
		default:
			previous[k], desired[i], live[j] = withoutSettled(object.Map(previous[k]), object.Map(desired[i]), object.Map(live[j]))
		}
	}

	isSettled := func(item any) bool { return settled[nameOf(item)] }

	return slices.DeleteFunc(previous, isSettled), slices.DeleteFunc(desired, isSettled), slices.DeleteFunc(live, isSettled)
}

// withSettled puts back into a patched value the items that the live value lost when it was shortened.
func withSettled(patched, shortened, live any) any {
	if tree := object.Map(patched); tree != nil {
		for field, value := range tree {
			tree[field] = withSettled(value, object.Get(shortened, field), object.Get(live, field))
		}

		return tree
	}

	patchedItems := object.List(patched)
	shortItems := object.List(shortened)
	liveItems := object.List(live)
	inShort := byName(shortItems)
	inLive := byName(liveItems)

	for i, item := range patchedItems {
		if j, wasThere := inShort[nameOf(item)]; wasThere {
			patchedItems[i] = withSettled(item, shortItems[j], liveItems[inLive[nameOf(item)]])
		}
	}

	if len(shortItems) == len(liveItems) {
		return patched
	}

	isSettled := func(item any) bool {
		_, stayed := inShort[nameOf(item)]
		return !stayed
	}
	whole := slices.Concat(patchedItems, slices.DeleteFunc(slices.Clone(liveItems), func(item any) bool { return !isSettled(item) }))

	// An item that the patch added goes first, since the live list gives it no place.
	slices.SortStableFunc(whole, func(a, b any) int { return inLive[nameOf(a)] - inLive[nameOf(b)] })

	return whole
}

func nameOf(item any) string { return object.String(item, "name") }

// byName gives the index of each item. It gives nothing unless each item has a name of its own.
func byName(items []any) map[string]int {
	index := make(map[string]int, len(items))
	for i, item := range items {
		index[nameOf(item)] = i
	}

	if _, hasUnnamed := index[""]; hasUnnamed || len(index) < len(items) {
		return nil
	}

	return index
}

// inSameOrder reports whether the items that another list has too come in the same order there.
func inSameOrder(items []any, inOther map[string]int) bool {
	var places []int

	for _, item := range items {
		if place, isThere := inOther[nameOf(item)]; isThere {
			places = append(places, place)
		}
	}

	return slices.IsSorted(places)
}
