package flux

import (
	"cmp"
	"strings"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
)

// absorbed are the managers whose fields the controller takes over before it applies.
var absorbed = object.Managers{"kubectl*", object.BeforeFirstApply, controller}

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

func (k *kustomization) applied() gitops.Revisions {
	return gitops.Revisions{object.String(k.Status("lastAppliedRevision"))}
}

func (k *kustomization) Version(*evidence.Inquiry) (string, error) { return k.applied()[0], nil }

func (k *kustomization) Declare(q *evidence.Inquiry, manifests *source.Manifests) (source.Declaration, error) {
	d := source.Declaration{
		Revision:  k.applied().String(),
		Namespace: cmp.Or(k.targetNamespace(), "default"),
		Applier:   source.Applier{Managers: managers, Stamps: stamps, Absorbs: absorbed},
	}

	if manifests != nil {
		rendered := source.Placed(k.postProcessed(manifests.Objects), q.Catalog, d.Namespace)
		manifests = gitops.WithoutUnnamed(rendered, &d)
	}

	err := k.inventory.Declare(q, k.Ref, &d, manifests)

	return d, err
}

func (k *kustomization) Refine(_ *evidence.Inquiry, declared source.Object, live *object.Object) (source.Object, error) {
	if live == nil {
		declared.Method = source.ForceApply
		return declared, nil
	}

	declared.Method = methodFor(live.Meta)
	declared.Ignores = ignoresOf(k.Spec("ignore"), "spec.ignore of "+k.String(), live)

	if declared.Method == source.Untouched {
		declared.MayBeUnwritten = true
		declared.Ignores = []source.Ignore{{Why: "the object's own opt-out under " + strings.TrimSuffix(optionPrefix, "/"), All: true}}
	}

	return declared, nil
}

// methodFor is how the controller will next write a live object.
func methodFor(m *object.Meta) source.Method {
	switch {
	case skipOption(m) != "", hasOption(m, optionPrefix+"ssa", "IfNotPresent"):
		return source.Untouched
	case hasOption(m, optionPrefix+"ssa", "Merge"):
		return source.ForceApply
	}

	return source.Takeover
}

// skipOption names the option by which the controller neither applies nor deletes an object, or gives "".
func skipOption(m *object.Meta) string {
	switch {
	case hasOption(m, optionPrefix+"reconcile", "disabled"):
		return optionPrefix + "reconcile"
	case hasOption(m, optionPrefix+"ssa", "Ignore"):
		return optionPrefix + "ssa"
	}

	return ""
}

// ownerOf is the Kustomization that an object's labels name. It has no name if there is none.
func ownerOf(m *object.Meta) object.Ref {
	return object.NewRef(kustomizationKind, m.Labels[namespaceLabel], m.Labels[nameLabel])
}

func (k *kustomization) Fate(m *object.Meta) source.Fate {
	fate := source.Fate{Prunes: k.Spec("prune") == true}

	switch {
	case hasOption(m, optionPrefix+"prune", "disabled"):
		fate.Spared = "it is marked " + optionPrefix + "prune: disabled"
	case skipOption(m) != "":
		fate.Spared = "it opts out through " + skipOption(m)
	case ownerOf(m) != k.Ref:
		fate.Spared = "its owner labels do not name this Kustomization"
	}

	return fate
}

func (k *kustomization) Delivery(q *evidence.Inquiry, objects []object.Ref) source.Delivery {
	return gitops.Expecting(diagnose(q, k.resource, objects), k.expected, k.applied())
}

// inventoryIsCurrent reports whether the inventory holds all that has been applied. It is not
// updated while an apply fails, though part of that went through.
func (k *kustomization) inventoryIsCurrent() bool {
	ready := k.Condition("Ready")
	failedAfterApplying := ready.Reason == "HealthCheckFailed" || ready.Reason == "PruneFailed"

	return k.inventory.Whole() && (ready.Status == "" || ready.Status == "True" || failedAfterApplying)
}
