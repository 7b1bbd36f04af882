package judge

import (
	"maps"
	"reflect"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/upgrade"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// This file plays a deploy as a GitOps engine makes it: stage by stage, with pruning in place of Helm's deletions.

func (p *previewAudit) judgeReconcile() {
	p.add(p.proposal.Remarks...)
	p.fail(p.proposal.Obstacles...)

	for _, s := range p.steps {
		if p.proposal.Reconcile.Applier.ResolvesKindsFirst && !p.serves(s.declared) && !p.isDefinedByAStep(s.declared) {
			p.fail(notServed(s.declared, installFirst))
		}
	}

	p.stopped = p.failed

	for _, s := range p.prerequisites {
		p.writePrerequisite(s)
	}

	leaving := p.leavingByStage()

	stages := slices.Collect(maps.Keys(leaving))
	for _, s := range p.steps {
		stages = append(stages, s.declared.Stage)
	}

	slices.Sort(stages)

	for _, stage := range slices.Compact(stages) {
		for _, c := range leaving[stage] {
			p.judgeLeaver(c)
		}

		p.stopped = p.failed
		p.applyStage(stage)
		p.stopped = p.failed
	}
}

func (p *previewAudit) isDefinedByAStep(o source.Object) bool {
	return p.isDefinedFirst(o) || slices.ContainsFunc(p.steps, func(s *step) bool { return defines(s.declared.Tree, o) })
}

func (p *previewAudit) leavingByStage() map[int][]*comparison {
	byStage := map[int][]*comparison{}

	for _, ref := range slices.SortedFunc(maps.Keys(p.proposal.Leaving), object.CompareRefs) {
		stage, hasOwn := p.proposal.Reconcile.PruneStages[ref]
		if !hasOwn {
			stage = p.proposal.Reconcile.PruneStage
		}

		if c := p.deployed[ref]; c != nil && c.readable && c.Live != nil {
			byStage[stage] = append(byStage[stage], c)
		}
	}

	return byStage
}

// judgeLeaver judges a live object that the engine no longer deploys.
func (p *previewAudit) judgeLeaver(c *comparison) {
	from := object.RefOf(p.snapshot.Identity.Resource)
	to := p.proposal.MovesTo[c.Live.Ref]
	fate := p.proposal.Leaving[c.Live.Ref]
	f := leaving{c.Live.Meta, fate, p.rules}.dropped(from, to)

	// Each engine looks only at its own marks. So it deletes an object even after another engine has taken that object.
	switch isHandedOver := to.GroupKind() == from.GroupKind(); {
	case f.Type == report.PruneSkipped:
		p.add(f)
	case isHandedOver:
		p.lose(f, !p.stopped)
		p.result.HandsOverTo = append(p.result.HandsOverTo, to.String())
	case p.proposal.IsRemoval:
		p.judgeDeletion(c, "The merge removes "+from.String()+", which then deletes this object")
	case p.proposal.Reinstalls:
		p.judgeDeletion(c, isReinstalled)
	default:
		p.judgeDeletion(c, isDropped)
	}
}

// applyStage plays the writes of one stage. A write that fails does not keep the others from being sent.
func (p *previewAudit) applyStage(stage int) {
	steps := slices.DeleteFunc(slices.Clone(p.steps), func(s *step) bool { return s.declared.Stage != stage || !s.readable })
	failures := map[*step][]finding.Draft{}

	// A namespace or a definition is there for the other objects of its stage.
	slices.SortStableFunc(steps, func(a, b *step) int { return rankInStage(a) - rankInStage(b) })

	for _, s := range steps {
		failures[s] = p.apply(s)
		p.fail(failures[s]...)
	}

	isHeld := p.stopped || p.failed && p.proposal.Reconcile.Applier.DryRunsFirst

	for _, s := range steps {
		p.judgeRecreation(s)
		p.describe(s, !isHeld && len(failures[s]) == 0 || s.isRecreated && !p.stopped)
	}
}

func rankInStage(s *step) int {
	if kind := s.declared.GroupKind(); kind == object.Namespace || kind == object.CRD {
		return 0
	}

	return 1
}

// apply plays one write, and gives its failures.
func (p *previewAudit) apply(s *step) []finding.Draft {
	if !p.serves(s.declared) && !defines(p.stored[p.definers[s.declared.GroupKind()]], s.declared) {
		return []finding.Draft{notServed(s.declared, installFirst)}
	}

	p.checkRights(s)

	faults := p.faultsOfFirstTry(s)
	isRejected := slices.ContainsFunc(faults, func(f upgrade.Fault) bool { return f.Check >= upgrade.Immutability })

	if s.Live != nil && s.declared.Recreates == source.IfRejected && isRejected {
		s.declared.Recreates = source.Always
	}

	s.isRecreated = s.Live != nil && s.declared.Recreates == source.Always

	failures := p.write(s)
	if len(failures) == 0 && !s.isRecreated && p.proposal.Reconcile.Applier.DryRunsFirst && !p.checksOnServer() {
		return p.failuresOf(s, faults)
	}

	return failures
}

// faultsOfFirstTry gives the faults of the engine's dry run, or of the write whose failure makes the engine recreate the object.
func (p *previewAudit) faultsOfFirstTry(s *step) []upgrade.Fault {
	dryRunsFirst := p.proposal.Reconcile.Applier.DryRunsFirst
	if !dryRunsFirst && s.declared.Recreates != source.IfRejected {
		return nil
	}

	// The dry run comes before the takeover, so it meets the fields that would have been absorbed.
	first := p.writeOf(s)
	if dryRunsFirst {
		first.Absorbs = nil
	}

	return s.knownFaults(upgrade.Simulate(first).Faults)
}

// judgeRecreation reports an object that the engine deletes, and creates again.
func (p *previewAudit) judgeRecreation(s *step) {
	if !s.isRecreated || s.declared.Hook {
		return
	}

	severity, loss := p.lossOfDeleting(s.comparison)

	f := finding.About(s.Live.Report(), report.UpgradeDeletes,
		"The change cannot be made in place, or is forced. So the engine deletes the object"+loss+", and creates it again.")
	f.Severity = severity
	f.Recreates = true
	p.lose(f, !p.stopped)
}

// asTheEngineSends completes a write with what the engine adds to the manifest, or takes from the live object.
func (p *previewAudit) asTheEngineSends(s *step, w upgrade.Write) upgrade.Write {
	w.Desired = s.withoutUnknownValues(p.deployed[s.declared.Ref])
	w.Accepted = s.hasUnknownValues()

	if p.proposal.Reconcile.Normalises {
		w.Desired = upgrade.Normalised(w.GVK, w.Desired)

		if len(w.Malformed()) == 0 && s.declared.GroupKind() == object.Secret {
			w.Desired = diff.Input{Desired: w.Desired, Live: &object.Object{Meta: &object.Meta{Ref: s.declared.Ref}}}.Stored()
		}
	}

	if w.Live == nil {
		return w
	}

	isServerSide := slices.ContainsFunc(w.Live.Entries, func(e object.Entry) bool { return w.AppliesAs.Has(e) && e.IsApply() })
	isUnchanged := reflect.DeepEqual(w.Previous, s.declared.Tree) && (isServerSide || w.Method != source.Takeover)
	w.Accepted = w.Accepted || isUnchanged
	w.Previous = nil

	for _, path := range markPaths(w.Live.Meta) {
		if p.applier.Stamps.Cover(path) && path.In(w.Desired) == nil && path.Last() != object.LastApplied {
			w.Desired = object.With(w.Desired, path.In(w.Live.Tree), "metadata", path.Parent().Last(), path.Last())
		}
	}

	w = w.ByEngine(p.proposal.Reconcile.Applier)

	for _, rule := range s.declared.Ignores {
		if rule.Kept {
			w.Desired = rule.Without(w.Desired)
			w.Live = &object.Object{Meta: w.Live.Meta, Version: w.Live.Version, Tree: rule.Without(w.Live.Tree)}
		}
	}

	return w
}

func markPaths(m *object.Meta) (paths []object.Path) {
	for key := range m.Labels {
		paths = append(paths, object.Label(key))
	}

	for key := range m.Annotations {
		paths = append(paths, object.Annotation(key))
	}

	return paths
}

// hasUnknownValues reports whether some values of the manifest are encrypted or random.
func (s *step) hasUnknownValues() bool { return object.HasOpaque(s.decrypted(s.declared.Tree)) }

// decrypted leaves a document encrypted if it is meant for a controller that decrypts it.
func (s *step) decrypted(tree object.Tree) object.Tree {
	if s.Schema != nil && s.Schema.Fields["sops"] != nil {
		return tree
	}

	return source.Decrypted(tree)
}

// knownFaults leaves out the faults that may only come from the stand-ins for unknown values.
func (s *step) knownFaults(faults []upgrade.Fault) []upgrade.Fault {
	return slices.DeleteFunc(faults, func(f upgrade.Fault) bool { return s.hasUnknownValues() && f.Check != upgrade.Immutability })
}

// withoutUnknownValues gives the manifest with the live value for each unknown value that stays as it is, and a stand-in for
// each other. before is the object as it is deployed, or nil.
func (s *step) withoutUnknownValues(before *comparison) object.Tree {
	if !s.hasUnknownValues() {
		return s.declared.Tree
	}

	in := s.Input
	in.Desired = s.decrypted(s.declared.Tree)

	if s.Live == nil || before == nil || before.written == nil {
		return object.Map(object.MapLeaves(in.Desired, func(leaf any) any {
			if leaf == (object.Opaque{}) {
				return diff.StandIn
			}

			return leaf
		}))
	}

	return in.Concrete(changesBetween(before.written, s))
}

// changesBetween compares an earlier manifest with that of a step. It sees that an encrypted value has changed.
func changesBetween(earlier object.Tree, s *step) []diff.Difference {
	plain := func(tree object.Tree) object.Tree {
		// A comparison takes false for the same as nothing. In a custom resource, such as in a chart's values, it is not.
		if s.Schema != nil && s.Schema.Custom {
			tree = object.SwapLeaves(tree, false, "false")
		}

		if !object.HasOpaque(s.decrypted(tree)) {
			return tree
		}

		tree = object.SwapLeaves(tree, object.Opaque{}, diff.StandIn)
		delete(tree, "sops")

		return tree
	}

	if reflect.DeepEqual(earlier, s.declared.Tree) {
		return nil
	}

	old := &object.Object{Meta: &object.Meta{Ref: s.declared.Ref}, Version: s.declared.Version, Tree: plain(earlier)}

	return diff.Compare(diff.Input{Desired: plain(s.declared.Tree), Live: old, Schema: s.Schema})
}
