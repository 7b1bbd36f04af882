package judge

import (
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// judgeLeftBehind finds the objects that a target stopped delivering, but did not delete.
func (a *scopeAudit) judgeLeftBehind() {
	inventories, err := a.inventories()
	if err != nil {
		return
	}

	for ref, m := range a.listed {
		controllers := a.controllersOn(m)
		if controllers == 0 || a.declared[ref] || len(inventories.DeliverersOf(ref)) > 0 {
			continue
		}

		view, _ := a.view(m)
		for _, tracking := range view.Trackings {
			target := a.byResource[tracking.LeftBy]
			if tracking.LeftBy.Name == "" || target == nil {
				continue
			}

			// The marks of the target that left the object do not count as delivery. The marks of another controller
			// may.
			v := a.verdictOn(m)
			if v.unmanaged() || v.Type == report.Delivered && controllers == 1 {
				a.add(target, leaving{m, tracking.Fate, a.rules}.leftBehind())
				a.declared[ref] = true
			}
		}
	}
}

// judgeAbandoned finds the objects whose target was deleted without them.
func (a *scopeAudit) judgeAbandoned() {
	auditsAllTargets := a.scope.Kind == AroundTargets && !a.scope.ByName && a.scope.Unmanaged != report.UnmanagedUsed

	for ref, m := range a.listed {
		// An audit of releases reports an abandoned release once, under that release.
		mayBeOfRelease := auditsAllTargets && a.rules.WrittenByItsRelease(m)
		if a.controllersOn(m) == 0 && !mayBeOfRelease || a.declared[ref] || !auditsAllTargets && !a.concerns(m) {
			continue
		}

		view, _ := a.view(m)

		tracking, isAbandoned := view.tracking(source.Abandoned)
		if member, _ := view.tracking(source.Member); mayBeOfRelease && member.LeftBy.Name != "" {
			tracking = member
		} else if !isAbandoned {
			continue
		}

		wasInScope := auditsAllTargets && (a.scope.Namespace == "" || a.scope.Namespace == tracking.LeftBy.Namespace)
		if !wasInScope && !a.concerns(m) || tracking.State != source.Member && !a.verdictOn(m).unmanaged() {
			continue
		}

		f := verdictOf(m, report.PruneHazard,
			"The object was left behind by "+tracking.LeftBy.String()+
				", which no longer exists. Declare the object again, or find out whether anything still needs it.").Draft
		f.OnUpgrade = report.Survives
		a.declared[ref] = true

		a.add(a.ownerOf(m), f)
	}
}

// controllersOn counts the deployers with an inventory that have written to an object.
func (a *scopeAudit) controllersOn(m *object.Meta) (count int) {
	for _, p := range a.rules.Profiles {
		if len(p.Kinds) > 0 && p.Managers.Any(m.Entries) {
			count++
		}
	}

	return count
}

// judgeConflicts finds the objects that two deployers claim.
func (a *scopeAudit) judgeConflicts() {
	inventories, _ := a.inventories()

	targets := slices.DeleteFunc(slices.Clone(a.scope.Targets), func(t *TargetResult) bool { return !t.isResource() })

	deliverers := map[object.Ref][]object.Ref{}
	for _, t := range targets {
		for _, o := range t.Target.Objects {
			deliverers[object.RefOf(o)] = append(deliverers[object.RefOf(o)], object.RefOf(t.Identity.Resource))
		}
	}

	for _, t := range targets {
		releases := a.rivalReleases(t)

		for _, o := range t.Target.Objects {
			ref := object.RefOf(o)

			rivals := rivalsOf(t, deliverers[ref], inventories.DeliverersOf(ref))
			if len(rivals) == 0 {
				rivals = releases[ref]
			}

			if len(rivals) > 0 && a.judges(ref) {
				a.add(t, finding.About(o, report.OwnerConflict,
					"The object is also claimed "+
						"by "+strings.Join(rivals, " and ")+
						". The two owners overwrite each other, and either may delete the object. Keep only one owner."))
			}
		}
	}
}

// rivalsOf names the other targets that claim the same object.
func rivalsOf(t *TargetResult, audited []object.Ref, inInventories []*source.Deliverer) []string {
	deliverers := slices.Clone(audited)
	for _, d := range inInventories {
		deliverers = append(deliverers, d.Ref)
	}

	var rivals []string
	for _, ref := range deliverers {
		if ref != object.RefOf(t.Identity.Resource) {
			rivals = append(rivals, ref.Kind+"/"+ref.Namespace+"/"+ref.Name)
		}
	}

	slices.Sort(rivals)

	return slices.Compact(rivals)
}

// rivalReleases names, for each of a target's objects, the releases that have written it too and still exist.
func (a *scopeAudit) rivalReleases(t *TargetResult) map[object.Ref][]string {
	rivals := map[object.Ref][]string{}

	for _, m := range t.Contested {
		view, _ := a.view(m)
		for _, tracking := range view.Trackings {
			if tracking.Rival != "" {
				rivals[m.Ref] = append(rivals[m.Ref], tracking.Rival)
			}
		}
	}

	return rivals
}

// judgeDependencies finds the Namespaces and CRDs that a target needs from another target, without depending on that
// target. Such a setup works today, and fails when the cluster is rebuilt.
func (a *scopeAudit) judgeDependencies() {
	inventories, _ := a.inventories()

	for _, t := range a.scope.Targets {
		deliverer := inventories.Find(object.RefOf(t.Identity.Resource))
		if deliverer == nil || !deliverer.Ordered {
			continue
		}

		first := inventories.notAfter(deliverer)

		// A target cannot wait for another target that can only come after it.
		canComeFirst := func(d *source.Deliverer) bool { return d.Ordered && !inventories.notAfter(d)[deliverer.Ref] }

		for ref := range a.prerequisites(deliverer) {
			providers := inventories.DeliverersOf(ref)
			i := slices.IndexFunc(providers, canComeFirst)

			if i < 0 || !a.judges(ref) || slices.ContainsFunc(providers, func(d *source.Deliverer) bool { return first[d.Ref] }) {
				continue
			}

			a.add(t, finding.Draft{
				Type:   report.DependencyUndeclared,
				Object: ref.Report(),
				Name:   providers[i].Ref.Name,
				Advice: "The Kustomization needs " +
					"this " + ref.Kind + " from " + providers[i].Ref.String() +
					", but does not depend on it. Add that Kustomization to dependsOn.",
			})
		}
	}
}

// prerequisites lists the Namespaces and definitions that a target's objects need.
func (a *scopeAudit) prerequisites(d *source.Deliverer) map[object.Ref]bool {
	needed := map[object.Ref]bool{}

	for _, ref := range d.Objects {
		resource, _ := a.Catalog.Find(ref.GroupKind())
		needed[object.NewRef(object.Namespace, "", ref.Namespace)] = true
		needed[object.NewRef(object.CRD, "", resource.Plural+"."+ref.Group)] = true
	}

	// The target could not exist without its own namespace.
	delete(needed, object.NewRef(object.Namespace, "", d.Ref.Namespace))

	return needed
}

// notAfter gives a target and every target that must come before it. Those are its dependencies and the target that
// creates it, and then theirs in turn.
func (all Inventories) notAfter(target *source.Deliverer) map[object.Ref]bool {
	found := map[object.Ref]bool{}

	for queue := []*source.Deliverer{target}; len(queue) > 0; queue = queue[1:] {
		d := queue[0]
		if d == nil || found[d.Ref] {
			continue
		}

		found[d.Ref] = true
		queue = append(queue, all.DeliverersOf(d.Ref)...)

		for _, ref := range d.DependsOn {
			queue = append(queue, all.Find(ref))
		}
	}

	return found
}
