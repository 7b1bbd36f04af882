package judge

import (
	"fmt"
	"slices"

	"github.com/driftaudit/driftaudit/internal/finding"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// judgeUndeclared judges each listed object that no target declares, and that the run answers for.
func (a *estateAudit) judgeUndeclared() {
	var notes []ownedNote

	for _, m := range a.undeclared() {
		v, owner := a.verdictOn(m), a.ownerOf(m)

		switch {
		case v.Type == "":
		case !v.unmanaged():
			notes = append(notes, ownedNote{v, owner})
		case owner != nil:
			a.add(owner.Target, v.Draft)
		default:
			a.add(a.scope(m.Namespace), v.Draft)
		}
	}

	// Notes come last, because a namespace is a target only for its findings.
	for _, n := range foldCrowds(notes) {
		if home, ok := a.homeOf(n); ok {
			a.add(home, n.Draft)
		}
	}
}

// undeclared lists the objects to judge, in order, and counts the rest.
func (a *estateAudit) undeclared() []*object.Meta {
	var all []*object.Meta

	for ref, m := range a.estate.Listing.Undecided {
		switch {
		case a.declared[ref]:
		case a.answersFor(m):
			all = append(all, m)
		case a.estate.Extent != AroundTargets:
			a.result.Unattributed++
		}
	}

	slices.SortFunc(all, func(a, b *object.Meta) int { return object.CompareRefs(a.Ref, b.Ref) })

	return all
}

func (a *estateAudit) answersFor(m *object.Meta) bool {
	besideATarget := len(a.residents[m.Namespace]) > 0

	switch {
	case a.stampedBy(m) != nil:
		return true
	case a.estate.Extent != AroundTargets:
		return besideATarget || a.rules.MadeByPerson(m)
	}

	inventories, _ := a.inventories()
	_, isTarget := a.byResource[m.Ref]

	return besideATarget && !isTarget && len(inventories.Listing(m.Ref)) == 0
}

// ownedNote is a note, and the target that it belongs to, if there is one.
type ownedNote struct {
	verdict
	owner *TargetResult
}

func (a *estateAudit) homeOf(n ownedNote) (report.Target, bool) {
	if n.owner != nil {
		return n.owner.Target, true
	}

	if scope, isTarget := a.result.Scopes[n.Object.Namespace]; isTarget {
		return scope, true
	}

	if residents := a.residents[n.Object.Namespace]; len(residents) > 0 {
		return residents[0].Target, true
	}

	cluster, isTarget := a.result.Scopes[""]

	return cluster, isTarget
}

// foldCrowds leaves one note for each crowd: the objects of one kind and maker in one place.
func foldCrowds(notes []ownedNote) []ownedNote {
	type crowd struct {
		owner *TargetResult
		place object.Ref
		maker string
	}

	var folded []ownedNote

	first, size := map[crowd]int{}, map[crowd]int{}
	for _, n := range notes {
		key := crowd{n.owner, object.NewRef(object.RefOf(n.Object).GroupKind(), n.Object.Namespace, ""), n.crowdOf}
		if n.crowdOf != "" {
			size[key]++
		}

		if size[key] <= 1 {
			first[key] = len(folded)
			folded = append(folded, n)
		}
	}

	for key, count := range size {
		if n := &folded[first[key]]; count > 1 {
			n.Draft = finding.Draft{
				Type:   n.Type,
				Object: object.NewRef(key.place.GroupKind(), key.place.Namespace, "*").Report(),
				Advice: fmt.Sprintf("%s There are %d of them.", n.Advice, count),
			}
		}
	}

	return folded
}
