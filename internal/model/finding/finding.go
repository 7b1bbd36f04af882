// Package finding holds findings while they are being worked out, before a report has them.
package finding

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/report"
)

// Draft is a finding or a note whose path is still typed, and which has no target or id yet.
// Its fields mean what those of report.Finding do.
type Draft struct {
	Type, Underlying report.Type
	Severity         report.Severity
	Object           report.Object
	Path             object.Path
	Subject          report.Subject
	Name             string
	Managers         []report.Manager
	OnUpgrade        report.OnUpgrade
	OnReconcile      report.OnReconcile
	Recreates        bool
	Cause            report.Cause
	Shadows          string
	Revision         string
	Reason           string
	Advice           string
	ValuesKey        string
	Writer           string
	WriterUnknown    bool
	ObjectState      *report.ObjectState
	// Paths, PathsAdded and PathsRemoved are set for an upgrade-changes note.
	Paths, PathsAdded, PathsRemoved []object.Path
	// These take the place of an advice that suggests a deploy: if the target has hand edits, and if one of those would fail the deploy.
	AdviceIfEdited, AdviceIfEditsBlock string
	// AsNote makes a note of a type that is otherwise a finding.
	AsNote bool
	// Deletion is set for an unmanaged object.
	Deletion *Deletion
}

// About starts a draft about a whole object.
func About(o report.Object, t report.Type, advice string) Draft {
	return Draft{Type: t, Object: o, Name: o.Name, Advice: advice}
}

// IsNote reports whether the draft leaves the verdict as it is.
func (d Draft) IsNote() bool { return d.AsNote || d.Type.Info().Note }

func spelt(paths []object.Path) (texts []string) {
	for _, p := range paths {
		texts = append(texts, p.String())
	}

	return slices.Compact(texts)
}

// Written is the draft as a report holds it. The subject defaults to the whole object, and the severity to medium. A
// note is always low.
func (d Draft) Written(target string) report.Finding {
	if d.IsNote() {
		d.Severity = report.Low
	}

	return report.Finding{
		Type:       d.Type,
		Underlying: d.Underlying,
		Severity:   cmp.Or(d.Severity, report.Medium),
		Target:     target,
		Object:     d.Object,
		Path:       d.Path.String(),
		Subject:    cmp.Or(d.Subject, report.SubjectObject),
		Name:       d.Name,
		Managers:   d.Managers,
		OnUpgrade:  d.OnUpgrade,
		Recreates:  d.Recreates,
		Cause:      d.Cause,
		Shadows:    d.Shadows,
		Revision:   d.Revision,
		Reason:     d.Reason,
		Advice:     d.Advice,
		ValuesKey:  d.ValuesKey,

		Paths:        spelt(d.Paths),
		PathsAdded:   spelt(d.PathsAdded),
		PathsRemoved: spelt(d.PathsRemoved),

		OnReconcile:   d.OnReconcile,
		ObjectState:   d.ObjectState,
		Writer:        d.Writer,
		WriterUnknown: d.WriterUnknown && !d.IsNote(),
	}
}
