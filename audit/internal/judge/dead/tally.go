package dead

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// Tally is a sweep's table of managers.
type Tally map[string]*row

type row struct {
	report.ManagerSummary
	status source.Status
	// suspected counts the objects on which the manager may be dead. example is the first of those objects.
	suspected int
	example   finding.Draft
}

// Count takes in the entries of one object.
func (t Tally) Count(m *object.Meta, managers LivenessByManager) {
	for i, e := range m.Entries {
		r := t[e.Name]
		if r == nil {
			r = &row{ManagerSummary: report.ManagerSummary{Name: e.Name}}
			t[e.Name] = r
		}

		if !slices.ContainsFunc(m.Entries[:i], func(other object.Entry) bool { return other.Name == e.Name }) {
			r.Objects++
		}

		if e.Time.After(r.LastWrite) {
			r.LastWrite = e.Time
		}
		s := managers[e.Manager]

		r.status = max(r.status, s.Status)
		if s.Status != source.Living && !slices.Contains(r.Evidence, s.Reason) {
			r.Evidence = append(r.Evidence, s.Reason)
		}

		if s.Status != source.Suspected {
			continue
		}

		r.suspected++
		if r.suspected == 1 || object.CompareRefs(m.Ref, object.RefOf(r.example.Object)) < 0 {
			r.example = finding.Draft{Object: m.Report(), Managers: []report.Manager{e.Manager}, Advice: s.Reason}
		}
	}
}

// CountFields takes in an examined object.
func (t Tally) CountFields(o finding.DeadObject) {
	sole := map[string]bool{}
	beyond := map[string]bool{}
	for _, f := range o.Fields {
		if f.Class == finding.Phantom {
			continue
		}

		for _, e := range f.Owners {
			sole[e.Name] = true
			beyond[e.Name] = beyond[e.Name] || f.Class != finding.TrackingMark
		}
	}

	for name, r := range t {
		if sole[name] {
			r.SoleOwnerObjects++
		}

		if beyond[name] {
			r.SoleOwnerBeyondTracking++
		}
	}
}

// Table lists the managers by name.
func (t Tally) Table() []report.ManagerSummary {
	var table []report.ManagerSummary
	for _, name := range slices.Sorted(maps.Keys(t)) {
		r := t[name]
		r.Status = r.status.String()
		slices.Sort(r.Evidence)
		table = append(table, r.ManagerSummary)
	}

	return table
}

// Notes says which managers may be dead, and which managers were named as dead but were not found.
func (t Tally) Notes(named []string) []finding.Draft {
	var notes []finding.Draft

	names := slices.Sorted(maps.Keys(t))
	for _, name := range names {
		if r := t[name]; r.suspected > 0 {
			n := r.example
			n.Type = report.ManagerSuspected
			n.Name = name
			n.Advice = fmt.Sprintf(
				"The manager %s may be gone from %d object(s), such as this one: %s. If you know that it is gone, name it with --dead.",
				name, r.suspected, n.Advice)
			notes = append(notes, n)
		}
	}

	for _, wanted := range named {
		if slices.ContainsFunc(names, func(name string) bool { return wildcard.Match(wanted, name) }) {
			continue
		}
		distance := func(name string) int {
			if strings.Contains(name, wanted) {
				return 0
			}

			return levenshtein.ComputeDistance(wanted, name)
		}
		nearest := slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
		notes = append(notes, finding.Draft{
			Type: report.ManagerNotFound, Object: report.Object{Kind: "Manager", Name: wanted}, Name: wanted,
			Advice: fmt.Sprintf("No object has a field manager called %s. The nearest names are %s.",
				wanted, strings.Join(nearest[:min(3, len(nearest))], ", ")),
		})
	}

	return notes
}
