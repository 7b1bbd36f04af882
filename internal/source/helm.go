package source

import (
	"slices"
	"time"

	"github.com/driftaudit/driftaudit/internal/object"
)

// What Helm stamps on each object as it applies it. The stored manifest lacks these.
const (
	HelmManagedBy        = "app.kubernetes.io/managed-by"
	HelmReleaseName      = "meta.helm.sh/release-name"
	HelmReleaseNamespace = "meta.helm.sh/release-namespace"
)

// Annotations by which a chart instructs Helm.
const (
	HelmHook           = "helm.sh/hook"
	HelmResourcePolicy = "helm.sh/resource-policy"
)

// StampedRelease is the release that an object's annotations claim, which proves nothing alone.
func StampedRelease(m *object.Meta) (ReleaseID, bool) {
	id := ReleaseID{m.Annotations[HelmReleaseNamespace], m.Annotations[HelmReleaseName]}
	return id, id.Name != ""
}

// Release is one revision of a Helm release.
type Release struct {
	ReleaseID
	Revision     int
	Status       string
	Deployed     time.Time
	ChartVersion string
	// Description is Helm's own text. It quotes values, so it is classified and never shown.
	Description string
	Method      Method
	Objects     []Object
	Hooks       []Hook
	// CRDs are those of the chart's crds folder. They are read only if a hook may need one.
	CRDs []Object
	// Persistence is the part of the release's values that sizes volumes.
	Persistence object.Tree
}

// Hook is a Helm hook.
type Hook struct {
	Object
	Events, DeletePolicies []string
	// Phase is how the hook ended if it ran in this revision, and otherwise empty.
	Phase string
}

// Fires reports whether the hook runs at one of those events.
func (h Hook) Fires(events ...string) bool {
	return slices.ContainsFunc(h.Events, func(e string) bool { return slices.Contains(events, e) })
}

// Recreated reports whether Helm deletes the hook's last object before it runs it again.
func (h Hook) Recreated() bool {
	return len(h.DeletePolicies) == 0 || slices.Contains(h.DeletePolicies, "before-hook-creation")
}

// Stays reports whether the hook ran and left its object behind.
func (h Hook) Stays() bool {
	return h.Phase == "Succeeded" && !slices.Contains(h.DeletePolicies, "hook-succeeded") && !h.Fires("test")
}

// OnUpgrade is what the next upgrade does to the hook's object.
func (h Hook) OnUpgrade() Method {
	switch {
	case !h.Fires("pre-upgrade", "post-upgrade"):
		return Untouched
	case h.Recreated() && h.GroupKind() != object.CRD:
		return Replace
	}
	return UnknownMethod
}
