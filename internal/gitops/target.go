// Package gitops reads the custom resources of Flux and Argo CD into small types of our own.
package gitops

import (
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// The kinds of target.
var (
	Kustomization = object.Kind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	HelmRelease   = object.Kind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
	Application   = object.Kind{Group: "argoproj.io", Kind: "Application"}

	Kinds = []object.Kind{Kustomization, HelmRelease, Application}
)

// Target is a Kustomization, a HelmRelease or an Application.
type Target struct {
	*object.Object
	// Inventory is what it says that it has applied. It is nil if that was never written.
	Inventory []Entry
	// Unparsed counts the inventory's entries that could not be read.
	Unparsed int
}

// Entry is one object of an inventory.
type Entry struct {
	object.Ref
	Version string
	// Argo CD alone gives these.
	Hook, RequiresPruning, Skipped bool
	Health                         string
}

// NewTarget reads a target.
func NewTarget(o *object.Object) *Target {
	t := &Target{Object: o}
	if t.GroupKind() == Application {
		t.readResources()
	} else {
		t.readInventory()
	}
	return t
}

// TargetOf is how a report names the target with that identity.
func TargetOf(ref object.Ref) report.Target {
	return report.Target{Type: report.TargetType(strings.ToLower(ref.Kind)), Namespace: ref.Namespace, Name: ref.Name}
}

// ID is the target's id in a report.
func (t *Target) ID() string { return TargetOf(t.Ref).ID() }

// IsArgo tells the engines apart.
func (t *Target) IsArgo() bool { return t.GroupKind() == Application }

// Spec is a value below spec.
func (t *Target) Spec(fields ...string) any { return object.Get(t.Tree["spec"], fields...) }

// Status is a value below status.
func (t *Target) Status(fields ...string) any { return object.Get(t.Tree["status"], fields...) }

var localServers = []string{"https://kubernetes.default.svc", "https://kubernetes.default.svc.cluster.local", "https://kubernetes.default"}

// Remote reports whether the target's objects are, or may be, in another cluster.
func (t *Target) Remote() bool {
	if !t.IsArgo() {
		return t.Spec("kubeConfig") != nil
	}
	server := strings.TrimSuffix(strings.TrimSuffix(object.String(t.Spec("destination", "server")), "/"), ":443")
	return t.Spec("destination", "name") != "in-cluster" && !slices.Contains(localServers, server)
}

// Suspended reports whether someone has paused a Flux target.
func (t *Target) Suspended() bool { return t.Spec("suspend") == true }

// AutoSync reports whether an Application syncs by itself.
func (t *Target) AutoSync() bool {
	return t.Spec("syncPolicy", "automated") != nil && t.Spec("syncPolicy", "automated", "enabled") != false
}

// Prunes reports whether the target by itself deletes what leaves its source.
func (t *Target) Prunes() bool {
	if t.IsArgo() {
		return t.AutoSync() && t.Spec("syncPolicy", "automated", "prune") == true
	}
	return t.GroupKind() == HelmRelease || t.Spec("prune") == true
}

// Destination is the namespace for objects that name none.
func (t *Target) Destination() string {
	if t.IsArgo() {
		return object.String(t.Spec("destination", "namespace"))
	}
	return object.String(t.Spec("targetNamespace"))
}

// Revisions are the source revisions that were last applied: several for an Application with several sources.
func (t *Target) Revisions() []string {
	var revisions []string
	for _, v := range append([]any{t.Status("lastAppliedRevision"), t.Status("sync", "revision")}, object.List(t.Status("sync", "revisions"))...) {
		if s := object.String(v); s != "" {
			revisions = append(revisions, s)
		}
	}
	return revisions
}

// Applied reports whether the target has applied a revision, given whole or as the start of a commit's hash.
func (t *Target) Applied(revision string) bool {
	if t.IsArgo() && t.Status("sync", "status") != "Synced" {
		return false
	}
	return slices.ContainsFunc(t.Revisions(), func(r string) bool {
		name, _, _ := strings.Cut(r, "@")
		return r == revision || name == revision || strings.HasPrefix(r[strings.LastIndex(r, ":")+1:], strings.ToLower(revision))
	})
}

// Condition is one of an object's status conditions.
type Condition struct {
	Type, Status, Reason string
	// Message quotes values. It is classified and never shown.
	Message string
	Since   time.Time
}

// Conditions reads an object's status conditions.
func Conditions(tree object.Tree) []Condition {
	var conditions []Condition
	for _, c := range object.List(tree, "status", "conditions") {
		conditions = append(conditions, Condition{
			Type: object.String(c, "type"), Status: object.String(c, "status"), Reason: object.String(c, "reason"),
			Message: object.String(c, "message"), Since: Time(object.Get(c, "lastTransitionTime")),
		})
	}
	return conditions
}

// ConditionOf is the condition of that type, or the zero one.
func ConditionOf(tree object.Tree, conditionType string) Condition {
	for _, c := range Conditions(tree) {
		if c.Type == conditionType {
			return c
		}
	}
	return Condition{}
}

// Time reads a timestamp, or gives the zero time.
func Time(v any) time.Time {
	t, _ := time.Parse(time.RFC3339, object.String(v))
	return t
}
