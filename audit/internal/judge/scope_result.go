package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/report"
)

// ScopeResult holds what no single target could have found by itself. It is kept by object, so that a later judgement
// of some objects can replace the earlier one.
type ScopeResult struct {
	lookup.Gaps
	// Edited are the objects that may have been edited. The caller passes them to Edits, a batch at a time.
	Edited []Edited

	drafts []*ownedDraft
	// counted are the objects that are only counted, and not named.
	counted []*object.Meta
	// installed are the objects that would be findings, if they did not date from the installation.
	installed []object.Ref
}

// ownedDraft is a finding or a note, and the target that it belongs to. The owner is nil if no target is responsible
// for the object.
type ownedDraft struct {
	finding.Draft
	owner *TargetResult
	// crowdOf is as in a verdict.
	crowdOf string
}

// Add takes in the judgement of other objects.
func (r *ScopeResult) Add(other ScopeResult) {
	r.Gaps.Add(other.Gaps)
	r.drafts = append(r.drafts, other.drafts...)
	r.counted = append(r.counted, other.counted...)
	r.installed = append(r.installed, other.installed...)
}

// Forget takes back all that was said of some objects.
func (r *ScopeResult) Forget(objects map[object.Ref]bool) {
	r.drafts = slices.DeleteFunc(r.drafts, func(d *ownedDraft) bool { return objects[object.RefOf(d.Object)] })
	r.counted = slices.DeleteFunc(r.counted, func(m *object.Meta) bool { return objects[m.Ref] })
	r.installed = slices.DeleteFunc(r.installed, func(ref object.Ref) bool { return objects[ref] })
}

// Findings yields the findings, without the notes.
func (r *ScopeResult) Findings(yield func(finding.Draft) bool) {
	for _, d := range r.drafts {
		if !d.IsNote() && !yield(d.Draft) {
			return
		}
	}
}

// Filed is a finished judgement, sorted by target.
type Filed struct {
	// Findings holds the findings and the notes by the id of their target.
	Findings map[string][]finding.Draft
	// Scopes are the further targets, for what belongs to a namespace or the cluster, by namespace.
	Scopes map[string]report.Target
	// Counted holds the number of objects that were only counted, by their creator.
	Counted map[string]int
	// Installed is the number of objects that the installation accounts for.
	Installed int
}

// File gives each finding and note its target. The scope must be the one that was judged.
func File(scope Scope, result ScopeResult, r *rules.Set) Filed {
	filed := Filed{Findings: map[string][]finding.Draft{}, Scopes: map[string]report.Target{}, Counted: map[string]int{}}
	if scope.Kind == WholeCluster || len(scope.Targets) == 0 {
		filed.scope(scope.Namespace)
	}

	var notes []*ownedDraft

	for _, d := range result.drafts {
		switch {
		case d.IsNote():
			notes = append(notes, d)
		case d.owner != nil:
			filed.add(d.owner.Target, d.Draft)
		default:
			filed.add(filed.scope(d.Object.Namespace), d.Draft)
		}
	}

	// The notes come last, because a namespace becomes a target only if it has findings.
	residents := residentsOf(scope.Targets)
	for _, note := range foldCrowds(notes) {
		if home, ok := filed.homeOf(note, residents[note.Object.Namespace]); ok {
			filed.add(home, note.Draft)
		}
	}

	filed.Installed = len(result.installed)

	for _, m := range result.counted {
		creator, _ := r.Creator(m)
		filed.Counted[creator.Name]++
	}

	return filed
}

// scope makes a namespace, or the cluster, a target of this run.
func (f Filed) scope(namespace string) report.Target {
	f.Scopes[namespace] = ScopeTarget(namespace)
	return f.Scopes[namespace]
}

func (f Filed) add(target report.Target, d finding.Draft) {
	id := target.ID()
	f.Findings[id] = append(f.Findings[id], d)
}

// homeOf finds the nearest target for a note. residents are the targets in the namespace of the note's object.
func (f Filed) homeOf(note *ownedDraft, residents []*TargetResult) (report.Target, bool) {
	if note.owner != nil {
		return note.owner.Target, true
	}

	if scope, isTarget := f.Scopes[note.Object.Namespace]; isTarget {
		return scope, true
	}

	if len(residents) > 0 {
		return residents[0].Target, true
	}

	cluster, isTarget := f.Scopes[""]

	return cluster, isTarget
}

// foldCrowds leaves one note for each crowd. A crowd is the objects of one kind that one manager made in one namespace.
func foldCrowds(notes []*ownedDraft) []*ownedDraft {
	type crowd struct {
		owner *TargetResult
		place object.Ref
		maker string
	}

	var folded []*ownedDraft

	crowds := map[crowd][]*ownedDraft{}

	for _, n := range notes {
		if n.crowdOf == "" {
			folded = append(folded, n)
			continue
		}

		key := crowd{n.owner, object.NewRef(object.RefOf(n.Object).GroupKind(), n.Object.Namespace, "*"), n.crowdOf}
		crowds[key] = append(crowds[key], n)
	}

	for key, members := range crowds {
		first := slices.MinFunc(members, func(a, b *ownedDraft) int { return strings.Compare(a.Object.Name, b.Object.Name) })
		if len(members) > 1 {
			advice := fmt.Sprintf("%s This note stands for %d objects.", first.Advice, len(members))
			first = &ownedDraft{Draft: finding.Draft{Type: first.Type, Object: key.place.Report(), Advice: advice}, owner: key.owner}
		}

		folded = append(folded, first)
	}

	return folded
}
