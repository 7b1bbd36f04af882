package upgrade

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

// This file runs Kubernetes' own validation, and turns its errors into faults.

// rejected gives the faults that Kubernetes' libraries and the server's schema find in the result of a write. Only a
// manifest whose every value is known can be checked.
func (w Write) rejected(stored object.Tree) []Fault {
	if !w.isKnown() {
		return nil
	}

	tree := w.whole(stored)
	errs := schema.ValidateMetadata(w.GVK.GroupKind(), tree)

	var live object.Tree
	if w.Live != nil {
		live = w.Live.Tree

		// The server has stored the live object, so it allows what is wrong with that.
		allowed := schema.ValidateMetadata(w.GVK.GroupKind(), live)
		errs = slices.DeleteFunc(errs, func(e schema.FieldError) bool { return slices.Contains(allowed, e) })
	}

	switch {
	case len(errs) > 0:
	case w.GVK.GroupKind() == object.CRD:
		errs = schema.ValidateDefinition(tree, live)
	case w.Schema.Custom:
		errs = w.Schema.ValidateCustom(tree, live, w.applies())
	}

	return w.FaultsAt(errs, tree)
}

func (w Write) isKnown() bool { return !w.Guessed && !object.HasOpaque(w.Desired) }

// whole puts back what no manager owns. A merged object lacks that, and a listed object lacks its kind.
func (w Write) whole(stored object.Tree) object.Tree {
	tree := object.With(stored, object.Get(w.Desired, "metadata", "name"), "metadata", "name")
	tree["apiVersion"], tree["kind"] = w.GVK.ToAPIVersionAndKind()

	if w.Live != nil && w.Live.Tree["status"] != nil {
		tree["status"] = w.Live.Tree["status"]
	}

	return tree
}

var complaints = map[field.ErrorType]string{
	field.ErrorTypeRequired:     "is required, and has no value",
	field.ErrorTypeNotSupported: "has a value that is not among those allowed",
	field.ErrorTypeTypeInvalid:  "has a value of the wrong type, such as a number or null where the server wants something else",
	field.ErrorTypeDuplicate:    "repeats a value that must be unique",
	field.ErrorTypeForbidden:    "may not be set or changed like this",
	field.ErrorTypeNotFound:     "refers to something that the object does not have",
	field.ErrorTypeTooLong:      "is too long",
	field.ErrorTypeTooMany:      "has too many items",
}

// FaultsAt words the errors that validation has found in a tree.
func (w Write) FaultsAt(errs []schema.FieldError, tree object.Tree) (faults []Fault) {
	for _, e := range errs {
		path := w.Locate(e.Field, tree)
		complaint, isKnown := complaints[e.Type]

		switch {
		case e.ByRule:
			complaint = "breaks a validation rule of its CRD"
		case !isKnown && (path.Last() == "labels" || path.Last() == "annotations"):
			complaint = "has a key or a value that is not valid"
		case !isKnown:
			complaint = "has a value that is not valid"
		}

		subject := "this field "
		if len(path) == 0 {
			subject = "the object "
		}

		fault := Fault{Check: Validation, Why: "The server will refuse the object, because " + subject + complaint + "."}
		if e.Immutable {
			fault = Fault{Check: Immutability, Why: whyImmutable(w.Live)}
		}

		fault.Path = path.Named()
		fault.Involves = []object.Path{path}
		faults = append(faults, fault)
	}

	return faults
}

var (
	listIndex = regexp.MustCompile(`^\[(\d+)\]`)
	itemName  = regexp.MustCompile(`^\[name="([^"]*)"\]`)
)

// Locate reads a field's path as Kubernetes spells it. That text may hold a value. So the path has only those steps that
// are in the tree or in the schema, and ends before the first step that is in neither.
func (w Write) Locate(spelt string, tree object.Tree) (path object.Path) {
	var at any = tree

	for node := w.Schema; ; {
		spelt = strings.TrimPrefix(spelt, ".")

		if item, rest := itemAt(spelt, object.List(at)); item != nil {
			// The items of a list without keys are values.
			if len(node.Keys) == 0 {
				return path
			}

			path = diff.ItemPath(w.Schema, path, item)
			node = node.Item()
			at = item
			spelt = rest

			continue
		}

		name, rest := fieldAt(spelt, slices.Concat(slices.Collect(maps.Keys(object.Map(at))), slices.Collect(maps.Keys(node.Fields))))
		if name == "" {
			return path
		}

		path = path.Field(name)
		node, _ = node.Field(name)
		at = object.Get(at, name)
		spelt = rest
	}
}

func itemAt(spelt string, items []any) (item any, rest string) {
	if match := listIndex.FindStringSubmatch(spelt); match != nil {
		if i, err := strconv.Atoi(match[1]); err == nil && i < len(items) {
			return items[i], spelt[len(match[0]):]
		}
	}

	if match := itemName.FindStringSubmatch(spelt); match != nil {
		if i := slices.IndexFunc(items, func(item any) bool { return nameOf(item) == match[1] }); i >= 0 {
			return items[i], spelt[len(match[0]):]
		}
	}

	return nil, ""
}

// fieldAt finds the longest of the names that the text starts with. A name may have dots in it.
func fieldAt(spelt string, names []string) (longest, rest string) {
	for _, name := range names {
		for _, spelling := range []string{name, "[" + name + "]"} {
			after, starts := strings.CutPrefix(spelt, spelling)
			if starts && (after == "" || after[0] == '.' || after[0] == '[') && len(name) > len(longest) {
				longest = name
				rest = after
			}
		}
	}

	return longest, rest
}
