package gitops

import (
	"strings"
	"sync"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
)

// TargetIndex is what could be read of one controller's targets, anywhere in the cluster.
type TargetIndex struct {
	inventory source.Inventory
	sorted    sync.Once
	// known means that we could tell whether the API is served, and could read its objects.
	known, served bool
	// controllerGone means that every workload was seen, and none is the controller.
	controllerGone bool
}

// Found is a target, and the Lookup for the cluster that holds it.
type Found struct {
	*object.Object
	Home *lookup.Lookup
}

// ReadTargetIndex looks up the targets of a kind, if RBAC allows it. controller is part of the name of the workload
// that reconciles them. The caller adds each target to the index.
func ReadTargetIndex(look *lookup.Lookup, reach source.Reach, kind object.Kind, controller string) (*TargetIndex, []Found) {
	x := &TargetIndex{inventory: source.Inventory{Deliverers: map[object.Ref]*source.Deliverer{}}, known: true}

	if look.Catalog.Serves(kind) && reach.Thorough && reach.Namespace == "" {
		x.controllerGone = runsNowhere(look, controller)
	}

	var found []Found

	for _, home := range look.Homes() {
		for _, o := range x.read(home, reach.Namespace, kind) {
			found = append(found, Found{o, home})
		}
	}

	return x, found
}

// read lists one cluster's targets.
func (x *TargetIndex) read(look *lookup.Lookup, namespace string, kind object.Kind) []*object.Object {
	if !look.Catalog.Serves(kind) {
		x.known = neverServed(look, kind) && x.known
		return nil
	}

	x.served = true

	targets, err := look.Digests(object.NewRef(kind, "", ""))
	if look.DoWithout(err) {
		x.known = false
	}

	// The targets of one namespace can show that an object is delivered. They cannot show that it is unmanaged.
	if denied := refusal.Denied(err); denied != nil {
		x.inventory.Denied = denied
		targets, err = look.Digests(object.NewRef(kind, namespace, ""))
		look.DoWithout(err)
	}

	return targets
}

// neverServed reports whether a kind that the catalog lacks is certainly not served. A dump can show that only if it
// holds the CRDs or the API services, and none of them is for the kind's group.
func neverServed(look *lookup.Lookup, kind object.Kind) bool {
	if !look.Catalog.Dump {
		return look.Catalog.KnownAbsent(kind)
	}

	seen := false
	ruledOut := true

	for _, registry := range []object.Kind{object.CRD, object.APIService} {
		if !look.Catalog.Serves(registry) {
			continue
		}

		registered, err := look.Metadata(registry, "", "")
		seen = true
		ruledOut = !look.Refuse(err) && ruledOut

		for _, m := range registered {
			ruledOut = ruledOut && !strings.HasSuffix(m.Name, "."+kind.Group)
		}
	}

	return seen && ruledOut
}

// runsNowhere reports whether all workloads could be seen, and none has that name.
func runsNowhere(look *lookup.Lookup, controller string) bool {
	// A dump may simply have no StatefulSet to show.
	gone := look.Readable(object.Deployment) && (look.Readable(object.StatefulSet) || look.Catalog.Dump)

	for _, kind := range []object.Kind{object.Deployment, object.StatefulSet} {
		if !look.Readable(kind) {
			continue
		}

		workloads, err := look.Metadata(kind, "", "")
		gone = !look.Refuse(err) && gone

		for _, m := range workloads {
			names := m.Name + " " + m.Labels["app.kubernetes.io/component"] + " " + m.Labels["app.kubernetes.io/name"]
			gone = gone && !strings.Contains(names, controller)
		}
	}

	return gone
}

// Add indexes a target. The inventory of a target that delivers to another cluster says nothing about this cluster.
func (x *TargetIndex) Add(d *source.Deliverer, inv Inventory, remote bool) {
	d.Target = source.TargetOf(d.Ref)
	x.inventory.Deliverers[d.Ref] = d

	if d.Ordered {
		d.Objects = inv.Refs()
	}

	for i, e := range inv.Entries {
		if hasLeft := e.Departed && inv.Whole(); !remote && !hasLeft && !e.Skipped {
			x.inventory.Index = append(x.inventory.Index, source.InventoryEntry{Object: &inv.Entries[i].PackedRef, By: d})
		}
	}
}

// Reconciled takes note of when a target was last reconciled. A recent reconcile shows that the controller runs, even
// if we cannot see where.
func (x *TargetIndex) Reconciled(look *lookup.Lookup, at time.Time) {
	x.controllerGone = x.controllerGone && look.Present().Sub(at) > Patience
}

// Complete reports whether every target could be read, so that one which is not indexed does not exist.
func (x *TargetIndex) Complete() bool { return x.known && x.served }

// Inventory is what the targets deliver to this cluster, once all have been added.
func (x *TargetIndex) Inventory() source.Inventory {
	x.sorted.Do(x.inventory.Index.Sort)
	return x.inventory
}

// Named says what is known of the target that an object's marks name.
type Named int

// What can be known of that target.
const (
	// NotHere means that there is no such target that delivers to this cluster.
	NotHere Named = iota
	// Behind means that the target's inventory may lack objects that it has applied, as it does while a reconcile
	// fails.
	Behind
	// Current means that the target's inventory holds everything that it has applied.
	Current
)

// LivenessHintFor judges the controller's entry on an object.
func (x *TargetIndex) LivenessHintFor(ref object.Ref, named Named) source.LivenessHint {
	hint := source.LivenessHint{InInventory: len(x.Inventory().Index.Of(ref)) > 0 || named == Behind}

	switch {
	case !x.known:
		hint.Replaced = suspected("another deployer writes the object, and this one's inventories could not be read")
	case !x.served:
		return unlisted("its API is not served")
	case hint.InInventory && x.controllerGone:
		hint.Alone = suspected("its inventory lists the object, but no controller was found")
		hint.Replaced = hint.Alone
	case hint.InInventory:
	case named == Current:
		hint.Replaced = source.Liveness{Status: source.Dead, Reason: "the object has left its inventory"}
		hint.Alone = hint.Replaced
		hint.Alone.FromMarks = true
	case x.controllerGone:
		return unlisted("its controller is gone and no inventory lists the object")
	default:
		return unlisted("no inventory lists the object")
	}

	return hint
}

func suspected(reason string) source.Liveness {
	return source.Liveness{Status: source.Suspected, Reason: reason}
}

// unlisted is the hint for an object that no inventory lists. A controller can deliver from another cluster, so its
// manager counts as dead only once another deployer has taken over.
func unlisted(reason string) source.LivenessHint {
	return source.LivenessHint{
		Alone:    suspected(reason + ", but it may run in another cluster"),
		Replaced: source.Liveness{Status: source.Dead, Reason: reason + ", and another deployer has taken over"},
	}
}
