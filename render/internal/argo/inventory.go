package argo

import (
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
)

// inventoryOf reads the list of resources in an Application's status. A digest holds the inventory already.
func inventoryOf(o *object.Object) gitops.Inventory {
	if digested, ok := o.Status("resources").(gitops.Inventory); ok {
		return digested
	}

	resources := object.List(o.Status("resources"))
	inventory := gitops.Inventory{Written: o.Status("resources") != nil, Entries: make([]gitops.Entry, 0, len(resources))}

	for _, r := range resources {
		ref := refOf(r)
		if ref.Kind == "" || ref.Name == "" {
			inventory.Unparsed++
			continue
		}

		e := gitops.Entry{PackedRef: object.Pack(ref, object.String(r, "version")), Hook: object.Bool(r, "hook")}

		// A live hook can also be marked for pruning, but Argo CD does not prune it.
		status := object.String(r, "status")
		e.Departed = !e.Hook && status != "Unknown" && object.Bool(r, "requiresPruning")
		e.Skipped = !e.Hook && status == ""
		e.OutOfSync = status == "OutOfSync"

		inventory.Entries = append(inventory.Entries, e)
	}

	return inventory
}

// refOf reads the identity in an entry of the status.
func refOf(entry any) object.Ref {
	return object.Ref{
		Group:     object.String(entry, "group"),
		Kind:      object.String(entry, "kind"),
		Namespace: object.String(entry, "namespace"),
		Name:      object.String(entry, "name"),
	}
}

// ofInventory are the fields that say where an inventory is, and whether it can be relied on.
var ofInventory = []string{
	"spec.destination", "spec.project", "spec.syncPolicy", "status.controllerNamespace", "status.reconciledAt", "status.resourceHealthSource",
	"status.sync.status",
}

// Digest keeps only the inventory of a settled Application. An object of another kind is returned as it is.
func Digest(o *object.Object) *object.Object {
	if o.GroupKind() != applicationKind {
		return o
	}

	a := &application{Object: o}
	kept := ofInventory

	// Telling drift from a deploy that is under way needs the Application's sources and its last sync.
	if !a.synced() || a.Status("operationState", "phase") == "Running" || a.Tree["operation"] != nil {
		kept = slices.Concat(kept, ofUnsettled)
	}

	tree := object.Tree{"status": object.Tree{"resources": inventoryOf(o)}}

	for _, path := range kept {
		if fields := strings.Split(path, "."); object.Get(o.Tree, fields...) != nil {
			tree = object.With(tree, object.Get(o.Tree, fields...), fields...)
		}
	}

	meta := &object.Meta{Ref: o.Ref, UID: o.UID, ResourceVersion: o.ResourceVersion, Deleting: o.Deleting}

	return &object.Object{Meta: meta, Version: o.Version, Tree: tree}
}

var ofUnsettled = []string{
	"operation", "spec.source", "spec.sources", "status.sync.revision", "status.sync.revisions",
	"status.operationState.phase", "status.operationState.retryCount", "status.operationState.finishedAt",
	"status.operationState.syncResult.revision", "status.operationState.syncResult.revisions",
	"status.operationState.syncResult.source", "status.operationState.syncResult.sources",
}
