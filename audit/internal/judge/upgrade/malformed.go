package upgrade

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/internal/source"
)

// Malformed finds what the server cannot read in a manifest, whatever is live.
func (s Step) Malformed() []Fault {
	if path, mistyped := s.mistyped(); mistyped {
		return []Fault{{Path: path, Why: "This field has a value of the wrong type, such as a number where the server wants text."}}
	}

	if s.Method != source.Apply && s.Method != source.ForceApply {
		return nil
	}

	if path := undeclared(cmp.Or(s.Served, s.Shape), nil, s.Desired); path != nil {
		return []Fault{{Path: path, Why: "The cluster's schema has no such field, and server-side apply refuses it; check its spelling and its indentation."}}
	}

	if _, err := mergeType(s.Shape).FromUnstructured(content(s.Desired)); err != nil {
		return []Fault{cannotApply}
	}

	return nil
}

// mistyped decodes a built-in kind as the server does.
func (s Step) mistyped() (object.Path, bool) {
	goType, builtin := shape.GoType(s.GVK)

	data, err := json.Marshal(s.Desired)
	if !builtin || err != nil {
		return nil, false
	}

	err = json.Unmarshal(data, reflect.New(goType).Interface())

	var path object.Path

	// Only as far as the error's path is the schema's own can it be trusted to hold names.
	if mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err); isMismatch {
		node := s.Shape

		for name := range strings.SplitSeq(mismatch.Field, ".") {
			if node = node.Fields[name]; node == nil {
				break
			}

			path = path.Field(name)
		}
	}

	return path, err != nil
}

// undeclared finds the first field that a schema lacks, or gives nil.
func undeclared(node *shape.Node, path object.Path, v any) object.Path {
	if node.Form == shape.Ignored {
		return nil
	}

	for _, name := range slices.Sorted(maps.Keys(object.Map(v))) {
		field, declared := node.Field(name)
		if !declared {
			return path.Field(name).Named()
		}

		if found := undeclared(field, path.Field(name), object.Get(v, name)); found != nil {
			return found
		}
	}

	for _, item := range object.List(v) {
		at := path.Member(nil)
		if name := object.String(item, "name"); slices.Equal(node.Keys, []string{"name"}) {
			at = path.Item(object.Tree{"name": name})
		}

		if found := undeclared(node.Item(), at, item); found != nil {
			return found
		}
	}

	return nil
}
