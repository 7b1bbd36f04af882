package argo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
)

// applicationIndex is what the Applications of the whole cluster say.
type applicationIndex struct {
	*gitops.TargetIndex
	installations []*installation
}

// installation is one Argo CD, and its Applications by their tracking names.
type installation struct {
	settings
	// cluster tells an installation on a hub from one in the audited cluster.
	cluster      *discovery.Catalog
	applications map[string]*application
}

// Index looks up every Application.
func (Deployer) Index(look *lookup.Lookup, reach source.Reach) source.Index {
	index, all := gitops.ReadTargetIndex(look, reach, applicationKind, "application-controller")
	x := &applicationIndex{TargetIndex: index}

	for _, found := range all {
		app := newApplication(found.Home, found.Object)
		index.Add(&source.Deliverer{Ref: app.Ref}, app.inventory, app.remote)
		index.Reconciled(look, app.reconciledAt())

		home := x.installationOf(found.Home, app)
		for _, name := range app.trackingNames() {
			// The plain name belongs to the Application in Argo CD's own namespace.
			if home.applications[name] == nil || app.Namespace == home.namespace {
				home.applications[name] = app
			}
		}
	}

	return x
}

func (x *applicationIndex) installationOf(look *lookup.Lookup, app *application) *installation {
	for _, known := range x.installations {
		if known.cluster == look.Catalog && known.namespace == app.controllerNamespace() {
			return known
		}
	}

	added := &installation{settings: app.settings(look), cluster: look.Catalog, applications: map[string]*application{}}
	x.installations = append(x.installations, added)

	return added
}

// namedApplication is the Application that an object's marks name, or nil.
func (x *applicationIndex) namedApplication(m *object.Meta) *application {
	for _, home := range x.installations {
		if app := home.applications[home.trackedBy(m)]; app != nil {
			return app
		}
	}

	return nil
}

func (x *applicationIndex) named(m *object.Meta) gitops.Named {
	switch app := x.namedApplication(m); {
	case app == nil, app.remote:
		return gitops.NotHere
	case app.departed[m.Ref] && app.autoPrunes():
		// The controller has not pruned the object yet. It may be refusing to, because the source looks wrong.
		return gitops.Behind
	case app.inventory.Whole():
		return gitops.Current
	}

	return gitops.Behind
}

// isBookkeeping reports whether an entry is the controller's work on one of its own Applications.
func isBookkeeping(m *object.Meta, e object.Entry) bool {
	return m.GroupKind() == applicationKind && e.Name == controllerManager
}

func (x *applicationIndex) LivenessHint(m *object.Meta, e object.Entry) source.LivenessHint {
	if isBookkeeping(m, e) {
		return source.LivenessHint{InUse: true}
	}

	named := x.named(m)
	if named == gitops.NotHere && x.mayBeUnmarked(m) {
		named = gitops.Behind
	}

	hint := x.LivenessHintFor(m.Ref, named)

	// The controller reconciles roles and bindings under its own name, before each apply.
	hint.InUse = hint.InInventory && e.Name == controllerManager && m.Group == rbacGroup

	return hint
}

// mayBeUnmarked reports whether an Application may deliver an object that it neither marks nor lists. That is true of
// the namespace that the Application creates, and of a CRD while the inventory is not known.
func (x *applicationIndex) mayBeUnmarked(m *object.Meta) bool {
	if m.GroupKind() != object.Namespace && m.GroupKind() != object.CRD {
		return false
	}

	for _, home := range x.installations {
		for _, app := range home.applications {
			createsIt := m.GroupKind() == object.Namespace && app.destination() == m.Name && app.appOption("CreateNamespace") == "true"
			mayListIt := m.GroupKind() == object.CRD && !app.inventory.Whole()

			if !app.remote && (createsIt || mayListIt) {
				return true
			}
		}
	}

	return false
}

func (x *applicationIndex) Tracking(look *lookup.Lookup, m *object.Meta) source.Tracking {
	if !slices.ContainsFunc(m.Entries, func(e object.Entry) bool { return managers.Has(e) && !isBookkeeping(m, e) }) {
		return source.Tracking{}
	}

	if gone, isGone := x.deletedOwner(look, m); isGone {
		return source.Tracking{State: source.Abandoned, LeftBy: gone}
	}

	switch app := annotatedBy(m); {
	case app != "":
		return source.Tracking{State: source.Marked, Who: "Argo CD, through Application/" + app}
	case m.Annotations[trackingAnnotation] == "":
		return source.Tracking{State: source.Marked, Who: "Argo CD"}
	}

	return source.Tracking{}
}

// deletedOwner finds the Application that an object's marks name, if that Application no longer exists. The marks must
// belong to an installation that we can see. Otherwise Argo CD may be delivering from another cluster.
func (x *applicationIndex) deletedOwner(look *lookup.Lookup, m *object.Meta) (owner object.Ref, found bool) {
	if !x.Complete() || x.namedApplication(m) != nil || len(x.Inventory().Index.Of(m.Ref)) > 0 {
		return owner, false
	}

	// The deleted Application may have been the installation's last one, so installations are found by their settings.
	var installed []*object.Object

	for _, home := range look.Homes() {
		found, err := home.Optional(object.NewRef(object.ConfigMap, "", settingsName))
		installed = append(installed, found...)

		look.DoWithout(err)
	}

	for _, o := range installed {
		home := settings{namespace: o.Namespace, data: object.Map(o.Tree, "data"), isVersion3: true}
		sameInstallation := m.Annotations[installationAnnotation] == object.String(home.data, "installationID")

		if name := home.trackedBy(m); name != "" && sameInstallation {
			namespace, name := splitTrackingName(name)
			return object.NewRef(applicationKind, cmp.Or(namespace, home.namespace), name), true
		}
	}

	return owner, false
}

func splitTrackingName(tracked string) (namespace, name string) {
	if namespace, name, hasPrefix := strings.Cut(tracked, "_"); hasPrefix {
		return namespace, name
	}

	return "", tracked
}

// FindDeliverers uses an object's marks in place of an inventory that is not known.
func (x *applicationIndex) FindDeliverers(_ *lookup.Lookup, m *object.Meta) ([]source.Deliverer, error) {
	if x.named(m) != gitops.Behind || !managers.Any(m.Entries) {
		return nil, nil
	}

	return []source.Deliverer{*x.Inventory().Deliverers[x.namedApplication(m).Ref]}, nil
}
