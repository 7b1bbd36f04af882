package dead

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// kubectlApply is a partial profile for client-side apply. It exists only to name that tool's one mark.
var kubectlApply = source.Profile{
	Managers: object.Managers{object.ClientSideApply, "kubectl-last-applied"},
	Marks:    []source.Mark{{Key: object.LastApplied}},
}

// Candidate reports, from metadata alone, whether an object may have fields that only dead managers own.
func Candidate(m *object.Meta, managers LivenessByManager) (bool, error) {
	if !slices.ContainsFunc(m.Entries, managers.IsDead) {
		return false, nil
	}

	own, err := m.Ownership()

	return len(soleOwned(own, managers)) > 0, err
}

// soleOwned lists the leaf paths of dead entries that no living entry owns. A second dead owner does not protect a
// path.
func soleOwned(own object.Ownership, managers LivenessByManager) []object.Path {
	var paths []object.Path

	seen := object.OwnedSet{Set: object.NewSet()}
	for _, h := range own {
		if !managers.IsDead(h.Entry) {
			continue
		}

		for _, leaf := range h.Leaves() {
			keptAlive := slices.ContainsFunc(own, func(other object.OwnedSet) bool { return managers.IsLiving(other.Entry) && other.Touches(leaf) })
			if leaf.Root() != "status" && !seen.Has(leaf) && !keptAlive {
				seen.Insert(leaf)
				paths = append(paths, leaf)
			}
		}
	}

	return paths
}

// examination is one whole object whose fields are being classified.
type examination struct {
	live     *object.Object
	schema   *schema.Node
	own      object.Ownership
	managers LivenessByManager
	rules    *rules.Set
	// settings are the fields that no living manager owns, and that the server did not fill in.
	settings []diff.Difference
}

// Examine classifies the fields of a whole object that only dead managers own.
func Examine(live *object.Object, node *schema.Node, managers LivenessByManager, r *rules.Set) (finding.DeadObject, error) {
	o := finding.DeadObject{Ref: live.Ref, Version: live.Version, State: live.State()}

	own, err := live.Ownership()
	if err != nil {
		return o, err
	}

	x := examination{live: live, schema: node, own: own, managers: managers, rules: r}
	x.settings = x.findSettings()

	for _, leaf := range soleOwned(own, managers) {
		class, counts := x.classify(leaf)

		path := leaf
		if class == finding.Configuration {
			path = x.wholeItem(leaf)
		}

		repeated := slices.ContainsFunc(o.Fields, func(known finding.DeadField) bool { return known.Finding.Path.Equal(path) })
		if !counts || repeated {
			continue
		}

		field, liveness := x.describe(path, class)
		o.Fields = append(o.Fields, field)
		o.KeepMarks = o.KeepMarks || liveness.FromMarks
	}

	return o, nil
}

func (x examination) findSettings() []diff.Difference {
	// An update also owns the defaults that the server filled in for it. An apply owns only what it declared.
	var updaters object.Managers
	for _, e := range x.live.Entries {
		if x.managers.IsDead(e) && !e.IsApply() {
			updaters = append(updaters, e.Name)
		}
	}

	return diff.Compare(diff.Input{
		Desired:     diff.Project(x.live.Tree, x.own, x.schema, x.managers.IsLiving),
		Live:        x.live,
		Own:         x.own,
		Schema:      x.schema,
		Deployer:    updaters,
		Controllers: x.rules.Controllers(x.live.Meta),
		System:      rules.System,
	})
}

// classify says which class a leaf belongs to. A default that an update came to own does not count.
func (x examination) classify(leaf object.Path) (class finding.Class, counts bool) {
	owners := x.own.Owners(leaf)
	isSetting := slices.ContainsFunc(x.settings, func(d diff.Difference) bool {
		return d.Change != diff.ForeignOwned && leaf.HasPrefix(d.Unit)
	})

	switch {
	case leaf.In(x.live.Tree) == nil:
		return finding.Phantom, true
	case x.isTracking(leaf, owners):
		return finding.TrackingMark, true
	case isSetting:
		return finding.Configuration, true
	}

	return finding.Restored, slices.ContainsFunc(owners, object.Entry.IsApply)
}

// isTracking reports whether a path is a tracking label or annotation of one of its owners.
func (x examination) isTracking(p object.Path, owners []object.Entry) bool {
	if len(p) != 3 || p.Root() != "metadata" {
		return false
	}

	for _, profile := range append([]source.Profile{kubectlApply}, x.rules.Profiles...) {
		for _, mark := range profile.Marks {
			theirs := profile.Managers.Any(owners) && (!mark.Shared || profile.Managers.All(owners))
			if theirs && wildcard.Match(mark.Key, p.Last()) && x.live.Annotations[mark.Unless] == "" {
				return true
			}
		}
	}

	return false
}

// wholeItem widens a leaf to the list item around it, if no living manager owns any part of that item.
func (x examination) wholeItem(leaf object.Path) object.Path {
	for i, e := range leaf {
		item := leaf[:i+1]
		if e.Key != nil && !slices.ContainsFunc(x.own.Owners(item), x.managers.IsLiving) {
			return item
		}
	}

	return leaf
}

func (x examination) describe(path object.Path, class finding.Class) (finding.DeadField, source.Liveness) {
	owners := x.own.Owners(path)
	for i := range owners {
		owners[i].Fields = nil
	}

	liveness := x.managers.Together(owners)
	f := finding.Draft{
		Type:      report.DeadManagerField,
		Severity:  report.Low,
		Object:    x.live.Report(),
		Path:      path,
		Managers:  object.Reported(owners),
		OnUpgrade: report.Survives,
	}
	f.Subject, f.Name = rules.SubjectOf(x.live.GroupKind(), path)

	switch class {
	case finding.Phantom:
		f.Type = report.PhantomPath
		f.OnUpgrade = ""
		f.Advice = "A dead manager owns this path, which the object does not have."
	case finding.TrackingMark:
		f.Advice = "This is only the tracking mark of a dead manager (" + liveness.Reason + "). Remove the mark."
	case finding.Restored:
		f.Advice = "A dead manager (" + liveness.Reason +
			") owns only a value that the server would put back. Remove the manager's entry from managedFields."
	case finding.Configuration:
		f.Severity = rules.SeverityOf(x.live.GroupKind(), path, path.In(x.live.Tree))
		f.Advice = Advice(liveness)
	}

	return finding.DeadField{Step: x.step(f, class, owners), Class: class, Owners: owners}, liveness
}
