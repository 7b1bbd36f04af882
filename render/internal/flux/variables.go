package flux

import (
	"bytes"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/envsubst"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// variables are the variables of a Kustomization's postBuild.
type variables struct {
	values map[string]variable
	// incomplete means that there may be other variables, which were not read.
	incomplete bool
	// doubted are the sources that could not be read, or that have changed since their variables were applied.
	doubted []finding.Origin
}

func newVariables() variables { return variables{values: map[string]variable{}} }

type variable struct {
	value string
	// from is the object that defines the variable.
	from object.Ref
	// inDoubt means that a source whose variables are not known may have set the variable differently.
	inDoubt bool
}

func (v variables) any() bool { return len(v.values) > 0 || v.incomplete }

func (v variables) set(name, value string, from object.Ref) {
	v.values[name] = variable{value: strings.ReplaceAll(value, "\n", ""), from: from}
}

func (v variables) lookUp(name string) (value string, known bool) {
	found, defined := v.values[name]
	return found.value, defined && !found.inDoubt
}

// inlineVariables are the variables that the Kustomization itself defines. They outrank all others.
func (k *kustomization) inlineVariables() variables {
	inline := newVariables()
	inline.incomplete = true

	for name, value := range object.Map(k.Spec("postBuild", "substitute")) {
		inline.set(name, object.String(value), k.Ref)
	}

	return inline
}

// allVariables also reads substituteFrom. If a source may not be read, its variables stay unknown. So they do if the
// source's data has been written after appliedAt, unless that time is zero.
func (k *kustomization) allVariables(look *lookup.Lookup, appliedAt time.Time) variables {
	all := newVariables()

	for _, from := range object.List(k.Spec("postBuild", "substituteFrom")) {
		ref := object.Ref{Kind: object.String(from, "kind"), Namespace: k.Namespace, Name: object.String(from, "name")}
		found, err := look.Optional(ref)

		mayLack := object.Bool(from, "optional")
		if look.DoWithout(err) || len(found) == 0 && !mayLack {
			all.doubt(ref)
		}

		for _, o := range found {
			all.add(o)

			if !appliedAt.IsZero() && dataWrittenAt(o).After(appliedAt) {
				all.doubt(ref)
			}
		}
	}

	maps.Copy(all.values, k.inlineVariables().values)

	return all
}

// doubt allows for a source whose variables are not known.
func (v *variables) doubt(from object.Ref) {
	v.incomplete = true
	v.doubted = append(v.doubted, finding.Origin{Ref: from})

	for name, earlier := range v.values {
		earlier.inDoubt = true
		v.values[name] = earlier
	}
}

func (v *variables) add(from *object.Object) {
	isSecret := from.GroupKind() == object.Secret

	for name, data := range object.Map(from.Tree, "data") {
		value := object.String(data)
		if isSecret {
			decoded, _ := base64.StdEncoding.DecodeString(value)
			value = string(decoded)
		}

		v.set(name, value, from.Ref)

		// A merge may give a Secret a value that is encrypted.
		if object.HasOpaque(data) {
			v.values[name] = variable{from: from.Ref, inDoubt: true}
		}
	}
}

func (v variables) fromSecret() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(v.values)), func(one variable) bool { return one.from.GroupKind() == object.Secret })
}

// dataWrittenAt is the last time at which a ConfigMap's or a Secret's data may have been written.
func dataWrittenAt(o *object.Object) (at time.Time) {
	for _, e := range o.Entries {
		if bytes.Contains(e.Fields, []byte(`"f:data"`)) || bytes.Contains(e.Fields, []byte(`"f:stringData"`)) {
			at = later(at, e.Time)
		}
	}

	return at
}

// unknown stands in the YAML text for a value that needs a variable which was not read.
const unknown = "driftaudit-unknown-value"

// substituteIn substitutes the variables in the objects.
func (v variables) substituteIn(objects []source.Object) (err error) {
	for i, o := range objects {
		if noSubstitute.on(object.Declared(o.Tree)) {
			continue
		}

		if objects[i], err = v.substituted(o); err != nil {
			return refusal.New(report.ReasonUnreadable,
				"The variables in a %s cannot be substituted. Run flux build to see the reason, which may quote values.", o.Kind)
		}
	}

	return nil
}

// substituted works on YAML text, as the controller does, so that a variable can become a number.
func (v variables) substituted(o source.Object) (source.Object, error) {
	text, err := yaml.Marshal(v.withoutUnknown(o.Tree, &o.Approximate))
	if err != nil {
		return o, err
	}

	expanded, err := envsubst.Eval(string(text), func(name string) (string, bool) {
		// A variable that is not defined is empty.
		value, _ := v.lookUp(name)
		return value, true
	})
	if err != nil {
		return o, err
	}

	var tree object.Tree
	if err := kyaml.Unmarshal([]byte(expanded), &tree); err != nil {
		return o, err
	}

	o.Tree = object.Map(object.MapLeaves(tree, func(leaf any) any {
		if leaf == unknown {
			return object.Opaque{}
		}

		return leaf
	}))

	// A name that is not known keeps its variable.
	for field, name := range map[string]*string{"name": &o.Name, "namespace": &o.Namespace} {
		if known, isKnown := object.Get(o.Tree, "metadata", field).(string); isKnown {
			*name = known
		}
	}

	return o, nil
}

// withoutUnknown replaces each value that needs an unknown variable. A key that needs one is dropped, and that makes
// the tree approximate.
func (v variables) withoutUnknown(node any, approximate *bool) any {
	switch node := node.(type) {
	case object.Tree:
		known := object.Tree{}

		for key, item := range node {
			if v.needsUnknown(key) {
				*approximate = true
			} else {
				known[key] = v.withoutUnknown(item, approximate)
			}
		}

		return known

	case []any:
		known := make([]any, len(node))
		for i, item := range node {
			known[i] = v.withoutUnknown(item, approximate)
		}

		return known

	case string:
		if v.needsUnknown(node) {
			return unknown
		}
	}

	return node
}

func (v variables) needsUnknown(text string) bool {
	if !strings.Contains(text, "${") {
		return false
	}

	lacks := false
	_, err := envsubst.Eval(text, func(name string) (string, bool) {
		found, isDefined := v.values[name]
		lacks = lacks || found.inDoubt || !isDefined && v.incomplete

		return found.value, true
	})

	return lacks || err != nil && v.incomplete
}
