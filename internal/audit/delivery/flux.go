package delivery

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/audit/release"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
)

// flux judges a Kustomization or HelmRelease. waiting holds the targets that wait for it.
func (in Input) flux(t *gitops.Target, objects []object.Ref, waiting map[object.Ref]bool) state {
	ready, stalled := gitops.ConditionOf(t.Tree, "Ready"), gitops.ConditionOf(t.Tree, "Stalled")
	// After a rollback, Ready speaks of the rollback, and Released of what went wrong.
	messages := []string{ready.Message, stalled.Message}
	if released := gitops.ConditionOf(t.Tree, "Released"); released.Status == "False" {
		messages = slices.Insert(messages, 0, released.Message)
	}
	r := reasonOf(ready.Reason)
	switch retrying := gitops.ConditionOf(t.Tree, "Reconciling").Reason == "ProgressingWithRetry"; {
	case stalled.Status == "True" && (ready.Status != "False" || r.next >= underway):
		r = reasonOf(stalled.Reason)
	case ready.Status == "True" && r.next == harmless:
		return in.fluxStale(t)
	case ready.Status == "True", ready.Status == "False" && r.next == harmless:
		r = reasonOf("")
	case r.next == underway && retrying:
		r = reasonOf("ProgressingWithRetry")
	case t.Suspended() && (ready.Status == "" || r.next == underway):
		return state{cause: stale, says: "it is suspended"}
	case ready.Status == "" || r.next == underway:
		return in.waiting("its reconcile is under way", cmp.Or(ready.Since, t.Created), patience+duration(t.Spec("timeout")))
	}

	switch r.next {
	case inDependencies:
		return in.dependencies(t, ready.Since, waiting)
	case inSource:
		// A path that is missing and an artifact that is missing have one reason.
		if told, ok := fromMessages(objects, messages...); ok && told.cause == source {
			return told
		}
		if found := in.sources(t.Sources(), 0); found.blocked() {
			return found
		} else if found.says != "" {
			return in.waiting(found.says, cmp.Or(ready.Since, t.Created), patience)
		}
	case harmless, underway:
		r = reasonOf("")
	default:
	}
	return in.explain(r, objects, messages...)
}

func duration(v any) time.Duration {
	d, _ := time.ParseDuration(object.String(v))
	return d
}

// dependencies follows dependsOn to the root of the trouble.
func (in Input) dependencies(t *gitops.Target, since time.Time, waiting map[object.Ref]bool) state {
	// True while it is on the path being followed, and false once it is known to be no cause.
	waiting[t.Ref] = true
	defer func() { waiting[t.Ref] = false }()
	for _, ref := range t.DependsOn() {
		onPath, seen := waiting[ref]
		if onPath {
			return state{cause: source, says: "dependsOn goes round in a circle, back to " + ref.Name, evidence: t.Report()}
		} else if seen {
			continue
		}
		o, known := in.Get(ref)
		if known && o == nil {
			return state{cause: source, says: "it depends on " + ref.String() + ", which does not exist", evidence: t.Report()}
		} else if !known {
			return state{cause: unknown, says: "it waits for " + ref.String() + ", which could not be read", evidence: t.Report()}
		}
		dependency := gitops.NewTarget(o)
		var objects []object.Ref
		for _, e := range dependency.Inventory {
			objects = append(objects, e.Ref)
		}
		s := in.flux(dependency, objects, waiting)
		if waiting[ref] = false; s.blocked() {
			s.evidence, s.through = cmp.Or(s.evidence, o.Report()), slices.Insert(s.through, 0, ref.Name)
			return s
		}
	}
	return in.waiting("it is waiting for its dependencies", since, patience+duration(t.Spec("timeout")))
}

// maxSourceDepth is more than a HelmChart and its repository need.
const maxSourceDepth = 3

