package diff

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

// Stored is the manifest in the form in which it is compared.
func (in Input) Stored() object.Tree {
	desired, _ := asStored(in.Live.GroupKind(), in.Desired, in.Live.Tree)
	return desired
}

// Locate follows a path into a tree as far as it leads. It also stops at a list in which several items have the path's keys.
func Locate(node *schema.Node, path object.Path, v any) (at object.Location, repeated bool) {
	for _, e := range path {
		if e.FieldName != nil {
			if v = object.Get(v, *e.FieldName); v == nil {
				return at, false
			}

			node, _ = node.Field(*e.FieldName)
			at = at.Field(*e.FieldName)

			continue
		}

		node = node.Item()
		list := object.List(v)
		isIt := func(item any) bool { return identifies(e, node, item) }

		i := slices.IndexFunc(list, isIt)
		if i < 0 || slices.ContainsFunc(list[i+1:], isIt) {
			return at, i >= 0
		}

		v = list[i]
		at = at.Item(i)
	}

	return at, false
}

func identifies(e fieldpath.PathElement, node *schema.Node, item any) bool {
	if e.Value != nil {
		return value.Equals(*e.Value, value.NewValueInterface(item))
	}

	return e.Key != nil && !slices.ContainsFunc(*e.Key, func(key value.Field) bool {
		return !value.Equals(key.Value, value.NewValueInterface(keyOf(node, key.Name, item)))
	})
}

// ItemPath is the path to an item of a keyed list. root is the schema of the object, and list is the path to the list.
func ItemPath(root *schema.Node, list object.Path, item any) object.Path {
	node, _ := root.At(list)
	return list.Item(keysOf(node.Item(), node.Keys, item))
}
