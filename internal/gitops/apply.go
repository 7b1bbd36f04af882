package gitops

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

// Stamps are patterns for the paths that Flux and Argo CD add to what they apply.
var Stamps = []string{
	`metadata.labels["` + fluxPrefix + `name"]`, `metadata.labels["` + fluxPrefix + `namespace"]`,
	`metadata.labels["` + ArgoInstance + `"]`, `metadata.labels["argocd.argoproj.io/instance"]`,
	`metadata.annotations["` + ArgoTrackingID + `"]`, `metadata.annotations["argocd.argoproj.io/installation-id"]`,
	`metadata.annotations["` + object.LastApplied + `"]`,
}

// Method is how the target's controller will next write a live object.
func (t *Target) Method(m *object.Meta) source.Method {
	switch {
	case t.IsArgo() && t.syncOption(m, "Replace") == "true":
		return source.Replace
	case t.IsArgo() && t.syncOption(m, "ServerSideApply") == "true":
		return source.ForceApply
	case t.IsArgo():
		return source.ClientApply
	case fluxSkips(m) != "", fluxOption(m, fluxPrefix+"ssa", "IfNotPresent"):
		return source.Untouched
	case fluxOption(m, fluxPrefix+"ssa", "Merge"):
		return source.ForceApply
	}
	return source.Takeover
}

// Spares says why the target would not delete a live object that left its source, or gives "".
func (t *Target) Spares(m *object.Meta) string {
	switch {
	case t.IsArgo() && t.syncOption(m, "Prune") == "false":
		return "it has the sync option Prune=false"
	case t.IsArgo() && !t.Tracks(m):
		return "it has no tracking mark that names it and this Application"
	case t.IsArgo():
	case fluxOption(m, fluxPrefix+"prune", "disabled"):
		return "it is marked " + fluxPrefix + "prune: disabled"
	case fluxSkips(m) != "":
		return "it opts out through " + fluxSkips(m)
	case !t.Tracks(m):
		return "its owner labels do not name this Kustomization"
	}
	return ""
}

// NeedsConfirmation reports whether Argo CD waits for a person before it prunes the object.
func (t *Target) NeedsConfirmation(m *object.Meta) bool {
	return t.IsArgo() && t.syncOption(m, "Prune") == "confirm"
}

// Declares reports whether the object is in the target's inventory as part of its source.
func (t *Target) Declares(ref object.Ref) bool {
	return slices.ContainsFunc(t.Inventory, func(e Entry) bool { return e.Ref == ref && !e.RequiresPruning })
}
