package argo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
)

// application is an Application, as a target.
type application struct {
	source.Static
	*object.Object
	inventory gitops.Inventory
	// expected is the commit that should be applied, or "".
	expected string
}

func newApplication(o *object.Object) *application {
	inventory := gitops.Inventory{Written: o.Status("resources") != nil}

	for _, r := range object.List(o.Status("resources")) {
		e := gitops.Entry{Ref: refOf(r), Version: object.String(r, "version"), Hook: object.Bool(r, "hook")}
		if e.Kind == "" || e.Name == "" {
			inventory.Unparsed++
			continue
		}

		// A live hook can be marked for pruning too, and is not pruned.
		e.Departed = !e.Hook && object.Bool(r, "requiresPruning")
		e.Skipped = !e.Hook && object.String(r, "status") == ""
		inventory.Entries = append(inventory.Entries, e)
	}

	return &application{Object: o, inventory: inventory}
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

func (a *application) Identity() source.Identity {
	return source.Identity{Target: source.TargetOf(a.Ref), Resource: a.Report(), Remote: a.remote(), TakesManifests: true}
}

var localServers = []string{"https://kubernetes.default.svc", "https://kubernetes.default.svc.cluster.local", "https://kubernetes.default"}

func (a *application) remote() bool {
	server := strings.TrimSuffix(strings.TrimSuffix(object.String(a.Spec("destination", "server")), "/"), ":443")
	return a.Spec("destination", "name") != "in-cluster" && !slices.Contains(localServers, server)
}

func (a *application) autoSyncs() bool {
	return a.Spec("syncPolicy", "automated") != nil && a.Spec("syncPolicy", "automated", "enabled") != false
}

// compared lists the revisions that the live state was last compared with.
func (a *application) compared() gitops.Revisions {
	return append(gitops.Revisions{object.String(a.Status("sync", "revision"))}, object.Strings(a.Status("sync", "revisions"))...)
}

func (a *application) Version(*evidence.Inquiry) (string, error) {
	return strings.Join(a.compared(), " "), nil
}

func (a *application) Declare(q *evidence.Inquiry, manifests *source.Manifests) (source.Declaration, error) {
	d := source.Declaration{
		Revision:  a.compared().String(),
		Namespace: cmp.Or(object.String(a.Spec("destination", "namespace")), "default"),
		Applier:   source.Applier{Managers: managers, Stamps: stamps},
	}

	if manifests != nil {
		manifests = gitops.WithoutUnnamed(source.Placed(manifests.Objects, q.Catalog, d.Namespace), &d)
	}

	err := a.inventory.Declare(q, a.Ref, &d, manifests)

	return d, err
}

func (a *application) Refine(q *evidence.Inquiry, declared source.Object, live *object.Object) (source.Object, error) {
	if live == nil {
		declared.Method = source.ForceApply
		return declared, nil
	}

	declared.Method = a.methodFor(live.Meta)
	declared.Ignores = a.ignoresFor(live, a.settings(q))

	// An object with nothing in it has no field to own.
	declared.MayBeUnwritten = len(live.Entries)+len(live.Labels)+len(live.Annotations) == 0

	return declared, nil
}

func (a *application) methodFor(m *object.Meta) source.Method {
	switch {
	case a.syncOption(m, "Replace") == "true":
		return source.Replace
	case a.syncOption(m, "ServerSideApply") == "true":
		return source.ForceApply
	}

	return source.ClientApply
}

// syncOption is the value of a sync option for an object, whose own outranks the Application's.
func (a *application) syncOption(m *object.Meta, key string) string {
	own := strings.Split(m.Annotations["argocd.argoproj.io/sync-options"], ",")

	for _, option := range slices.Concat(own, object.Strings(a.Spec("syncPolicy", "syncOptions"))) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(option), key+"="); ok {
			return value
		}
	}

	return ""
}

func (a *application) Fate(m *object.Meta) source.Fate {
	fate := source.Fate{
		Prunes:   a.autoSyncs() && a.Spec("syncPolicy", "automated", "prune") == true,
		Confirms: a.syncOption(m, "Prune") == "confirm",
		Queued:   true,
	}

	switch {
	case a.syncOption(m, "Prune") == "false":
		fate.Spared = "it has the sync option Prune=false"
	case !slices.Contains(a.trackingNames(), trackedBy(m)):
		fate.Spared = "it has no tracking mark that names it and this Application"
	}

	return fate
}
