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
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// previewAudit is one pass over a target and another source that is proposed for it.
type previewAudit struct {
	*targetAudit
	proposal source.Proposal
	// deployed holds the target's objects as they are declared now.
	deployed map[object.Ref]*comparison
	// prerequisites come before the steps, and are no part of the target.
	prerequisites, steps []*step
	// used is made when it is first needed.
	used map[object.Ref]bool

	// failed means that part of the upgrade has failed. stopped means that the upgrade writes nothing more.
	failed, stopped bool
	earlierWrites
}

// earlierWrites is what the deploy has done to the cluster so far.
type earlierWrites struct {
	// written holds the objects that have been created or changed, and stored what the server has made of them.
	written map[object.Ref]bool
	stored  map[object.Ref]object.Tree
	// definers holds the written CRDs by the kinds that they define. webhooks holds the written configurations by the names of
	// the webhooks that they had.
	definers map[object.Kind]object.Ref
	webhooks map[string]object.Ref
	quotas   *quotaLedger
	// nodePorts holds the Services that have been changed or deleted, by the node ports that they had.
	nodePorts map[int64]object.Ref
	// absent holds the namespaces that have been reported as missing.
	absent map[string]bool
}

// The stages of a deploy. The deployer gives its hooks the stages before and after the manifest.
const (
	beforeHooks = iota - 2
	beforeManifest
	manifest
	afterManifest
)

// step is one proposed object, and its live side.
type step struct {
	*comparison
	effect upgrade.Effect
	// isRecreated means that an engine deletes the live object, and creates it again.
	isRecreated bool
}

// Preview says what a deploy of another source does to the live objects.
func Preview(s Snapshot, proposal source.Proposal, r *rules.Set) (TargetResult, Needs) {
	p := &previewAudit{targetAudit: newTargetAudit(&s, r), proposal: proposal, deployed: map[object.Ref]*comparison{}}
	p.edits = map[object.Ref][]handEdit{}
	p.earlierWrites = earlierWrites{
		written: map[object.Ref]bool{}, stored: map[object.Ref]object.Tree{}, definers: map[object.Kind]object.Ref{},
		webhooks: map[string]object.Ref{}, quotas: newQuotaLedger(s.Catalog), absent: map[string]bool{}, nodePorts: map[int64]object.Ref{},
	}

	p.result.Consequences = Consequences{Plan: lookup.Plan{}, Unreached: map[object.Ref]bool{}}
	p.takeProvided()

	deployed := p.lookUpAll(s.Desired.Objects)
	departed := p.lookUpAll(s.Desired.Departed)

	for _, c := range p.lookUpAll(proposal.Objects) {
		p.steps = append(p.steps, &step{comparison: c})
	}

	p.lookUpPrerequisites()
	p.lookUpDefinitions(proposal.Definitions)
	p.lookUpSchemas()

	if p.Pending() == nil {
		p.findEdits(deployed)

		for _, c := range departed {
			if p.proposal.Leaving[c.declared.Ref].Prunes {
				p.deployed[c.declared.Ref] = c
			}
		}

		if proposal.Reconcile != nil {
			p.judgeReconcile()
		} else {
			p.judgeUpgrade(deployed)
		}

		p.conclude()
	}

	p.result.Coverage.Gaps = p.Gaps

	return p.result, p.needs()
}

// lookUpPrerequisites takes a prerequisite for absent if the user may not see it. It then cannot be the cause of a failure.
func (p *previewAudit) lookUpPrerequisites() {
	for _, o := range p.proposal.Prerequisites {
		c := p.newComparison(o)
		c.declared.Stage = beforeHooks
		c.readable = true

		found, err := p.Optional(o.Ref)
		if c.known = !p.DoWithout(err); len(found) > 0 {
			c.Live = found[0]
			c.readable = !p.Refuse(p.describeLive(c))
		}

		p.prerequisites = append(p.prerequisites, &step{comparison: c})
	}

	if record := p.proposal.Record; record.Tree != nil {
		c := p.newComparison(record)
		c.declared.Stage = beforeHooks
		c.readable = true
		c.known = true
		p.prerequisites = append(p.prerequisites, &step{comparison: c})
	}
}

