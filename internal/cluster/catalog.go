package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// Resource is a listable kind, in the version in which it is read.
type Resource struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// Versions are all that serve it, and ShortNames what kubectl would also take for it.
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
	kind, group, grouped := strings.Cut(strings.ToLower(pattern), ".")
	names := append([]string{strings.ToLower(r.Kind), r.Plural}, r.ShortNames...)
	return (!grouped || wildcard.Match(group, r.Group)) && slices.ContainsFunc(names, func(name string) bool { return wildcard.Match(kind, name) })
}

// Catalog is what a cluster serves.
type Catalog struct {
	// Resources are sorted by name.
	Resources []Resource
	// Broken are the API groups whose kinds could not be discovered.
	Broken []string
	// Dump is set for a cluster read from dumps, where a kind that is absent may yet be served.
	Dump bool
	// Taken is the time of a dump's newest write, which stands for the present in it.
	Taken time.Time

	index      map[object.Kind]int
	unlistable map[object.Kind]bool
	namespaces map[string]bool
}

func (c *Catalog) add(r Resource) {
	if c.index == nil {
		c.index = map[object.Kind]int{}
	}
	i, known := c.index[r.GroupKind()]
	if !known {
		i, c.index[r.GroupKind()] = len(c.Resources), len(c.Resources)
		c.Resources = append(c.Resources, r)
	}
	if versions := &c.Resources[i].Versions; !slices.Contains(*versions, r.Version) {
		*versions = append(*versions, r.Version)
	}
}

func (c *Catalog) sort() {
	slices.SortFunc(c.Resources, func(a, b Resource) int { return cmp.Compare(a.KindName(), b.KindName()) })
	for i, r := range c.Resources {
		c.index[r.GroupKind()] = i
	}
	slices.Sort(c.Broken)
	c.Broken = slices.Compact(c.Broken)
}

// Find gives the resource of a kind, in its preferred version.
func (c *Catalog) Find(kind object.Kind) (Resource, bool) {
	i, ok := c.index[kind]
	if !ok {
		return Resource{}, false
	}
	return c.Resources[i], true
}

// KnownAbsent reports whether a kind that Find lacks is certainly not served.
func (c *Catalog) KnownAbsent(kind object.Kind) bool {
	_, found := c.index[kind]
	return !found && !c.Dump && !c.unlistable[kind] && !slices.Contains(c.Broken, kind.Group)
}

// Covers reports whether a namespace can be seen at all. A dump may have been taken of others only.
func (c *Catalog) Covers(namespace string) bool {
	return !c.Dump || namespace == "" || c.namespaces[namespace]
}

// Where the kinds of the removed "extensions" group went.
var moved = map[string]string{
	"Deployment": "apps", "DaemonSet": "apps", "ReplicaSet": "apps", "Ingress": "networking.k8s.io", "NetworkPolicy": "networking.k8s.io",
}

// Place gives a declared object the identity under which the server keeps it: no namespace at
// cluster scope, and the default one where a namespaced object names none.
func (c *Catalog) Place(ref object.Ref, namespace string) object.Ref {
	if group, ok := moved[ref.Kind]; ok && ref.Group == "extensions" {
		ref.Group = group
	}
	if r, ok := c.Find(ref.GroupKind()); ok && !r.Namespaced {
		ref.Namespace = ""
	} else if ref.Namespace == "" {
		ref.Namespace = namespace
	}
	return ref
}
