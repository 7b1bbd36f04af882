package judge

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// judgeUndeclared judges each listed object that no target declares.
func (a *estateAudit) judgeUndeclared() {
	for _, m := range a.undeclared() {
		a.judgeObject(m)
	}
}

// undeclared lists the objects to judge, in order, and counts the rest.
func (a *estateAudit) undeclared() []*object.Meta {
	var all []*object.Meta

	for ref, m := range a.listed {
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

// judgeObject says what an undeclared object is. Unless the object itself is the finding, it may have edits too.
func (a *estateAudit) judgeObject(m *object.Meta) {
	v := a.verdictOn(m)
	isFurniture := a.estate.Listing.Furniture[m.Ref]

	if v.unmanaged() && !isFurniture && a.namesIfUnexplained(m) {
		a.addVerdict(m, v)
		return
	}

	// Away from the targets, a note on each object that something explains would bury the findings.
	switch worthANote := a.isNear(m) || a.rules.MadeByPerson(m); {
	case isFurniture, v.Type == "":
	case worthANote && !v.unmanaged():
		a.addVerdict(m, v)
	case v.deployer != nil:
		v.crowdOf = v.deployer.Reason
		a.addVerdict(m, v)
	default:
		a.count(m)
	}

	if !v.auditedElsewhere {
		a.noteIfEdited(m, v)
	}
}

func (a *estateAudit) addVerdict(m *object.Meta, v verdict) {
	a.result.drafts = append(a.result.drafts, &ownedDraft{Draft: v.Draft, owner: a.ownerOf(m), crowdOf: v.crowdOf})
}

func (a *estateAudit) count(m *object.Meta) {
	if !a.estate.Listing.Furniture[m.Ref] && a.estate.Extent != AroundTargets {
		a.result.counted = append(a.result.counted, m)
	}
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
