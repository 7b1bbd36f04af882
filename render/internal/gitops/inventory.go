// Package gitops holds what GitOps controllers have in common: an inventory of what they applied,
// and a status that says why they did not.
package gitops

import (
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Inventory is what a target says that it has applied.
type Inventory struct {
	// Written is false if the controller has never listed anything.
	Written bool
	Entries []Entry
	// Unparsed counts the entries that could not be read.
	Unparsed int
	// Changing means that a deploy is under way, so the list and the cluster may not agree yet.
	Changing bool
	// Unknown means that the controller could not work out which of the entries its source has.
	Unknown bool
}

// Entry is one object of an inventory.
type Entry struct {
	object.PackedRef
	Hook bool
	// Departed means that the object is still live, but is no longer in the source.
	Departed bool
	// OutOfSync means that the controller sees a difference from the source.
	OutOfSync bool
	// Skipped means that the controller lists the object, but does not treat it as its own.
	Skipped bool
}

// Whole reports whether an object's absence from the inventory means anything.
func (inv Inventory) Whole() bool {
	return inv.Written && inv.Unparsed == 0 && !inv.Changing && !inv.Unknown
}

// Refs lists the identity of every entry.
func (inv Inventory) Refs() []object.Ref {
	refs := make([]object.Ref, len(inv.Entries))
	for i, e := range inv.Entries {
		refs[i] = e.Ref()
	}

	return refs
}

// Declare fills in what a target declares. It uses the rendered manifests if there are any. Otherwise it uses the
// inventory, and the judge works out the content from each live object.
func (inv Inventory) Declare(look *lookup.Lookup, target object.Ref, d *source.Desired, rendered *source.Manifests) error {
	d.Inventoried = true
	d.IsChanging = inv.Changing

	if inv.Unparsed > 0 {
		return refusal.New(report.ReasonUnreadable, "%d entries in the inventory of %s cannot be parsed.", inv.Unparsed, target)
	}

	if !inv.Written {
		d.NoInventory = refusal.New(report.ReasonEmptyManifest,
			"%s has no inventory, so there is nothing to compare. Check that its controller runs.", target)
		if rendered == nil {
			return d.NoInventory
		}
	}

	if inv.Unknown {
		d.NoInventory = refusal.New(report.ReasonUnreadable,
			"The controller of %s could not work out its inventory, so it is not known what it would prune. "+
				"Run driftaudit gitops to see why.", target)
	}

	inManifests := map[object.Ref]int{}
	if rendered != nil {
		d.ContentFrom = source.FromManifests
		d.Objects = slices.Clone(rendered.Objects)

		for i, o := range rendered.Objects {
			inManifests[o.Ref] = i
		}
	}

	ofCheckout := rendered != nil && rendered.OfCheckout
	inDoubt := inv.Changing || inv.Unknown || ofCheckout && rendered.Superseded

	for _, e := range inv.Entries {
		o := source.Object{Ref: look.Catalog.Place(e.Ref(), d.Namespace), Version: e.Version(), Hook: e.Hook}
		o.MayBeAbsent = e.Hook || inDoubt
		o.OutOfSync = e.OutOfSync && !inDoubt

		i, isRendered := inManifests[o.Ref]
		mayBeRendered := slices.Contains(d.Unnamed, o.GroupKind())

		switch {
		case e.Skipped:
		case isRendered:
			d.Objects[i].OutOfSync = o.OutOfSync
		case e.Hook, mayBeRendered, inv.Unknown, (rendered == nil || ofCheckout) && (inv.Changing || !e.Departed):
			d.Objects = append(d.Objects, o)
		case e.Departed:
			d.Departed = append(d.Departed, o)
		default:
			d.Dropped = append(d.Dropped, o)
		}
	}

	if ofCheckout {
		inv.allowForCheckout(target, d, rendered)
	}

	return nil
}

// allowForCheckout keeps what is only a difference between revisions from being called drift.
func (inv Inventory) allowForCheckout(target object.Ref, d *source.Desired, rendered *source.Manifests) {
	for i, o := range d.Objects {
		if o.Tree != nil && (inv.Changing || rendered.Overwritten || rendered.ChartIsGuess) {
			d.Objects[i].MayBeAbsent = true
			d.Objects[i].Approximate = true
		}

		if o.Tree == nil && !o.MayBeAbsent {
			d.Remarks = append(d.Remarks, finding.About(o.Report(), report.NotCompared,
				"The target's inventory lists this object, and the checkout does not render it. "+
					"So only the fields that others have written were checked."))
		}
	}

	if rendered.Overwritten && !inv.Changing {
		note := finding.About(target.Report(), report.NotCompared,
			"A later revision may have been applied in part. "+
				"So only the fields that others have written were checked, and no object is reported as missing.")
		note.Name = "revision"
		d.Remarks = append(d.Remarks, note)
	}

	if rendered.ChartIsGuess {
		note := finding.About(target.Report(), report.NotCompared, "Several versions of a chart that it uses fit its range, and nothing "+
			"records which one was applied. So only the fields that others have written were checked. Pin the version, or commit Chart.lock.")
		note.Name = "version"
		d.Remarks = append(d.Remarks, note)
	}

	if rendered.Uncommitted {
		d.Remarks = append(d.Remarks, finding.About(target.Report(), report.NotCompared,
			"The checkout lacks the commit that this target has applied, or some files of that commit. "+
				"So the working tree was used, and a change that is not deployed yet shows as drift. Use a clone with the whole history."))
	}
}

// WithoutUnnamed takes out the objects whose name still holds a variable, and adds a remark about each to d.
func WithoutUnnamed(all source.Manifests, d *source.Desired) *source.Manifests {
	named := new(all)
	named.Objects = nil

	for _, o := range all.Objects {
		if !strings.Contains(o.Namespace+o.Name, "${") {
			named.Objects = append(named.Objects, o)
			continue
		}

		d.Unnamed = append(d.Unnamed, o.GroupKind())
		d.Remarks = append(d.Remarks, finding.Draft{
			Type:   report.NotCompared,
			Object: report.Object{Group: o.Group, Kind: o.Kind, Name: "*"},
			Advice: "An object of this kind has a variable in its name that could not be resolved. " +
				"So only the fields that others have written were checked.",
		})
	}

	return named
}
