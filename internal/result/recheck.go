package result

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/report"
)

// Recheck is a result, indexed for asking whether its run could have found what an earlier run found.
type Recheck struct {
	result  *Result
	targets map[string]*report.Target
	// skipped holds the targets and the kinds that the run passed over. refused holds the targets that it could not
	// measure, and "" if that is all of them.
	skipped, refused map[string]bool
	// declared holds the objects of the targets. reported holds the findings, once under each of their types.
	declared map[object.Ref]bool
	reported map[sighted]bool
}

// sighted identifies a finding without its target.
type sighted struct {
	object     object.Ref
	path, name string
	sort       report.Type
}

func sightedAs(f report.Finding, sort report.Type) sighted {
	return sighted{object.RefOf(f.Object), f.Path, f.Name, sort}
}

// NewRecheck indexes a finished result.
func NewRecheck(r *Result) *Recheck {
	c := &Recheck{
		result: r, targets: r.TargetsByID(),
		skipped: map[string]bool{}, refused: map[string]bool{}, declared: map[object.Ref]bool{}, reported: map[sighted]bool{},
	}

	for _, s := range r.Coverage.Skipped {
		if s.Target != "" || s.Reason != report.SkipNotServed && s.Reason != report.SkipNoConfiguration {
			c.skipped[cmp.Or(s.Target, s.Kind)] = true
		}
	}

	for _, refused := range r.Refusals {
		c.refused[refused.Target] = true
	}

	for _, t := range r.Targets {
		for _, o := range t.Objects {
			c.declared[object.RefOf(o)] = true
		}
	}

	for _, f := range r.Findings {
		c.reported[sightedAs(f, f.Type)] = true
		c.reported[sightedAs(f, cmp.Or(f.Underlying, f.Type))] = true
	}

	return c
}

// Sight says how closely a run had looked when it reported a finding. Records keep it as JSON.
type Sight struct {
	// KindListed means that the run listed the kind of the finding's object. Declared means that a target declared it.
	KindListed bool `json:"kindListed,omitempty"`
	Declared   bool `json:"declared,omitempty"`
	// Unmanaged is as in the run's coverage, and Evidence as in the finding's target.
	Unmanaged string   `json:"unmanaged,omitempty"`
	Evidence  []string `json:"evidence,omitempty"`
}

// SightOf says how closely the run looked at the place of a finding.
func (c *Recheck) SightOf(f report.Finding) Sight {
	ref := object.RefOf(f.Object)
	coverage := c.result.Coverage

	sight := Sight{
		KindListed: slices.Contains(coverage.Audited, ref.GroupKind().String()), Declared: c.declared[ref], Unmanaged: coverage.Unmanaged,
	}
	if t := c.targets[f.Target]; t != nil {
		sight.Evidence = t.Evidence
	}

	return sight
}

// Overlooked says why the run could not have found an earlier finding, or gives "". The run must have covered the
// finding's target.
func (c *Recheck) Overlooked(f report.Finding, then Sight) string {
	r := c.result
	now := c.SightOf(f)
	info := f.Type.Info()

	// A field cannot differ from the source once its object has left the source, whether or not its kind is still listed.
	hasLeftSource := then.Declared && !now.Declared && (info.OfField || f.Type == report.ObjectMissing)

	switch {
	case c.refused[""], c.refused[f.Target]:
		return "the later audit was refused"
	case c.skipped[f.Target]:
		return "the later audit skipped its target"
	case r.Narrowed != nil:
		return "filters have narrowed the later report"
	case r.Truncated:
		return "the later report was cut short"
	case !info.OfTarget && then.KindListed && !now.KindListed && !hasLeftSource, c.skipped[object.RefOf(f.Object).GroupKind().String()]:
		return "the later audit did not list its kind"
	case breadth(now.Unmanaged) < breadth(then.Unmanaged) && !then.Declared:
		return "the later audit named fewer of the objects that nothing declares"
	case info.OfField && strength(now.Evidence) < strength(then.Evidence):
		return "the later audit had weaker evidence"
	case f.Type == report.DeadManagerField && r.takenForLiving(f):
		return "the later audit does not take its manager for dead"
	case c.HasMoved(f):
		return "it is now reported under another type or target"
	}

	return ""
}

// HasMoved reports whether the run has an earlier finding under another type or target.
func (c *Recheck) HasMoved(f report.Finding) bool {
	return c.reported[sightedAs(f, f.Type)] || c.reported[sightedAs(f, f.Underlying)]
}

// breadth ranks a value of --unmanaged by how many of the undeclared objects it names.
func breadth(unmanaged string) int {
	return slices.Index([]string{report.UnmanagedUsed, "", report.UnmanagedAll}, unmanaged)
}

// strength ranks a target's weakest evidence.
func strength(evidence []string) int {
	switch {
	case slices.Contains(evidence, "managed-fields"):
		return 0
	case slices.Contains(evidence, "last-applied"):
		return 1
	}

	return 2
}

func (r *Result) takenForLiving(f report.Finding) bool {
	return slices.ContainsFunc(r.Managers, func(m report.ManagerSummary) bool {
		return m.Status != "dead" && slices.ContainsFunc(f.Managers, func(owner report.Manager) bool { return owner.Name == m.Name })
	})
}

// Unexempted is the finding that an exempted note stands for.
func Unexempted(note report.Finding) report.Finding {
	note.Type = note.Underlying
	note.Underlying = ""
	note.Reason = ""
	note.ID = ID(note)

	return note
}

// Vanished is the note on a finding that a later run does not have. overlooked is as Overlooked gives it.
func Vanished(f report.Finding, overlooked string) report.Finding {
	f.ID = ""
	f.Underlying = f.Type
	f.New = false
	f.Changed = false
	f.OnUpgrade = ""
	f.OnReconcile = ""

	f.Type = report.Resolved
	f.Advice = "The later audit looked, and no longer finds it."

	if overlooked != "" {
		f.Type = report.NotRechecked
		f.Advice = "This finding may still stand, because " + overlooked + "."
	}

	return f
}
