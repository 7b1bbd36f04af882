package helm

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render/internal/message"
	"github.com/driftaudit/driftaudit/report"
)

// patience is how long a revision may be pending before it counts as stuck.
const patience = 15 * time.Minute

const hookTrap = "needs a CRD that the same release installs. " +
	"Helm tries to delete the hook before each run, and fails while that CRD is absent. Install the CRD from a chart of its own."

// judgeNewest says what is wrong with a release's newest revision. It is an error if that is still being deployed.
func judgeNewest(h history, rev *revision, now time.Time) ([]finding.Draft, error) {
	newest := h[0]
	hazards := hookHazards(rev)

	var remarks []finding.Draft
	for _, hazard := range hazards {
		remarks = append(remarks, finding.About(hazard.Report(), report.HookHazard, "This hook "+hookTrap))
	}

	if !newest.unfinished() {
		return remarks, nil
	}

	age := now.Sub(started(newest, rev))
	if newest.inProgress() && age <= patience {
		return remarks, refusal.New(report.ReasonInProgress, "%s is being deployed, as revision %d. Run driftaudit again when the deploy has "+
			"finished. If Helm has been killed, the audit will call the release stuck after 15 minutes.", rev.Name, newest.number)
	}

	state := "failed " + message.Age(age) + " ago. " + whyFailed(rev, hazards)
	if newest.status == "uninstalling" {
		state = "has been uninstalling for " + message.Age(age) + ", so the uninstall is stuck."
	} else if newest.inProgress() {
		state = "has been pending for " + message.Age(age) + ", and blocks every upgrade. " + whyPending(newest)
	}

	return append(remarks, finding.Draft{
		Type: report.ReleaseStuck, Severity: report.High, Object: newest.Report(), Name: rev.Name, Revision: strconv.Itoa(newest.number),
		Advice: fmt.Sprintf("Revision %d %s", newest.number, state),
	}), nil
}

func whyFailed(rev *revision, hazards []hook) string {
	cause := "helm history shows the reason, which may quote values."
	if d, known := message.Classify(rev.description); known {
		cause = "The likely cause is that " + d.Says + "."
	}

	if len(hazards) > 0 {
		cause += " Hook " + hazards[0].String() + " " + hookTrap
	}

	return cause
}

func whyPending(newest record) string {
	// Helm copies this label from the previous revision, so a time before the record's creation means nothing.
	modified, _ := strconv.ParseInt(newest.Labels["modifiedAt"], 10, 64)
	if modified > newest.Created.Unix() {
		return "Helm was probably killed before it finished."
	}

	return "Its record was created and never updated. Either Helm was killed, or it lacks the right to update the release " +
		newest.Kind + ". Check that right first."
}

// started is when Helm began the work that the record's status is about.
func started(r record, rev *revision) time.Time {
	seconds, err := strconv.ParseInt(r.Labels["modifiedAt"], 10, 64)

	switch {
	case err == nil && r.status == "uninstalling":
		return time.Unix(seconds, 0)
	case rev.deployed.IsZero():
		return r.Created
	}

	return rev.deployed
}

// hookHazards finds the hooks that Helm must look up before the release has defined their kind.
func hookHazards(rev *revision) []hook {
	if len(rev.hooks) == 0 {
		return nil
	}

	all := slices.Concat(rev.objects, rev.crds().Objects)
	for _, h := range rev.hooks {
		all = append(all, h.Object)
	}

	defined := map[object.Kind]bool{}
	for _, o := range all {
		if o.GroupKind() == object.CRD {
			defined[object.DefinedKind(o.Tree)] = true
		}
	}

	return slices.DeleteFunc(slices.Clone(rev.hooks), func(h hook) bool { return !h.recreated() || !defined[h.GroupKind()] })
}
