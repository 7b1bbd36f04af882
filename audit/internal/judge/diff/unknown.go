package diff

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// takenFromDeployer reports whether someone has written a place since the deployer did.
func (w *walker) takenFromDeployer(at place) bool {
	owners := w.Own.Owners(w.unit(at))

	i := slices.IndexFunc(owners, w.Deployer.Has)
	if i < 0 {
		return true
	}

	// An applier still owns stringData.KEY after someone overwrites data.KEY, so only the times can show the overwrite.
	wroteSince := func(e object.Entry) bool { return !w.Deployer.Has(e) && e.Time.After(owners[i].Time) }

	return w.ViaStringData(at.path) && slices.ContainsFunc(owners, wroteSince)
}

// mayReplaceDeclared reports whether an edit may have replaced a declared value with the default value, as scaling to
// one replica does. An update owns only what it changed. So an update since the deploy that owns this field has changed
// it.
func (w *walker) mayReplaceDeclared(at place, owners []object.Entry) bool {
	if !w.Guessed || !w.UnknownByOwnership || w.Deployer.Any(owners) {
		return false
	}

	return slices.ContainsFunc(w.Own, func(h object.OwnedSet) bool {
		deployedSince := func(other object.Entry) bool { return w.Deployer.Has(other) && other.Time.After(h.Time) }

		// A write through the scale subresource has no time.
		isRecent := h.Time.IsZero() || !slices.ContainsFunc(w.Live.Entries, deployedSince)

		// If the update also owns a neighbouring field, the default may only have followed from that other field.
		return !h.IsApply() && isRecent && h.Has(at.path) && h.Below(at.path.Parent()).Members.Size() == 1
	})
}

func hasUnknownKey(keys []string) func(item any) bool {
	return func(item any) bool {
		return item == object.Opaque{} || slices.ContainsFunc(keys, func(k string) bool { return object.Get(item, k) == object.Opaque{} })
	}
}

// withKeysByOwnership fills in the unknown keys of declared items. It takes them from the live items that the deployer
// owns, and that match no other declared item. The items pair up in order, because an apply keeps the manifest's order.
func (w *walker) withKeysByOwnership(at place, keys []string, want, got []any) []any {
	pathOf := func(item any) object.Path { return at.path.Item(keysOf(at.node.Item(), keys, item)) }
	isUnknown := hasUnknownKey(keys)

	spare := slices.DeleteFunc(slices.Clone(got), func(live any) bool {
		declared := slices.ContainsFunc(want, func(item any) bool { return !isUnknown(item) && pathOf(item).Equal(pathOf(live)) })
		return declared || !w.Deployer.Any(w.Own.Owners(at.item(pathOf(live), true).owned()))
	})

	var known []any

	for _, item := range want {
		switch {
		case !isUnknown(item):
			known = append(known, item)

		case len(spare) == 0:
			w.emit(Missing, at, Difference{Desired: item})

		case item == object.Opaque{}:
			known = append(known, spare[0])
			spare = spare[1:]

		default:
			for key, value := range keysOf(at.node.Item(), keys, spare[0]) {
				item = object.With(object.Map(item), value, key)
			}

			known = append(known, item)
			spare = spare[1:]
		}
	}

	return known
}
