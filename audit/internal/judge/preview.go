package judge

import (
	"cmp"
	"reflect"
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

// previewAudit is one pass over a target and another source that is proposed for it.
type previewAudit struct {
	*targetAudit
	proposal source.Proposal
	// deployed holds the target's objects as they are declared now.
	deployed map[object.Ref]*comparison
	steps    []*step

	// failed means that part of the upgrade has failed. stopped means that the upgrade writes nothing more.
	failed, stopped bool
}

// step is one proposed object, and its live side.
type step struct {
	*comparison
	effect upgrade.Effect
}

// Preview says what a deploy of another source does to the live objects.
func Preview(s Snapshot, proposal source.Proposal, r *rules.Set) (TargetResult, Needs) {
	p := &previewAudit{targetAudit: newTargetAudit(&s, r), proposal: proposal, deployed: map[object.Ref]*comparison{}}
	p.edits = map[object.Ref][]handEdit{}

	deployed := p.lookUpAll(s.Desired.Objects)
	for _, c := range p.lookUpAll(proposal.Objects) {
		p.steps = append(p.steps, &step{comparison: c})
	}

	p.lookUpSchemas()

	if p.Pending() == nil {
		p.findEdits(deployed)
		p.judgeUpgrade(deployed)
	}

	p.result.Coverage.Gaps = p.Gaps

	return p.result, p.needs()
}

// lookUpSchemas fetches the schemas that the writes are checked against. An apply that changes an object is checked
// against the server's own schema.
func (p *previewAudit) lookUpSchemas() {
	for _, s := range p.steps {
		gvk := s.declared.GVK()
		if s.Schema = schema.Builtin(gvk); !p.serves(s.declared) || !p.Readable(gvk.GroupKind()) {
			s.Schema = cmp.Or(s.Schema, schema.Schemaless())
			continue
		}

		var err error
		if s.Schema, err = p.Schema(gvk); p.Refuse(err) {
			s.readable = false
		}

		before, _ := p.declared(s.declared.Ref)
		isApplied := s.declared.Method == source.Apply || s.declared.Method == source.ForceApply

		if isApplied && schema.Versioned(gvk) && !p.Catalog.Dump && !reflect.DeepEqual(before.Tree, s.declared.Tree) {
			s.Served, err = p.ServedSchema(gvk)
			p.Refuse(err)
		}
	}
}

// findEdits audits the target as it is deployed, and keeps only its edits.
func (p *previewAudit) findEdits(deployed []*comparison) {
	p.compareEach(deployed)

	for _, f := range p.result.Findings {
		if f.Type == report.ObjectMissing {
			p.edits[object.RefOf(f.Object)] = []handEdit{{Difference: diff.Difference{Change: diff.Missing}, finding: f}}
		}
	}

	for _, c := range deployed {
		p.deployed[c.declared.Ref] = c
	}

	p.result.Findings = nil
}

func (p *previewAudit) judgeUpgrade(deployed []*comparison) {
	p.add(p.proposal.Remarks...)
	p.fail(p.proposal.Obstacles...)

	// With no output, what the upgrade would do is not known at all.
	if len(p.proposal.Obstacles) > 0 && len(p.steps) == 0 {
		return
	}

	p.checkBeforehand(deployed)
	p.stopped = p.failed

	p.write(-1)
	p.fail(p.proposal.LateObstacles...)
	p.stopped = p.failed

	p.write(0)
	p.stopped = p.failed

	p.deleteDropped(deployed)
	p.write(1)

	// What is left are the hooks that this deploy does not run, and the objects that are kept.
	for ref := range p.edits {
		p.judgeEdits(ref, func(handEdit) fate { return survives })
	}

	p.add(finding.About(report.Object{Kind: "Release", Namespace: p.result.Target.Namespace, Name: p.result.Target.Name}, report.NotCompared,
		"Only the server can tell what its webhooks, quotas and other checks will say, and whether hooks and pods will succeed."))
}

func (p *previewAudit) fail(findings ...finding.Draft) {
	for _, f := range findings {
		f.Type = report.UpgradeFails
		f.Severity = report.High
		p.failed = true
		p.add(f)
	}
}

// serves reports whether the cluster may have a kind in its declared version.
func (t *targetAudit) serves(o source.Object) bool {
	resource, served := t.Catalog.Find(o.GroupKind())
	if served && !t.Catalog.Dump {
		return slices.Contains(resource.Versions, o.Version)
	}

	return !t.Catalog.KnownAbsent(o.GroupKind())
}

func notServed(o source.Object, advice string) finding.Draft {
	f := finding.About(o.Report(), report.UpgradeFails, "The cluster does not serve "+o.Kind+" as "+o.GVK().GroupVersion().String()+advice)
	f.Path = object.NewPath("apiVersion")

	return f
}

// checkBeforehand finds what stops the deploy before it writes anything.
func (p *previewAudit) checkBeforehand(deployed []*comparison) {
	for _, c := range deployed {
		if !c.declared.Hook && !p.serves(c.declared) {
			p.fail(notServed(c.declared, ", which the deployed revision has; serve it again, or mend the release's record."))
		}
	}

	for _, s := range p.steps {
		before := p.deployed[s.declared.Ref]
		isNew := before == nil || before.declared.Hook
		lacksStamp := func(path object.Path) bool { return path.In(s.Live.Tree) != path.In(s.declared.Tree) }

		switch {
		case s.declared.Hook:
		case !p.serves(s.declared) && !slices.Contains(p.proposal.Definitions, s.declared.GroupKind()):
			p.fail(notServed(s.declared, "; install its definition first, or use another version."))
		case isNew && s.Live != nil && !p.proposal.AdoptsAny && slices.ContainsFunc(p.proposal.Stamps, lacksStamp):
			f := finding.About(s.Live.Report(), report.UpgradeFails,
				"It exists, and is not this release's; delete it, rename it in the chart, or add --take-ownership.")
			f.Managers = object.Reported(s.Live.Writers())
			p.fail(f)
		}
	}
}

// write simulates the steps of one stage. After a failed update the other steps go on, but a failed creation stops
// them.
func (p *previewAudit) write(stage int) {
	for _, s := range p.steps {
		if s.declared.Stage != stage || !s.readable {
			continue
		}

		creates := s.Live == nil || s.declared.Recreates == source.Always
		s.effect = upgrade.Simulate(p.writeOf(s, creates))
		faults := slices.Concat(p.faultsOf(s), p.cannotGrow(s))

		if s.declared.Hook && !p.serves(s.declared) && !p.defines(s.declared.GroupKind()) {
			faults = append(faults, notServed(s.declared, "; install its definition first."))
		}

		p.fail(faults...)
		p.describe(s, !p.stopped && len(faults) == 0)

		p.stopped = p.stopped || len(faults) > 0 && (creates || s.declared.Hook)
	}
}

func (p *previewAudit) writeOf(s *step, creates bool) upgrade.Write {
	w := upgrade.Write{
		Input: s.Input, GVK: s.declared.GVK(), Method: s.declared.Method,
		Rewrites: p.applier.Rewrites, AppliesAs: object.Managers{p.proposal.Manager},
	}
	w.Desired = s.declared.Tree

	if p.proposal.Migrates {
		w.Absorbs = w.AppliesAs
	}

	if before := p.deployed[s.declared.Ref]; before != nil && !before.declared.Hook {
		w.Previous = before.declared.Tree
	}

	if creates {
		w.Live = nil
	}

	return w
}

func (p *previewAudit) defines(kind object.Kind) bool {
	return slices.Contains(p.proposal.Definitions, kind) || slices.ContainsFunc(p.proposal.Objects, func(o source.Object) bool {
		return o.GroupKind() == object.CRD && object.DefinedKind(o.Tree) == kind
	})
}

func (s *step) identity() report.Object {
	if s.Live != nil {
		return s.Live.Report()
	}

	return s.declared.Report()
}

func (p *previewAudit) faultsOf(s *step) []finding.Draft {
	var found []finding.Draft

	for _, fault := range s.effect.Faults {
		f := finding.Draft{Object: s.identity(), Path: fault.Path, Managers: object.Reported(fault.Owners), Advice: fault.Why}
		if len(f.Path) > 0 {
			f.Subject, f.Name = rules.SubjectOf(s.declared.GroupKind(), f.Path)
		}

		if i := slices.IndexFunc(found, func(other finding.Draft) bool { return other.Path.Equal(f.Path) }); i >= 0 {
			found[i].Managers = unite(found[i].Managers, f.Managers)
		} else {
			found = append(found, f)
		}
	}

	return found
}

var storageClass = object.Kind{Group: "storage.k8s.io", Kind: "StorageClass"}

// cannotGrow finds a claim that is to be larger, though its class does not allow that.
func (p *previewAudit) cannotGrow(s *step) []finding.Draft {
	i := slices.IndexFunc(s.effect.Changes, upgrade.Grows)
	if s.declared.GroupKind() != object.Claim || i < 0 || len(s.effect.Faults) > 0 {
		return nil
	}

	if name := object.String(s.Live.Spec("storageClassName")); name != "" {
		classes, err := p.Optional(object.NewRef(storageClass, "", name))
		isUnknown := p.DoWithout(err) || p.Catalog.Dump && len(classes) == 0

		if isUnknown || len(classes) > 0 && classes[0].Tree["allowVolumeExpansion"] == true {
			return nil
		}
	}

	return []finding.Draft{{
		Object: s.identity(), Path: s.effect.Changes[i].Path, Subject: report.SubjectField,
		Advice: "Its storage class does not allow volume expansion, so the server refuses a larger size.",
	}}
}
