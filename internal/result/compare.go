package result

import (
	"cmp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/report"
)

// CompareWith marks new findings, and adds notes on what became of the earlier ones and of each object.
func (r *Result) CompareWith(earlier *Result) {
	r.MarkNew(SeenIn(earlier.Report))
	r.Compared = true

	remaining := SeenIn(r.Report)
	exempted := map[string]bool{}
	for _, n := range r.Notes {
		if n.Type == report.Exempted {
			n.Type = n.Underlying
			n.Underlying = ""
			exempted[ID(n)] = true
		}
	}

	c := newComparison(r, earlier)

	for _, f := range earlier.Findings {
		if _, stands := remaining[f.ID]; stands || exempted[f.ID] {
			continue
		}

		why := c.overlooked(f)
		f.ID = ""
		f.Underlying = f.Type
		f.Severity = report.Low
		f.New = false
		f.Changed = false
		f.OnUpgrade = ""

		f.Type = report.Resolved
		f.Advice = "The later audit looked, and no longer finds it."
		if why != "" {
			f.Type = report.NotRechecked
			f.Advice = "Not known to be resolved: " + why + "."
		}
		r.Notes = append(r.Notes, f)
	}
	r.compareObjects(earlier)
}

// comparison is a later result and an earlier one, indexed for asking about each finding.
type comparison struct {
	later, earlier *Result
	now, then      map[string]*report.Target
	// skipped holds the targets and the kinds that the later run passed over.
	skipped map[string]bool
	// declared holds the objects of the earlier targets. reported holds the later findings, once under each of their
	// types.
	declared map[report.Object]bool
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

func newComparison(later, earlier *Result) *comparison {
	c := &comparison{
		later: later, earlier: earlier, now: later.TargetsByID(), then: earlier.TargetsByID(),
		skipped: map[string]bool{}, declared: map[report.Object]bool{}, reported: map[sighted]bool{},
	}

	for _, s := range later.Coverage.Skipped {
		if s.Target != "" || s.Reason != report.SkipNotServed && s.Reason != report.SkipNoConfiguration {
			c.skipped[cmp.Or(s.Target, s.Kind)] = true
		}
	}

	for _, t := range earlier.Targets {
		for _, o := range t.Objects {
			c.declared[o] = true
		}
	}

	for _, f := range later.Findings {
		c.reported[sightedAs(f, f.Type)] = true
		c.reported[sightedAs(f, cmp.Or(f.Underlying, f.Type))] = true
	}

	return c
}

// overlooked says why the later run could not have found an earlier finding, or gives "".
func (c *comparison) overlooked(f report.Finding) string {
	r := c.later
	earlier := c.earlier
	now := c.now[f.Target]
	then := c.then[f.Target]
	kind := object.RefOf(f.Object).GroupKind().String()
	// A namespace is a target only while it has findings.
	swept := then != nil && then.Type == report.TargetNamespace && (r.Coverage.Scope == "*" || r.Coverage.Scope == then.Namespace)
	aboutKind := !f.Type.Info().OfTarget

	switch {
	case r.Command != earlier.Command && earlier.Command != "":
		return "the later report is from another command"
	case now == nil && !swept:
		return "the later audit did not cover its target"
	case now == nil && r.Verdict == report.Refused, now != nil && now.Verdict == report.Refused:
		return "the later audit was refused"
	case c.skipped[f.Target]:
		return "the later audit skipped its target"
	case r.Narrowed != nil:
		return "filters have narrowed the later report"
	case r.Truncated:
		return "the later report was cut short"
	case aboutKind && !slices.Contains(r.Coverage.Audited, kind) && slices.Contains(earlier.Coverage.Audited, kind),
		c.skipped[kind]:
		return "the later audit did not list its kind"
	case breadth(r.Coverage) < breadth(earlier.Coverage) && then != nil && !c.declared[f.Object]:
		return "the later audit named fewer of the objects that nothing declares"
	case now != nil && then != nil && f.Type.Info().OfField && strength(now) < strength(then):
		return "the later audit had weaker evidence"
	case f.Type == report.DeadManagerField && r.takenForLiving(f):
		return "the later audit does not take its manager for dead"
	case c.reported[sightedAs(f, f.Type)], c.reported[sightedAs(f, f.Underlying)]:
		return "it is now reported under another type or target"
	}

	return ""
}

// breadth ranks how many of the undeclared objects a run names.
func breadth(c report.Coverage) int {
	return slices.Index([]string{report.UnmanagedUsed, "", report.UnmanagedAll}, c.Unmanaged)
}

// strength ranks a target's weakest evidence.
func strength(t *report.Target) int {
	switch {
	case slices.Contains(t.Evidence, "managed-fields"):
		return 0
	case slices.Contains(t.Evidence, "last-applied"):
		return 1
	}

	return 2
}

func (r *Result) takenForLiving(f report.Finding) bool {
	return slices.ContainsFunc(r.Managers, func(m report.ManagerSummary) bool {
		return m.Status != "dead" && slices.ContainsFunc(f.Managers, func(owner report.Manager) bool { return owner.Name == m.Name })
	})
}

// compareObjects notes each declared object that has a new UID, or the same UID and a new owner.
func (r *Result) compareObjects(earlier *Result) {
	type before struct {
		uid    string
		owners []string
	}

	clusterOf := func(t report.Target) string { return t.Cluster + "/" + t.Destination }

	known := map[string]map[object.Ref]before{}
	for _, t := range earlier.Targets {
		if known[clusterOf(t)] == nil {
			known[clusterOf(t)] = map[object.Ref]before{}
		}

		for _, o := range t.Objects {
			if ref := object.RefOf(o); o.UID != "" {
				known[clusterOf(t)][ref] = before{o.UID, append(known[clusterOf(t)][ref].owners, t.ID())}
			}
		}
	}

	for _, t := range r.Targets {
		for _, o := range t.Objects {
			was, ok := known[clusterOf(t)][object.RefOf(o)]
			n := report.Finding{Target: t.ID(), Object: o, Subject: report.SubjectObject, Name: o.Name, Severity: report.Low}

			moved := !slices.Contains(was.owners, t.ID())
			from := strings.Join(was.owners, " and ")
			switch {
			case !ok || o.UID == "" || o.UID == was.uid && !moved:
				continue
			case o.UID == was.uid:
				n.Type = report.HandedOver
				n.Advice = "Handed over from " + from + " with the same UID, so it was never deleted."
			case moved:
				n.Type = report.Recreated
				n.Advice = "It has a new UID: it was deleted and created again on its way from " + from + "."
			default:
				n.Type = report.Recreated
				n.Advice = "It has a new UID: it was deleted and created again."
			}
			r.Notes = append(r.Notes, n)
		}
	}
}
