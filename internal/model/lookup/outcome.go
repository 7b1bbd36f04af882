package lookup

import (
	"errors"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Every lookup has one of three outcomes, and its error says which:
//
//   - nil is an answer. An empty answer means that the cluster certainly has no such object.
//   - ErrPending means that the answer has not been read yet. The caller will be run again.
//   - A refusal means that the objects cannot be seen, and says why.
//
// A caller passes the error to Refuse if the audit needs the answer, and to DoWithout if the answer only adds evidence.

// ErrPending is the error of a lookup whose answer has not been read yet.
var ErrPending = errors.New("not read yet")

// hiddenError is the refusal for objects that this run was never going to see, as opposed to a read that failed.
type hiddenError struct{ why *refusal.Error }

func (e hiddenError) Error() string { return e.why.Error() }
func (e hiddenError) Unwrap() error { return e.why }

// IsHidden reports whether objects cannot be seen because of how the run was set up. Their kind is excluded,
// or is not in the dump, or cannot be listed, or the user's role does not allow an optional lookup.
func IsHidden(err error) bool {
	_, isHidden := errors.AsType[hiddenError](err)
	return isHidden
}

// Gaps are what could not be read, or was passed over.
type Gaps struct {
	Refusals []report.Refusal
	Skipped  []report.Skipped
}

// Add takes in other gaps.
func (g *Gaps) Add(other Gaps) {
	g.Refusals = append(g.Refusals, other.Refusals...)
	g.Skipped = append(g.Skipped, other.Skipped...)
}

// Refuse records why something could not be measured. It reports whether the lookup gave no answer.
func (look *Lookup) Refuse(err error) bool { return look.RefuseFor("", err) }

// RefuseFor is Refuse for an error that concerns one target alone.
func (look *Lookup) RefuseFor(target string, err error) bool {
	if err != nil && !errors.Is(err, ErrPending) {
		refused := refusal.Of(err)
		refused.Target = target
		look.Audited().Refusals = append(look.Audited().Refusals, refused)
	}

	return err != nil
}

// DoWithout is Refuse for a lookup that only adds evidence. Hidden objects are then no refusal, but a failed read still is.
func (look *Lookup) DoWithout(err error) bool { return IsHidden(err) || look.Refuse(err) }

// Pending gives ErrPending if any lookup of this pass was pending. Costly work can wait for the pass in which it gives nil.
func (look *Lookup) Pending() error {
	if look.Audited().Unanswered.None() {
		return nil
	}

	return ErrPending
}
