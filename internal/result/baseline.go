package result

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// Seen holds the findings of an earlier run, by id.
type Seen map[string]Sighting

// Sighting is what is remembered of one.
type Sighting struct {
	// First is when it was first reported, and Written when one of its managers had last written.
	First, Written time.Time
	// Managers is nil if it is not known who those were.
	Managers []report.Manager
}

// SeenIn lists the findings of an earlier report.
func SeenIn(earlier report.Report) Seen {
	seen := make(Seen, len(earlier.Findings))

	for _, f := range earlier.Findings {
		s := Sighting{First: cmp.Or(f.FirstSeen, earlier.AuditedAt), Managers: f.Managers}

		for _, m := range writers(f) {
			if m.Time.After(s.Written) {
				s.Written = m.Time
			}
		}

		seen[f.ID] = s
	}

	return seen
}

// writers are the managers whose writes can change a finding. A credential that the source ships moves with each deploy, which is no news.
func writers(f report.Finding) []report.Manager {
	isShipped := f.Type == report.SecretInPlain && f.Severity == report.Low

	return slices.DeleteFunc(slices.Clone(f.Managers), func(m report.Manager) bool {
		return isShipped || m.Subresource == "status" || f.Type == report.ObjectMissing
	})
}

// precedes reports whether the finding has been written since.
func (s Sighting) precedes(f report.Finding) bool {
	return slices.ContainsFunc(writers(f), func(now report.Manager) bool {
		wasThere := slices.ContainsFunc(s.Managers, func(then report.Manager) bool { return then.Name == now.Name })
		return now.Time.After(s.Written) || s.Managers != nil && !wasThere
	})
}

// MarkNew marks the findings that were not seen before or have been written since, and carries first-seen times over.
func (r *Result) MarkNew(seen Seen) {
	for i := range r.Findings {
		f := &r.Findings[i]

		earlier, known := seen[f.ID]
		f.New, f.Changed, f.FirstSeen = !known, known && earlier.precedes(*f), earlier.First

		if f.New {
			f.FirstSeen = r.AuditedAt
		}
	}
}

// CompareWith marks new findings, and adds notes on what became of the earlier ones and of each object.
func (r *Result) CompareWith(earlier *Result) {
	r.MarkNew(SeenIn(earlier.Report))
	r.Compared = true

	standing, exempted := SeenIn(r.Report), map[string]bool{}
	for _, n := range r.Notes {
		if n.Type == report.Exempted {
			n.Type, n.Underlying = n.Underlying, ""
			exempted[ID(n)] = true
		}
	}

	for _, f := range earlier.Findings {
		if _, stands := standing[f.ID]; stands || exempted[f.ID] {
			continue
		}
		why := r.overlooked(f, earlier)
		f.ID, f.Underlying, f.Severity, f.New, f.Changed, f.OnUpgrade = "", f.Type, report.Low, false, false, ""

		f.Type, f.Advice = report.Resolved, "The later audit looked, and no longer finds it."
		if why != "" {
			f.Type, f.Advice = report.NotRechecked, "Not known to be resolved: "+why+"."
		}
		r.Notes = append(r.Notes, f)
	}
	r.compareObjects(earlier)
}

// overlooked says why this run could not have found an earlier finding, or gives "".
func (r *Result) overlooked(f report.Finding, earlier *Result) string {
	now, then := r.Target(f.Target), earlier.Target(f.Target)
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
	case slices.ContainsFunc(r.Coverage.Skipped, func(s report.Skipped) bool { return s.Target == f.Target }):
		return "the later audit skipped its target"
	case r.Narrowed != nil:
		return "filters have narrowed the later report"
	case r.Truncated:
		return "the later report was cut short"
	case aboutKind && !slices.Contains(r.Coverage.Audited, kind) && slices.Contains(earlier.Coverage.Audited, kind),
		slices.ContainsFunc(r.Coverage.Skipped, func(s report.Skipped) bool {
			return s.Kind == kind && s.Target == "" && s.Reason != report.SkipNotServed && s.Reason != report.SkipNoConfiguration
		}):
		return "the later audit did not list its kind"
	case breadth(r.Coverage) < breadth(earlier.Coverage) && then != nil && !slices.Contains(then.Objects, f.Object):
		return "the later audit named fewer of the objects that nothing declares"
	case now != nil && then != nil && f.Type.Info().OfField && strength(now) < strength(then):
		return "the later audit had weaker evidence"
	case f.Type == report.DeadManagerField && r.takenForLiving(f):
		return "the later audit does not take its manager for dead"
	case slices.ContainsFunc(r.Findings, func(g report.Finding) bool {
		return object.RefOf(g.Object) == object.RefOf(f.Object) && (g.Path == f.Path && g.Name == f.Name && (g.Type == f.Type || g.Underlying == f.Type || f.Underlying == g.Type))
	}):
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

			moved, from := !slices.Contains(was.owners, t.ID()), strings.Join(was.owners, " and ")
			switch {
			case !ok || o.UID == "" || o.UID == was.uid && !moved:
				continue
			case o.UID == was.uid:
				n.Type, n.Advice = report.HandedOver, "Handed over from "+from+" with the same UID, so it was never deleted."
			case moved:
				n.Type, n.Advice = report.Recreated, "It has a new UID: it was deleted and created again on its way from "+from+"."
			default:
				n.Type, n.Advice = report.Recreated, "It has a new UID: it was deleted and created again."
			}
			r.Notes = append(r.Notes, n)
		}
	}
}
