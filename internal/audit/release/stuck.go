package release

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/audit/message"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// State judges the newest revision. It is an error if that is still being deployed.
func State(newest Record, r *source.Release, now time.Time) (audit.Sheet, error) {
	var sheet audit.Sheet
	hazards := hookHazards(r)
	for _, h := range hazards {
		sheet.Note(report.Finding{Type: report.HookHazard, Object: h.Report(), Name: h.Name, Advice: "This hook " + hookTrap})
	}
	if !newest.Unfinished() {
		return sheet, nil
	}
	age := now.Sub(started(newest, r))
	if newest.Pending() && age <= Patience {
		return sheet, InProgress(r.Name)
	}
	state, cause := "failed "+Age(age)+" ago", "helm history has Helm's own words, which may quote values."
	if d, ok := message.Classify(r.Description); ok {
		cause = "the likely cause is that " + d.Says + "."
	}
	if newest.Pending() {
		state, cause = "has been pending for "+Age(age)+" and blocks every upgrade", "Helm was probably killed before it finished; roll back."
		// Helm copies this label from the revision before, so an old one is as good as none.
		if modified, _ := strconv.ParseInt(newest.Labels["modifiedAt"], 10, 64); modified <= newest.Created.Unix() {
			cause = fmt.Sprintf("its record was created and never updated, so the deployer may lack the right to update the release %s, or was killed; grant it and roll back.", newest.Kind)
		}
	} else if len(hazards) > 0 {
		cause += " Hook " + hazards[0].String() + " " + hookTrap
	}
	sheet.Add(report.Finding{
		Type: report.ReleaseStuck, Severity: report.High, Object: newest.Report(), Name: r.Name, Revision: strconv.Itoa(newest.Revision),
		Advice: fmt.Sprintf("Revision %d %s; %s", newest.Revision, state, cause),
	})
	return sheet, nil
}

// started is when Helm began the work that the record's status is about.
func started(record Record, r *source.Release) time.Time {
	if seconds, err := strconv.ParseInt(record.Labels["modifiedAt"], 10, 64); err == nil && record.Status == "uninstalling" {
		return time.Unix(seconds, 0)
	}
	if r.Deployed.IsZero() {
		return record.Created
	}
	return r.Deployed
}

// Age words a duration coarsely, so that two runs in a row say the same.
func Age(d time.Duration) string {
	switch hours := int(d.Hours()); {
	case hours >= 48:
		return fmt.Sprintf("%d days", hours/24)
	case hours >= 2:
		return fmt.Sprintf("%d hours", hours)
	case hours == 1:
		return "an hour"
	case d > Patience:
		return "over 15 minutes"
	}
	return "under 15 minutes"
}

const hookTrap = "is deleted before each run, which fails while its CRD, from the same release, is not there; split the chart so that the CRD is installed first."

// hookHazards finds the hooks that Helm must look up before the release has defined their kind.
func hookHazards(r *source.Release) []source.Hook {
	var defined []object.Kind
	definitions := slices.Concat(r.Objects, r.CRDs)
	for _, h := range r.Hooks {
		definitions = append(definitions, h.Object)
	}
	for _, o := range definitions {
		if o.GroupKind() == object.CRD {
			defined = append(defined, object.Kind{Group: object.String(o.Tree, "spec", "group"), Kind: object.String(o.Tree, "spec", "names", "kind")})
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Hooks), func(h source.Hook) bool {
		return !h.Recreated() || !slices.Contains(defined, h.GroupKind())
	})
}
