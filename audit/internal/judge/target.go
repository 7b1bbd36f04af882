package judge

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/remedy"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/audit/internal/judge/unmanaged"
	"github.com/driftaudit/driftaudit/audit/internal/judge/workload"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// Snapshot is one target: what it declares, and the inputs that have been read for it, which include the live objects.
type Snapshot struct {
	Inputs
	Identity source.Identity
	Desired  source.Desired
	// DesiredUnknown is set if it is not known what the target declares.
	DesiredUnknown *refusal.Error
	Delivery       source.Delivery
	// Revisions holds, by name, the revisions of Desired.History that have been asked for.
	Revisions map[string]Revision
	// Primary is the workload that the user named for the hosting view, if they did.
	Primary Primary
	// WantsRemedies asks for the result's Remediable.
	WantsRemedies bool
	// IsMerge means that a preview is one of several for the same merge.
	IsMerge bool
}

// Revision is what another revision declared, or why that is not known.
type Revision struct {
	Objects []source.Object
	Refusal *refusal.Error
}

// TargetResult is what is kept of a target once its manifests and live objects have been freed.
type TargetResult struct {
	Identity source.Identity
	Target   report.Target
	Findings []finding.Draft
	Details  result.Details
	Coverage Coverage

	// Reconciler has the same meaning as in source.Desired.
	Reconciler object.Ref
	// Measured is false if it is not known what the target declares.
	Measured bool
	// ContentUnknown means that the target declared only identities. We then do not know what its source says about
	// Secrets.
	ContentUnknown bool
	// Uses holds the objects that the target's workloads read.
	Uses map[object.Ref]Use
	// Issued holds the objects that the target's own objects cause to be made.
	Issued *unmanaged.Issued
	// Reconciled are the target's custom resources whose status a controller writes.
	Reconciled []Reconciled
	// Accounted are the objects that the target no longer declares, and that have already been judged with it.
	Accounted []object.Ref
	// Contested are the target's objects that a Helm release has written too.
	Contested []*object.Meta
	// Remediable holds the declared and the live side of each object. That is large, so the caller should free it soon.
	Remediable []*remedy.Object
	// Consequences are set by a preview.
	Consequences
}

// Use is a workload's need for an object.
type Use struct {
	By       object.Ref
	Optional bool
}

// targetAudit is one pass over a snapshot.
type targetAudit struct {
	*pass
	snapshot *Snapshot
	applier  source.Applier
	result   TargetResult

	// These indexes are made when first needed.
	declaredByRef, deployedByRef map[object.Ref]source.Object
	// edits holds the hand edits by object. It is nil unless they are wanted.
	edits map[object.Ref][]handEdit
}

// Target judges one target. What cannot be read is a refusal in the result, and the rest goes on.
func Target(s Snapshot, r *rules.Set) (TargetResult, Needs) {
	t := newTargetAudit(&s, r)

	if s.DesiredUnknown == nil {
		t.compareAll()
	}

	t.judgeDelivery()
	t.allowForEdits()
	t.result.Coverage.Gaps = t.Gaps

	return t.result, t.needs()
}

// allowForEdits keeps any advice from naming a deploy that would fail, or that would wipe out a hand edit without a warning.
func (t *targetAudit) allowForEdits() {
	all := t.result.Findings
	isBlocked := slices.ContainsFunc(all, func(f finding.Draft) bool { return f.OnUpgrade == report.Conflicts })
	isEdited := slices.ContainsFunc(all, func(f finding.Draft) bool { return f.Type.Info().OfField && f.Revision == "" })

	for i, f := range all {
		if isBlocked {
			all[i].Advice = cmp.Or(f.AdviceIfEditsBlock, f.Advice)
		} else if isEdited {
			all[i].Advice = cmp.Or(f.AdviceIfEdited, f.Advice)
		}
	}
}

func newTargetAudit(s *Snapshot, r *rules.Set) *targetAudit {
	return &targetAudit{
		pass:     newPass(s.Inputs, r),
		snapshot: s,
		applier:  resolveApplier(s.Desired.Applier, r),
		result:   NewTargetResult(s.Identity, s.Desired),
	}
}

// NewTargetResult is the result of a target before anything has been compared.
func NewTargetResult(identity source.Identity, d source.Desired) TargetResult {
	identity.Release = cmp.Or(d.Release, identity.Release)

	r := TargetResult{
		Identity:       identity,
		Target:         identity.Target,
		Findings:       slices.Clone(d.Remarks),
		Details:        result.Details{Release: d.Release.Name, ChartVersion: d.ChartVersion, Deploys: deploysOf(d)},
		Reconciler:     d.Reconciler,
		ContentUnknown: d.Inventoried && d.ContentFrom == "",
		Uses:           map[object.Ref]Use{},
		Issued:         unmanaged.NewIssued(),
	}

	r.Target.Revision = d.Revision
	r.addEvidence(d.ContentFrom)

	return r
}

func (r *TargetResult) addEvidence(sort string) {
	if sort != "" && !slices.Contains(r.Target.Evidence, sort) {
		r.Target.Evidence = append(r.Target.Evidence, sort)
		slices.Sort(r.Target.Evidence)
	}
}

func (t *targetAudit) add(findings ...finding.Draft) {
	t.result.Findings = append(t.result.Findings, findings...)
}

