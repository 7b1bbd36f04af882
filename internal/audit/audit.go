// Package audit and those below it are pure functions from what is declared and what is live
// to findings. They do no I/O, and do not know whether they were fed from a cluster or a dump.
package audit

import "github.com/driftaudit/driftaudit/report"

// Sheet collects findings and notes. Their target and id are filled in later.
type Sheet struct {
	Findings, Notes []report.Finding
}

// Add records a finding. Unless it says otherwise, it is of medium severity and about an object.
func (s *Sheet) Add(f report.Finding) {
	s.Findings = append(s.Findings, filled(f, report.Medium))
}

// Note records something that does not change the verdict.
func (s *Sheet) Note(f report.Finding) {
	f.Severity = report.Low
	s.Notes = append(s.Notes, filled(f, report.Low))
}

// Join adds all that another sheet holds.
func (s *Sheet) Join(other Sheet) {
	s.Findings = append(s.Findings, other.Findings...)
	s.Notes = append(s.Notes, other.Notes...)
}

func filled(f report.Finding, severity report.Severity) report.Finding {
	if f.Severity == "" {
		f.Severity = severity
	}
	if f.Subject == "" {
		f.Subject = report.SubjectObject
	}
	return f
}
