package upgrade

import (
	"slices"
	"strconv"

	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/driftaudit/driftaudit/internal/shape"
)

// mergeType describes a kind in the terms of server-side apply. It lets through the fields that it does not know.
func mergeType(root *shape.Node) typed.ParseableType {
	b := &typeBuilder{names: map[*shape.Node]*string{}, types: slices.Clone(typed.DeducedParseableType.Schema.Types)}
	ref := b.refTo(root)

	return typed.ParseableType{TypeRef: ref, Schema: &smd.Schema{Types: b.types}}
}

type typeBuilder struct {
	// names holds the types so far, since a schema can contain itself.
	names map[*shape.Node]*string
	types []smd.TypeDef
}

func (b *typeBuilder) refTo(n *shape.Node) smd.TypeRef {
	if n.Form != shape.Struct && n.Form != shape.Map && n.Form != shape.List {
		return typed.DeducedParseableType.TypeRef
	}

	if b.names[n] == nil {
		b.names[n] = new(strconv.Itoa(len(b.names)))

		atom := b.atomOf(n)
		b.types = append(b.types, smd.TypeDef{Name: *b.names[n], Atom: atom})
	}

	return smd.TypeRef{NamedType: b.names[n]}
}

func (b *typeBuilder) atomOf(n *shape.Node) smd.Atom {
	if n.Form == shape.List {
		list := &smd.List{ElementType: b.refTo(n.Item()), ElementRelationship: smd.Atomic, Keys: n.Keys}
		if n.Set || len(n.Keys) > 0 {
			list.ElementRelationship = smd.Associative
		}

		return smd.Atom{List: list}
	}

	fields := &smd.Map{ElementType: b.refTo(n.Item())}
	if n.Atomic {
		fields.ElementRelationship = smd.Atomic
	}

	for name, field := range n.Fields {
		// A default stands in for a list's key that is left out.
		fields.Fields = append(fields.Fields, smd.StructField{Name: name, Type: b.refTo(field), Default: field.Default.For("", nil)})
	}

	return smd.Atom{Map: fields}
}
