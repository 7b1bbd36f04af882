package flux

import (
	"regexp"
	"slices"
	"strings"

	kyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

// postProcessed does to manifests what the controller does before it applies them.
func (k *kustomization) postProcessed(objects []source.Object) []source.Object {
	accounts := map[object.Ref]bool{}
	for _, o := range objects {
		if o.GroupKind() == object.ServiceAccount {
			accounts[o.Ref] = true
		}
	}

	objects = slices.Clone(objects)
	for i := range objects {
		o := &objects[i]
		options := object.Declared(o.Tree)

		if k.Spec("postBuild") != nil && !noSubstitute.on(options) {
			substitute(o, object.Map(k.Spec("postBuild", "substitute")))
		}

		for _, field := range []string{"labels", "annotations"} {
			for key, v := range object.Map(k.Spec("commonMetadata", field)) {
				o.Tree = object.With(o.Tree, v, "metadata", field, key)
			}
		}

		if k.targetNamespace() != "" {
			moveTo(o, k.targetNamespace(), accounts)
		}

		// A hook's annotation means nothing to it.
		o.Hook, o.MayBeAbsent = false, skipped(options)
	}

	return objects
}

// moveTo overrides an object's namespace as kustomize does, which renames a Namespace, and
// follows service accounts into the bindings that name them.
func moveTo(o *source.Object, namespace string, accounts map[object.Ref]bool) {
	o.Namespace = namespace
	if o.GroupKind() == object.Namespace {
		o.Name = namespace
	}

	subjects := slices.Clone(object.List(o.Tree, "subjects"))
	for i, s := range subjects {
		name := object.String(s, "name")
		movesAlong := name == "default" ||
			accounts[object.NewRef(object.ServiceAccount, object.String(s, "namespace"), name)] ||
			accounts[object.NewRef(object.ServiceAccount, "", name)]

		if object.String(s, "kind") == object.ServiceAccount.Kind && movesAlong {
			subjects[i] = object.With(object.Map(s), namespace, "namespace")
			o.Tree = object.With(o.Tree, subjects, "subjects")
		}
	}
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// substitute fills in the variables that the Kustomization itself defines. Those from a Secret or
// a ConfigMap are not read.
func substitute(o *source.Object, variables object.Tree) {
	o.Tree = object.Map(object.MapLeaves(o.Tree, func(v any) any { return substituted(v, variables) }))
	o.Name = expand(o.Name, variables)
	o.Namespace = expand(o.Namespace, variables)
}

func expand(s string, variables object.Tree) string {
	return variable.ReplaceAllStringFunc(s, func(match string) string {
		value, defined := variables[match[2:len(match)-1]].(string)
		escaped := strings.Contains(s, "$"+match)

		if defined && !escaped {
			return value
		}

		return match
	})
}

func substituted(v any, variables object.Tree) any {
	s, ok := v.(string)
	if !ok || !strings.Contains(s, "${") {
		return v
	}

	expanded := expand(s, variables)
	if strings.Contains(expanded, "${") {
		return object.Opaque{}
	}

	// Flux substitutes in YAML text, so a variable that is a whole value can become a number.
	var typed object.Tree
	if variable.FindString(s) == s && kyaml.Unmarshal([]byte("value: "+expanded), &typed) == nil {
		return typed["value"]
	}

	return expanded
}
