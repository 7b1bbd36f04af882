package object

import (
	"unique"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
)

// Shared gives one copy of a text that many objects have, such as a namespace or a manager's name.
func Shared(text string) string { return unique.Make(text).Value() }

// PackedRef holds an identity and an API version in less than half the usual memory. The inventories of a hub have
// hundreds of thousands of them.
type PackedRef struct {
	kind      unique.Handle[kschema.GroupVersionKind]
	namespace unique.Handle[string]
	name      string
}

// Pack packs an identity.
func Pack(ref Ref, version string) PackedRef {
	return PackedRef{unique.Make(ref.GroupKind().WithVersion(version)), unique.Make(ref.Namespace), ref.Name}
}

// Ref is the identity.
func (p PackedRef) Ref() Ref { return NewRef(p.kind.Value().GroupKind(), p.namespace.Value(), p.name) }

// Version is the API version.
func (p PackedRef) Version() string { return p.kind.Value().Version }