// resolveApplier replaces Applier.Anyone with the managers and the stamps of every deployer.
func resolveApplier(a source.Applier, r *rules.Set) source.Applier {
	if !a.Anyone {
		return a
	}

	a.Managers = append(slices.Clone(r.Deployers), object.ClientSideApply)
	for _, p := range r.Profiles {
		a.Stamps = slices.Concat(a.Stamps, p.Stamps)
	}

	return a
}

func (t *targetAudit) compareAll() {
	comparisons := t.lookUpAll(t.snapshot.Desired.Objects)
	t.judgeVolumes()
	t.judgeLeaving()
	t.judgeAddedByHand()
	t.lookUpDefinitions(t.snapshot.Desired.Definitions)

	// Comparing is the costly part, so it waits until everything that it is sure to need has been read.
	if t.Pending() != nil {
		return
	}

	t.auditDefinitions()
	t.noteOwnValues()
	t.compareEach(comparisons)
	t.spreadFailure(comparisons)
	t.Refuse(t.describePrimary(comparisons))
}

func (t *targetAudit) compareEach(comparisons []*comparison) {
	for _, c := range comparisons {
		if c.Live == nil || !c.readable || !c.Schema.Custom {
			continue
		}

		if reconcilers := rules.Reconcilers(c.Live.Meta); len(reconcilers) > 0 {
			t.result.Reconciled = append(t.result.Reconciled, reconciledBy(reconcilers, c.Live))
		}
	}

	for _, c := range comparisons {
		if earlier := len(t.result.Findings); c.readable && !t.Refuse(t.compare(c)) {
			t.judgeOutOfSync(c, t.result.Findings[earlier:])
		}

		t.remember(c)
	}

	t.result.Measured = true
}

// lookUpAll pairs each declared object with its live side.
func (t *targetAudit) lookUpAll(objects []source.Object) []*comparison {
	comparisons := make([]*comparison, len(objects))

	for i, declared := range objects {
		c := t.newComparison(declared)
		comparisons[i] = c

		if t.Excludes(declared.GroupKind()) {
			t.Skip(declared.GroupKind(), report.SkipExcluded)
			continue
		}

		// If an object need not exist, a dump need not hold its kind.
		served := t.Catalog.Serves(declared.GroupKind())
		if t.Catalog.Dump && !served && declared.MayBeAbsent {
			continue
		}

		live, err := t.Object(declared.Ref, declared.Version)
		if t.Refuse(err) {
			continue
		}

		if served {
			t.result.Coverage.Kinds = append(t.result.Coverage.Kinds, declared.GroupKind())
		}

		c.Live = live
		c.known = true
		c.readable = live == nil || !t.Refuse(t.describeLive(c))
	}

	return comparisons
}

func (t *targetAudit) describeLive(c *comparison) (err error) {
	if c.Schema, err = t.Schema(c.Live.GVK()); err != nil {
		return err
	}

	if c.Own, err = c.Live.Ownership(); err != nil {
		return err
	}

	c.Controllers = t.rules.Controllers(c.Live.Meta)

	return nil
}

// remember keeps what the search for unmanaged objects needs to know of a declared object.
func (t *targetAudit) remember(c *comparison) {
	ref := c.declared.Ref
	tree := c.declared.Tree
	listed := c.declared.Report()
	t.result.Issued.Add(ref, tree)
	t.result.Issued.AddCommands(ref, tree, c.declared.Hook)

	if c.Live != nil {
		tree = c.Live.Tree
		listed = c.Live.Report()
		t.result.Issued.Add(ref, tree)
		t.result.Coverage.add(c.Live)

		if t.snapshot.Desired.Inventoried && t.rules.WrittenByItsRelease(c.Live.Meta) {
			t.result.Contested = append(t.result.Contested, c.Live.Slim())
		}
	}

	t.result.Target.Objects = append(t.result.Target.Objects, listed)

	for _, use := range workload.Uses(ref, tree) {
		// A hook that is not there reads nothing now.
		optional := use.Optional || c.Live == nil && c.declared.Hook

		if known, ok := t.result.Uses[use.Ref]; !ok || known.Optional && !optional {
			t.result.Uses[use.Ref] = Use{By: ref, Optional: optional}
		}
	}
}

// declared finds the declared object with that identity.
func (t *targetAudit) declared(ref object.Ref) (source.Object, bool) {
	if t.declaredByRef == nil {
		t.declaredByRef = byRef(t.snapshot.Desired.Objects)
	}

	o, found := t.declaredByRef[ref]

	return o, found
}

func (t *targetAudit) judgeVolumes() {
	if t.Excludes(object.Claim) {
		return
	}

	for _, volume := range workload.Volumes(t.snapshot.Desired.Namespace, t.snapshot.Desired.Persistence) {
		claim, err := t.Object(volume.Claim, "")
		if t.Refuse(err) {
			continue
		}

		f, sizes, undersized := volume.Undersized(claim)
		if !undersized {
			continue
		}

		if declared, rendered := t.declared(volume.Claim); rendered && claim == nil {
			f.OnUpgrade = report.Reverted
			f.OnReconcile = t.onReconcile(declared, true)
		}

		t.add(f)
		t.result.Details.Volumes = append(t.result.Details.Volumes, sizes)
	}
}
