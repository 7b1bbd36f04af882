package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// fixes says where the fix for each cause belongs.
var fixes = map[report.Cause]string{
	report.CauseSource:    "Mend that in a new commit.",
	report.CauseRejected:  "Change the manifest. If the change has to stay, the object must be created anew.",
	report.CauseAccess:    "Check the controller's credentials, its RBAC and its network.",
	report.CauseStale:     "Start the controller, or resume or reconcile the target.",
	report.CauseAdmission: "If the policy is right, change the manifest. Otherwise mend the policy or its webhook.",
	report.CauseUnknown:   "Run kubectl describe on the target to see the controller's message, which may quote values.",
}

// Undelivered is the result of a target of which only its delivery is known.
func Undelivered(identity source.Identity, delivery source.Delivery) TargetResult {
	t := &targetAudit{snapshot: &Snapshot{Identity: identity, Delivery: delivery}, result: NewTargetResult(identity, source.Desired{})}
	t.judgeDelivery()

	return t.result
}

// judgeDelivery reports a delivery that is blocked or under way, and a target that declared nothing.
func (t *targetAudit) judgeDelivery() {
	delivery := t.snapshot.Delivery
	resource := t.snapshot.Identity.Resource

	f := finding.Draft{Object: cmp.Or(delivery.ShownBy, resource), Path: delivery.Path, Name: delivery.Name}
	if len(f.Path) > 0 {
		f.Subject = report.SubjectField
	}

	switch {
	case delivery.Blocked():
		through := ""
		if len(delivery.Through) > 0 {
			through = " through its dependency " + strings.Join(delivery.Through, ", then ")
		}

		f.Type = report.DeliveryBlocked
		f.Severity = report.High
		f.Cause = delivery.Cause
		f.Advice = "Delivery is blocked" + through + ", because " + delivery.Says + ". " + t.fixFor(delivery.Cause)
		t.add(f)

	case delivery.Says != "":
		f.Type = report.DeliveryPending
		f.Advice = "Delivery has not finished, because " + delivery.Says + "."
		t.add(f)
	}

	switch {
	case t.snapshot.DesiredUnknown == nil:
	case t.deliveryExplains(t.snapshot.DesiredUnknown.Reason):
		t.add(finding.About(resource, report.NotCompared, "The target has no finished deploy yet, so its objects were not compared."))
	default:
		t.Refuse(t.snapshot.DesiredUnknown)
	}
}

func (t *targetAudit) fixFor(cause report.Cause) string {
	isBlockingEdit := func(f finding.Draft) bool {
		byAnother := slices.ContainsFunc(f.Managers, func(m report.Manager) bool { return !t.applier.Managers.Has(object.Entry{Manager: m}) })
		return byAnother && f.OnUpgrade == report.Conflicts && f.Severity == report.High
	}

	if i := slices.IndexFunc(t.result.Findings, isBlockingEdit); i >= 0 && cause == report.CauseRejected {
		return "The cause is the edit to " + object.RefOf(t.result.Findings[i].Object).String() + ", and not the manifest. Undo that edit."
	}

	return fixes[cause]
}

// deliveryExplains reports whether a target that is blocked, or only starting, has good reason to declare nothing.
func (t *targetAudit) deliveryExplains(reason report.Reason) bool {
	switch reason {
	case report.ReasonNoRelease, report.ReasonEmptyManifest:
		return t.snapshot.Delivery.Says != ""
	case report.ReasonInProgress:
		return t.snapshot.Delivery.Blocked()
	default:
		return false
	}
}
