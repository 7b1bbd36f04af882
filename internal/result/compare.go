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

	for _, n := range r.Notes {
		if n.Type == report.Exempted {
			remaining[Unexempted(n).ID] = Sighting{}
		}
	}

	now := NewRecheck(r)
	then := NewRecheck(earlier)

	for _, f := range earlier.Findings {
		if _, stands := remaining[f.ID]; stands {
			continue
		}

		note := Vanished(f, cmp.Or(now.uncovered(f, then), now.Overlooked(f, then.SightOf(f))))
		note.Severity = report.Low
		r.Notes = append(r.Notes, note)
	}

	r.compareObjects(earlier)
}

// uncovered says why the run did not cover the target of an earlier finding, or gives "".
func (c *Recheck) uncovered(f report.Finding, earlier *Recheck) string {
	r := c.result
	then := earlier.targets[f.Target]
	// A namespace is a target only while it has findings.
	swept := then != nil && then.Type == report.TargetNamespace && (r.Coverage.Scope == "*" || r.Coverage.Scope == then.Namespace)

	switch {
	case r.Command != earlier.result.Command && earlier.result.Command != "":
		return "the later report is from another command"
	case c.targets[f.Target] != nil:
		return ""
	case !swept:
		return "the later audit did not cover its target"
	case r.Verdict == report.Refused:
		return "the later audit was refused"
	}

	return ""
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
				n.Advice = "The object was handed over from " + from + ". It has the same UID, so it was never deleted."
			case moved:
				n.Type = report.Recreated
				n.Advice = "The object has a new UID, so it was deleted and created again on its way from " + from + "."
			default:
				n.Type = report.Recreated
				n.Advice = "The object has a new UID, so it was deleted and created again."
			}
			r.Notes = append(r.Notes, n)
		}
	}
}
