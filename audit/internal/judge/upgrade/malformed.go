package upgrade

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// Malformed finds what the server cannot read in a manifest, whatever is live.
func (w Write) Malformed() []Fault {
	if path, mistyped := w.mistyped(); mistyped {
		return []Fault{{Path: path, Why: "The server cannot read a value in the manifest. " +
			"Look for a value of the wrong type, a quantity that is misspelt, or a Secret's data that is not base64."}}
	}

	if w.Method == source.ClientApply && w.isTooLargeToRecord() {
		return []Fault{{Path: object.NewPath("metadata", "annotations"), Why: "Client-side apply copies the manifest into an annotation, " +
			"and the server allows only 256 KiB of annotations. Apply this object server-side."}}
	}

	if !w.applies() {
		return nil
	}

	if path := fieldOutsideSchema(cmp.Or(w.Served, w.Schema), nil, w.Desired); path != nil {
		return []Fault{{Path: path,
			Why: "The cluster's schema has no such field, so server-side apply refuses the object. " +
				"Check the field's spelling and its indentation."}}
	}

	if _, err := mergeType(w.Schema, nil).FromUnstructured(content(w.Desired)); err != nil {
		return []Fault{cannotApply}
	}

	return nil
}

func (w Write) isTooLargeToRecord() bool {
	data, _ := json.Marshal(w.Desired) // A tree can always be encoded.
	return len(data) > apivalidation.TotalAnnotationSizeLimitB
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
