package upgrade

import (
	"maps"
	"slices"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

// mergeType describes a kind in the terms of server-side apply. It lets through the fields that it does not know.
// For a kind with no schema, the live object's ownership shows which lists have keys and which values are atomic.
func mergeType(root *schema.Node, own object.Ownership) typed.ParseableType {
	if root.Form == schema.Unknown {
		root = withOwnedFields(root, own)
	}
	b := &typeBuilder{names: map[*schema.Node]*string{}, types: slices.Clone(typed.DeducedParseableType.Schema.Types)}
	ref := b.refTo(root)

	return typed.ParseableType{TypeRef: ref, Schema: &smd.Schema{Types: b.types}}
}

type typeBuilder struct {
	// names holds the types so far, since a schema can contain itself.
	names map[*schema.Node]*string
	types []smd.TypeDef
}

func (b *typeBuilder) refTo(n *schema.Node) smd.TypeRef {
	if n == ownedWhole {
		return smd.TypeRef{NamedType: new("__untyped_atomic_")}
	}

	if n.Form != schema.Struct && n.Form != schema.Map && n.Form != schema.List {
		return typed.DeducedParseableType.TypeRef
	}

	if b.names[n] == nil {
		b.names[n] = new(strconv.Itoa(len(b.names)))

		atom := b.atomOf(n)
		b.types = append(b.types, smd.TypeDef{Name: *b.names[n], Atom: atom})
	}

	return smd.TypeRef{NamedType: b.names[n]}
}

func (b *typeBuilder) atomOf(n *schema.Node) smd.Atom {
	if n.Form == schema.List {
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

// ownedWhole describes a field that is owned as a whole, in a kind that has no schema.
var ownedWhole = &schema.Node{Form: schema.Unknown, Atomic: true}

// withOwnedFields describes a kind with no schema by what the managers of one object own.
func withOwnedFields(root *schema.Node, own object.Ownership) *schema.Node {
	all := object.NewSet()
	for _, h := range own {
		all = all.Union(h.Set)
	}

	described := &schema.Node{Form: schema.Struct, Fields: schemaOfOwned(all).Fields}
	maps.DeleteFunc(described.Fields, func(_ string, field *schema.Node) bool { return field == ownedWhole })
	maps.Copy(described.Fields, root.Fields)

	return described
}

// schemaOfOwned describes a value by the fields, items or members that are owned below it.
func schemaOfOwned(owned *fieldpath.Set) *schema.Node {
	node := &schema.Node{Form: schema.Struct, Fields: map[string]*schema.Node{}}
	inItems := object.NewSet()

	for e := range owned.Members.All() {
		if e.FieldName != nil {
			node.Fields[*e.FieldName] = ownedWhole
		} else if e.Value != nil {
			return &schema.Node{Form: schema.List, Set: true}
		}
	}

	for e := range owned.Children.All() {
		below, _ := owned.Children.Get(e)

		if e.FieldName != nil {
			node.Fields[*e.FieldName] = schemaOfOwned(below)
		} else if e.Key != nil {
			node.Keys = object.KeyNames(e)
			inItems = inItems.Union(below)
		}
	}

	if node.Keys != nil {
		return &schema.Node{Form: schema.List, Keys: node.Keys, Elem: schemaOfOwned(inItems)}
	}

	return node
}
