package gitops

import (
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/object"
)

// How Argo CD marks what it tracks.
const (
	ArgoTrackingID = "argocd.argoproj.io/tracking-id"
	ArgoInstance   = "app.kubernetes.io/instance"
)

func (t *Target) readResources() {
	if t.Status("resources") == nil {
		return
	}
	t.Inventory = []Entry{}
	for _, r := range object.List(t.Status("resources")) {
		e := Entry{
			Ref:     object.Ref{Group: object.String(r, "group"), Kind: object.String(r, "kind"), Namespace: object.String(r, "namespace"), Name: object.String(r, "name")},
			Version: object.String(r, "version"), Hook: object.Bool(r, "hook"), Health: object.String(r, "health", "status"),
		}
		// A live hook can be marked for pruning too, and is not pruned.
		e.RequiresPruning = !e.Hook && object.Bool(r, "requiresPruning")
		e.Skipped = !e.Hook && object.String(r, "status") == ""
		if e.Kind == "" || e.Name == "" {
			t.Unparsed++
		} else {
			t.Inventory = append(t.Inventory, e)
		}
	}
}

// ArgoOwner is the Application that an object's tracking id names, unless the id was copied from another object.
func ArgoOwner(m *object.Meta) (app string, ok bool) {
	parts := strings.SplitN(m.Annotations[ArgoTrackingID], ":", 3)
	if len(parts) != 3 {
		return "", false
	}
	namespace, name, _ := strings.Cut(parts[2], "/")
	// At cluster scope the id carries the Application's destination namespace.
	return parts[0], parts[1] == m.Group+"/"+m.Kind && name == m.Name && (m.Namespace == "" || namespace == m.Namespace)
}

// Tracks reports whether a live object carries the marks that the target needs to call it its own.
func (t *Target) Tracks(m *object.Meta) bool {
	if !t.IsArgo() {
		owner, _ := FluxOwner(m)
		return owner == t.Ref
	}
	app, own := ArgoOwner(m)
	if m.Annotations[ArgoTrackingID] == "" {
		app, own = m.Labels[ArgoInstance], true
	}
	return own && (app == t.Name || app == t.Namespace+"_"+t.Name)
}

// syncOption is the value of one of Argo CD's sync options for an object, whose own outranks the Application's.
func (t *Target) syncOption(m *object.Meta, key string) string {
	options := strings.Split(m.Annotations["argocd.argoproj.io/sync-options"], ",")
	for _, o := range object.List(t.Spec("syncPolicy", "syncOptions")) {
		options = append(options, object.String(o))
	}
	i := slices.IndexFunc(options, func(o string) bool { return strings.HasPrefix(strings.TrimSpace(o), key+"=") })
	if i < 0 {
		return ""
	}
	return strings.TrimSpace(options[i])[len(key)+1:]
}
