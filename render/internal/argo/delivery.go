package argo

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/render/internal/message"
	"github.com/driftaudit/driftaudit/report"
)

// longSync is how long a sync may run: hooks and waves can be slow.
const longSync = time.Hour

func (a *application) Delivery(look *lookup.Lookup, objects []object.Ref) source.Delivery {
	var applied gitops.Revisions
	if syncedSince := a.Status("operationState", "phase") == "Succeeded" && !a.hasUnsyncedSource(); a.synced() || syncedSince {
		applied = a.compared()
	}

	return gitops.Expecting(a.diagnose(look.Home(), objects), a.expected, applied)
}

func (a *application) diagnose(look *lookup.Lookup, objects []object.Ref) source.Delivery {
	// The status of a skipped Application stays as it was, even if it is green.
	if skipped, _ := strconv.ParseBool(a.Annotations[skipReconcile]); skipped {
		return gitops.Blocked(report.CauseStale, "it is suspended by its annotation "+skipReconcile)
	}

	operation := a.lastSync(look)

	for _, c := range a.Conditions() {
		reason := conditionTypes.Of(c.Type)
		if reason.Next == gitops.Harmless {
			continue
		}

		// A SyncError only sums up the operation. The operation's own results name the object.
		told := gitops.Explain(look, reason, objects, c.Message)
		operationSaysAsMuch := operation.Cause != report.CauseUnknown || told.Cause == report.CauseUnknown

		if c.Type == "SyncError" && operation.Blocked() && operationSaysAsMuch {
			return operation
		}

		return told
	}

	if operation.Blocked() {
		return operation
	}

	return a.fromStatuses(look, objects, operation)
}

// fromStatuses judges an Application that reports no error by its sync and health statuses.
func (a *application) fromStatuses(look *lookup.Lookup, objects []object.Ref, operation source.Delivery) source.Delivery {
	sync := a.Status("sync", "status")
	health := a.Status("health", "status")
	outOfSync := sync == "OutOfSync"
	knownHealth := slices.Contains([]any{nil, "Healthy", "Progressing", "Suspended", "Missing"}, health)

	idle := look.Present().Sub(a.reconciledAt())
	longestIdle := a.settings(look).longestIdle()
	overdue := !a.reconciledAt().IsZero() && longestIdle > 0 && idle > longestIdle

	var window string
	if a.awaitsAutoSync() || outOfSync && a.selfHeals() {
		window = a.closedWindow(look)
	}

	switch {
	case sync == nil:
		return gitops.Waiting(look, "its first comparison is under way", a.Created, gitops.Patience)
	case health == "Degraded":
		return gitops.Explain(look, gitops.Failure(report.CauseSource, "its workloads are degraded", gitops.InWorkloads), objects)
	case !a.synced() && !outOfSync, !knownHealth:
		return gitops.Blocked(report.CauseUnknown, "its sync or health status is unknown")
	case overdue:
		return gitops.Blocked(report.CauseStale, "it was last compared "+message.Age(idle)+" ago, which is several intervals")
	case operation.Says != "":
		return operation
	case window != "":
		return source.Delivery{Says: "its sync is held back by " + window}
	case a.isSyncing(look.Present()):
		return source.Delivery{Says: "a sync is under way"}
	case a.awaitsAutoSync():
		return gitops.Blocked(report.CauseStale, "it has not synced its source although auto-sync is on")
	case health == "Progressing":
		if found := gitops.Workloads(look, objects); found.Blocked() {
			return found
		}

		return source.Delivery{Says: "its workloads are rolling out"}
	case (outOfSync || health == "Missing") && !a.autoSyncs():
		return source.Delivery{Says: "it waits for someone to sync it"}
	}

	return source.Delivery{}
}

// lastSync judges the last operation. Argo CD keeps that operation however old it is, so it counts only while it still
// explains something.
func (a *application) lastSync(look *lookup.Lookup) source.Delivery {
	op := a.Status("operationState")
	phase := object.String(op, "phase")
	running := phase == "Running" || phase == "Terminating"
	failed := phase == "Failed" || phase == "Error"

	overtaken := a.synced() && len(a.attempted()) > 0 && len(a.compared()) > 0 && !slices.Equal(a.attempted(), a.compared())

	switch {
	case phase == "", phase == "Succeeded", failed && overtaken:
		return source.Delivery{}
	case !running && !failed:
		return gitops.Blocked(report.CauseUnknown, "its last sync is in a phase that this version does not know")
	}

	for _, result := range object.List(op, "syncResult", "resources") {
		if d := a.syncResult(result); d.Blocked() {
			return d
		}
	}

	told, known := gitops.FromMessages(nil, object.String(op, "message"))

	switch {
	case a.synced() && failed:
		return source.Delivery{}
	case known:
		return told
	case failed, object.Get(op, "retryCount") != nil:
		return gitops.Blocked(report.CauseUnknown, "syncing failed, with a message that is not known")
	}

	return gitops.Waiting(look, "a sync is running", cmp.Or(object.Time(op, "startedAt"), look.Present()), longSync)
}

// syncResult judges what the last sync did to one object.
func (a *application) syncResult(result any) source.Delivery {
	applyFailed := object.String(result, "status") == "SyncFailed" && !a.synced()
	hookFailed := object.String(result, "hookType") != "" && slices.Contains([]any{"Failed", "Error"}, object.Get(result, "hookPhase"))

	if !applyFailed && !hookFailed {
		return source.Delivery{}
	}

	d, known := gitops.FromMessages(nil, object.String(result, "message"))

	switch {
	case known:
	case applyFailed:
		d = gitops.Blocked(report.CauseUnknown, "applying it failed, with a message that is not known")
	default:
		d = gitops.Blocked(report.CauseSource, "the hook failed")
	}

	ref := refOf(result)
	d.Says = "for " + ref.String() + ", " + d.Says
	d.ShownBy = ref.Report()

	return d
}
