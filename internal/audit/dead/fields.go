package dead

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// Class says what a field that only dead managers own amounts to.
type Class int

// The classes.
const (
	// Configuration is a setting that someone must decide on.
	Configuration Class = iota
	// Tracking is the dead tool's own label or annotation.
	Tracking
	// Restored is what the server puts back whoever owns it.
	Restored
	// Phantom is owned, and not in the object.
	Phantom
)

// Field is a path that only dead managers own.
type Field struct {
	report.Finding
	Class  Class
	Path   object.Path
	Owners []object.Entry
	// Steps lead to it in the object, as those of a JSON pointer.
	Steps []string
}

// Object is a live object that has such fields. It holds names alone.
type Object struct {
	object.Ref
	UID, Version string
	Fields       []Field
	// KeepMarks means that the tracking marks are the evidence that their manager is dead.
	KeepMarks bool
	// Replicated means that other objects are copied from its data.
	Replicated bool
}

// soleOwned lists the leaf paths of dead entries that no living entry owns. Dead managers do not
// keep each other alive.
func soleOwned(own object.Ownership, isDead func(object.Entry) bool) []object.Path {
	var paths []object.Path
	seen := object.Holding{Set: object.NewSet()}
	for _, h := range own {
		if !isDead(h.Entry) {
			continue
		}
		for _, leaf := range h.Leaves() {
			if leaf.FieldAt(0) != "status" && !seen.Has(leaf) && !slices.ContainsFunc(own, func(other object.Holding) bool { return other.Touches(leaf) && !isDead(other.Entry) }) {
				seen.Insert(leaf)
				paths = append(paths, leaf)
			}
		}
	}
	return paths
}

// Candidate reports, from metadata alone, whether an object may have such fields.
func Candidate(m *object.Meta, standing func(object.Entry) Standing) (bool, error) {
	isDead := deadSet(m, standing)
	if !slices.ContainsFunc(m.Entries, isDead) {
		return false, nil
	}
	own, err := m.Ownership()
	return len(soleOwned(own, isDead)) > 0, err
}

// deadSet judges each entry once.
func deadSet(m *object.Meta, standing func(object.Entry) Standing) func(object.Entry) bool {
	var gone []report.Manager
	for _, e := range m.Entries {
		if standing(e).Status == Dead {
			gone = append(gone, e.Manager)
		}
	}
	return func(e object.Entry) bool { return slices.Contains(gone, e.Manager) }
}

// Examine classifies the fields of a whole object that only dead managers own.
func Examine(live *object.Object, node *shape.Node, standing func(object.Entry) Standing) (Object, error) {
	o := Object{Ref: live.Ref, UID: live.UID, Version: live.Version, Replicated: live.HasMark(replicationMarks)}
	own, err := live.Ownership()
	if err != nil {
		return o, err
	}
	isDead := deadSet(live.Meta, standing)
	isLiving := func(e object.Entry) bool { return !isDead(e) }
	// An update also owns what the server filled in for it, and an apply only what it declared.
	var updaters actor.Group
	for _, e := range live.Entries {
		if isDead(e) && !e.IsApply() {
			updaters = append(updaters, e.Name)
		}
	}
	settings := diff.Compare(diff.Input{Desired: diff.Project(live.Tree, own, node, isLiving), Live: live, Own: own, Shape: node, Deployer: updaters})

	for _, leaf := range soleOwned(own, isDead) {
		f := Field{Path: leaf, Owners: own.Owners(leaf)}
		value, _, exists := leaf.Find(live.Tree)
		switch {
		case !exists || value == nil:
			f.Class = Phantom
		case isTracking(live.Meta, leaf, f.Owners):
			f.Class = Tracking
		case slices.ContainsFunc(settings, func(d diff.Difference) bool { return d.Change != diff.Held && leaf.HasPrefix(d.Unit) }):
			f.Path = wholeItem(leaf, own, isLiving)
			f.Owners = own.Owners(f.Path)
		case slices.ContainsFunc(f.Owners, object.Entry.IsApply):
			f.Class = Restored
		default:
			continue
		}
		if slices.ContainsFunc(o.Fields, func(known Field) bool { return len(known.Path) == len(f.Path) && known.Path.HasPrefix(f.Path) }) {
			continue
		}
		s := Together(f.Owners, standing)
		o.KeepMarks = o.KeepMarks || s.FromMarks
		f.describe(live, s)
		o.Fields = append(o.Fields, f)
	}
	return o, nil
}

// wholeItem widens a leaf to the list item around it of which no living manager owns any part.
func wholeItem(leaf object.Path, own object.Ownership, isLiving func(object.Entry) bool) object.Path {
	for i, e := range leaf {
		if e.Key != nil && !slices.ContainsFunc(own.Owners(leaf[:i+1]), isLiving) {
			return leaf[:i+1]
		}
	}
	return leaf
}

func (f *Field) describe(live *object.Object, s Standing) {
	value, steps, _ := f.Path.Find(live.Tree)
	f.Steps = steps
	for i := range f.Owners {
		f.Owners[i].Fields = nil
	}
	f.Finding = report.Finding{
		Type: report.DeadManagerField, Severity: report.Low, Object: live.Report(), Path: f.Path.String(),
		Managers: object.Reported(f.Owners), OnUpgrade: report.Survives,
	}
	f.Subject, f.Name = audit.SubjectOf(live.GroupKind(), f.Path)
	switch f.Class {
	case Phantom:
		f.Type, f.OnUpgrade, f.Advice = report.PhantomPath, "", "A dead manager owns this path, which the object does not have."
	case Tracking:
		f.Advice = "A dead manager's own tracking mark (" + s.Evidence + "); remove it."
	case Restored:
		f.Advice = "A dead manager (" + s.Evidence + ") holds only what the server puts back; strip its entry."
	case Configuration:
		f.Severity, f.Advice = audit.SeverityOf(live.GroupKind(), f.Path, value), s.Advice()
	}
}

// marks holds each tool's own labels and annotations.
var marks = []struct {
	managers actor.Group
	keys     []string
}{
	{actor.Flux, []string{"kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace", "kustomize.toolkit.fluxcd.io/checksum"}},
	{actor.Helm, []string{"app.kubernetes.io/managed-by", "meta.helm.sh/release-*", "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"}},
	{actor.Argo, []string{"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/installation-id", "argocd.argoproj.io/instance", object.LastApplied}},
	{actor.Group{actor.ClientSideApply, "kubectl-last-applied"}, []string{object.LastApplied}},
}

func isTracking(m *object.Meta, p object.Path, owners []object.Entry) bool {
	if len(p) != 3 || p.FieldAt(0) != "metadata" {
		return false
	}
	// Charts set this label too. It is Argo CD's only where that tracked by label.
	if p.FieldAt(2) == "app.kubernetes.io/instance" {
		return actor.Argo.All(owners) && m.Annotations["argocd.argoproj.io/tracking-id"] == ""
	}
	for _, row := range marks {
		if row.managers.Any(owners) && wildcard.Any(row.keys, p.FieldAt(2)) {
			return true
		}
	}
	return false
}

var replicationMarks = []string{
	"reflector.v1.k8s.emberstack.com/reflection-*", "replicator.v1.mittwald.de/replicat*", "kubed.appscode.com/sync", "generate.kyverno.io/clone-source",
}
