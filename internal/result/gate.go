package result

import (
	"fmt"
	"slices"

	"github.com/driftaudit/driftaudit/report"
)

// Severities are in rising order.
var Severities = []report.Severity{report.Low, report.Medium, report.High}

// FindingTypes are the types that can change a verdict.
var FindingTypes = []report.Type{
	report.FieldLiveOnly, report.FieldChanged, report.FieldMissing, report.ObjectMissing, report.ObjectUnmanaged,
	report.SecretUnmanaged, report.SecretInPlain, report.VolumeUndersized, report.DeadManagerField, report.ReleaseStuck,
	report.DeliveryBlocked, report.PruneHazard, report.OwnerConflict, report.DependencyUndeclared, report.ExemptionUnmatched,
}

// Gate holds the terms of --fail-on. One finding that meets one term trips it.
type Gate []string

// Check refuses a term that could never match, since a typo must not read as a pass.
func (g Gate) Check() error {
	for _, term := range g {
		if term != "any" && term != "new" && !slices.Contains(Severities, report.Severity(term)) && !slices.Contains(FindingTypes, report.Type(term)) {
			return fmt.Errorf("--fail-on %q is not any, new, one of %v, or one of %v", term, Severities, FindingTypes)
		}
	}
	return nil
}

// Trips reports whether such a finding stands. One that was cut from a truncated report might be any.
func (g Gate) Trips(r *Result) bool {
	if len(g) > 0 && r.FindingCount > len(r.Findings) {
		return true
	}
	return slices.ContainsFunc(r.Findings, func(f report.Finding) bool {
		return slices.ContainsFunc(g, func(term string) bool {
			least := slices.Index(Severities, report.Severity(term))
			return term == "any" || term == "new" && f.New || term == string(f.Type) || least >= 0 && slices.Index(Severities, f.Severity) >= least
		})
	})
}
