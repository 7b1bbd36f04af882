package delivery

import (
	"cmp"
	"slices"
	"time"

	"github.com/driftaudit/driftaudit/internal/audit/release"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
)

// application judges an Argo CD Application.
func (in Input) application(t *gitops.Target, objects []object.Ref) state {
	sync, health := t.Status("sync", "status"), t.Status("health", "status")
	operation := in.operation(t)
	for _, c := range gitops.Conditions(t.Tree) {
		if r := reasonOf(c.Type); r.next != harmless {
			s := in.explain(r, objects, c.Message)
			// The condition sums up the operation, whose own results name the object.
			if c.Type == "SyncError" && operation.blocked() && (operation.cause != unknown || s.cause == unknown) {
				return operation
			}
			return s
		}
	}
	reconciled := gitops.Time(t.Status("reconciledAt"))
	switch {
	case operation.blocked():
		return operation
	case sync == nil:
		return in.waiting("its first comparison is under way", t.Created, patience)
	case health == "Degraded":
		return in.explain(reason{source, "its workloads are degraded", inWorkloads}, objects)
	case sync != "Synced" && sync != "OutOfSync", !slices.Contains([]any{nil, "Healthy", "Progressing", "Suspended", "Missing"}, health):
		return state{cause: unknown, says: "its sync or health status is unknown"}
	case !reconciled.IsZero() && in.Now.Sub(reconciled) > patience:
		return state{cause: stale, says: "it was last compared " + release.Age(in.Now.Sub(reconciled)) + " ago, which is several intervals"}
	case operation.says != "":
		return operation
	case sync == "OutOfSync" && t.AutoSync() && !onlyPruningLeft(t):
		return state{cause: stale, says: "it is OutOfSync although auto-sync is on"}
	case health == "Progressing":
		if found := in.workloads(objects); found.blocked() {
			return found
		}
		return state{says: "its workloads are rolling out"}
	case sync == "OutOfSync", health == "Missing":
		return state{says: "it waits for someone to sync it"}
	}
	return state{}
}

// onlyPruningLeft reports whether all that is out of sync waits to be pruned, which is a finding of its own.
func onlyPruningLeft(t *gitops.Target) bool {
	resources := object.List(t.Status("resources"))
	return slices.ContainsFunc(t.Inventory, func(e gitops.Entry) bool { return e.RequiresPruning }) &&
		!slices.ContainsFunc(resources, func(r any) bool {
			return object.String(r, "status") == "OutOfSync" && !object.Bool(r, "requiresPruning")
		})
}

// longSync is how long a sync may run: hooks and waves can be slow.
const longSync = time.Hour

// operation judges the last sync. It is kept however old, so it counts only while it still explains something.
func (in Input) operation(t *gitops.Target) state {
	op := t.Status("operationState")
	phase := object.String(op, "phase")
	running, failed := phase == "Running" || phase == "Terminating", phase == "Failed" || phase == "Error"
	if phase != "" && phase != "Succeeded" && !running && !failed {
		return state{cause: unknown, says: "its last sync is in a phase that this version does not know"}
	}
	synced, revision := t.Status("sync", "status") == "Synced", object.Get(op, "syncResult", "revision")
	current := revision == nil || t.Status("sync", "revision") == nil || revision == t.Status("sync", "revision")
	if !running && (!failed || synced && !current) {
		return state{}
	}
	for _, r := range object.List(op, "syncResult", "resources") {
		ref := object.Ref{Group: object.String(r, "group"), Kind: object.String(r, "kind"), Namespace: object.String(r, "namespace"), Name: object.String(r, "name")}
		applyFailed := object.String(r, "status") == "SyncFailed" && !synced
		hookFailed := object.String(r, "hookType") != "" && slices.Contains([]any{"Failed", "Error"}, object.Get(r, "hookPhase"))
		if !applyFailed && !hookFailed {
			continue
		}
		s, known := fromMessages(nil, object.String(r, "message"))
		if !known && applyFailed {
			s = state{cause: unknown, says: "applying it failed, with a message that is not known"}
		} else if !known {
			s = state{cause: source, says: "the hook failed"}
		}
		s.says, s.evidence = "for "+ref.String()+", "+s.says, ref.Report()
		return s
	}
	told, known := fromMessages(nil, object.String(op, "message"))
	switch {
	case synced && failed:
		return state{}
	case known:
		return told
	case failed:
		return state{cause: unknown, says: "syncing failed, with a message that is not known"}
	}
	return in.waiting("a sync is running", cmp.Or(gitops.Time(object.Get(op, "startedAt")), in.Now), longSync)
}
