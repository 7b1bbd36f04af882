package helm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// stuckRelease is a release whose newest revision has failed or hangs.
type stuckRelease struct {
	history          history
	baseline, newest *revision
	// controller is nil unless a HelmRelease manages the release.
	controller *Controller
	kinds      *discovery.Catalog
}

// advise adds the way out to the finding that the release is stuck.
func (s stuckRelease) advise(findings []finding.Draft) {
	i := slices.IndexFunc(findings, func(f finding.Draft) bool { return f.Type == report.ReleaseStuck })
	if i < 0 {
		return
	}

	const (
		blocked    = " A hand edit in this report makes the next deploy fail, and a rollback would fail too. First "
		mayLose    = " A rollback can wipe out the hand edits in this report, so "
		tryAgain   = " Mend the cause, and upgrade again."
		fluxUndoes = " Flux would undo an upgrade or a rollback by hand."
	)

	f, newest := &findings[i], s.history[0]
	state := f.Advice

	switch {
	case s.controller != nil && newest.status == "uninstalling":
		f.Advice += " Find the hook or the object that holds the uninstall up. Flux keeps trying to finish the uninstall."
	case s.controller != nil && newest.inProgress():
		f.Advice += " Check that helm-controller runs, and that " + s.controller.String() + " is not suspended. Flux then unlocks the release."
	case s.controller != nil:
		f.Advice += " Mend the cause in Git, in the chart or in spec.values of " + s.controller.String() + "." + fluxUndoes
	case newest.status == "uninstalling":
		f.Advice += " Run helm uninstall again to finish it."
	case newest.inProgress():
		f.Advice += s.unlock()
		f.AdviceIfEdited = state + mayLose + "note down their values first." + s.unlock()
		f.AdviceIfEditsBlock = state + blocked + "undo that edit. Then audit again."
	default:
		f.Advice += tryAgain + s.wayBack()
		f.AdviceIfEditsBlock = state + blocked + "declare or undo that edit. Then upgrade again."

		if s.baseline != s.newest {
			f.AdviceIfEdited = state + tryAgain + mayLose + "it is the riskier way." + s.deletes()
		}
	}
}

func (s stuckRelease) rollback() string {
	return fmt.Sprintf("helm rollback %s %d -n %s", s.history[0].release, s.history.baseline().number, s.history[0].Namespace)
}

// wayBack offers a rollback after a failure, if that rollback works and deletes nothing.
func (s stuckRelease) wayBack() string {
	if warning := s.deletes(); warning != "" || s.baseline == s.newest || s.failsUnderHelm3() {
		return warning
	}

	return " To go back instead, run " + s.rollback() + "."
}

// unlock says how to end a revision that hangs. Only a rollback does that.
func (s stuckRelease) unlock() string {
	advice := s.deletes() + " To unlock the release, run " + s.rollback() + "."
	if s.failsUnderHelm3() {
		advice += " Helm 3 needs two tries for that, because the two revisions have different objects."
	}

	return advice
}

// deletes warns of the objects that a rollback deletes. It is "" if there are none.
func (s stuckRelease) deletes() string {
	const mostNamed = 5

	names := s.onlyIn(s.newest, s.baseline)
	if len(names) == 0 {
		return ""
	}

	if more := len(names) - mostNamed; more > 0 {
		names = append(names[:mostNamed], fmt.Sprint("and ", more, " more"))
	}

	return " A rollback would delete what only this revision has: " + strings.Join(names, ", ") + ". " +
		"To keep such an object and its data, first annotate the live object with " + resourcePolicyAnnotation + "=keep."
}

// failsUnderHelm3 reports whether the rollback meets a live object that the newest revision lacks. Helm 3 cannot patch such an object.
func (s stuckRelease) failsUnderHelm3() bool {
	return s.newest.applyMethod == "" && len(s.onlyIn(s.baseline, s.newest)) > 0
}

// onlyIn names the objects that one revision has and the other lacks.
func (s stuckRelease) onlyIn(one, other *revision) (names []string) {
	others := source.Placed(other.objects, s.kinds, other.Namespace)

	for _, o := range source.Merge(source.Placed(one.objects, s.kinds, one.Namespace)) {
		if !slices.ContainsFunc(others, func(another source.Object) bool { return another.Ref == o.Ref }) {
			names = append(names, o.String())
		}
	}

	return names
}
