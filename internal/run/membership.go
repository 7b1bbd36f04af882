package run

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/unmanaged"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

// membership judges an object's Helm stamps. Stamps get copied, so it takes Helm's own entry
// beside them, or the release's manifest.
func (x *search) membership(m *object.Meta, id source.ReleaseID) (unmanaged.Membership, string) {
	history, audit := x.releases[id], x.stampedBy(m)
	byHelm := actor.Helm.Any(m.Entries) || len(history) > 0 && slices.ContainsFunc(m.Entries, func(e object.Entry) bool {
		return !actor.People.Has(e) && slices.ContainsFunc(history[0].Entries, func(writer object.Entry) bool { return writer.Name == e.Name })
	})
	// helm-controller can keep its records in another namespace.
	recordsSeen := x.wasSwept(object.NewRef(x.Storage, id.Namespace, "")) && !actor.Group{"helm-controller"}.Any(m.Entries)
	if x.revisions[id] == nil {
		x.revisions[id] = x.revisionsOf(history)
	}
	revs := x.revisions[id]
	renders := func(r *source.Release) bool {
		_, ok := declaredIn(r, m.Ref)
		return ok
	}
	switch {
	case audit != nil && !audit.measured:
		return unmanaged.Member, ""
	case audit != nil && byHelm && len(history) > 0:
		revision, err := revs.failedWith(renders)
		x.refuse(audit.target.ID(), err)
		return unmanaged.Former, revision
	case audit != nil && byHelm, !history.Installed() && recordsSeen && byHelm:
		return unmanaged.Former, ""
	case audit != nil, !history.Installed() && !byHelm:
		return unmanaged.Stray, ""
	case byHelm:
		return unmanaged.Member, ""
	}
	r, err := revs.load(history.Baseline())
	if x.refuse("", err) || renders(r) {
		return unmanaged.Member, ""
	}
	return unmanaged.Stray, ""
}
