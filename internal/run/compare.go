package run

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/audit/fields"
	"github.com/driftaudit/driftaudit/internal/audit/workload"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// job is the declared side of one target.
type job struct {
	objects []source.Object
	// namespace is where objects that name none go.
	namespace   string
	deployer    actor.Group
	stamps      []string
	firstDeploy bool
	persistence object.Tree
	// refine may replace what is declared for an object, now that its live side is known.
	refine func(*pair) error
	// origin names the failed revision that a difference comes from.
	origin func(*pair, diff.Difference) string
	// ignored names the deployer's own rule that covers a difference.
	ignored func(*pair, diff.Difference) string
}

// pair is a declared object and its live side, which is nil if it is absent.
type pair struct {
	declared source.Object
	live     *object.Object
	own      object.Ownership
	node     *shape.Node
	// guessed means that the declared content was inferred from ownership.
	guessed bool
	notes   audit.Sheet
}

func (j *job) input(p *pair, declared source.Object) diff.Input {
	return diff.Input{
		Desired: declared.Tree, Live: p.live, Own: p.own, Shape: p.node, Deployer: j.deployer, FirstDeploy: j.firstDeploy,
		Approximate: declared.Approximate || !p.guessed && declared.Version != p.live.Version,
	}
}

// audited is what is kept of a target once its manifests and live objects are let go.
type audited struct {
	target report.Target
	sheet  audit.Sheet
	view   result.Details
	// measured is false if it is not known what the target declares.
	measured bool
	// uses holds the objects that its workloads read.
	uses map[object.Ref]use
	// release is the Helm release whose stamps its objects carry.
	release source.ReleaseID
	// inventoryOnly means that only identities were declared, so what the source says of Secrets is not known.
	inventoryOnly bool
	// accounted are objects that it no longer declares, and that it has already been judged on.
	accounted []object.Ref
}

type use struct {
	by       object.Ref
	optional bool
}

// compare audits a target's declared objects. What cannot be read is filed, and the rest goes on.
func (s *session) compare(j *job, a *audited) {
	id := a.target.ID()
	for i := range j.objects {
		j.objects[i].Ref = s.catalog.Place(j.objects[i].Ref, j.namespace)
	}
	j.objects = source.Merge(j.objects)
	var wants []wanted
	for _, o := range j.objects {
		if s.excluded(o.GroupKind()) {
			s.skip(o.GroupKind().String(), report.SkipExcluded, "")
		} else if _, served := s.catalog.Find(o.GroupKind()); served || !o.MayBeAbsent || !s.catalog.Dump {
			wants = append(wants, wanted{o.Ref, o.Version})
		}
	}
	live := s.fetch(wants...)
	s.refuse(id, live.errs...)

	a.measured, a.uses = true, map[object.Ref]use{}
	var pairs []*pair
	for _, o := range j.objects {
		p := &pair{declared: o, live: live.found[o.Ref]}
		listed := o.Report()
		if _, known := live.found[o.Ref]; known {
			s.refuse(id, s.comparePair(j, p, a))
			pairs = append(pairs, p)
		}
		if p.live != nil {
			listed = p.live.Report()
		}
		a.target.Objects = append(a.target.Objects, listed)
		s.remember(p, a)
	}
	s.refuse(id, s.describePrimary(j, pairs, a), s.checkVolumes(j, a))
}

func (s *session) comparePair(j *job, p *pair, a *audited) (err error) {
	_, served := s.catalog.Find(p.declared.GroupKind())
	if served {
		s.locked(func() { s.result.Coverage.Audited = append(s.result.Coverage.Audited, p.declared.GroupKind().String()) })
	}
	if p.live != nil {
		if p.own, err = p.live.Ownership(); err != nil {
			return err
		}
		if p.node, err = s.shapeOf(p.live.GVK()); err != nil {
			return err
		}
	}
	if err := j.refine(p); err != nil {
		return err
	}
	a.sheet.Join(p.notes)
	if p.live == nil {
		a.sheet.Join(fields.Absent(p.declared, served))
		return nil
	}
	if p.declared.Tree == nil {
		return nil
	}
	if !p.guessed && p.declared.Version != p.live.Version {
		p.declared.Method = source.UnknownMethod // A deploy of a version that is gone does not get as far as the fields.
		a.sheet.Note(report.Finding{
			Type: report.VersionRemoved, Object: p.live.Report(), Name: p.live.Name,
			Advice: "Declared as " + p.declared.Version + " and read as " + p.live.Version + ", so only fields that someone else wrote count; update the manifest if its version is gone.",
		})
	}
	sheet, err := s.explain(j, p)
	plain := workload.PlainSecrets(p.live, p.own, sheet.Findings)
	if a.inventoryOnly {
		plain.Findings = slices.DeleteFunc(plain.Findings, func(f report.Finding) bool { return f.Severity != report.High })
	}
	a.sheet.Join(sheet)
	a.sheet.Join(plain)
	return err
}

// remember keeps what the search for unmanaged objects needs to know of a pair.
func (s *session) remember(p *pair, a *audited) {
	ref, tree := p.declared.Ref, p.declared.Tree
	s.locked(func() {
		s.issued.Add(ref, tree)
		s.issued.AddCommands(ref, tree, p.declared.Hook)
		if p.live != nil {
			s.issued.Add(ref, p.live.Tree)
			s.compared[ref] = len(p.live.Entries) > 0
		}
	})
	if p.live != nil {
		tree = p.live.Tree
	}
	for _, u := range workload.Uses(ref, tree) {
		// A hook that is not there reads nothing now.
		optional := u.Optional || p.live == nil && p.declared.Hook
		if known, ok := a.uses[u.Ref]; !ok || known.optional && !optional {
			a.uses[u.Ref] = use{ref, optional}
		}
	}
}

func (s *session) checkVolumes(j *job, a *audited) error {
	if s.excluded(object.Claim) {
		return nil
	}
	for _, v := range workload.Volumes(j.namespace, j.persistence) {
		claim, err := s.get(v.Claim)
		if err != nil {
			return err
		}
		if f, sizes, undersized := v.Undersized(claim); undersized {
			if claim == nil && slices.ContainsFunc(j.objects, func(o source.Object) bool { return o.Ref == v.Claim }) {
				f.OnUpgrade = report.Reverted
			}
			a.sheet.Add(f)
			a.view.Volumes = append(a.view.Volumes, sizes)
		}
	}
	return nil
}

// commit files a target and what was found in it.
func (s *session) commit(a *audited) {
	s.locked(func() {
		s.result.File(a.target, a.sheet)
		s.result.Details[a.target.ID()] = a.view
	})
}
