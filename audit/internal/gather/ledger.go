package gather

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/finding"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// ledger collects a run's result from several goroutines.
type ledger struct {
	mu     sync.Mutex
	result *result.Result
	// compared and swept keep an object that was both from being counted twice.
	compared map[object.Ref]bool
	swept    evidence.Swept
	// concealed holds, by target, the stand-ins for texts that must not be shown.
	concealed map[string]map[string]string
}

func newLedger(command string, now time.Time) *ledger {
	return &ledger{result: result.New(command, now), compared: map[object.Ref]bool{}, swept: evidence.Swept{}, concealed: map[string]map[string]string{}}
}

// refuse records the errors that are not nil, and reports whether there was one. An empty target means all.
func (l *ledger) refuse(target string, errs ...error) (refused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()

	for _, err := range errs {
		if err != nil {
			l.result.Refuse(target, err)
			refused = true
		}
	}

	return refused
}

// end records the error with which a run ended, if it did, and that is not filed yet.
func (l *ledger) end(err error) {
	if !errors.Is(err, errFiled) {
		l.refuse("", err)
	}
}

func (l *ledger) hasRefusals() bool {
	l.mu.Lock()
	defer l.mu.Unlock()

	return len(l.result.Refusals) > 0
}

func (l *ledger) hasRefusal(target string, reason report.Reason) bool {
	l.mu.Lock()
	defer l.mu.Unlock()

	return slices.ContainsFunc(l.result.Refusals, func(r report.Refusal) bool { return r.Target == target && r.Reason == reason })
}

// forget takes back what was recorded of a target that is audited again, or has gone.
func (l *ledger) forget(target string) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.result.Refusals = slices.DeleteFunc(l.result.Refusals, func(r report.Refusal) bool { return r.Target == target })
	l.result.Remedies = slices.DeleteFunc(l.result.Remedies, func(r finding.Remedies) bool { return r.Target == target })
}

// addGaps records what could not be read. A refusal that names no target is put down to the one given.
func (l *ledger) addGaps(target string, gaps evidence.Gaps) {
	l.mu.Lock()
	defer l.mu.Unlock()

	for _, refused := range gaps.Refusals {
		refused.Target = cmp.Or(refused.Target, target)
		l.result.Refusals = append(l.result.Refusals, refused)
	}

	l.result.Coverage.Skipped = append(l.result.Coverage.Skipped, gaps.Skipped...)
}

func (l *ledger) skip(kind object.Kind, reason, target string) {
	l.addGaps("", evidence.Gaps{Skipped: []report.Skipped{{Kind: kind.String(), Reason: reason, Target: target}}})
}

func (l *ledger) addCoverage(target string, c judge.Coverage) {
	l.addGaps(target, c.Gaps)

	l.mu.Lock()
	defer l.mu.Unlock()

	maps.Copy(l.compared, c.Compared)

	for _, kind := range c.Kinds {
		l.result.Coverage.Audited = append(l.result.Coverage.Audited, kind.String())
	}
}

// addSweep records the kinds that were listed, and how many objects they had.
func (l *ledger) addSweep(swept evidence.Swept, objects, withManagedFields int) {
	l.mu.Lock()
	defer l.mu.Unlock()

	coverage := &l.result.Coverage
	coverage.Objects += objects
	coverage.ObjectsWithManagedFields += withManagedFields

	for ref := range swept {
		l.swept[ref] = true
		coverage.Audited = append(coverage.Audited, ref.GroupKind().String())
	}
}

func (l *ledger) file(target report.Target, findings []finding.Draft) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.result.File(target, findings)
}

func (l *ledger) fileTarget(t *judge.TargetResult) {
	l.file(t.Target, t.Findings)
	l.addCoverage(t.Target.ID(), t.Coverage)

	l.mu.Lock()
	defer l.mu.Unlock()

	l.result.Details[t.Target.ID()], l.result.TargetLabels[t.Target.ID()] = t.Details, t.Identity.Labels

	if len(t.Concealed) > 0 {
		l.concealed[t.Target.ID()] = t.Concealed
	}
}

func (l *ledger) addRemedies(remedies finding.Remedies) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.result.Remedies = append(l.result.Remedies, remedies)
}

// absorb takes in the ledger of a run in another cluster, once that has ended.
func (l *ledger) absorb(other *ledger, context string) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.result.AddDestination(other.close(), context)
}

// attributeAllTo makes every refusal that of the run's one target, which is listed even if nothing was read.
func (l *ledger) attributeAllTo(sole report.Target) {
	l.file(sole, nil)

	for i := range l.result.Refusals {
		l.result.Refusals[i].Target = sole.ID()
	}
}

// close finishes the result, once every goroutine has ended.
func (l *ledger) close() *result.Result {
	coverage := &l.result.Coverage

	for ref, hasManagedFields := range l.compared {
		if l.swept.Saw(ref) {
			continue
		}

		coverage.Objects++
		if hasManagedFields {
			coverage.ObjectsWithManagedFields++
		}
	}

	slices.SortFunc(l.result.Remedies, func(a, b finding.Remedies) int { return cmp.Compare(a.Target, b.Target) })

	l.result.Conceal(l.concealed)
	l.result.Finish()
	coverage.Kinds = len(coverage.Audited)

	return l.result
}
