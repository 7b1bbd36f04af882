package judge

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// TraceSnapshot asks about one object. Kind is as a user spells it.
type TraceSnapshot struct {
	Inputs
	Kind, Namespace, Name string
}

// TraceResult is an object's fields by manager, and the chain of its owners.
type TraceResult struct {
	Trace    report.Trace
	Coverage Coverage
	// Top is the last object of the chain. It is nil if the chain could not be followed.
	Top *object.Meta
}

// Trace follows an object's owners to the top.
func Trace(s TraceSnapshot, r *rules.Set) (TraceResult, Needs) {
	a := newScopeAudit(&Scope{Inputs: s.Inputs}, r)

	var result TraceResult
	if a.Refuse(a.trace(s, &result)) {
		result.Top = nil
	}

	result.Coverage.Gaps = a.Gaps

	return result, a.needs()
}

func (a *scopeAudit) trace(s TraceSnapshot, result *TraceResult) error {
	resource, err := resourceNamed(a.Catalog, s.Kind)
	if err != nil {
		return err
	}

	live, err := a.Object(a.Catalog.Place(object.NewRef(resource.GroupKind(), "", s.Name), s.Namespace), "")
	if err != nil {
		return err
	}

	if live == nil {
		return refusal.New(report.ReasonNoTarget,
			"%s/%s does not exist in namespace %s. Check the name and -n.", resource.Kind, s.Name, s.Namespace)
	}

	if result.Trace.Fields, err = fieldsByManager(live); err != nil {
		return err
	}

	for o := live; o != nil && !slices.Contains(result.Trace.Chain, o.Report()); {
		result.Top = o.Meta
		result.Trace.Chain = append(result.Trace.Chain, o.Report())
		result.Coverage.add(o)

		if o, err = a.parentOf(o); err != nil {
			return err
		}
	}

	return nil
}

// resourceNamed finds a kind as kubectl does: where groups share a name, the built-in one wins.
func resourceNamed(kinds *discovery.Catalog, kind string) (discovery.Resource, error) {
	found := slices.DeleteFunc(slices.Clone(kinds.Resources), func(r discovery.Resource) bool { return !r.Is(kind) })
	builtin := slices.IndexFunc(found, func(r discovery.Resource) bool { return r.Group == "" || r.Group == "apps" })

	switch {
	case builtin >= 0:
		return found[builtin], nil
	case len(found) == 0:
		return discovery.Resource{}, refusal.New(report.ReasonNoTarget,
			"The cluster has no kind called %s that can be listed. kubectl api-resources shows the kinds.", kind)
	case len(found) > 1:
		return found[0], refusal.New(report.ReasonNoTarget, "%s could be %s or %s. Give the kind together with its group.",
			kind, found[0].KindName(), found[1].KindName())
	}

	return found[0], nil
}

func fieldsByManager(live *object.Object) ([]report.OwnedFields, error) {
	own, err := live.Ownership()
	fields := []report.OwnedFields{}

	for _, h := range own {
		paths := []string{}
		for _, leaf := range h.Leaves() {
			paths = append(paths, leaf.String())
		}

		slices.Sort(paths)
		fields = append(fields, report.OwnedFields{Manager: h.Manager, Paths: slices.Compact(paths)})
	}

	return fields, err
}

// parentOf gives an object's owner, and prefers its controller. For an object with no owner it gives the object that
// makes it, such as a Certificate. It gives nil at the top of the chain.
func (a *scopeAudit) parentOf(o *object.Object) (*object.Object, error) {
	if len(o.Owners) > 0 {
		controller := slices.IndexFunc(o.Owners, func(r metav1.OwnerReference) bool { return r.Controller != nil && *r.Controller })
		owner := o.Owners[max(controller, 0)]
		kind := kschema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()

		return a.Object(a.Catalog.Place(object.NewRef(kind, "", owner.Name), o.Namespace), "")
	}

	if err := a.readIssuers(o.Ref); err != nil {
		return nil, err
	}

	if by, ok := a.issued.By(o.Ref, o.Meta, a.rules); ok {
		return a.Object(by, "")
	}

	return nil, nil
}

// DeliveredBy lists the targets that deliver an object, nearest first. It starts with the targets that render the
// object, and goes on through the inventories that hold the object or those targets. An empty list is an error unless
// every inventory could be read.
func DeliveredBy(top object.Ref, renderers []source.Deliverer, inventories Inventories) ([]string, error) {
	ids := []string{}
	delivered := []object.Ref{top}

	add := func(d source.Deliverer) {
		if !slices.Contains(ids, d.Target.ID()) {
			ids = append(ids, d.Target.ID())
			delivered = append(delivered, d.Ref)
		}
	}

	for _, d := range renderers {
		add(d)
	}

	for i := 0; i < len(delivered); i++ {
		for _, d := range inventories.DeliverersOf(delivered[i]) {
			add(*d)
		}
	}

	for _, inventory := range inventories {
		if len(ids) == 0 && inventory.Denied != nil {
			return ids, inventory.Denied
		}
	}

	return ids, nil
}
