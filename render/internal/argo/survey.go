package argo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
)

// survey is what the Applications of the whole cluster say.
type survey struct {
	*gitops.Index
	installations []*installation
}

// installation is one Argo CD, and its Applications by their tracking names.
type installation struct {
	settings
	// cluster tells one on a hub from one in the audited cluster.
	cluster      *catalog.Catalog
	applications map[string]*application
}

// Survey looks up every Application.
func (Deployer) Survey(look *evidence.Lookup, reach source.Reach) source.Survey {
	index, all := gitops.ReadIndex(look, reach, applicationKind, "application-controller")
	s := &survey{Index: index}

	for _, found := range all {
		app := newApplication(found.Home, found.Object)
		index.Add(&source.Deliverer{Ref: app.Ref}, app.inventory, app.remote)
		index.Reconciled(look, app.reconciledAt())

		home := s.installationOf(found.Home, app)
		for _, name := range app.trackingNames() {
			// The plain name belongs to the one in Argo CD's own namespace.
			if home.applications[name] == nil || app.Namespace == home.namespace {
				home.applications[name] = app
			}
		}
	}

	return s
}

func (s *survey) installationOf(look *evidence.Lookup, app *application) *installation {
	for _, known := range s.installations {
		if known.cluster == look.Catalog && known.namespace == app.controllerNamespace() {
			return known
		}
	}

	added := &installation{settings: app.settings(look), cluster: look.Catalog, applications: map[string]*application{}}
	s.installations = append(s.installations, added)

	return added
}

// tracking is the Application that an object's marks name, or nil.
func (s *survey) tracking(m *object.Meta) *application {
	for _, home := range s.installations {
		if app := home.applications[home.trackedBy(m)]; app != nil {
			return app
		}
	}

	return nil
}

func (s *survey) named(m *object.Meta) gitops.Named {
	switch app := s.tracking(m); {
	case app == nil, app.remote:
		return gitops.NotHere
	case app.departed[m.Ref] && app.autoPrunes():
		// It has yet to prune it, and may be refusing to because the source looks wrong.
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

func (s *survey) Hold(m *object.Meta, e object.Entry) source.Hold {
	if isBookkeeping(m, e) {
		return source.Hold{InUse: true}
	}

	named := s.named(m)
	if named == gitops.NotHere && s.mayBeUnmarked(m) {
		named = gitops.Behind
	}

	hold := s.HoldOn(m.Ref, named)

	// It reconciles roles and bindings under its own name, before each apply.
	hold.InUse = hold.Listed && e.Name == controllerManager && m.Group == rbacGroup

	return hold
}

// mayBeUnmarked reports whether an Application may deliver an object that it neither marks nor lists:
// the namespace that it creates or, while its inventory is not known, a CRD.
func (s *survey) mayBeUnmarked(m *object.Meta) bool {
	if m.GroupKind() != object.Namespace && m.GroupKind() != object.CRD {
		return false
	}

	for _, home := range s.installations {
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

func (s *survey) Tie(look *evidence.Lookup, m *object.Meta) source.Tie {
	if !slices.ContainsFunc(m.Entries, func(e object.Entry) bool { return managers.Has(e) && !isBookkeeping(m, e) }) {
		return source.Tie{}
	}

	if gone, isGone := s.deletedOwner(look, m); isGone {
		return source.Tie{Bond: source.Abandoned, LeftBy: gone}
	}

	switch app := annotatedBy(m); {
	case app != "":
		return source.Tie{Bond: source.Marked, Who: "Argo CD, through Application/" + app}
	case m.Annotations[trackingAnnotation] == "":
		return source.Tie{Bond: source.Marked, Who: "Argo CD"}
	}

	return source.Tie{}
}

// deletedOwner finds the Application that an object's marks name to an installation here, and that does not exist.
// Where there is no such installation, Argo CD may be delivering from another cluster.
func (s *survey) deletedOwner(look *evidence.Lookup, m *object.Meta) (owner object.Ref, found bool) {
	if !s.Complete() || s.tracking(m) != nil || len(s.Inventory().Listing.Of(m.Ref)) > 0 {
		return owner, false
	}

	// Its last Application may be the one that is gone.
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

// Renderers lets an object's marks stand in for an inventory that is not known.
func (s *survey) Renderers(_ *evidence.Lookup, m *object.Meta) ([]source.Deliverer, error) {
	if s.named(m) != gitops.Behind || !managers.Any(m.Entries) {
		return nil, nil
	}

	return []source.Deliverer{*s.Inventory().Deliverers[s.tracking(m).Ref]}, nil
}
