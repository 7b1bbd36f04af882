package upgrade

import (
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/object"
)

// invalid finds the faults that merging two valid objects can give. The server checks much more.
func invalid(kind object.Kind, tree object.Tree) []Fault {
	v := &validation{tree: tree}

	if at := object.PodSpecPath(kind); at != nil {
		v.pod(kind, object.NewPath(at...))
		v.workload()
	}

	switch kind {
	case object.Service:
		v.service()
	case object.HPA:
		v.check(!exceeds(v.at("spec", "minReplicas"), v.at("spec", "maxReplicas")), object.NewPath("spec", "minReplicas"), "more than maxReplicas")
	case object.ConfigMap:
		for key := range object.Map(tree, "binaryData") {
			v.check(v.at("data", key) == nil, object.NewPath("data", key), "the same key in binaryData")
		}
	}

	if kind.Kind == "PodDisruptionBudget" {
		v.atMostOne(object.NewPath("spec"), "minAvailable", "maxUnavailable")
	}

	return v.faults
}

type validation struct {
	tree   object.Tree
	faults []Fault
}

func (v *validation) at(fields ...string) any { return object.Get(v.tree, fields...) }

// check files a fault unless ok. has says what the field would have.
func (v *validation) check(ok bool, path object.Path, has string) {
	if !ok {
		why := "The server refuses the result, in which this has " + has + "; undo the edit here first, or change the source to fit it."
		v.faults = append(v.faults, Fault{Path: path, Why: why})
	}
}

func present(block any, fields ...string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return object.Get(block, field) == nil || object.Get(block, field) == "" })
}

func (v *validation) atMostOne(path object.Path, fields ...string) {
	set := present(path.In(v.tree), fields...)
	v.check(len(set) < 2, path, "both "+strings.Join(set, " and "))
}

func (v *validation) exactlyOne(path object.Path, fields ...string) {
	v.atMostOne(path, fields...)

	block := path.In(v.tree)
	v.check(block == nil || len(present(block, fields...)) > 0, path, "none of "+strings.Join(fields, ", "))
}

// named lists the paths to the items of a list that is keyed by name.
func (v *validation) named(list object.Path) []object.Path {
	var paths []object.Path
	for _, item := range object.List(list.In(v.tree)) {
		paths = append(paths, list.Item(object.Tree{"name": object.String(item, "name")}))
	}

	return paths
}

func (v *validation) distinct(list object.Path, field string, items []any) {
	seen := map[any]bool{}

	for _, item := range items {
		name := object.String(item, field)
		v.check(name == "" || !seen[name], list, "one "+field+" twice")
		seen[name] = true
	}
}

func exceeds(a, b any) bool {
	x, okA := diff.ParseQuantity(a)
	y, okB := diff.ParseQuantity(b)

	return okA && okB && x.Cmp(y) > 0
}

func (v *validation) workload() {
	selector := object.NewPath("spec", "selector")
	for key, value := range object.Map(selector.In(v.tree), "matchLabels") {
		v.check(v.at("spec", "template", "metadata", "labels", key) == value, selector, "a label that the pod template lacks")
	}

	strategy := v.at("spec", "strategy")
	rolls := object.Get(strategy, "rollingUpdate") != nil
	v.check(!rolls || object.Get(strategy, "type") != "Recreate", object.NewPath("spec", "strategy"), "rollingUpdate beside the type Recreate")

	strategy = v.at("spec", "updateStrategy")
	hasPartition := object.Get(strategy, "rollingUpdate", "partition") != nil
	v.check(!hasPartition || object.Get(strategy, "type") != "OnDelete", object.NewPath("spec", "updateStrategy"), "rollingUpdate beside the type OnDelete")
}

func (v *validation) pod(kind object.Kind, spec object.Path) {
	volumes := map[string]bool{}

	for _, volume := range v.named(spec.Field("volumes")) {
		volumes[volume.Key()] = true
		v.atMostOne(volume, volumeSources...)
	}

	for _, claim := range object.List(v.tree, "spec", "volumeClaimTemplates") {
		volumes[object.String(claim, "metadata", "name")] = true
	}

	pod := spec.In(v.tree)
	v.distinct(spec.Field("containers"), "name", slices.Concat(object.List(pod, "containers"), object.List(pod, "initContainers")))

	for _, c := range object.Containers(kind, v.tree) {
		v.container(c)

		// A StatefulSet's mounts are checked only when its pods are made.
		for _, mount := range object.List(c.Tree, "volumeMounts") {
			at := c.Path.Field("volumeMounts").Item(object.Tree{"mountPath": object.String(mount, "mountPath")})
			v.check(volumes[object.String(mount, "name")] || kind == object.StatefulSet, at, "no volume")
		}
	}
}

func (v *validation) container(c object.Container) {
	v.check(c.Tree["image"] != nil, c.Path, "no image")
	v.distinct(c.Path.Field("ports"), "name", object.List(c.Tree, "ports"))

	for _, variable := range v.named(c.Path.Field("env")) {
		v.atMostOne(variable, "value", "valueFrom")
		v.exactlyOne(variable.Field("valueFrom"), valueSources...)
	}

	for _, handler := range [][]string{{"livenessProbe"}, {"readinessProbe"}, {"startupProbe"}, {"lifecycle", "postStart"}, {"lifecycle", "preStop"}} {
		v.exactlyOne(c.Path.Field(handler...), handlers...)
	}

	for name, request := range object.Map(c.Tree, "resources", "requests") {
		v.check(!exceeds(request, object.Get(c.Tree, "resources", "limits", name)), c.Path.Field("resources", "requests", name), "more than its limit")
	}
}

func (v *validation) service() {
	path := object.NewPath("spec", "ports")
	ports := object.List(path.In(v.tree))

	v.distinct(path, "name", ports)

	isUnnamed := func(port any) bool { return object.String(port, "name") == "" }
	v.check(len(ports) < 2 || !slices.ContainsFunc(ports, isUnnamed), path, "several ports, and one with no name")
}
