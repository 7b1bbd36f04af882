package source

import (
	"reflect"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// Settled keeps what two renderings of one source agree on. A value that differs between them becomes opaque. An object
// that only the first rendering has may never have been applied.
func Settled(first, second []Object) []Object {
	again := map[object.Ref]object.Tree{}
	for _, o := range second {
		again[o.Ref] = o.Tree
	}

	settled := Merge(first)

	for i, o := range settled {
		if tree, repeats := again[o.Ref]; repeats {
			settled[i].Tree = object.Map(agreed(o.Tree, tree))
		} else {
			settled[i].MayBeAbsent = true
		}
	}

	return settled
}

func agreed(a, b any) any {
	if reflect.DeepEqual(a, b) {
		return a
	}

	if tree, isTree := a.(object.Tree); isTree && object.Map(b) != nil {
		merged := make(object.Tree, len(tree))
		for key, v := range tree {
			merged[key] = agreed(v, object.Get(b, key))
		}

		return merged
	}

	if list, isList := a.([]any); isList && len(list) == len(object.List(b)) {
		merged := make([]any, len(list))
		for i, v := range list {
			merged[i] = agreed(v, object.List(b)[i])
		}

		return merged
	}

	return object.Opaque{}
}
