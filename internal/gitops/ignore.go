package gitops

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/labels"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// Ignore is what a user has told the controller to overlook in one object.
type Ignore struct {
	// Why names the setting.
	Why string
	// All covers the whole object.
	All                             bool
	Pointers, Expressions, Managers []string
}

// Ignores lists the rules that apply to a live object. settings is the data of argocd-cm.
func (t *Target) Ignores(live *object.Object, declared, settings object.Tree) []Ignore {
	if t.IsArgo() {
		return t.argoIgnores(live, settings)
	}
	const optOut = "helm.toolkit.fluxcd.io/driftDetection"
	why, rules := "spec.ignore", t.Spec("ignore")
	if t.GroupKind() == HelmRelease {
		why, rules = "spec.driftDetection.ignore", t.Spec("driftDetection", "ignore")
		if fluxOption(live.Meta, optOut, "disabled") || fluxOption(metaOf(declared), optOut, "disabled") {
			return []Ignore{{Why: "the object's " + optOut + " opt-out", All: true}}
		}
	} else if t.Method(live.Meta) == source.Untouched {
		return []Ignore{{Why: "the object's own opt-out under " + strings.TrimSuffix(fluxPrefix, "/"), All: true}}
	}
	var ignores []Ignore
	for _, rule := range object.List(rules) {
		if paths := texts(object.Get(rule, "paths")); selects(object.Get(rule, "target"), live) {
			ignores = append(ignores, Ignore{Why: why + " of " + t.String(), All: slices.Contains(paths, ""), Pointers: paths})
		}
	}
	return ignores
}

// metaOf reads the labels and annotations of a declared object.
func metaOf(tree object.Tree) *object.Meta {
	strs := func(field string) map[string]string {
		out := map[string]string{}
		for key, v := range object.Map(tree, "metadata", field) {
			out[key] = object.String(v)
		}
		return out
	}
	return &object.Meta{Labels: strs("labels"), Annotations: strs("annotations")}
}

func texts(v any) (list []string) {
	for _, item := range object.List(v) {
		if s, ok := item.(string); ok {
			list = append(list, s)
		}
	}
	return list
}

// selects evaluates a kustomize selector. One that does not parse selects nothing.
func selects(selector any, live *object.Object) bool {
	for field, have := range map[string]string{"group": live.Group, "version": live.Version, "kind": live.Kind, "name": live.Name, "namespace": live.Namespace} {
		if pattern := object.String(selector, field); pattern != "" {
			if ok, _ := regexp.MatchString("^(?:"+pattern+")$", have); !ok {
				return false
			}
		}
	}
	for field, have := range map[string]labels.Set{"labelSelector": live.Labels, "annotationSelector": live.Annotations} {
		if parsed, err := labels.Parse(object.String(selector, field)); err != nil || !parsed.Matches(have) {
			return false
		}
	}
	return true
}

func (t *Target) argoIgnores(live *object.Object, settings object.Tree) []Ignore {
	var ignores []Ignore
	add := func(why string, rule any) {
		ignores = append(ignores, Ignore{
			Why: why, Pointers: texts(object.Get(rule, "jsonPointers")), Expressions: texts(object.Get(rule, "jqPathExpressions")),
			Managers: texts(object.Get(rule, "managedFieldsManagers")),
		})
	}
	for _, rule := range object.List(t.Spec("ignoreDifferences")) {
		name, namespace := object.String(rule, "name"), object.String(rule, "namespace")
		if wildcard.Match(object.String(rule, "group"), live.Group) && wildcard.Match(object.String(rule, "kind"), live.Kind) &&
			(name == "" || name == live.Name) && (namespace == "" || namespace == live.Namespace) {
			add("spec.ignoreDifferences of "+t.String(), rule)
		}
	}
	for _, key := range []string{"all", live.Group + "_" + live.Kind, strings.TrimPrefix(live.Group+"_"+live.Kind, "_")} {
		var rule object.Tree
		if yaml.Unmarshal([]byte(object.String(settings, "resource.customizations.ignoreDifferences."+key)), &rule) == nil && rule != nil {
			add("ignoreDifferences in argocd-cm", rule)
		}
	}
	return ignores
}

// jqTimeout is Argo CD's own limit on one expression.
const jqTimeout = time.Second

// Without is a copy of the tree less the ignored paths. A rule that does not parse or apply
// removes nothing, so the difference stays a finding.
func (g Ignore) Without(tree object.Tree) object.Tree {
	const opaque = "\x00opaque"
	data, err := json.Marshal(object.MapLeaves(tree, func(v any) any {
		if v == (object.Opaque{}) {
			return opaque
		}
		return v
	}))
	if err != nil {
		return tree
	}
	for _, pointer := range g.Pointers {
		data = removePointer(data, pointer)
	}
	for _, expression := range g.Expressions {
		data = removeExpression(data, expression)
	}
	var out object.Tree
	if kjson.Unmarshal(data, &out) != nil {
		return tree
	}
	return object.Map(object.MapLeaves(out, func(v any) any {
		if v == opaque {
			return object.Opaque{}
		}
		return v
	}))
}

func removePointer(data []byte, pointer string) []byte {
	spec, _ := json.Marshal([]map[string]string{{"op": "remove", "path": pointer}})
	if patch, err := jsonpatch.DecodePatch(spec); err == nil && pointer != "" {
		if without, err := patch.Apply(data); err == nil {
			return without
		}
	}
	return data
}

func removeExpression(data []byte, expression string) []byte {
	var v any
	query, err := gojq.Parse("del(" + expression + ")")
	if err != nil || json.Unmarshal(data, &v) != nil {
		return data
	}
	ctx, cancel := context.WithTimeout(context.Background(), jqTimeout)
	defer cancel()
	v, _ = query.RunWithContext(ctx, v).Next()
	if without, err := json.Marshal(v); err == nil && object.Map(v) != nil {
		return without
	}
	return data
}
