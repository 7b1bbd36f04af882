package argo

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/render/internal/helm"
)

// application is an Application, as a target.
type application struct {
	source.Static
	*object.Object
	inventory gitops.Inventory
	// departed holds the objects that the controller says have left the source.
	departed map[object.Ref]bool
	// expected is the commit that should be applied, or "".
	expected string
	// remote means that the Application does not deliver to the audited cluster.
	remote bool
	// rendersNothing means that the Application was given manifests, and they hold no object.
	rendersNothing bool
	engine         *helm.Engine
}

// newApplication wraps an Application. home is the Lookup for the cluster that holds it.
func newApplication(home *lookup.Lookup, o *object.Object) *application {
	a := &application{Object: o, departed: map[object.Ref]bool{}}
	a.remote = !home.Reaches(a.cluster())

	// When the controller has no source to compare with, it marks everything that it tracks for pruning.
	a.inventory = inventoryOf(o)
	a.inventory.Unknown = o.Status("sync", "status") == "Unknown"

	for _, e := range a.inventory.Entries {
		if e.Departed {
			a.departed[e.Ref()] = true
		}
	}

	a.inventory.Changing = a.isChanging(home) || a.Deleting

	return a
}

func (a *application) Identity() source.Identity {
	return source.Identity{
		Target: source.TargetOf(a.Ref), Resource: a.Report(), Destination: a.cluster(), Labels: a.Labels, TakesManifests: true,
	}
}

func (a *application) Inventory() []object.Ref { return a.inventory.Refs() }

var localServers = []string{"https://kubernetes.default.svc", "https://kubernetes.default.svc.cluster.local", "https://kubernetes.default"}

// cluster gives the name and the server of the cluster that the Application delivers to. It gives nil for the
// Application's own cluster.
func (a *application) cluster() []string {
	name := object.String(a.Spec("destination", "name"))
	server := strings.TrimSuffix(strings.TrimSuffix(object.String(a.Spec("destination", "server")), "/"), ":443")

	if name == "in-cluster" || slices.Contains(localServers, server) {
		return nil
	}

	return []string{name, server}
}

func (a *application) destination() string {
	return cmp.Or(object.String(a.Spec("destination", "namespace")), "default")
}

// Version includes the last sync, since a sync can apply a revision that was compared long ago.
func (a *application) Version(*lookup.Lookup) (string, error) {
	return fmt.Sprint(a.compared(), a.Status("operationState", "finishedAt"), a.inventory.Changing), nil
}

func (a *application) Declare(look *lookup.Lookup, manifests *source.Manifests) (source.Desired, error) {
	d := source.Desired{
		Revision:  a.compared().String(),
		Namespace: a.destination(),
		Applier:   source.Applier{Managers: managers, Stamps: stamps, Absorbs: a.migratedManagers()},
	}

	d.Reconciler = a.Ref

	if label, ok := object.ParsePattern(object.Label(a.settings(look.Home()).labelKey()).String()); ok {
		d.Applier.Stamps = append(slices.Clone(stamps), label)
	}

	if manifests != nil {
		a.rendersNothing = len(manifests.Objects) == 0
		manifests = gitops.WithoutUnnamed(*manifests, &d)
		manifests.Objects = source.Placed(withHooks(manifests.Objects), look.Catalog, d.Namespace)
	}

	err := a.inventory.Declare(look, a.Ref, &d, manifests)

	return d, err
}

// migratedManagers are the managers whose fields a server-side sync takes over.
func (a *application) migratedManagers() object.Managers {
	if a.appOption("ClientSideApplyMigration") == "false" {
		return nil
	}

	return object.Managers{cmp.Or(a.Annotations["argocd.argoproj.io/client-side-apply-migration-manager"], object.ClientSideApply)}
}

func (a *application) Refine(look *lookup.Lookup, declared source.Object, live *object.Object) (source.Object, error) {
	marks := object.Declared(declared.Tree)
	if declared.Tree == nil && live != nil {
		marks = live.Meta
	}

	declared.Stage, _ = strconv.Atoi(marks.Annotations[syncWave])

	// Self-heal syncs only the objects that are out of sync, and runs no hook.
	if a.selfHeals() && !a.hasGivenUp() && !declared.Hook {
		declared.Healing = source.HealsByDeploy
	}

	if live == nil {
		declared.Method = source.ForceApply
		return declared, nil
	}

	s := a.settings(look.Home())
	if s.unread != nil && declared.Tree != nil && a.hasUnknownMark(declared, live) {
		// Without the settings, a tracking label cannot be told from drift. So only writes by other managers are
		// judged.
		look.Refuse(s.unread)

		declared.Approximate = true
	}

	declared.Tree = a.withTrackingLabel(declared.Tree, live.Meta, s)
	declared.Method = a.methodFor(marks)
	declared.Recreates = a.recreation(marks, declared)
	declared.Ignores = a.ignoresFor(live, s)
	declared.OptOuts = []object.Path{object.Annotation(syncOptions), object.Annotation(compareOptions)}

	// An object with nothing in it has no field to own.
	declared.MayBeUnwritten = len(live.Entries)+len(live.Labels)+len(live.Annotations) == 0

	if declared.Hook {
		declared = a.asHook(declared, marks)
	}

	return declared, nil
}

func (a *application) methodFor(m *object.Meta) source.Method {
	switch {
	case a.syncOption(m, "Replace") == "true":
		return source.Replace
	case a.syncOption(m, "ServerSideApply") == "true":
		return source.Takeover
	}

	return source.ClientApply
}

func (a *application) recreation(m *object.Meta, declared source.Object) source.Recreation {
	forced := a.syncOption(m, "Force") == "true"
	method := a.methodFor(m)

	// Before Argo CD applies a binding, it runs kubectl auth reconcile. That command recreates a binding whose role has
	// changed. It takes a role whose apiGroup is left to the default for a changed role.
	isBinding := declared.Group == rbacGroup && strings.HasSuffix(declared.Kind, "Binding") && method != source.Replace
	omitsGroup := declared.Tree != nil && object.String(declared.Tree, "roleRef", "apiGroup") == ""

	switch {
	case forced && method == source.Replace, isBinding && omitsGroup:
		return source.Always
	case forced && method == source.ClientApply, isBinding:
		return source.IfRejected
	}

	return source.Never
}

// syncOption is the value of a sync option for an object. The object's own option outranks the Application's.
func (a *application) syncOption(m *object.Meta, key string) string {
	return cmp.Or(valueOf(key, optionsIn(m.Annotations[syncOptions])), a.appOption(key))
}

func (a *application) appOption(key string) string {
	return valueOf(key, object.Strings(a.Spec("syncPolicy", "syncOptions")))
}

func optionsIn(annotation string) []string {
	return strings.FieldsFunc(annotation, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func valueOf(key string, options []string) string {
	for _, option := range options {
		if value, ok := strings.CutPrefix(option, key+"="); ok {
			return value
		}
	}

	return ""
}
