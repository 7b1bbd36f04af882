package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	kvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

// A block may have only one field from each of these lists.
var (
	valueSources  = []string{"configMapKeyRef", "secretKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef"}
	handlers      = []string{"exec", "httpGet", "tcpSocket", "grpc", "sleep"}
	volumeSources = []string{
		"configMap", "secret", "emptyDir", "hostPath", "persistentVolumeClaim", "projected", "downwardAPI", "csi", "nfs", "ephemeral", "image",
	}
)

// invalid checks a built-in kind. The code that validates those kinds is in no library. So these rules cover the values that
// the server's schema lists, and the faults that merging two valid objects can give. The server checks much more.
func (w Write) invalid(tree object.Tree) []Fault {
	// The server checks a custom resource only against its schema, even if the resource has a pod template.
	if w.Schema.Custom {
		return nil
	}

	kind := w.GVK.GroupKind()
	root := block{value: tree}
	v := &validation{schema: w.Schema}

	if w.Served != nil {
		v.enums(w.Served, root)
	}

	if at := object.PodSpecPath(kind); at != nil {
		v.pod(kind, root, root.field(at...))
		v.workload(root.field("spec"))
	}

	switch kind {
	case object.Service:
		v.servicePorts(root.field("spec", "ports"))
		v.serviceType(root.field("spec"), w.Live)
	case object.HPA:
		v.notAbove(root.field("spec", "minReplicas"), root.field("spec", "maxReplicas"), "more than maxReplicas")
	case object.Secret:
		v.keys(root.field("data"), root.field("stringData"))
	case object.ConfigMap:
		v.keys(root.field("data"), root.field("binaryData"))

		for key := range object.Map(tree, "binaryData") {
			text := root.field("data", key)
			v.check(text.value == nil, "the same key in binaryData", text, root.field("binaryData", key))
		}
	case object.Kind{Group: "policy", Kind: "PodDisruptionBudget"}:
		v.atMostOne(root.field("spec"), "minAvailable", "maxUnavailable")
	}

	return v.faults
}

// block is a value of the object that is validated, and the path to it. The value is nil if it is absent.
type block struct {
	path  object.Path
	value any
}

func (b block) field(names ...string) block {
	return block{b.path.Field(names...), object.Get(b.value, names...)}
}

func (b block) text(field string) string { return object.String(b.value, field) }

// present lists those of the fields that are set.
func (b block) present(fields []string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool {
		value := object.Get(b.value, field)
		return value == nil || value == ""
	})
}

type validation struct {
	schema *schema.Node
	faults []Fault
}

// items lists the items of a keyed list.
func (v *validation) items(list block) []block {
	var items []block
	for _, item := range object.List(list.value) {
		items = append(items, block{diff.ItemPath(v.schema, list.path, item), item})
	}

	return items
}

// check files a fault at a block unless ok is true. has says what is wrong with the block. The fault involves that
// block and the other blocks.
func (v *validation) check(ok bool, has string, at block, others ...block) {
	if !ok {
		v.fail(has, at, append(others, at))
	}
}

func (v *validation) fail(has string, at block, involved []block) {
	why := "The server will refuse the object, because after the deploy this field has " + has + "."
	fault := Fault{Check: Validation, Path: at.path.Named(), Why: why}

	for _, b := range involved {
		fault.Involves = append(fault.Involves, b.path)
	}

	v.faults = append(v.faults, fault)
}

func (v *validation) atMostOne(b block, fields ...string) {
	set := b.present(fields)
	if len(set) < 2 {
		return
	}

	involved := make([]block, len(set))
	for i, field := range set {
		involved[i] = b.field(field)
	}

	v.fail("both "+strings.Join(set, " and "), b, involved)
}

func (v *validation) exactlyOne(b block, fields ...string) {
	if b.value != nil {
		v.atMostOne(b, fields...)
		v.check(len(b.present(fields)) > 0, "none of "+strings.Join(fields, ", "), b)
	}
}

// distinctNames checks that no two of the items have the same name. The fault is filed at the list.
func (v *validation) distinctNames(list block, items []block) {
	named := map[string]block{}

	for _, item := range items {
		name := item.text("name")
		if other, isTaken := named[name]; isTaken && name != "" {
			v.fail("one name twice", list, []block{other.field("name"), item.field("name")})
		}

		named[name] = item
	}
}

// keys checks the keys of a ConfigMap or a Secret. The fault does not name a bad key, because such a key may be a misplaced value.
func (v *validation) keys(blocks ...block) {
	isBad := func(key string) bool { return len(kvalidation.IsConfigMapKey(key)) > 0 }

	for _, b := range blocks {
		v.check(!slices.ContainsFunc(slices.Collect(maps.Keys(object.Map(b.value))), isBad),
			"a key with other characters than letters, digits, '-', '_' and '.'", b)
	}
}

func (v *validation) notAbove(amount, limit block, has string) {
	x, okAmount := diff.ParseQuantity(amount.value)
	y, okLimit := diff.ParseQuantity(limit.value)

	v.check(!okAmount || !okLimit || x.Cmp(y) <= 0, has, amount, limit)
}

