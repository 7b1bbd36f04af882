package argo

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// trackingNames are the names by which a mark may refer to the Application. Outside Argo CD's own namespace, the name
// has a prefix.
func (a *application) trackingNames() []string { return []string{a.Name, a.Namespace + "_" + a.Name} }

// instanceName is the tracking name that the Application's controller uses.
func (a *application) instanceName() string {
	if a.Namespace == a.controllerNamespace() {
		return a.Name
	}

	return a.Namespace + "_" + a.Name
}

// withTrackingLabel sets the tracking label in a declared object. Argo CD overwrites that label, whatever value a chart
// gives it.
func (a *application) withTrackingLabel(declared object.Tree, live *object.Meta, s settings) object.Tree {
	method := object.String(s.data, "application.resourceTrackingMethod")
	byDefault := method == "" && !s.isVersion3 && live.Annotations[trackingAnnotation] == ""

	setsLabel := (strings.Contains(method, "label") || byDefault) && live.GroupKind() != object.CRD
	if !setsLabel || object.Label(s.labelKey()).In(declared) == nil {
		return declared
	}

	name := a.instanceName()

	return object.With(declared, name[:min(len(name), validation.LabelValueMaxLength)], "metadata", "labels", s.labelKey())
}

// trackedBy is the Application that this installation reads from an object's marks, or "".
func (s settings) trackedBy(m *object.Meta) string {
	method := object.String(s.data, "application.resourceTrackingMethod")
	installation := object.String(s.data, "installationID")

	// Version 2 tracks by label unless told otherwise. No version marks a CRD, so a label on a CRD comes from its
	// chart.
	mayBeByLabel := method == "" && !s.isVersion3 && m.Annotations[trackingAnnotation] == "" && m.GroupKind() != object.CRD

	switch {
	case s.unread != nil && m.Annotations[trackingAnnotation] == "":
		return cmp.Or(m.Labels[chartInstanceLabel], m.Labels[instanceLabel])
	case method == "label", mayBeByLabel:
		return m.Labels[s.labelKey()]
	case s.unread == nil && m.Annotations[installationAnnotation] != installation:
		return ""
	}

	return annotatedBy(m)
}

// annotatedBy is the Application in an object's tracking id, or "" if the id was copied from another object.
func annotatedBy(m *object.Meta) string {
	parts := strings.SplitN(m.Annotations[trackingAnnotation], ":", 3)
	if len(parts) != 3 {
		return ""
	}

	app := parts[0]
	kind := parts[1]
	namespace, name, _ := strings.Cut(parts[2], "/")

	// At cluster scope the id carries the Application's destination namespace.
	namesItself := kind == m.Group+"/"+m.Kind && name == m.Name && (m.Namespace == "" || namespace == m.Namespace)
	if !namesItself {
		return ""
	}

	return app
}

func (a *application) Fate(look *lookup.Lookup, m *object.Meta) (source.Fate, error) {
	fate := source.Fate{Prunes: a.autoPrunes(), Confirms: a.syncOption(m, "Prune") == "confirm", Queued: true}

	if sourceIgnoresExtraneous(m) {
		fate.Accepted = "the compare option IgnoreExtraneous"
	}

	switch s := a.settings(look.Home()); {
	case a.syncOption(m, "Prune") == "false":
		fate.Spared = "it has the sync option Prune=false"
	case a.refusesToEmpty():
		fate.Spared = "auto-sync does not delete everything unless allowEmpty is set"
	case a.departed[m.Ref]:
		// The controller itself says that it tracks this one.
	case s.unread != nil && !slices.Contains(a.trackingNames(), annotatedBy(m)):
		return fate, s.unread
	case !slices.Contains(a.trackingNames(), s.trackedBy(m)):
		fate.Spared = "it has no tracking mark that names it and this Application"
	}

	return fate, nil
}

// refusesToEmpty reports whether the source renders nothing, and auto-sync will therefore not sync it.
func (a *application) refusesToEmpty() bool {
	return a.rendersNothing && a.autoPrunes() && a.Spec("syncPolicy", "automated", "allowEmpty") != true
}

func sourceIgnoresExtraneous(m *object.Meta) bool {
	if !slices.Contains(optionsIn(m.Annotations[compareOptions]), "IgnoreExtraneous") {
		return false
	}

	own, err := m.Ownership()

	return err == nil && managers.Any(own.Owners(object.Annotation(compareOptions)))
}

// hasUnknownMark reports whether an undeclared label may be the tracking label. Only the settings could tell us that
// label's key.
func (a *application) hasUnknownMark(declared source.Object, live *object.Object) bool {
	for key, value := range live.Labels {
		isKnown := object.Label(key).In(declared.Tree) != nil || stamps.Cover(object.Label(key))
		if !isKnown && slices.Contains(a.trackingNames(), value) {
			return true
		}
	}

	return false
}
