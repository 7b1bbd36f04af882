// Package helm holds all that driftaudit knows of Helm: its records, its stamps and its hooks.
package helm

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// What Helm adds to each object as it applies it. The stored manifest lacks these.
const (
	managedByLabel             = "app.kubernetes.io/managed-by"
	releaseNameAnnotation      = "meta.helm.sh/release-name"
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// Annotations by which a chart instructs Helm.
const (
	HookAnnotation           = "helm.sh/hook"
	resourcePolicyAnnotation = "helm.sh/resource-policy"
)

// Flux's helm-controller is Helm under another manager name. It renders these labels into each manifest.
const (
	controllerManager        = "helm-controller"
	ControllerNameLabel      = "helm.toolkit.fluxcd.io/name"
	ControllerNamespaceLabel = "helm.toolkit.fluxcd.io/namespace"
)

var (
	managers = object.Managers{"helm", "Helm", "helm.exe", controllerManager, "terraform-provider-helm*"}
	stamp    = source.ReleaseStamp{Namespace: releaseNamespaceAnnotation, Name: releaseNameAnnotation}

	stampPaths = []object.Path{
		object.Label(managedByLabel), object.Annotation(releaseNameAnnotation), object.Annotation(releaseNamespaceAnnotation),
	}
)

// Deployer is Helm.
type Deployer struct {
	source.Settings
	engine *Engine
}

// New makes the deployer. The engine runs the templates of the user's charts.
func New(settings source.Settings, engine *Engine) Deployer { return Deployer{settings, engine} }

// Profile says how Helm writes and marks objects.
func (d Deployer) Profile() source.Profile {
	return source.Profile{
		Records:  source.Records{Kind: d.ReleaseStorage, Label: recordLabel, Value: recordOwner},
		Managers: managers,
		Release:  stamp,
		Stamps: object.MustPatterns(
			object.Label(managedByLabel).String(),
			object.Annotation("meta.helm.sh/release-*").String(),
			object.Label("helm.toolkit.fluxcd.io/*").String(),
		),
		Marks: []source.Mark{{Key: managedByLabel}, {Key: "meta.helm.sh/release-*"}, {Key: ControllerNameLabel}, {Key: ControllerNamespaceLabel}},
	}
}

// Keeps reports whether an object is a release record.
func (Deployer) Keeps(m *object.Meta) bool {
	_, isRecord := recordOf(m)
	return isRecord && strings.HasPrefix(m.Name, "sh.helm.release.")
}

// Targets finds the installed releases.
func (d Deployer) Targets(look *lookup.Lookup, selected source.Selection) ([]source.Target, error) {
	if selected.Family != source.Releases && selected.Family != source.Upgrades {
		return nil, nil
	}

	// If a dump holds nothing from the namespace, the run is refused below for having no release.
	all, err := d.histories(look, selected.Namespace, selected.Name)

	// Support bundles leave Secrets out. The rest of such a dump can still be audited.
	if selected.Family == source.Releases && selected.Namespace == "" && look.Catalog.Dump && !look.Catalog.Serves(d.ReleaseStorage) {
		look.Skip(object.Kind{Kind: "Release"}, report.SkipNotInDump)

		if !look.Excludes(d.ReleaseStorage) {
			look.Refuse(refusal.New(report.ReasonUnreadable, "The dump holds no %s, so Helm releases could not be audited. "+
				"Dump that kind too, or pass --exclude-kind %[1]s.", d.ReleaseStorage).For(d.ReleaseStorage.String()))
		}

		return nil, nil
	}

	if err != nil && !lookup.IsHidden(err) {
		return nil, err
	}

	if selected.Family == source.Upgrades {
		return d.preview(selected, all)
	}

	expected, _ := strconv.Atoi(selected.ExpectRevision)

	var targets []source.Target
	for _, id := range slices.SortedFunc(maps.Keys(all), compareIDs) {
		if all[id].installed() {
			targets = append(targets, &Release{id: id, history: all[id], isPerson: d.IsPerson, expected: expected})
		}
	}

	if len(targets) == 0 && selected.Namespace != "" {
		return nil, d.noRelease(selected)
	}

	return targets, nil
}

func (d Deployer) noRelease(selected source.Selection) error {
	const advice = "No Helm release%s is recorded in the %ss of namespace %s. " +
		"Check the names of the release and the namespace, and HELM_DRIVER."

	name := selected.Name
	if name != "" {
		name = " " + name
	}

	return refusal.New(report.ReasonNoRelease, advice, name, d.ReleaseStorage, selected.Namespace)
}

// Managed finds the release that a HelmRelease manages. expected is the revision that should be deployed, or 0.
func (d Deployer) Managed(look *lookup.Lookup, c Controller, expected int) (*Release, error) {
	id := c.Release()
	stored := c.Stored()
	storage := stored.Namespace

	if !validID(stored) {
		return nil, invalidID(stored)
	}

	all, err := d.histories(look, storage, id.Name)
	if err != nil && !lookup.IsHidden(err) {
		return nil, err
	}

	if !all[stored].installed() {
		const advice = "The Helm release %s is not installed. The %ss of namespace %s have no record of it, or say that it was uninstalled."
		return nil, refusal.New(report.ReasonNoRelease, advice, id.Name, d.ReleaseStorage, storage)
	}

	return &Release{id: id, history: all[stored], isPerson: d.IsPerson, expected: expected, controller: &c}, nil
}

// Deployed is a release's deployed revision. It is empty if there is none.
type Deployed struct {
	Objects []source.Object

	number  int
	values  object.Tree
	byHelm4 bool
}

// Deployed only adds evidence, so a release that is absent or may not be read is no error.
func (d Deployer) Deployed(look *lookup.Lookup, id source.ReleaseID) (Deployed, error) {
	if !validID(id) || !look.Readable(d.ReleaseStorage) {
		return Deployed{}, nil
	}

	all, err := d.histories(look, id.Namespace, id.Name)
	if err == nil && all[id].installed() {
		var rev *revision
		if rev, err = load(look, all[id].baseline()); err == nil {
			return Deployed{slices.Concat(rev.objects, output{hooks: rev.hooks}.all()), rev.number, rev.values, rev.isOfHelm4()}, nil
		}
	}

	if lookup.IsHidden(err) || refusal.Denied(err) != nil {
		err = nil
	}

	return Deployed{}, err
}

// StampedRelease is the release that an object's annotations name.
func StampedRelease(m *object.Meta) (source.ReleaseID, bool) { return stamp.On(m) }

// validID keeps a name that came from the cluster out of a label selector.
func validID(id source.ReleaseID) bool {
	return object.CheckNamespace(id.Namespace) == nil && chartutil.ValidateReleaseName(id.Name) == nil
}

func invalidID(id source.ReleaseID) error {
	return refusal.New(report.ReasonInvalidName, "Helm would not accept release %q in namespace %q.", id.Name, id.Namespace)
}

// AsApplied sets the managed-by label in a declared object. Helm overwrites that label, whatever the manifest says.
func AsApplied(declared object.Tree, live *object.Meta) object.Tree {
	_, stamped := stamp.On(live)
	if !stamped || object.Label(managedByLabel).In(declared) == nil {
		return declared
	}

	return object.With(declared, "Helm", "metadata", "labels", managedByLabel)
}