func (v *validation) workload(spec block) {
	selector := spec.field("selector")
	for key, value := range object.Map(selector.value, "matchLabels") {
		label := spec.field("template", "metadata", "labels", key)
		v.check(label.value == value, "a label that the pod template lacks", selector, label)
	}

	strategy := spec.field("strategy")
	v.strategy(strategy, "Recreate", strategy.field("rollingUpdate"))

	strategy = spec.field("updateStrategy")
	v.strategy(strategy, "OnDelete", strategy.field("rollingUpdate", "partition"))
}

// strategy checks that a strategy of that type has no setting for a rolling update.
func (v *validation) strategy(strategy block, sort string, setting block) {
	if setting.value == nil || strategy.text("type") != sort {
		return
	}

	v.fail("both rollingUpdate and the type "+sort, strategy, []block{strategy.field("type"), setting})

	// The server would fill rollingUpdate in again, unless the same write changes the type.
	v.faults[len(v.faults)-1].Remedy = fmt.Sprintf("The server filled rollingUpdate in as a default, and the upgrade does not remove it. "+
		`First run kubectl patch on the object, with --type merge -p '{"spec":{%q:{"type":%q,"rollingUpdate":null}}}'.`,
		strategy.path.Last(), sort)
}

// enums checks each text against the values that the server's schema allows. An empty text gets the default.
func (v *validation) enums(node *schema.Node, b block) {
	if text := object.String(b.value); text != "" && node.Enum != nil {
		v.check(slices.Contains(node.Enum, text), "a value that is not one of "+strings.Join(node.Enum, ", "), b)
	}

	if node.Form == schema.Ignored {
		return
	}

	for _, name := range slices.Sorted(maps.Keys(object.Map(b.value))) {
		field, _ := node.Field(name)
		v.enums(field, b.field(name))
	}

	for _, item := range v.items(b) {
		v.enums(node.Item(), item)
	}
}

func (v *validation) pod(kind object.Kind, root, spec block) {
	volumes := map[string]bool{}

	for _, volume := range v.items(spec.field("volumes")) {
		volumes[volume.text("name")] = true
		v.atMostOne(volume, volumeSources...)
	}

	for _, claim := range object.List(root.value, "spec", "volumeClaimTemplates") {
		volumes[object.String(claim, "metadata", "name")] = true
	}

	containers := slices.Concat(v.items(spec.field("containers")), v.items(spec.field("initContainers")))
	v.distinctNames(spec.field("containers"), containers)

	for _, container := range containers {
		v.container(container)

		// A StatefulSet's mounts are checked only when its pods are made.
		for _, mount := range v.items(container.field("volumeMounts")) {
			volume := block{path: spec.path.Field("volumes").Item(object.Tree{"name": mount.text("name")})}
			v.check(volumes[mount.text("name")] || kind == object.StatefulSet, "no volume", mount, volume)
		}
	}
}

func (v *validation) container(c block) {
	v.check(c.field("image").value != nil, "no image", c)
	v.distinctNames(c.field("ports"), v.items(c.field("ports")))

	for _, variable := range v.items(c.field("env")) {
		v.atMostOne(variable, "value", "valueFrom")
		v.exactlyOne(variable.field("valueFrom"), valueSources...)
	}

	for _, probe := range []string{"livenessProbe", "readinessProbe", "startupProbe"} {
		v.exactlyOne(c.field(probe), handlers...)
	}

	for _, hook := range []string{"postStart", "preStop"} {
		v.exactlyOne(c.field("lifecycle", hook), handlers...)
	}

	for name := range object.Map(c.value, "resources", "requests") {
		v.notAbove(c.field("resources", "requests", name), c.field("resources", "limits", name), "more than its limit")
	}
}

func (v *validation) servicePorts(list block) {
	ports := v.items(list)
	v.distinctNames(list, ports)

	isUnnamed := func(port block) bool { return port.text("name") == "" }
	v.check(len(ports) < 2 || !slices.ContainsFunc(ports, isUnnamed), "several ports, and one with no name", list)
}

// serviceType checks the fields that only a Service which is reached from outside may have.
func (v *validation) serviceType(spec block, live *object.Object) {
	isExternal := func(spec any) bool {
		sort := object.String(spec, "type")
		return sort == "LoadBalancer" || sort == "NodePort" || len(object.List(spec, "externalIPs")) > 0
	}

	// When the type changes, the server clears the policy, unless the write changes that too.
	policy := spec.field("externalTrafficPolicy")
	isCleared := live != nil && isExternal(live.Spec()) && live.Spec("externalTrafficPolicy") == policy.value

	v.check(object.String(policy.value) == "" || isExternal(spec.value) || isCleared,
		"a value, though the Service is not reached from outside", policy, spec.field("type"))

	ranges := spec.field("loadBalancerSourceRanges")
	v.check(len(object.List(ranges.value)) == 0 || spec.text("type") == "LoadBalancer",
		"a value, though the Service is no LoadBalancer", ranges, spec.field("type"))
}
