package judge

import (
	"fmt"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/finding"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// judgeUndeclared judges each listed object that no target declares.
func (a *estateAudit) judgeUndeclared() {
	var notes []*ownedNote

	for _, m := range a.undeclared() {
		for _, v := range a.judgeObject(m) {
			switch owner := a.ownerOf(m); {
			case v.Type.Info().Note:
				notes = append(notes, &ownedNote{v, owner})
			case owner != nil:
				a.add(owner.Target, v.Draft)
			default:
				a.add(a.scope(m.Namespace), v.Draft)
			}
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
		mayMatter := func() bool {
			return a.namesIfUnexplained(m) || a.estate.Listing.Suspects[ref] != nil || a.ruledDeployer(m) != nil
		}

		switch {
		case a.declared[ref]:
		case a.concerns(m) && mayMatter():
			all = append(all, m)
		default:
			a.count(m)
		}
	}

	slices.SortFunc(all, func(a, b *object.Meta) int { return object.CompareRefs(a.Ref, b.Ref) })

	return all
}

// judgeObject says what an undeclared object is and, unless that is the finding, what was edited in it.
func (a *estateAudit) judgeObject(m *object.Meta) []verdict {
	v := a.verdictOn(m)
	isFurniture := a.estate.Listing.Furniture[m.Ref]

	if v.unmanaged() && !isFurniture && a.namesIfUnexplained(m) {
		return []verdict{v}
	}

	var verdicts []verdict

	// Away from the targets, a note on each object that something explains would bury the findings.
	switch worthANote := a.isNear(m) || a.rules.MadeByPerson(m); {
	case isFurniture, v.Type == "":
	case worthANote && !v.unmanaged():
		verdicts = append(verdicts, v)
	case v.deployer != nil:
		v.crowdOf = v.deployer.Reason
		verdicts = append(verdicts, v)
	default:
		a.count(m)
	}

	if !v.auditedElsewhere {
		for _, f := range a.judgeEdits(m, v) {
			verdicts = append(verdicts, verdict{Draft: f})
		}
	}

	return verdicts
}

func (a *estateAudit) count(m *object.Meta) {
	if a.estate.Listing.Furniture[m.Ref] || a.estate.Extent == AroundTargets {
		return
	}

	creator, _ := a.rules.Creator(m)
	a.result.Counted[creator.Name]++
}

// concerns reports whether the run answers for an object at all.
func (a *estateAudit) concerns(m *object.Meta) bool {
	residents := a.residents[m.Namespace]
	isRead := slices.ContainsFunc(residents, func(t *TargetResult) bool { return t.Uses[m.Ref] != Use{} })

	switch {
	case a.estate.Unmanaged == report.UnmanagedUsed && !isRead:
		// What a release itself left behind is no neighbour's stray.
		return a.stampedBy(m) != nil && a.rules.WrittenByItsRelease(m)
	case a.estate.Extent != AroundTargets, a.stampedBy(m) != nil:
		return true
	}

	inventories, _ := a.inventories()
	_, isTarget := a.byResource[m.Ref]

	return len(residents) > 0 && !isTarget && len(inventories.Listing(m.Ref)) == 0
}

// isNear reports whether an object is beside a target, or claims to be its own.
func (a *estateAudit) isNear(m *object.Meta) bool {
	return len(a.residents[m.Namespace]) > 0 || a.stampedBy(m) != nil
}

// namesIfUnexplained reports whether an object that nothing explains is a finding, or only counted.
func (a *estateAudit) namesIfUnexplained(m *object.Meta) bool {
	return a.estate.Unmanaged == report.UnmanagedAll || a.isNear(m) || rules.GrantsAccess(m) || a.rules.MadeByPerson(m)
}

// ownedNote is a note, and the target that it belongs to, if there is one.
type ownedNote struct {
	verdict
	owner *TargetResult
}

func (a *estateAudit) homeOf(n *ownedNote) (report.Target, bool) {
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
func foldCrowds(notes []*ownedNote) []*ownedNote {
	type crowd struct {
		owner *TargetResult
		place object.Ref
		maker string
	}

	var folded []*ownedNote

	first, size := map[crowd]int{}, map[crowd]int{}
	for _, n := range notes {
		if n.crowdOf == "" {
			folded = append(folded, n)
			continue
		}

		key := crowd{n.owner, object.NewRef(object.RefOf(n.Object).GroupKind(), n.Object.Namespace, ""), n.crowdOf}
		if size[key]++; size[key] == 1 {
			first[key] = len(folded)
			folded = append(folded, n)
		}
	}

	for key, count := range size {
		if n := folded[first[key]]; count > 1 {
			n.Draft = finding.Draft{
				Type:   n.Type,
				Object: object.NewRef(key.place.GroupKind(), key.place.Namespace, "*").Report(),
				Advice: fmt.Sprintf("%s There are %d of them.", n.Advice, count),
			}
		}
	}

	return folded
}
