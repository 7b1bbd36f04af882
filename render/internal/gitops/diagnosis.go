package gitops

import (
	"regexp"
	"sync"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/message"
	"github.com/driftaudit/driftaudit/report"
)

// Patience is how long a reconcile may be under way before that is a fault.
const Patience = 20 * time.Minute

// Next says where to look for the root of a failure.
type Next int

// The places to look.
const (
	// Stop means that the reason says it all.
	Stop Next = iota
	// InMessage means that the message may tell a more exact cause.
	InMessage
	// InSource means that the message or the source object may tell a more exact cause.
	InSource
	// InDependencies means that the cause is in a target that this target waits for.
	InDependencies
	// InWorkloads means that the message or the workloads may tell a more exact cause.
	InWorkloads
	// Underway is no failure yet.
	Underway
	// Harmless is no failure.
	Harmless
)

// Reason is what a controller's reason or condition type means.
type Reason struct {
	Cause report.Cause
	Says  string
	Next  Next
}

// Failure is a reason that blocks delivery.
func Failure(cause report.Cause, says string, next Next) Reason { return Reason{cause, says, next} }

// Unrecognised stands for any reason that is in no table. It is never healthy.
var Unrecognised = Failure(report.CauseUnknown, "it reports a reason or condition that this version does not know", Stop)

// Reasons is a controller's table of reasons.
type Reasons map[string]Reason

// Of looks a reason up.
func (all Reasons) Of(name string) Reason {
	if r, known := all[name]; known {
		return r
	}

	return Unrecognised
}

// Blocked is a delivery with a fault.
func Blocked(cause report.Cause, says string) source.Delivery {
	return source.Delivery{Cause: cause, Says: says}
}

// BlockedAt is a delivery with a fault that another object shows.
func BlockedAt(shownBy report.Object, cause report.Cause, says string) source.Delivery {
	return source.Delivery{Cause: cause, Says: says, ShownBy: shownBy}
}

// Waiting is a reconcile that is under way. It becomes a fault once it has gone on for too long.
func Waiting(look *lookup.Lookup, says string, since time.Time, allowed time.Duration) source.Delivery {
	if look.Present().Sub(since) > allowed {
		return Blocked(report.CauseStale, says+", and has been for too long; its controller may not be running")
	}

	return source.Delivery{Says: says}
}

// Expecting blocks a delivery that is otherwise fine if it has not applied the expected revision.
func Expecting(d source.Delivery, expected string, applied Revisions) source.Delivery {
	if d.Blocked() || expected == "" || applied.Include(expected) {
		return d
	}

	return Blocked(report.CauseStale, "it has not applied the expected revision "+expected)
}

// Explain follows a reason into the messages and the workloads, as far as its row says.
func Explain(look *lookup.Lookup, r Reason, objects []object.Ref, messages ...string) source.Delivery {
	d := Blocked(r.Cause, r.Says)
	if told, known := FromMessages(objects, messages...); known && r.Next != Stop {
		d = told
	}

	stillVague := d.Cause == report.CauseSource || d.Cause == report.CauseUnknown
	if r.Next == InWorkloads && stillVague {
		if found := Workloads(look, objects); found.Blocked() {
			return found
		}
	}

	return d
}

// A failed apply's message may start with the object.
var subjectInMessage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([A-Z]\w*)/(?:([a-z0-9-]{1,63})/)?([a-z0-9][a-z0-9.:_-]{0,252}) (?:dry-run|apply) failed`)
})

// FromMessages gives the cause from the first message that we know. objects are the objects that the message may be
// about.
func FromMessages(objects []object.Ref, messages ...string) (source.Delivery, bool) {
	for _, text := range messages {
		diagnosis, known := message.Classify(text)
		if !known {
			continue
		}

		d := source.Delivery{Cause: diagnosis.Cause, Says: diagnosis.Says, Path: diagnosis.Path, Name: diagnosis.Name}

		match := subjectInMessage().FindStringSubmatch(text)
		if match == nil {
			return d, true
		}

		subject := object.Ref{Kind: match[1], Namespace: match[2], Name: match[3]}
		d.Says = "for " + subject.String() + ", " + d.Says

		for _, ref := range objects {
			subject.Group = ref.Group // The message does not give the group.
			if ref == subject && d.Cause == report.CauseRejected {
				d.ShownBy = ref.Report()
			}
		}

		return d, true
	}

	return source.Delivery{}, false
}
