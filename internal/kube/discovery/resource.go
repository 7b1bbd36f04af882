package discovery

import (
	"slices"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// Resource is a listable kind, in the version in which it is read.
type Resource struct {
	kschema.GroupVersionKind
	Plural     string
	Namespaced bool
	// StoresNothing is set for a kind that is a request: it can be created, and never read back.
	StoresNothing bool
	// Versions are all the versions that serve the kind. ShortNames are the abbreviations that kubectl accepts.
	Versions, ShortNames []string
}

// KindName is KIND[.GROUP].
func (r Resource) KindName() string { return r.GroupKind().String() }

// In is the same resource in that version, if it is served in it.
func (r Resource) In(version string) Resource {
	if slices.Contains(r.Versions, version) {
		r.Version = version
	}

	return r
}

// Is reports whether a user's KIND[.GROUP] names the resource. Case is ignored, plural and short
// names count, and * matches anything.
func (r Resource) Is(pattern string) bool {
	kind, group, hasGroup := strings.Cut(strings.ToLower(pattern), ".")
	if hasGroup && !wildcard.Match(group, r.Group) {
		return false
	}

	names := append([]string{strings.ToLower(r.Kind), r.Plural}, r.ShortNames...)

	return slices.ContainsFunc(names, func(name string) bool { return wildcard.Match(kind, name) })
}
