package workload

import (
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// envSource is one member of an envFrom list.
type envSource struct {
	object.Ref
	prefix string
}

func envSourceOf(namespace string, member any) envSource {
	kind := object.ConfigMap
	name := object.String(member, "configMapRef", "name")
	if name == "" {
		kind = object.Secret
		name = object.String(member, "secretRef", "name")
	}

	return envSource{object.NewRef(kind, namespace, name), object.String(member, "prefix")}
}

// rivals gives the declared envFrom sources of the container that has a live-only variable or source. If the difference
// is itself a source, self is that source.
func rivals(in diff.Input, d diff.Difference) (declared []envSource, self *envSource) {
	var container object.Path
	switch {
	case d.Change != diff.LiveOnly:
		return nil, nil
	case d.Path.IsItemOf("env"):
		container = d.Path.Parent().Parent()
	case d.Path.Last() == "envFrom":
		container = d.Path.Parent()
		self = new(envSourceOf(in.Live.Namespace, d.Live))
	default:
		return nil, nil
	}

	for _, member := range object.List(container.In(in.Desired), "envFrom") {
		if s := envSourceOf(in.Live.Namespace, member); s.Name != "" {
			declared = append(declared, s)
		}
	}

	return declared, self
}

// ShadowNeeds lists the objects whose keys Shadows needs.
func ShadowNeeds(in diff.Input, d diff.Difference) []object.Ref {
	declared, self := rivals(in, d)

	var refs []object.Ref
	for _, s := range declared {
		refs = append(refs, s.Ref)
	}

	if self != nil && len(refs) > 0 {
		refs = append(refs, self.Ref)
	}

	return refs
}

// Shadows names the declared envFrom source that sets the same variable as a live-only variable or source, or gives "".
// Letter case is ignored.
func Shadows(in diff.Input, d diff.Difference, keys map[object.Ref][]string) string {
	declared, self := rivals(in, d)
	if len(declared) == 0 {
		return ""
	}
	variables := func(s envSource) []string {
		var names []string
		for _, key := range keys[s.Ref] {
			names = append(names, s.prefix+key)
		}

		return names
	}

	names := []string{d.Path.Key()}
	if self != nil {
		names = append(variables(*self), self.Name)
	}
	// If several sources have the same key, the last source wins.
	for _, s := range slices.Backward(declared) {
		for _, variable := range variables(s) {
			if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, variable) }) {
				return s.String()
			}
		}
	}

	return ""
}
