package upgrade

import (
	"maps"
	"reflect"
	"slices"

	"github.com/driftaudit/driftaudit/internal/object"
)

// longList is the length from which a list is worth shortening.
const longList = 50

// withoutSettled takes out of long lists the named items that the last manifest, the next one and the
// live object agree on. A patch leaves those alone, and Kubernetes' merge is quadratic in a list's length.
// last may be nil. The trees given are not changed.
func withoutSettled(last, desired, live object.Tree) (_, _, _ object.Tree) {
	last, desired, live = maps.Clone(last), maps.Clone(desired), maps.Clone(live)

	for field := range desired {
		if _, inLast := last[field]; last != nil && !inLast || live[field] == nil {
			continue
		}

		var before any

		switch value := desired[field].(type) {
		case object.Tree:
			if object.Map(live[field]) == nil || last != nil && object.Map(last[field]) == nil {
				continue
			}

			before, desired[field], live[field] = withoutSettled(object.Map(last[field]), value, object.Map(live[field]))
		case []any:
			if object.List(live[field]) == nil || last != nil && object.List(last[field]) == nil {
				continue
			}

			before, desired[field], live[field] = withoutSettledItems(object.List(last[field]), value, object.List(live[field]))
		default:
			continue
		}

		if last != nil {
			last[field] = before
		}
	}

	return last, desired, live
}

func withoutSettledItems(last, desired, live []any) (_, _, _ []any) {
	last, desired, live = slices.Clone(last), slices.Clone(desired), slices.Clone(live)
	inLast, inDesired, inLive := byName(last), byName(desired), byName(live)
	settled := map[string]bool{}

	for name, i := range inDesired {
		j, isLive := inLive[name]
		k, wasDeclared := inLast[name]

		if !isLive || last != nil && !wasDeclared {
			continue
		}

		// The first stays, so that no list becomes empty.
		isSame := reflect.DeepEqual(desired[i], live[j]) && (last == nil || reflect.DeepEqual(desired[i], last[k]))
		settled[name] = isSame && i > 0 && len(desired) >= longList

		if last == nil {
			_, desired[i], live[j] = withoutSettled(nil, object.Map(desired[i]), object.Map(live[j]))
		} else {
			last[k], desired[i], live[j] = withoutSettled(object.Map(last[k]), object.Map(desired[i]), object.Map(live[j]))
		}
	}

	isSettled := func(item any) bool { return settled[object.String(item, "name")] }

	return slices.DeleteFunc(last, isSettled), slices.DeleteFunc(desired, isSettled), slices.DeleteFunc(live, isSettled)
}

// byName gives the index of each item, or nothing unless each has a name of its own.
func byName(items []any) map[string]int {
	index := make(map[string]int, len(items))
	for i, item := range items {
		index[object.String(item, "name")] = i
	}

	if _, hasUnnamed := index[""]; hasUnnamed || len(index) < len(items) {
		return nil
	}

	return index
}
