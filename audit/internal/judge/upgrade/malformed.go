package upgrade

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// Malformed finds what the server cannot read in a manifest, whatever is live.
func (w Write) Malformed() []Fault {
	if path, mistyped := w.mistyped(); mistyped {
		return []Fault{{Path: path, Why: "This field has a value of the wrong type, such as a number where the server wants text."}}
	}

	if w.Method != source.Apply && w.Method != source.ForceApply {
		return nil
	}

	if path := fieldOutsideSchema(cmp.Or(w.Served, w.Schema), nil, w.Desired); path != nil {
		return []Fault{{Path: path,
			Why: "The cluster's schema has no such field, and server-side apply refuses it; check its spelling and its indentation."}}
	}

	if _, err := mergeType(w.Schema, nil).FromUnstructured(content(w.Desired)); err != nil {
		return []Fault{cannotApply}
	}

	return nil
}

// mistyped decodes a built-in kind as the server does.
func (w Write) mistyped() (object.Path, bool) {
	goType, builtin := schema.GoType(w.GVK)

	data, err := json.Marshal(w.Desired)
	if !builtin || err != nil {
		return nil, false
	}

	err = json.Unmarshal(data, reflect.New(goType).Interface())

	var path object.Path

	// The error's path may hold a value. So it is used only as far as the schema has its names.
	if mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err); isMismatch {
		node := w.Schema

		for name := range strings.SplitSeq(mismatch.Field, ".") {
			if node = node.Fields[name]; node == nil {
				break
			}

			path = path.Field(name)
		}
	}

	return path, err != nil
}

// fieldOutsideSchema finds the first field that a schema lacks, or gives nil.
func fieldOutsideSchema(node *schema.Node, path object.Path, v any) object.Path {
	if node.Form == schema.Ignored {
		return nil
	}

	for _, name := range slices.Sorted(maps.Keys(object.Map(v))) {
		field, declared := node.Field(name)
		if !declared {
			return path.Field(name).Named()
		}

		if found := fieldOutsideSchema(field, path.Field(name), object.Get(v, name)); found != nil {
			return found
		}
	}

	for _, item := range object.List(v) {
		at := path.Member(nil)
		if name := object.String(item, "name"); slices.Equal(node.Keys, []string{"name"}) {
			at = path.Item(object.Tree{"name": name})
		}

		if found := fieldOutsideSchema(node.Item(), at, item); found != nil {
			return found
		}
	}

	return nil
}
