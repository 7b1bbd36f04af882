package helm

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// This file has what is different about a release that a HelmRelease manages.

func (r record) isByController() bool { return object.Managers{controllerManager}.Any(r.Entries) }

// controller is the HelmRelease that the revision's objects are labelled with. The result has no name if they have no such label.
func (r *revision) controller() object.Ref {
	if len(r.objects) == 0 {
		return object.Ref{}
	}

	return controllerOf(object.Declared(r.objects[0].Tree))
}

// findController gives the HelmRelease that manages the release, or nil. A remark says that the HelmRelease is gone, or cannot
// be seen.
func (r *Release) findController(look *lookup.Lookup, newest *revision) (*Controller, []finding.Draft) {
	if r.controller != nil {
		return r.controller, nil
	}

	// A revision that someone has made with the helm command lacks the labels, so any HelmRelease may be the one.
	labelled := newest.controller()
	isLabelled := labelled.Name != "" && object.CheckNamespace(labelled.Namespace) == nil
	wasManaged := slices.ContainsFunc(r.history, record.isByController)

	var (
		found []*object.Object
		err   error
	)

	switch {
	case isLabelled:
		found, err = look.Optional(labelled)
	case wasManaged || look.Readable(ControllerKind):
		found, err = look.Digests(object.NewRef(ControllerKind, "", ""))
	}

	i := slices.IndexFunc(found, func(o *object.Object) bool {
		return (Controller{o}).Stored() == r.history.stored() && (isLabelled || o.Spec("kubeConfig") == nil)
	})

	switch release := releaseObject(newest.ReleaseID); {
	case i >= 0:
		return &Controller{found[i]}, nil
	case look.DoWithout(err) && (isLabelled || wasManaged):
		return nil, []finding.Draft{finding.About(release, report.NotCompared, "Flux has deployed this release, and its HelmRelease could "+
			"not be read. So it is not known what Flux does by itself, or whether Flux will undo the newest revision.")}
	case err == nil && len(found) == 0 && isLabelled && wasManaged && look.Catalog.Serves(ControllerKind):
		return nil, []finding.Draft{finding.About(release, report.PruneHazard, "The release was left behind by "+labelled.String()+
			", which no longer exists. The release runs on, and nothing upgrades it. Declare the HelmRelease again, "+
			"or find out whether anything still needs the release.")}
	}

	return nil, nil
}

// isOverridden reports whether someone other than the controller has made the newest revision. The controller then upgrades
// the release again at its next reconcile.
func (h history) isOverridden(c *Controller) bool {
	newest := h[0]

	switch {
	case c.lastRevision() == 0, newest.isByController():
		return false
	case len(newest.Entries) == 0:
		// The controller writes its record before its status.
		return newest.number > c.lastRevision() && c.Condition("Reconciling").Status == ""
	}

	// A release that was uninstalled and installed again starts at revision 1.
	return newest.number > c.lastRevision() || managers.Any(newest.Entries)
}

// ownRecord finds the record of the revision that the controller made last, if that revision worked and its record is still there.
func (h history) ownRecord(c *Controller) (own record, found bool) {
	for _, r := range h[1:] {
		if r.number == c.lastRevision() && c.last()["status"] != "failed" && (r.isByController() || len(r.Entries) == 0) {
			return r, true
		}
	}

	return own, false
}

// managedBy gives what the release should be under its controller.
func (r *Release) managedBy(look *lookup.Lookup, c *Controller, baseline, newest *revision) (d source.Desired, err error) {
	own := baseline

	isOverridden := r.history.isOverridden(c)
	ownRecord, isRecorded := r.history.ownRecord(c)

	if isOverridden && isRecorded && ownRecord.number != baseline.number {
		if own, err = load(look, ownRecord); err != nil {
			return d, err
		}
	}

	isServerSide := c.appliesServerSide(own, newest)

	d = r.desired(baseline, newest)
	d.Reconciler = c.Ref
	d.Redeploys = isOverridden || c.IsFailing() && c.Condition("Stalled").Status != "True"
	d.Applier.Migrates = isServerSide && baseline.applyMethod != serverSide
	d.Objects = slices.Concat(own.objects, r.hooksOf(baseline, isServerSide))

	for i, o := range d.Objects {
		if !o.Hook {
			o.Method = c.method(isServerSide)
		}

		d.Objects[i] = c.withDriftDetection(o)
	}

	if isOverridden {
		d.Remarks = append(d.Remarks, overrideOf(c, r.history[0], isRecorded))
	}

	if own != baseline {
		d.MadeByHand = true
		d.Deployed = withFates(baseline.objects)
		d.Objects = withoutControllerLabels(d.Objects, baseline)
	}

	return d, nil
}

// overrideOf reports a revision that the controller will undo. isCompared means that other findings say what will change.
func overrideOf(c *Controller, newest record, isCompared bool) finding.Draft {
	when := "at its next reconcile"
	if c.Spec("suspend") == true {
		when = "as soon as the HelmRelease is resumed"
	}

	f := finding.About(c.Report(), report.OwnerConflict, fmt.Sprintf("Someone made revision %d of release %s outside Flux, "+
		"as helm upgrade or helm rollback does. Flux undoes that revision %s. To keep the revision, make the same change in Git, "+
		"in the chart or in spec.values of %s.", newest.number, newest.release, when, c))

	if !isCompared {
		f.Advice += " Flux's own last revision has failed or is no longer recorded. So it is not known what Flux will change or delete."
	}

	f.Severity = report.High
	f.Revision = strconv.Itoa(newest.number)
	f.Managers = object.Reported(newest.Entries)
	f.OnUpgrade = report.Reverted
	f.OnReconcile = report.RevertedByReconcile

	return f
}

// withFates says which objects an upgrade would keep if they left the manifest.
func withFates(objects []source.Object) []source.Object {
	objects = slices.Clone(objects)

	for i, o := range objects {
		if object.Annotation(resourcePolicyAnnotation).In(o.Tree) == "keep" {
			objects[i].Fate.Spared = "its resource policy keeps it"
		}
	}

	return objects
}

// withoutControllerLabels takes out the labels that an upgrade by hand has removed. They would be two findings on every object.
func withoutControllerLabels(objects []source.Object, byHand *revision) []source.Object {
	if byHand.controller().Name != "" {
		return objects
	}

	for i, o := range objects {
		if labels := maps.Clone(object.Map(o.Tree, "metadata", "labels")); labels != nil {
			delete(labels, ControllerNameLabel)
			delete(labels, ControllerNamespaceLabel)
			objects[i].Tree = object.With(o.Tree, labels, "metadata", "labels")
		}
	}

	return objects
}

// abandonedBy is the HelmRelease that has deployed an object and no longer exists. The result has no name otherwise.
func abandonedBy(look *lookup.Lookup, m *object.Meta) object.Ref {
	ref := controllerOf(m)
	if ref.Name == "" || !(object.Managers{controllerManager}).Any(m.Entries) || !look.Catalog.Serves(ControllerKind) {
		return object.Ref{}
	}

	for _, home := range look.Homes() {
		all, err := home.Digests(object.NewRef(ControllerKind, "", ""))
		if home.DoWithout(err) || slices.ContainsFunc(all, func(o *object.Object) bool { return o.Ref == ref }) {
			return object.Ref{}
		}
	}

	return ref
}
