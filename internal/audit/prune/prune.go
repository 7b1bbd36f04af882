// Package prune says what Flux and Argo CD would delete, have left behind, or disagree about.
package prune

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// What goes along with an object of these kinds.
var losses = map[object.Kind]string{
	object.Namespace: ", with everything in it", object.CRD: ", with every object of its kind", object.Claim: ", and maybe its data",
	gitops.Kustomization: ", with what it delivers", gitops.HelmRelease: ", with its release",
}

func finding(m *object.Meta) report.Finding {
	return report.Finding{Type: report.PruneHazard, Object: m.Report(), Name: m.Name}
}

func spared(m *object.Meta, why string) (sheet audit.Sheet) {
	n := finding(m)
	n.Type, n.Advice = report.PruneSkipped, "It is not deleted: "+why+"."
	sheet.Note(n)
	return sheet
}

// Dropped judges a live object of the target's inventory that a new rendering lacks.
// movesTo is the target that renders it now, or "".
func Dropped(t *gitops.Target, m *object.Meta, movesTo string) (sheet audit.Sheet) {
	f := finding(m)
	switch why := t.Spares(m); {
	case why != "":
		return spared(m, why)
	case !t.Prunes():
		return spared(m, "automatic pruning is off, so it would be left behind")
	case movesTo != "":
		f.Advice = fmt.Sprintf("It moves to %s, and would be deleted%s if %s reconciles first; follow the safe order.", movesTo, losses[m.GroupKind()], t.Ref)
	case t.NeedsConfirmation(m):
		f.Advice = "It would be deleted" + losses[m.GroupKind()] + " once someone confirms."
	default:
		f.Advice = "It would be deleted" + losses[m.GroupKind()] + "."
	}
	if losses[m.GroupKind()] != "" || object.Precious(m.GroupKind()) {
		f.Severity = report.High
	}
	sheet.Add(f)
	return sheet
}

// Behind judges a live object that has left the target's source and is still there.
func Behind(t *gitops.Target, m *object.Meta) (sheet audit.Sheet) {
	f := finding(m)
	switch why := t.Spares(m); {
	case why != "":
		return spared(m, why)
	case !t.Prunes():
		f.OnUpgrade, f.Advice = report.Survives, "Pruning is off, and it was left behind when it left the source; declare it again, or delete it."
	case t.IsArgo() || t.Declares(m.Ref):
		f.Advice = "It is waiting to be pruned" + losses[m.GroupKind()] + "; if it is still needed, declare it again."
		if object.Precious(m.GroupKind()) {
			f.Severity = report.High
		}
	default:
		f.OnUpgrade, f.Advice = report.Survives, "It left the inventory without being pruned, and nothing will remove it now; declare it again, or delete it."
	}
	sheet.Add(f)
	return sheet
}

// SafeOrder gives the steps for moving objects from one target to others without deleting them.
func SafeOrder(from *gitops.Target, to []string) []string {
	setting := "spec.prune"
	if from.IsArgo() {
		setting = "spec.syncPolicy.automated.prune"
	}
	resource := strings.ToLower(from.GroupKind().String())
	return []string{
		fmt.Sprintf("Save the UIDs: driftaudit gitops -n %s -o json=before.json", from.Namespace),
		fmt.Sprintf("Pause pruning: set %s to false on %s, in a commit of its own.", setting, from.Ref),
		fmt.Sprintf("Confirm that the pause is live: kubectl get %s %s -n %s -o jsonpath={.%s} must print false.", resource, from.Name, from.Namespace, setting),
		fmt.Sprintf("Apply through the new owner: commit the move, and wait until %s and %s have both reconciled it.", strings.Join(to, ", "), from.Ref),
		fmt.Sprintf("Check that the UIDs are unchanged: driftaudit gitops -n %s -o json=after.json, then driftaudit compare before.json after.json must say handed-over, not recreated.", from.Namespace),
		fmt.Sprintf("Restore pruning: set %s back to true.", setting),
	}
}

// Conflict is the finding for an object that other deployers claim too.
func Conflict(o report.Object, others []string) report.Finding {
	slices.Sort(others)
	return report.Finding{
		Type: report.OwnerConflict, Object: o, Name: o.Name,
		Advice: "It is also claimed by " + strings.Join(slices.Compact(others), " and ") + "; they overwrite each other, and either may delete it. Keep one owner.",
	}
}
