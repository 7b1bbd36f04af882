// Package delivery says why a Flux or Argo CD target is not delivering.
package delivery

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/audit/message"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// World is the cluster around a target. Whoever provides it answers for what it could not read.
type World interface {
	// Get gives nil for an object that is absent, and known is false if that cannot be told.
	Get(object.Ref) (o *object.Object, known bool)
	List(kind object.Kind, namespace string) []*object.Object
}

// Input is one target to judge.
type Input struct {
	World
	Now time.Time
	// ExpectRevision is the commit that should be applied, or "".
	ExpectRevision string
}

// patience is how long a reconcile may be under way before that is a fault.
const patience = 20 * time.Minute

// state is the judgement on one target. The zero state is healthy.
type state struct {
	cause report.Cause
	// says is a clause; with no cause, it says what is under way.
	says string
	// evidence is the object that shows it, if that is not the target.
	evidence   report.Object
	path, name string
	// through are the dependencies that lead to it.
	through []string
}

func (s state) blocked() bool { return s.cause != "" }

// Diagnose judges a target. objects are those that it delivers.
func Diagnose(in Input, t *gitops.Target, objects []object.Ref) audit.Sheet {
	var s state
	if t.IsArgo() {
		s = in.application(t, objects)
	} else {
		s = in.flux(t, objects, map[object.Ref]bool{})
	}
	if expected := in.ExpectRevision; !s.blocked() && expected != "" && t.GroupKind() != gitops.HelmRelease && !t.Applied(expected) {
		s = state{cause: stale, says: "it has not applied the expected revision " + expected}
	}

	var sheet audit.Sheet
	f := report.Finding{Object: cmp.Or(s.evidence, t.Report()), Path: s.path, Name: s.name}
	if s.path != "" {
		f.Subject = report.SubjectField
	}
	switch via := ""; {
	case s.blocked():
		if len(s.through) > 0 {
			via = " through its dependency " + strings.Join(s.through, ", then ")
		}
		f.Type, f.Severity, f.Cause = report.DeliveryBlocked, report.High, s.cause
		f.Advice = "Blocked" + via + ": " + s.says + ". " + fixes[s.cause]
		sheet.Add(f)
	case s.says != "":
		f.Type, f.Advice = report.DeliveryPending, "Not settled yet: "+s.says+"."
		sheet.Note(f)
	}
	return sheet
}

// waiting is a reconcile under way: a fault only once it has gone on for too long.
func (in Input) waiting(says string, since time.Time, allowed time.Duration) state {
	if in.Now.Sub(since) > allowed {
		return state{cause: stale, says: says + ", and has been for too long; its controller may not be running"}
	}
	return state{says: says}
}

// Flux starts the message of a failed apply with the object.
var subjectInMessage = regexp.MustCompile(`^([A-Z]\w*)/(?:([a-z0-9-]{1,63})/)?([a-z0-9][a-z0-9.:_-]{0,252}) (?:dry-run|apply) failed`)

// fromMessages gives the cause that the first known message tells.
func fromMessages(objects []object.Ref, messages ...string) (state, bool) {
	for _, text := range messages {
		d, ok := message.Classify(text)
		if !ok {
			continue
		}
		s := state{cause: d.Cause, says: d.Says, path: d.Path, name: d.Name}
		if m := subjectInMessage.FindStringSubmatch(text); m != nil {
			subject := object.Ref{Kind: m[1], Namespace: m[2], Name: m[3]}
			s.says = "for " + subject.String() + ", " + s.says
			for _, ref := range objects {
				if subject.Group = ref.Group; ref == subject && d.Cause == rejected {
					s.evidence = ref.Report()
				}
			}
		}
		return s, true
	}
	return state{}, false
}

// explain follows a reason into the messages and the workloads, as far as its row says.
func (in Input) explain(r reason, objects []object.Ref, messages ...string) state {
	s := state{cause: r.cause, says: r.says}
	if told, ok := fromMessages(objects, messages...); ok && r.next != stop {
		s = told
	}
	if r.next == inWorkloads && (s.cause == source || s.cause == unknown) {
		if found := in.workloads(objects); found.blocked() {
			return found
		}
	}
	return s
}
