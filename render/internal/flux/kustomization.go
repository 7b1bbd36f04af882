package flux

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
)

// absorbed are the managers whose fields the controller takes over before it applies.
var absorbed = object.Managers{"kubectl*", object.BeforeFirstApply, controller}

var applier = source.Applier{Managers: managers, Stamps: stamps, Absorbs: absorbed, DryRunsFirst: true}

// kustomization is a Kustomization, as a target.
type kustomization struct {
	source.Static
	resource
	// expected is the commit that should be applied, or "".
	expected string
}

func (k *kustomization) Identity() source.Identity {
	identity := k.identity()
	identity.TakesManifests = true

	return identity
}

func (k *kustomization) Inventory() []object.Ref { return k.inventory.Refs() }

func (k *kustomization) applied() gitops.Revisions {
	return gitops.Revisions{object.String(k.Status("lastAppliedRevision"))}
}

// Version includes the inventory, because the inventory changes before the health checks pass, and the revision only
// afterwards.
func (k *kustomization) Version(*lookup.Lookup) (string, error) {
	return fmt.Sprint(k.applied(), k.inventory.Refs(), k.inventory.Changing), nil
}

func (k *kustomization) Declare(look *lookup.Lookup, manifests *source.Manifests) (source.Desired, error) {
	d := source.Desired{
		Revision:  k.applied().String(),
		Namespace: cmp.Or(k.targetNamespace(), "default"),
		Applier:   applier,
	}

	var err error
	if manifests != nil && !manifests.Final {
		if manifests, err = k.fromFiles(manifests.Objects); err != nil {
			return d, err
		}
	}

	if manifests != nil {
		manifests = gitops.WithoutUnnamed(*manifests, &d)
		manifests.Objects = source.Placed(manifests.Objects, look.Catalog, d.Namespace)
	}

	err = k.inventory.Declare(look, k.Ref, &d, manifests)

	return d, err
}

func (k *kustomization) Refine(_ *lookup.Lookup, declared source.Object, live *object.Object) (source.Object, error) {
	declared.Stage = stageOf(declared.GroupKind())

	if live == nil {
		declared.Method = source.ForceApply
		return declared, nil
	}

	options := optionsOf(declared, live)
	declared.Method = options.method()
	declared.OptOuts = options.liveOnlyOptOuts()
	declared.Ignores = gitops.IgnoresOf(k.Spec("ignore"), "spec.ignore of "+k.String(), live, true)

	if options.sourceOptsOut() {
		declared.MayBeUnwritten = true
		declared.Ignores = []source.Ignore{{Why: "the object's own opt-out under " + strings.TrimSuffix(optionPrefix, "/"), All: true}}
	}

	if declared.Method != source.Untouched && (k.Spec("force") == true || options.has(force)) {
		declared.Recreates = source.IfRejected
	}

	return declared, nil
}

// stageOf puts first the kinds that the controller applies before all others.
func stageOf(kind object.Kind) int {
	switch {
	case kind == object.CRD, kind == object.Namespace, kind.Kind == "ClusterRole":
		return -2
	case strings.HasSuffix(kind.Kind, "Class"):
		return -1
	}

	return 0
}

// ownerOf is the Kustomization that an object's labels name. It has no name if there is none.
func ownerOf(m *object.Meta) object.Ref {
	return object.NewRef(kustomizationKind, m.Labels[namespaceLabel], m.Labels[nameLabel])
}

func (k *kustomization) Fate(_ *lookup.Lookup, m *object.Meta) (source.Fate, error) {
	return k.fate(m), nil
}

func (k *kustomization) fate(m *object.Meta) source.Fate {
	fate := source.Fate{Prunes: k.Spec("prune") == true}

	switch {
	case noPrune.on(m) && !k.takesAway(noPrune, m):
		fate.Spared = "it is marked " + optionPrefix + "prune: disabled"
	case noReconcile.on(m):
		fate.Spared = "it opts out through " + noReconcile.key
	case ignore.on(m):
		fate.Spared = "it opts out through " + ignore.key
	case ownerOf(m) != k.Ref:
		fate.Spared = "its owner labels do not name this Kustomization"
	}

	return fate
}

// takesAway reports whether the next reconcile removes an option from an object, as it does if only kubectl has set the option.
func (k *kustomization) takesAway(o option, m *object.Meta) bool {
	own, err := m.Ownership()
	owners := slices.Concat(own.Owners(object.Label(o.key)), own.Owners(object.Annotation(o.key)))
	isTakenOver := !merge.on(m) && !ifNotPresent.on(m) && slices.Contains(k.inventory.Refs(), m.Ref)

	return err == nil && isTakenOver && absorbed.Only(owners) && !managers.Any(owners)
}

func (k *kustomization) Delivery(look *lookup.Lookup, objects []object.Ref) source.Delivery {
	// An OCI or external artifact may say which commit it was made from.
	applied := append(k.applied(), object.String(k.Status("lastAppliedOriginRevision")))

	return gitops.Expecting(diagnose(look, k.resource, objects), k.expected, applied)
}

// inventoryIsCurrent reports whether the inventory holds everything that has been applied. The controller does not
// update the inventory while an apply fails, even if part of the apply went through.
func (k *kustomization) inventoryIsCurrent() bool {
	ready := k.Condition("Ready")
	failedAfterApplying := ready.Reason == "HealthCheckFailed" || ready.Reason == "PruneFailed"

	return k.inventory.Whole() && (ready.Status == "" || ready.Status == "True" || failedAfterApplying)
}
