package gitops

import (
	"regexp"
	"slices"
	"strings"

	kyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

// Rendered does to manifests what the target's controller does before it applies them.
// place gives an object its scope, and a namespace if it needs one.
func (t *Target) Rendered(objects []source.Object, place func(object.Ref, string) object.Ref) []source.Object {
	objects = slices.Clone(objects)
	override := ""
	if !t.IsArgo() {
		override = t.Destination()
	}
	accounts := map[[2]string]bool{}
	for _, o := range objects {
		if o.Kind == "ServiceAccount" {
			accounts[[2]string{o.Namespace, o.Name}] = true
		}
	}
	for i := range objects {
		o := &objects[i]
		meta := metaOf(o.Tree)
		if t.Spec("postBuild") != nil && !fluxOption(meta, fluxPrefix+"substitute", "disabled") {
			variables := object.Map(t.Spec("postBuild", "substitute"))
			o.Tree = object.Map(object.MapLeaves(o.Tree, func(v any) any { return substituted(v, variables) }))
			o.Name, o.Namespace = expand(o.Name, variables), expand(o.Namespace, variables)
		}
		for _, field := range []string{"labels", "annotations"} {
			for key, v := range object.Map(t.Spec("commonMetadata", field)) {
				o.Tree = object.With(o.Tree, v, "metadata", field, key)
			}
		}
		if override != "" {
			moveTo(o, override, accounts)
		}
		namespace := t.Destination()
		if namespace == "" {
			namespace = "default"
		}
		o.Ref, o.MayBeAbsent = place(o.Ref, namespace), o.MayBeAbsent || !t.IsArgo() && fluxSkips(meta) != ""
	}
	return objects
}

// moveTo overrides an object's namespace as kustomize does, which renames a Namespace, and
// follows service accounts into the bindings that name them.
func moveTo(o *source.Object, namespace string, accounts map[[2]string]bool) {
	if o.Namespace = namespace; o.GroupKind() == object.Namespace {
		o.Name = namespace
	}
	subjects := slices.Clone(object.List(o.Tree, "subjects"))
	for i, s := range subjects {
		name := object.String(s, "name")
		if object.String(s, "kind") == "ServiceAccount" && (name == "default" || accounts[[2]string{object.String(s, "namespace"), name}] || accounts[[2]string{"", name}]) {
			subjects[i] = object.With(object.Map(s), namespace, "namespace")
			o.Tree = object.With(o.Tree, subjects, "subjects")
		}
	}
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// Unresolved reports whether a text still holds a postBuild variable.
func Unresolved(s string) bool { return strings.Contains(s, "${") }

// expand fills in the variables that the target itself defines. Those from a Secret or a
// ConfigMap are not read.
func expand(s string, variables object.Tree) string {
	return variable.ReplaceAllStringFunc(s, func(match string) string {
		if value, ok := variables[match[2:len(match)-1]].(string); ok && !strings.Contains(s, "$"+match) {
			return value
		}
		return match
	})
}

func substituted(v any, variables object.Tree) any {
	s, ok := v.(string)
	if !ok || !Unresolved(s) {
		return v
	}
	expanded := expand(s, variables)
	if Unresolved(expanded) {
		return object.Opaque{}
	}
	// Flux substitutes in YAML text, so a variable that is a whole value can become a number.
	var typed object.Tree
	if variable.FindString(s) == s && kyaml.Unmarshal([]byte("value: "+expanded), &typed) == nil {
		return typed["value"]
	}
	return expanded
}