// sources finds the first source that fails, or is still being fetched.
func (in Input) sources(refs []object.Ref, depth int) (pending state) {
	for _, ref := range refs {
		o, known := in.Get(ref)
		if known && o == nil && (ref.Kind != "HelmChart" || len(refs) == 1) {
			return state{cause: access, says: "its source " + ref.String() + " does not exist", evidence: ref.Report()}
		} else if o == nil || object.String(o.Tree, "spec", "type") == "oci" {
			continue // A HelmRepository of that type has no status, and is none the worse for it.
		}
		ready := gitops.ConditionOf(o.Tree, "Ready")
		r := reasonOf(ready.Reason)
		switch {
		case ready.Status == "True":
			continue
		case ready.Status == "" || r.next == underway:
			pending.says = "its source " + ref.String() + " is being fetched"
			continue
		case r.next == harmless:
			r = reasonOf("")
		case r.next == inSource && depth < maxSourceDepth:
			if parent, ok := gitops.SourceRef(object.Get(o.Tree, "spec", "sourceRef"), o.Namespace); ok {
				if root := in.sources([]object.Ref{parent}, depth+1); root.blocked() {
					return root
				}
			}
		}
		return state{cause: r.cause, says: "at " + ref.String() + ", " + r.says, evidence: o.Report()}
	}
	return pending
}

// fluxStale looks behind a Ready condition.
func (in Input) fluxStale(t *gitops.Target) state {
	var behind, paused string
	for _, ref := range t.Sources() {
		o, _ := in.Get(ref)
		if o != nil && isBehind(t, o) {
			behind = "behind its source " + ref.String()
		} else if o != nil && object.Bool(o.Tree, "spec", "suspend") {
			paused = "its source " + ref.String() + " is suspended"
		}
	}
	interval, last := duration(t.Spec("interval")), lastReconciled(t)
	observed, _ := t.Status("observedGeneration").(int64)
	switch failing := in.sources(t.Sources(), 0); {
	case t.Suspended() && behind != "":
		return state{cause: stale, says: "it is suspended, and " + behind}
	case t.Suspended():
		return state{cause: stale, says: "it is suspended"}
	case failing.blocked():
		return failing
	case behind != "":
		return state{cause: stale, says: "it is Ready, and " + behind}
	case paused != "":
		return state{cause: stale, says: paused}
	case interval > 0 && !last.IsZero() && in.Now.Sub(last) > 3*interval+5*time.Minute:
		return state{cause: stale, says: "it was last reconciled " + release.Age(in.Now.Sub(last)) + " ago, which is several intervals"}
	case observed > 0 && observed < t.Generation:
		return in.waiting("a change to its spec is waiting", lastWrite(t, ""), patience)
	}
	return state{}
}

func isBehind(t *gitops.Target, from *object.Object) bool {
	offered := object.String(from.Tree, "status", "artifact", "revision")
	switch digest := object.String(t.Status("lastAttemptedRevisionDigest")); {
	case offered == "":
		return false
	case t.GroupKind() == gitops.Kustomization:
		return t.Status("lastAppliedRevision") != nil && t.Status("lastAppliedRevision") != offered
	case from.Kind == "HelmChart":
		return t.Status("lastAttemptedRevision") != nil && t.Status("lastAttemptedRevision") != offered
	default:
		return from.Kind == "OCIRepository" && !strings.HasSuffix(offered, digest)
	}
}

// lastReconciled is zero for a HelmRelease, which records only its changes.
func lastReconciled(t *gitops.Target) (last time.Time) {
	if t.GroupKind() != gitops.Kustomization {
		return last
	}
	for _, entry := range object.List(t.Status("history")) {
		last = later(last, gitops.Time(object.Get(entry, "lastReconciled")))
	}
	// Controllers too old to keep a history turn Ready off and on at each reconcile.
	return cmp.Or(last, later(gitops.ConditionOf(t.Tree, "Ready").Since, lastWrite(t, "status")))
}

func lastWrite(t *gitops.Target, subresource string) (last time.Time) {
	for _, e := range t.Entries {
		if e.Subresource == subresource {
			last = later(last, e.Time)
		}
	}
	return last
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
