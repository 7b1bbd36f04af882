package judge

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// This file has what the previews of several targets need of each other, when one merge changes them all.

// Consequences are what a previewed deploy leaves behind for other targets.
type Consequences struct {
	// Plan holds the objects that the deploy creates, changes or deletes. Unreached holds those among them that the deploy does
	// not get to, because it fails first.
	Plan      lookup.Plan
	Unreached map[object.Ref]bool
	// HandsOverTo names the targets to which objects are moving that this target would delete.
	HandsOverTo []string
}

// takeProvided counts what other targets create as having been written already.
func (p *previewAudit) takeProvided() {
	for _, o := range p.proposal.Provided {
		p.written[o.Ref] = true

		if o.GroupKind() == object.CRD {
			p.stored[o.Ref] = o.Tree
			p.definers[object.DefinedKind(o.Tree)] = o.Ref
		}
	}
}

// planWrite records the object that a step leaves.
func (p *previewAudit) planWrite(s *step, reached bool) {
	// A new field that is false or empty is no change to a comparison, and can still mean something to a controller.
	before := p.deployed[s.declared.Ref]
	isSame := before != nil && reflect.DeepEqual(before.written, s.declared.Tree)

	if s.Live != nil && isSame && len(s.effect.Changes) == 0 && !s.isRecreated {
		return
	}

	tree := s.effect.Stored
	if tree == nil {
		tree = s.declared.Tree
	}

	meta := object.Meta{Ref: s.declared.Ref}

	if s.Live != nil {
		meta = *s.Live.Meta
		tree = object.With(tree, s.Live.Tree["status"], "status")
	}

	// A Secret's keys may still be under stringData.
	tree = diff.Input{Desired: object.SwapLeaves(tree, diff.StandIn, object.Opaque{}), Live: &object.Object{Meta: &meta}}.Stored()

	marks := object.Declared(tree)
	meta.Labels = marks.Labels
	meta.Annotations = marks.Annotations

	after := &object.Object{Meta: &meta, Version: s.declared.Version, Tree: tree}
	p.plan(s.declared.Ref, lookup.Planned{Before: s.Live, After: after}, reached)
}

func (p *previewAudit) plan(ref object.Ref, planned lookup.Planned, reached bool) {
	if was, isPlanned := p.result.Plan[ref]; isPlanned {
		planned.Before = was.Before
	}

	p.result.Plan[ref] = planned
	p.result.Unreached[ref] = !reached
}

// HoldBack allows for a deploy that does not start, because the target above it fails first.
func (r *TargetResult) HoldBack() {
	for i, f := range r.Findings {
		if f.Type == report.UpgradeDeletes || f.Type == report.UpgradeReverts || f.Type == report.PruneHazard {
			r.Findings[i] = notReached(f)
		}
	}

	for ref := range maps.Keys(r.Plan) {
		r.Unreached[ref] = true
	}
}

func notReached(f finding.Draft) finding.Draft {
	f.Type = report.UpgradeNotReached
	f.Advice = "This happens only once the upgrade no longer fails. " + f.Advice

	return f
}

// SafeOrder gives the steps for the objects that move to other targets, if any do.
func (r *TargetResult) SafeOrder(proposal source.Proposal, all *rules.Set) []string {
	if len(r.HandsOverTo) == 0 {
		return nil
	}

	from := object.RefOf(r.Identity.Resource)
	to := slices.Compact(slices.Sorted(slices.Values(r.HandsOverTo)))
	pruneSwitch := all.KindOf(from.GroupKind()).PruneSwitch
	steps := safeOrder(from, pruneSwitch, to)

	if !proposal.IsRemoval && pruneSwitch != nil {
		return steps
	}

	// The target is removed, so there is nothing to restore afterwards.
	pause := cmp.Or(proposal.Advice.Pause, "set spec.suspend to true")
	if proposal.Advice.Pause == "" && pruneSwitch != nil {
		pause = "set " + pruneSwitch.String() + " to false"
	}

	return []string{
		steps[0],
		"Pause deletion: on " + from.String() + ", " + pause + ", in a commit of its own. Wait until the cluster shows that.",
		"Apply through the new owner: commit the move, and wait until " + strings.Join(to, ", ") + " has reconciled it.",
		steps[4],
	}
}
