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
	report.CauseSource:    "The fix belongs in the commit.",
	report.CauseRejected:  "The fix belongs in the manifest, or the object must be created again.",
	report.CauseAccess:    "The fix belongs in the controller's credentials or RBAC, not in the commit.",
	report.CauseStale:     "The fix belongs with the controller, not in the commit: start, resume or reconcile it.",
	report.CauseAdmission: "The fix belongs in the policy or its webhook, or in the manifest if the policy is right.",
	report.CauseUnknown:   "kubectl describe has the controller's own words, which may quote values.",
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
		f.Advice = "Blocked" + through + ": " + delivery.Says + ". " + t.fixFor(delivery.Cause)
		t.add(f)

	case delivery.Says != "":
		f.Type = report.DeliveryPending
		f.Advice = "Not settled yet: " + delivery.Says + "."
		t.add(f)
	}

	switch {
	case t.snapshot.DesiredUnknown == nil:
	case t.deliveryExplains(t.snapshot.DesiredUnknown.Reason):
		t.add(finding.About(resource, report.NotCompared, "It has no finished deploy to compare with."))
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
		return "The cause is the edit to " + object.RefOf(t.result.Findings[i].Object).String() + ", not the manifest: undo it."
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
