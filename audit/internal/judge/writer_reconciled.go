package judge

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// Reconciled is a custom resource whose status a controller writes.
type Reconciled struct {
	object.Ref
	Controllers object.Managers
	// Names holds the strings of its spec that could be an object's name. They are never shown.
	Names map[string]bool
}

func reconciledBy(controllers object.Managers, live *object.Object) Reconciled {
	r := Reconciled{Ref: live.Ref, Controllers: controllers, Names: map[string]bool{}}

	object.MapLeaves(live.Tree["spec"], func(v any) any {
		if name := object.String(v); len(name) <= validation.DNS1123SubdomainMaxLength {
			r.Names[name] = true
		}

		return nil
	})

	return r
}

// names reports whether the resource refers to an object, or shares its name.
func (r Reconciled) names(ref object.Ref) bool {
	inReach := r.Namespace == "" || r.Namespace == ref.Namespace
	return inReach && r.Ref != ref && (r.Names[ref.Name] || r.Name == ref.Name)
}

// accountsFor reports whether an object's name or labels show that it was made for the resource.
func (r Reconciled) accountsFor(m *object.Meta) bool {
	// A cluster-scoped object cannot have a namespaced owner. So an operator may make one for a resource in any
	// namespace.
	inReach := r.Namespace == m.Namespace || r.Namespace == "" || m.Namespace == ""
	if !inReach || r.Ref == m.Ref {
		return false
	}

	for _, value := range m.Labels {
		if value == r.Name {
			return true
		}
	}

	words := strings.NewReplacer(".", "-", ":", "-", "_", "-")

	return r.Names[m.Name] || strings.Contains("-"+words.Replace(m.Name)+"-", "-"+words.Replace(r.Name)+"-")
}

var (
	// whatRuns is the part of a workload that a controller may not change just because its resource names the workload.
	whatRuns = object.MustPatterns("*.containers", "*.initContainers", "*.volumes", "*.imagePullSecrets", "*.hostAliases")
	sizing   = object.MustPatterns("*.*ontainers[*].resources")
)

// asNamedByResource accepts a write by the controller of a declared custom resource that names the object. The
// controller may scale the object, size it, route to it and fill it in. It may not change what the object runs or is
// allowed to do.
func (a *fieldAudit) asNamedByResource(writer object.Entry, d diff.Difference) string {
	changesWhatRuns := whatRuns.Cover(d.Path) && !sizing.Cover(d.Path)
	changesAccess := a.widensAccess(d) || rules.GrantsAccess(a.Live.Meta) && d.Path.Root() != "metadata"

	if changesWhatRuns || changesAccess || a.Deployer.Has(writer) {
		return ""
	}

	for _, r := range a.target.result.Reconciled {
		if r.Controllers.Has(writer) && r.names(a.Live.Ref) {
			return "it writes the status of " + r.String() + ", which names this object"
		}
	}

	return ""
}
