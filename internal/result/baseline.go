package result

import (
	"cmp"
	"slices"
	"time"

	"github.com/driftaudit/driftaudit/report"
)

// Seen holds the findings of an earlier run, by id.
type Seen map[string]Sighting

// Sighting is what is remembered of one finding.
type Sighting struct {
	// First is when the finding was first reported. Written is when one of its managers had last written the object.
	First, Written time.Time
	// Managers is nil if the finding's earlier managers are not known.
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

// writers are the managers whose writes can change a finding. A credential that the source itself declares has none,
// because each deploy writes it again.
func writers(f report.Finding) []report.Manager {
	isShipped := f.Type == report.SecretInPlain && f.Severity == report.Low

	return slices.DeleteFunc(slices.Clone(f.Managers), func(m report.Manager) bool {
		return isShipped || m.Subresource == "status" || f.Type == report.ObjectMissing
	})
}

// precedes reports whether the finding has been written since this sighting.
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
		f.New = !known
		f.Changed = known && earlier.precedes(*f)
		f.FirstSeen = earlier.First

		if f.New {
			f.FirstSeen = r.AuditedAt
		}
	}
}
