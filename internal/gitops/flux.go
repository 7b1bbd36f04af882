package gitops

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

const fluxPrefix = "kustomize.toolkit.fluxcd.io/"

func (t *Target) readInventory() {
	if t.Status("inventory") == nil {
		return
	}
	t.Inventory = []Entry{}
	for _, e := range object.List(t.Status("inventory", "entries")) {
		if ref, ok := ParseInventoryID(object.String(e, "id")); ok {
			t.Inventory = append(t.Inventory, Entry{Ref: ref, Version: object.String(e, "v")})
		} else {
			t.Unparsed++
		}
	}
}

// ParseInventoryID reads NAMESPACE_NAME_GROUP_KIND from both ends, since only the name can hold
// an underscore. In RBAC names, two underscores stand for a colon.
func ParseInventoryID(id string) (object.Ref, bool) {
	parts := strings.Split(id, "_")
	n := len(parts)
	if n < 4 {
		return object.Ref{}, false
	}
	ref := object.Ref{Namespace: parts[0], Name: strings.Join(parts[1:n-2], "_"), Group: parts[n-2], Kind: parts[n-1]}
	if ref.Group == "rbac.authorization.k8s.io" {
		ref.Name = strings.ReplaceAll(ref.Name, "__", ":")
	}
	return ref, ref.Name != "" && ref.Kind != ""
}

// FluxOwner is the Kustomization that an object's labels name.
func FluxOwner(m *object.Meta) (object.Ref, bool) {
	ref := object.NewRef(Kustomization, m.Labels[fluxPrefix+"namespace"], m.Labels[fluxPrefix+"name"])
	return ref, ref.Name != ""
}

// fluxOption reports whether an object sets an option, as a label or an annotation, in any letter case.
func fluxOption(m *object.Meta, key, value string) bool {
	return strings.EqualFold(m.Labels[key], value) || strings.EqualFold(m.Annotations[key], value)
}

// fluxSkips names the option by which kustomize-controller neither applies nor deletes an object, or gives "".
func fluxSkips(m *object.Meta) string {
	switch {
	case fluxOption(m, fluxPrefix+"reconcile", "disabled"):
		return fluxPrefix + "reconcile"
	case fluxOption(m, fluxPrefix+"ssa", "Ignore"):
		return fluxPrefix + "ssa"
	}
	return ""
}

// Release is the Helm release of a HelmRelease, and the namespace that holds its records.
func (t *Target) Release() (id source.ReleaseID, storage string) {
	storage = cmp.Or(object.String(t.Status("storageNamespace")), object.String(t.Spec("storageNamespace")), t.Namespace)
	id = source.ReleaseID{Namespace: cmp.Or(t.Destination(), t.Namespace), Name: t.Name}
	if t.Destination() != "" {
		id.Name = t.Destination() + "-" + t.Name
	}
	if id.Name = cmp.Or(object.String(t.Spec("releaseName")), id.Name); len(id.Name) > 53 {
		sum := sha256.Sum256([]byte(id.Name))
		id.Name = id.Name[:40] + "-" + hex.EncodeToString(sum[:])[:12]
	}
	if history := object.List(t.Status("history")); len(history) > 0 {
		id = source.ReleaseID{Namespace: cmp.Or(object.String(history[0], "namespace"), id.Namespace), Name: cmp.Or(object.String(history[0], "name"), id.Name)}
	}
	return id, storage
}

// SourceGroup is the API group of Flux's sources.
const SourceGroup = "source.toolkit.fluxcd.io"

// Sources lists the source objects of a Flux target, nearest first.
func (t *Target) Sources() []object.Ref {
	var refs []object.Ref
	if namespace, name, ok := strings.Cut(object.String(t.Status("helmChart")), "/"); ok {
		refs = append(refs, object.Ref{Group: SourceGroup, Kind: "HelmChart", Namespace: namespace, Name: name})
	}
	for _, r := range []any{t.Spec("sourceRef"), t.Spec("chartRef"), t.Spec("chart", "spec", "sourceRef")} {
		if ref, ok := SourceRef(r, t.Namespace); ok {
			refs = append(refs, ref)
		}
	}
	return refs
}

// SourceRef reads a reference to a source from an object in that namespace.
func SourceRef(v any, namespace string) (object.Ref, bool) {
	ref := object.Ref{Group: SourceGroup, Kind: object.String(v, "kind"), Namespace: cmp.Or(object.String(v, "namespace"), namespace), Name: object.String(v, "name")}
	return ref, ref.Name != ""
}

// DependsOn lists the targets that must be ready first.
func (t *Target) DependsOn() []object.Ref {
	var refs []object.Ref
	for _, d := range object.List(t.Spec("dependsOn")) {
		refs = append(refs, object.NewRef(t.GroupKind(), cmp.Or(object.String(d, "namespace"), t.Namespace), object.String(d, "name")))
	}
	return refs
}
