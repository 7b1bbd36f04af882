package fields

import (
	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// Absent judges a declared object that a successful list did not return.
func Absent(declared source.Object, served bool) audit.Sheet {
	var sheet audit.Sheet
	expires := declared.GroupKind() == object.Job && object.Get(declared.Tree, "spec", "ttlSecondsAfterFinished") != nil
	if declared.MayBeAbsent || expires {
		return sheet
	}
	f := report.Finding{
		Type: report.ObjectMissing, Object: declared.Report(), Name: declared.Name, OnUpgrade: report.Reverted,
		Severity: audit.SeverityOf(declared.GroupKind(), nil, nil),
		Advice:   "Declared, and not on the cluster; deploy again, or take it out of the source.",
	}
	switch {
	case !served:
		f.OnUpgrade, f.Severity = report.Conflicts, report.High
		f.Advice = "The cluster does not serve its kind, so the next deploy will fail; install the definition, or take it out of the source."
	case declared.Method == source.UnknownMethod:
		f.OnUpgrade = ""
	case declared.Method == source.Untouched:
		f.OnUpgrade = report.Survives
	}
	sheet.Add(f)
	return sheet
}
