package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// PruneSnapshot is a target together with what it would declare after a planned change to its output.
type PruneSnapshot struct {
	Inputs
	Identity source.Identity
	Desired  source.Desired
	// MovesTo maps each object that another target would render to that other target.
	MovesTo map[object.Ref]object.Ref
}

// PruneResult is what a target would delete. Steps are the safe order for the objects that move, if any do.
type PruneResult struct {
	TargetResult
	Steps []string
}

// Prune says what a target would delete and, if objects are moving, in what order to move them safely.
func Prune(s PruneSnapshot, r *rules.Set) (PruneResult, Needs) {
	look := newPass(s.Inputs, r)
	result := PruneResult{TargetResult: NewTargetResult(s.Identity, s.Desired)}
	from := object.RefOf(s.Identity.Resource)

	var newOwners []string
	for _, o := range slices.Concat(s.Desired.Dropped, s.Desired.Departed) {
		if look.Excludes(o.GroupKind()) {
			look.Skip(o.GroupKind(), report.SkipExcluded)
			continue
		}

		live, err := look.Object(o.Ref, o.Version)
		if look.Refuse(err) || live == nil {
			continue
		}

		to, moves := s.MovesTo[o.Ref]

		f := leaving{live.Meta, o.Fate, r}.dropped(from, to)
		if moves && f.Type == report.PruneHazard {
			newOwners = append(newOwners, to.String())
		}

		result.Findings = append(result.Findings, f)
		result.Target.Objects = append(result.Target.Objects, live.Report())
		result.Coverage.add(live)
	}

	if len(newOwners) > 0 {
		slices.Sort(newOwners)
		result.Steps = safeOrder(from, r.KindOf(from.GroupKind()).PruneSwitch, slices.Compact(newOwners))
	}

	result.Coverage.Gaps = look.Gaps

	return result, look.needs()
}

// judgeLeaving judges the objects on the inventory that are no longer in the source.
func (t *targetAudit) judgeLeaving() {
	desired := t.snapshot.Desired

	for i, o := range slices.Concat(desired.Dropped, desired.Departed) {
		if t.Excludes(o.GroupKind()) {
			continue
		}

		live, err := t.Object(o.Ref, o.Version)
		if t.Refuse(err) {
			continue
		}

		t.result.Accounted = append(t.result.Accounted, o.Ref)

		switch {
		case live == nil:
		case i < len(desired.Dropped):
			t.add(leaving{live.Meta, o.Fate, t.rules}.dropped(object.Ref{}, object.Ref{}))
		default:
			t.add(leaving{live.Meta, o.Fate, t.rules}.leftBehind())
		}
	}
}

// leaving is a live object that has left a target's source, or is about to.
type leaving struct {
	*object.Meta
	fate  source.Fate
	rules *rules.Set
}

// losses says what else is deleted together with an object of these kinds.
var losses = map[object.Kind]string{
	object.Namespace: ", with everything in it",
	object.CRD:       ", with every object of its kind",
	object.Claim:     ", and maybe its data",
}

func (l leaving) loss() string {
	if takes := l.rules.KindOf(l.GroupKind()).Takes; takes != "" {
		return ", with " + takes
	}

	return losses[l.GroupKind()]
}

func (l leaving) spared(why string) finding.Draft {
	return finding.About(l.Report(), report.PruneSkipped, "The object is not deleted, because "+why+".")
}

// dropped judges an object that a new rendering lacks. to is the target that renders it now, if one does.
func (l leaving) dropped(from, to object.Ref) finding.Draft {
	f := finding.About(l.Report(), report.PruneHazard, "The object would be deleted"+l.loss()+". To keep it, leave it in the source.")

	switch {
	case l.fate.Spared != "":
		return l.spared(l.fate.Spared)
	case !l.fate.Prunes:
		return l.spared("automatic pruning is off, so it would be left behind")
	case to != object.Ref{}:
		f.Advice = fmt.Sprintf("The object moves to %s. The object would be deleted%s if %s reconciles first. "+
			"Follow the safe order that ends this report.", to, l.loss(), from)
	case l.fate.Confirms:
		f.Advice = "The object would be deleted" + l.loss() + " once someone confirms."
	}

	if l.loss() != "" || object.Precious(l.GroupKind()) {
		f.Severity = report.High
	}

	return f
}

// leftBehind judges an object that has left the source and is still there.
func (l leaving) leftBehind() finding.Draft {
	f := finding.About(l.Report(), report.PruneHazard, "")

	switch {
	case l.fate.Spared != "":
		return l.spared(l.fate.Spared)

	case !l.fate.Prunes:
		f.OnUpgrade = report.Survives
		f.Advice = "The object has left the source, and stayed on the cluster because pruning is off. " +
			"Declare it again, or find out whether anything still needs it."

		if l.fate.Accepted != "" {
			f.Underlying = f.Type
			f.Type = report.Exempted
			f.Reason = "ignored by " + l.fate.Accepted
		}

	case l.fate.Queued:
		f.Advice = "The object has left the source, and is waiting to be pruned" + l.loss() + ". If it is still needed, declare it again."
		if object.Precious(l.GroupKind()) {
			f.Severity = report.High
		}

	default:
		f.OnUpgrade = report.Survives
		f.Advice = "The object has left the inventory without being pruned, and nothing will remove it now. " +
			"Declare it again, or find out whether anything still needs it."
	}

	return f
}

// safeOrder gives the steps for moving objects from one target to others without deleting them.
func safeOrder(from object.Ref, pruneSwitch object.Path, to []string) []string {
	resource := strings.ToLower(from.GroupKind().String())

	return []string{
		fmt.Sprintf("Save the UIDs: driftaudit gitops -n %s -o json=before.json", from.Namespace),
		fmt.Sprintf("Pause pruning: set %s to false on %s, in a commit of its own.", pruneSwitch, from),
		fmt.Sprintf("Confirm that the pause is live: kubectl get %s %s -n %s -o jsonpath={.%s} must print false.",
			resource, from.Name, from.Namespace, pruneSwitch),
		fmt.Sprintf("Apply through the new owner: commit the move, and wait until %s and %s have both reconciled it.",
			strings.Join(to, ", "), from),
		fmt.Sprintf("Check that the UIDs are unchanged: driftaudit gitops -n %s -o json=after.json, "+
			"then driftaudit compare before.json after.json must say handed-over, not recreated.", from.Namespace),
		fmt.Sprintf("Restore pruning: set %s back to true.", pruneSwitch),
	}
}
