package argo

import (
	"cmp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// settings is the data of argocd-cm, if it can be read.
func (a *application) settings(q *evidence.Inquiry) object.Tree {
	namespace := cmp.Or(object.String(a.Status("controllerNamespace")), a.Namespace)

	found, _, err := q.Optional(object.NewRef(object.ConfigMap, namespace, "argocd-cm"))
	if q.Refuse(err) || len(found) == 0 {
		return nil
	}

	return object.Map(found[0].Tree, "data")
}

// ignoresFor lists the Application's and the installation's rules that apply to a live object.
func (a *application) ignoresFor(live *object.Object, settings object.Tree) []source.Ignore {
	var ignores []source.Ignore

	for _, rule := range object.List(a.Spec("ignoreDifferences")) {
		if appliesTo(rule, live) {
			ignores = append(ignores, ignoreOf(rule, "spec.ignoreDifferences of "+a.String()))
		}
	}

	groupKind := live.Group + "_" + live.Kind
	for _, key := range []string{"all", groupKind, strings.TrimPrefix(groupKind, "_")} {
		var rule object.Tree

		text := object.String(settings, "resource.customizations.ignoreDifferences."+key)
		if text != "" && yaml.Unmarshal([]byte(text), &rule) == nil && rule != nil {
			ignores = append(ignores, ignoreOf(rule, "ignoreDifferences in argocd-cm"))
		}
	}

	return ignores
}

func appliesTo(rule any, live *object.Object) bool {
	name, namespace := object.String(rule, "name"), object.String(rule, "namespace")

	return wildcard.Match(object.String(rule, "group"), live.Group) &&
		wildcard.Match(object.String(rule, "kind"), live.Kind) &&
		(name == "" || name == live.Name) &&
		(namespace == "" || namespace == live.Namespace)
}

func ignoreOf(rule any, why string) source.Ignore {
	return source.Ignore{
		Why:         why,
		Pointers:    object.Strings(rule, "jsonPointers"),
		Expressions: object.Strings(rule, "jqPathExpressions"),
		Managers:    object.Strings(rule, "managedFieldsManagers"),
	}
}
