package judge

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/audit/internal/judge/upgrade"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// This file plays the writes of a proposed deploy, in their order, and finds those that fail.

// writeStage plays the steps of one stage. After a failed update the other steps go on, but a failed creation stops them.
func (p *previewAudit) writeStage(stage int) {
	var transient []*step

	for _, s := range p.steps {
		if s.declared.Stage != stage || !s.readable {
			continue
		}

		failures := slices.Concat(p.isCreatedTwice(s), p.write(s))
		p.checkRights(s)

		if s.declared.Hook && !p.serves(s.declared) && !defines(p.stored[p.definers[s.declared.GroupKind()]], s.declared) {
			failures = append(failures, notServed(s.declared, installFirst))
		}

		p.fail(failures...)
		p.describe(s, !p.stopped && len(failures) == 0)

		p.stopped = p.stopped || len(failures) > 0 && (s.Live == nil || s.declared.Hook)

		if s.declared.Run.Transient && len(failures) == 0 {
			transient = append(transient, s)
		}
	}

	for _, s := range transient {
		p.quotas.book(s.declared.Ref, s.effect.Stored, nil)
		delete(p.stored, s.declared.Ref)
	}
}

// isCreatedTwice finds an object that this deploy has already created, and cannot write again.
func (p *previewAudit) isCreatedTwice(s *step) []finding.Draft {
	exists := p.stored[s.declared.Ref] != nil && s.declared.GroupKind() != object.CRD
	before := p.deployed[s.declared.Ref]
	isNew := s.Live == nil && (before == nil || before.declared.Hook)

	switch {
	case s.declared.Hook && exists && s.declared.Method == source.Create && s.declared.Recreates != source.Always:
		return []finding.Draft{finding.About(s.identity(), report.UpgradeFails,
			"This hook's object is there from an earlier step of the same upgrade. Add before-hook-creation to its delete policy.")}
	case !s.declared.Hook && isNew && p.proposal.CreatesOnce && (exists || p.proposal.Repeated[s.declared.Ref]):
		return []finding.Draft{finding.About(s.identity(), report.UpgradeFails,
			"The new source has this object twice, and Helm 3 fails when it meets the second copy of a new object. Take one copy out.")}
	}

	return nil
}

func (p *previewAudit) writePrerequisite(s *step) {
	// Where the live side is not known, all that is sure is that the object exists afterwards.
	if !s.known && !p.checksOnServer() {
		p.recordWrite(s, s.declared.Tree)
		return
	}

	if s.readable {
		failures := p.write(s)
		p.fail(failures...)
		p.judgeLosses(s, !p.stopped && len(failures) == 0)
		p.planWrite(s, !p.stopped && len(failures) == 0)
	}
}

// write plays one step, and gives its failures.
func (p *previewAudit) write(s *step) (failures []finding.Draft) {
	// A CRD that the same deploy has written decides what its objects may hold.
	if crd := p.stored[p.definers[s.declared.GroupKind()]]; crd != nil {
		s.Schema = cmp.Or(schema.FromCRD(crd, s.declared.Version), s.Schema)
	}

	w := p.writeOf(s)
	s.effect = upgrade.Simulate(w)
	s.effect.Faults = s.knownFaults(s.effect.Faults)

	if w.Live == nil {
		if failure, lacks := p.lacksNamespace(s); lacks {
			return failure
		}
	}

	if w.Replaces {
		failures = p.tryDeleting(s.comparison, s.declared.Stage)
	}

	faults := p.tryWriting(s, w, slices.Concat(s.effect.Faults, p.cannotGrow(s)))
	if len(faults) == 0 {
		faults = p.exceedsQuota(s, w)
	}

	if len(faults) == 0 && (w.Live == nil || len(s.effect.Changes) > 0) {
		p.recordWrite(s, s.effect.Stored)
		p.freeNodePorts(s.Live)
	}

	return append(failures, p.failuresOf(s, faults)...)
}

// recordWrite records that a step has created or changed its object.
func (p *previewAudit) recordWrite(s *step, stored object.Tree) {
	ref := s.declared.Ref
	p.written[ref] = true
	p.stored[ref] = stored

	// A chart's labels change with each version, and mean nothing to the writes that follow.
	isChanged := s.Live == nil || slices.ContainsFunc(s.effect.Changes, func(d diff.Difference) bool { return d.Path.Root() != "metadata" })

	if isChanged && ref.GroupKind() == object.CRD {
		p.definers[object.DefinedKind(stored)] = ref
	}

	if isChanged {
		p.noteNewAdmission(s)
	} else if ref.GroupKind() != object.Namespace {
		delete(p.written, ref)
	}
}