// lookUpSchemas fetches the schemas that the writes are checked against. A built-in object that changes is also checked
// against the server's own schema.
func (p *previewAudit) lookUpSchemas() {
	for _, s := range slices.Concat(p.prerequisites, p.steps) {
		gvk := s.declared.GVK()
		if s.Schema = schema.Builtin(gvk); !p.serves(s.declared) || !p.Readable(gvk.GroupKind()) || slices.Contains(p.prerequisites, s) {
			s.Schema = cmp.Or(s.Schema, schema.Schemaless())
			continue
		}

		var err error
		if s.Schema, err = p.Schema(gvk); p.Refuse(err) {
			s.readable = false
		}

		before, _ := p.declared(s.declared.Ref)

		if schema.Versioned(gvk) && !p.Catalog.Dump && !reflect.DeepEqual(before.Tree, s.declared.Tree) {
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
	if p.isUnknown() {
		return
	}

	if p.proposal.Reinstalls {
		p.uninstall(deployed)
		deployed = nil
	}

	p.checkBeforehand(deployed)
	p.stopped = p.failed

	for _, s := range p.prerequisites {
		p.writePrerequisite(s)
	}

	p.judgeDefinitions()
	p.stopped = p.failed
	recordsRevision := !p.failed

	p.writeStage(beforeManifest)
	p.fail(p.proposal.LateObstacles...)
	p.stopped = p.failed

	p.writeStage(manifest)
	p.stopped = p.failed

	p.deleteDropped(deployed)
	p.fail(p.proposal.LastObstacles...)
	p.writeStage(afterManifest)
	p.fail(p.tryClosingRecord()...)

	if p.failed && recordsRevision {
		p.remediate()
	}
}

func (p *previewAudit) isUnknown() bool { return len(p.proposal.Obstacles) > 0 && len(p.steps) == 0 }

// uninstall deletes a release's objects, so that the steps create them anew.
func (p *previewAudit) uninstall(deployed []*comparison) {
	for _, c := range deployed {
		if _, isLeaving := p.proposal.Leaving[c.declared.Ref]; isLeaving && c.readable {
			p.judgeLeaver(c)
		}
	}

	for _, s := range p.steps {
		if planned, isPlanned := p.result.Plan[s.declared.Ref]; isPlanned && planned.After == nil {
			s.Live = nil
		}
	}

	p.deployed = map[object.Ref]*comparison{}
}

func (p *previewAudit) conclude() {
	if p.isUnknown() {
		return
	}

	// What is left are the hooks that this deploy does not run, and the objects that are kept.
	for ref := range p.edits {
		p.judgeEdits(ref, func(handEdit) fate { return survives })
	}

	// For a merge, the report's first lines say this once for all targets.
	if p.snapshot.IsMerge {
		return
	}

	limits := "Only the server can tell what its webhooks, policies and quotas will say. Add --server-check to ask it. " +
		"Only the upgrade itself can tell whether hooks and pods will succeed."
	if p.checksOnServer() {
		limits = "The server has tried the writes as dry runs. Only the upgrade itself can tell whether hooks and pods will succeed."
	}

	p.add(finding.About(p.subject(), report.NotCompared, limits))
}

// subject stands for the target in a note that is about none of its objects.
func (p *previewAudit) subject() report.Object {
	if p.snapshot.IsMerge {
		return p.snapshot.Identity.Resource
	}

	return report.Object{Kind: "Release", Namespace: p.result.Target.Namespace, Name: p.result.Target.Name}
}

// judgeDefinitions reports the CRDs that the source ships, and that the deploy leaves as they are.
func (p *previewAudit) judgeDefinitions() {
	left := p.proposal.Definitions
	left.Objects = slices.DeleteFunc(slices.Clone(left.Objects), func(crd source.Object) bool {
		isWritten := func(s *step) bool {
			return s.declared.Ref == crd.Ref && (s.Live == nil || s.declared.Method != source.Untouched)
		}
		return slices.ContainsFunc(p.prerequisites, isWritten) || slices.ContainsFunc(p.steps, isWritten)
	})

	outdated, unseen := p.outdatedDefinitions(left, p.proposal.Advice.Outdated)
	p.add(outdated...)

	if unseen {
		note := finding.About(p.subject(), report.NotCompared,
			"The cluster's CRDs cannot be read, so they were not compared with those in crds/.")
		note.Name = object.CRD.String()
		p.add(note)
	}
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

const installFirst = ". Install its CustomResourceDefinition first, or use a version that is served."

func notServed(o source.Object, advice string) finding.Draft {
	f := finding.About(o.Report(), report.UpgradeFails, "The cluster does not serve "+o.Kind+" as "+o.GVK().GroupVersion().String()+advice)
	f.Path = object.NewPath("apiVersion")

	return f
}

// checkBeforehand finds what stops the deploy before it writes anything.
func (p *previewAudit) checkBeforehand(deployed []*comparison) {
	for _, c := range deployed {
		if !c.declared.Hook && !p.serves(c.declared) {
			p.fail(notServed(c.declared,
				", which the deployed revision uses. Serve that version again, or mend the release's record with the Helm plugin mapkubeapis."))
		}
	}

	for _, s := range p.steps {
		before := p.deployed[s.declared.Ref]
		isNew := before == nil || before.declared.Hook
		lacksStamp := func(path object.Path) bool { return path.In(s.Live.Tree) != path.In(s.declared.Tree) }

		switch {
		case s.declared.Hook:
		case !p.serves(s.declared) && !p.isDefinedFirst(s.declared):
			p.fail(notServed(s.declared, installFirst))
		case isNew && s.Live != nil && !p.proposal.AdoptsAny && slices.ContainsFunc(p.proposal.Stamps, lacksStamp):
			f := finding.About(s.Live.Report(), report.UpgradeFails,
				"The object already exists, and does not belong to this release. "+p.proposal.Advice.Adopt)
			f.Managers = object.Reported(s.Live.Writers())

			if other := p.otherRelease(s.comparison); other != "" && p.snapshot.IsMerge {
				f.Advice = "The object belongs to " + other + ". " + p.proposal.Advice.Adopt
			} else if other != "" {
				f.Advice = "The object belongs to " + other + ". Rename it in the chart or, if you gave --manifests, render only this release."
			}

			p.fail(f)
		}
	}
}

// isDefinedFirst reports whether a prerequisite or another target defines an object's kind, in the object's version.
func (p *previewAudit) isDefinedFirst(o source.Object) bool {
	isProvided := slices.ContainsFunc(p.proposal.Provided, func(crd source.Object) bool { return defines(crd.Tree, o) })

	return isProvided || slices.ContainsFunc(p.prerequisites, func(s *step) bool {
		isWritten := s.Live == nil || s.declared.Method != source.Untouched
		return isWritten && defines(s.declared.Tree, o)
	})
}

func defines(crd object.Tree, o source.Object) bool {
	return object.DefinedKind(crd) == o.GroupKind() && slices.ContainsFunc(object.List(crd, "spec", "versions"), func(v any) bool {
		return object.String(v, "name") == o.Version
	})
}
