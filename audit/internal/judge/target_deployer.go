package judge

import (
	"math"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// This file checks our own findings against what the deployer says, and against the order in which it applies objects.

// judgeOutOfSync reports an object that the deployer calls out of sync, if our own findings do not explain why.
func (t *targetAudit) judgeOutOfSync(c *comparison, found []finding.Draft) {
	hasManifest := t.snapshot.Desired.ContentFrom == source.FromManifests && !c.Guessed

	// A deployer seldom counts an edit that its deploy would leave alone. So without a manifest, such an edit does not
	// explain the status.
	accounts := func(f finding.Draft) bool {
		return !f.IsNote() && f.Type != report.SecretInPlain && (hasManifest || f.OnUpgrade != report.Survives)
	}

	if !c.declared.OutOfSync || c.Live == nil || slices.ContainsFunc(found, accounts) {
		return
	}

	advice := "The deployer calls this object out of sync. Either a field was removed or changed, or a commit awaits its sync. " +
		"Add --checkout to see which."
	if hasManifest {
		advice = "The deployer calls this object out of sync, though it matches these manifests. " +
			"Either a commit awaits its sync, or the deployer renders something else. Look at the deployer's own diff."
	}

	f := finding.About(c.Live.Report(), report.FieldChanged, advice)
	f.OnReconcile = t.onReconcile(c.declared, true)
	t.add(f)
}

// spreadFailure corrects the forecasts of the objects that a failing deploy never gets to.
func (t *targetAudit) spreadFailure(comparisons []*comparison) {
	var failing []int

	stages := map[object.Ref]int{}
	for _, c := range comparisons {
		o := c.declared
		stages[o.Ref] = o.Stage

		// A hook that is only ever created fails if its last object is still there.
		if o.Method == source.Create && c.Live != nil {
			failing = append(failing, o.Stage)
		}

		if t.applier.ResolvesKindsFirst && !o.Hook && !t.serves(o) {
			failing = append(failing, math.MinInt)
		}
	}
	if t.applier.DryRunsFirst && t.snapshot.Delivery.Cause == report.CauseRejected {
		failing = append(failing, stages[object.RefOf(t.snapshot.Delivery.ShownBy)])
	}

	for _, f := range t.result.Findings {
		if f.OnUpgrade == report.Conflicts {
			failing = append(failing, stages[object.RefOf(f.Object)])
		}
	}

	if len(failing) == 0 {
		return
	}

	first := slices.Min(failing)

	for i, f := range t.result.Findings {
		stage := stages[object.RefOf(f.Object)]
		if neverApplied := stage > first || stage == first && t.applier.DryRunsFirst; neverApplied && f.OnUpgrade == report.Reverted {
			t.result.Findings[i].OnUpgrade = report.Conflicts
			t.result.Findings[i].Recreates = false

			if t.snapshot.Desired.Redeploys {
				t.result.Findings[i].OnReconcile = report.SurvivesReconcile
			}
		}
	}
}
