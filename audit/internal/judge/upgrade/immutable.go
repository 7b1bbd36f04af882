package upgrade

import (
	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

var immutable = func() map[string]object.Patterns {
	patterns := map[string]object.Patterns{}
	for kind, fields := range schema.Immutable {
		patterns[kind] = object.MustPatterns(fields...)
	}

	return patterns
}()

var (
	// frozen is what "immutable: true" fixes in a ConfigMap or Secret.
	frozen = object.MustPatterns("data", "binaryData", "immutable")

	changeableInPod = object.MustPatterns("spec.*ontainers[*].image", "spec.activeDeadlineSeconds", "spec.schedulingGates")
	// scheduling is what may change in a suspended Job that has never started.
	scheduling = object.MustPatterns(
		"spec.template.metadata", "spec.template.spec.nodeSelector", "spec.template.spec.tolerations",
		"spec.template.spec.affinity.nodeAffinity", "spec.template.spec.schedulingGates",
	)
	claimSize = object.NewPath("spec", "resources", "requests", "storage")
)

// whyImmutable advises deleting an object only in a way that loses nothing.
func whyImmutable(live *object.Object) string {
	const why = "The server does not let this field change. Keep the field as it is"

	if live == nil {
		return why + "."
	}

	switch kind := live.GroupKind(); {
	case kind == object.StatefulSet:
		return why + ", or first delete the object with --cascade=orphan, which keeps its pods and claims."
	case object.Precious(kind), live.Spec("type") == "LoadBalancer", !schema.IsBuiltinGroup(kind.Group):
		return why + ". Deleting the object to make it anew could lose its data or its address."
	}

	return why + ", or delete the object first."
}

// immutableAmong finds the changes that the server does not allow.
func (w Write) immutableAmong(changes []diff.Difference, stored object.Tree) (faults []Fault) {
	// A custom resource's own rules are run instead, where all its values are known.
	if w.Schema.Custom && w.isKnown() {
		return nil
	}

	for _, d := range append(lostAssignments(w.Live, stored), changes...) {
		if IsImmutable(w.Live, w.Schema, d) {
			faults = append(faults, w.immutableAt(d))
		}
	}

	return faults
}

// narrowed moves the fault of a CRD's rule, which may sit on a whole block, to the field that the rule keeps from changing.
func (w Write) narrowed(faults []Fault, changes []diff.Difference) []Fault {
	for i, f := range faults {
		for _, d := range changes {
			if w.Schema.Custom && d.Path.HasPrefix(f.Path) && breaksRule(w.Schema, d) {
				faults[i] = w.immutableAt(d)
			}
		}
	}

	return faults
}

func (w Write) immutableAt(d diff.Difference) Fault {
	return Fault{Check: Immutability, Path: d.Path.Named(), Involves: []object.Path{d.Path}, Why: whyImmutable(w.Live)}
}

// assignedOnce are fields that the server fills in when the object is made, and not when it is replaced.
var assignedOnce = map[object.Kind][]string{object.Claim: {"volumeName", "storageClassName"}, object.Job: {"selector"}}

// lostAssignments lists the fields of assignedOnce that a write leaves out. A comparison does not see them, because it
// ignores whatever the server assigns.
func lostAssignments(live *object.Object, after object.Tree) []diff.Difference {
	var lost []diff.Difference

	for _, field := range assignedOnce[live.GroupKind()] {
		if live.Spec(field) != nil && object.Get(after, "spec", field) == nil {
			lost = append(lost, diff.Difference{Change: diff.LiveOnly, Path: object.NewPath("spec", field)})
		}
	}

	return lost
}

// IsImmutable reports whether the server refuses to give a live field the value that is desired for it.
func IsImmutable(live *object.Object, node *schema.Node, d diff.Difference) bool {
	if node.Custom {
		return breaksRule(node, d)
	}

	if object.Bool(live.Tree, "immutable") && frozen.Cover(d.Path) {
		return true
	}

	return immutable[live.GroupKind().String()].Cover(d.Path) && !isException(live, d)
}

// breaksRule reports whether a change is at or inside an immutable field. The server does not run the rule when the
// field is added or removed.
func breaksRule(node *schema.Node, d diff.Difference) bool {
	for length := len(d.Path); length > 0; length-- {
		field, _ := node.At(d.Path[:length])
		if field.Immutable && (length < len(d.Path) || d.Change == diff.Changed || d.Change == diff.LiveOnly && field.Default != nil) {
			return true
		}
	}

	return false
}

func isException(live *object.Object, d diff.Difference) bool {
	field := d.Path.FieldAt(1)

	switch live.GroupKind() {
	case object.Service:
		// The server keeps a cluster IP that the write leaves out. The other fields may be added or removed together
		// with the Service's type.
		return d.Change != diff.Changed && (field != "loadBalancerClass" || live.Spec("type") != "LoadBalancer")

	case object.Claim:
		isBound := live.Status("phase") == "Bound"
		isFirstSet := d.Change == diff.Missing && (field == "volumeName" || field == "storageClassName")

		return isFirstSet || isBound && (field == "volumeAttributesClassName" || Grows(d))

	case object.Job:
		isWaiting := live.Spec("suspend") == true && live.Status("startTime") == nil
		return isWaiting && scheduling.Cover(d.Path) || field == "completions" && live.Spec("completionMode") == "Indexed"

	case object.Pod:
		onlyAdds := field == "tolerations" && len(object.List(d.Desired)) > len(object.List(d.Live))
		return changeableInPod.Cover(d.Path) || onlyAdds
	}

	return field == "nodeAffinity" && live.Spec("nodeAffinity") == nil
}

// Grows reports whether a difference asks for a larger claim.
func Grows(d diff.Difference) bool {
	desired, _ := diff.ParseQuantity(d.Desired)
	live, _ := diff.ParseQuantity(d.Live)

	return d.Path.Equal(claimSize) && desired.Cmp(live) > 0
}
