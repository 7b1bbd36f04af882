package run

import (
	"context"
	"strconv"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/audit/release"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

func helmTarget(id source.ReleaseID) report.Target {
	return report.Target{Type: report.TargetHelm, Namespace: id.Namespace, Name: id.Name}
}

// Releases audits the Helm release of that name or, with no name, every release in scope.
func Releases(ctx context.Context, o Options, name string) *result.Result {
	var sole *report.Target
	if name != "" {
		sole = new(helmTarget(source.ReleaseID{Namespace: o.Namespace, Name: name}))
	}
	return start(ctx, o, "release", sole, func(s *session) error {
		stock := s.startStock(s.Namespace)
		before, err := s.records(s.Namespace, name)
		var all []*audited
		for id, history := range before {
			if history.Installed() && err == nil {
				all = append(all, &audited{target: helmTarget(id), release: id})
			}
		}
		stored := func(a *audited) source.ReleaseID {
			return source.ReleaseID{Namespace: a.target.Namespace, Name: a.target.Name}
		}
		forEach(s, all, func(a *audited) string { return a.target.ID() }, func(a *audited) error {
			return s.auditRelease(before[stored(a)], a)
		})
		// Even with no release, the sweep ends, so that one message names every forbidden kind.
		held := stock(all)
		if err != nil {
			return err
		} else if len(all) == 0 && s.Namespace != "" {
			return noRelease(s, name)
		}

		after, err := s.records(s.Namespace, name)
		s.refuse("", err)
		for id, history := range after {
			if !before[id].Installed() && history.Installed() {
				all = append(all, &audited{target: helmTarget(id), release: id})
			}
		}
		for _, a := range all {
			if id := stored(a); err == nil && !before[id].Same(after[id]) {
				s.changedMeanwhile(a)
			}
		}
		s.findUnmanaged(held, all, sole != nil)
		for _, a := range all {
			s.commit(a)
		}
		return nil
	})
}

func noRelease(s *session, name string) error {
	if name != "" {
		name = " " + name
	}
	return refusal.New(report.ReasonNoRelease, "No Helm release%s is recorded in the %ss of namespace %s; check --namespace, --release and HELM_DRIVER.", name, s.Storage, s.Namespace)
}

// changedMeanwhile drops what was found in a release that a deploy overtook.
func (s *session) changedMeanwhile(a *audited) {
	a.sheet, a.measured = audit.Sheet{}, false
	s.refuse(a.target.ID(), release.InProgress(a.target.Name))
}

func (s *session) auditRelease(history release.History, a *audited) error {
	j, err := s.helmJob(history, a)
	if expected, _ := strconv.Atoi(s.ExpectRevision); err == nil && expected > 0 {
		err = checkRevision(history, expected)
	}
	if err != nil {
		return err
	}
	s.compare(j, a)
	claimedByAnother(a)
	return nil
}