func (p *previewAudit) writeOf(s *step) upgrade.Write {
	w := upgrade.Write{
		Input: s.Input, GVK: s.declared.GVK(), Method: s.declared.Method,
		Rewrites: p.applier.Rewrites, AppliesAs: object.Managers{p.proposal.Manager},
	}
	w.Desired = s.declared.Tree

	if p.proposal.Migrates && s.declared.Stage == manifest {
		w.Absorbs = w.AppliesAs
	}

	if before := p.deployed[s.declared.Ref]; before != nil && !before.declared.Hook {
		w.Previous = before.declared.Tree
	}

	if s.declared.Recreates == source.Always {
		w.Replaces = s.Live != nil
		w.Live = nil
	}

	if p.proposal.Reconcile != nil {
		return p.asTheEngineSends(s, w)
	}

	return w
}

// lacksNamespace reports whether the namespace of an object that is to be created is missing. Each such namespace is one failure.
func (p *previewAudit) lacksNamespace(s *step) (failure []finding.Draft, lacks bool) {
	namespace := object.NewRef(object.Namespace, "", s.declared.Namespace)
	holdsRelease := namespace.Name == p.snapshot.Desired.Release.Namespace && p.snapshot.Desired.Revision != ""

	if namespace.Name == "" || holdsRelease || p.written[namespace] || p.Catalog.Dump || object.CheckNamespace(namespace.Name) != nil {
		return nil, false
	}

	found, err := p.Optional(namespace)
	if p.DoWithout(err) || len(found) > 0 && !found[0].Deleting {
		return nil, false
	}

	advice := "The upgrade creates " + s.declared.String() + " in this namespace, which does not exist or is being deleted. "

	switch {
	case p.snapshot.IsMerge:
		advice += p.proposal.Advice.Namespace
	case namespace.Name == p.result.Target.Namespace:
		advice = "The release's namespace does not exist or is being deleted. " + p.proposal.Advice.Namespace
	default:
		advice += "Create it first."
	}

	if !p.absent[namespace.Name] {
		failure = append(failure, finding.About(namespace.Report(), report.UpgradeFails, advice))
	}

	p.absent[namespace.Name] = true

	return failure, true
}

func (s *step) identity() report.Object {
	if s.Live != nil {
		return s.Live.Report()
	}

	return s.declared.Report()
}

// failuresOf gives one finding for each path that has a fault.
func (p *previewAudit) failuresOf(s *step, faults []upgrade.Fault) []finding.Draft {
	var found []finding.Draft

	for _, fault := range faults {
		f := finding.Draft{Object: s.identity(), Path: fault.Path, Managers: object.Reported(fault.Owners), Advice: fault.Why}
		if len(f.Path) > 0 {
			f.Subject, f.Name = rules.SubjectOf(s.declared.GroupKind(), f.Path)
		}

		if fault.Check == upgrade.Validation {
			f.Advice += " " + p.remedyFor(s, fault)
		}

		if i := slices.IndexFunc(found, func(other finding.Draft) bool { return other.Path.Equal(f.Path) }); i >= 0 {
			found[i].Managers = unite(found[i].Managers, f.Managers)
		} else {
			found = append(found, f)
		}
	}

	return found
}

// remedyFor depends on where the invalid part comes from: from a hand edit, from the live object, or from the source.
func (p *previewAudit) remedyFor(s *step, fault upgrade.Fault) string {
	isLeftOver := func(path object.Path) bool { return path.In(s.declared.Tree) == nil && path.In(s.effect.Stored) != nil }

	switch {
	case slices.ContainsFunc(p.edits[s.declared.Ref], func(e handEdit) bool { return fault.IsCausedBy(e.Difference) }):
		return "Undo the hand edit here first, or change the source to fit it."
	case slices.ContainsFunc(fault.Involves, isLeftOver):
		return cmp.Or(fault.Remedy,
			"One of the clashing fields is only on the live object, and the upgrade does not remove it. Remove that field first.")
	}

	return p.proposal.Advice.Change
}

var storageClass = object.Kind{Group: "storage.k8s.io", Kind: "StorageClass"}

// cannotGrow finds a claim that is to be larger, though its class does not allow that.
func (p *previewAudit) cannotGrow(s *step) []upgrade.Fault {
	i := slices.IndexFunc(s.effect.Changes, upgrade.Grows)
	if s.declared.GroupKind() != object.Claim || i < 0 || len(s.effect.Faults) > 0 {
		return nil
	}

	if name := object.String(s.Live.Spec("storageClassName")); name != "" {
		class := object.NewRef(storageClass, "", name)
		classes, err := p.Optional(class)
		isUnknown := p.DoWithout(err) || p.Catalog.Dump && len(classes) == 0

		if isUnknown || len(classes) > 0 && classes[0].Tree["allowVolumeExpansion"] == true || p.stored[class]["allowVolumeExpansion"] == true {
			return nil
		}
	}

	return []upgrade.Fault{{
		Path: s.effect.Changes[i].Path, Why: "Its storage class does not allow volume expansion, so the server refuses a larger size. " +
			"Keep the size, or set allowVolumeExpansion on the class.",
	}}
}
