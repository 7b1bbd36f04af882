package run

import (
	"slices"
	"strconv"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/audit/release"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// helmJob reads a release's records, judges its state, and gives what it declares.
func (s *session) helmJob(history release.History, a *audited) (*job, error) {
	revs, baseline := s.revisionsOf(history), history.Baseline()
	a.target.Revision, a.target.Evidence, a.view.Release = strconv.Itoa(baseline.Revision), []string{"release-record"}, baseline.Release
	newest, err := revs.load(history[0])
	if err != nil {
		return nil, err
	}
	a.release = newest.ReleaseID
	state, err := release.State(history[0], newest, s.Now)
	if a.sheet.Join(state); err != nil {
		return nil, err
	}
	r, err := revs.load(baseline)
	if err != nil {
		return nil, err
	}
	if r.ChartVersion != "" {
		a.view.ChartVersion = &r.ChartVersion
	}
	if len(r.Objects) == 0 {
		return nil, refusal.New(report.ReasonEmptyManifest, "Revision %d of release %s has an empty manifest, so there is nothing to compare.", r.Revision, r.Name)
	}
	j := &job{
		objects: slices.Clone(r.Objects), namespace: r.Namespace, persistence: r.Persistence, firstDeploy: history[0].Revision == 1, deployer: actor.Helm,
	}
	// A program that uses Helm as a library writes the record and the objects under its own name.
	for _, e := range baseline.Entries {
		if !actor.People.Has(e) {
			j.deployer = append(slices.Clip(j.deployer), e.Name)
		}
	}
	for _, h := range r.Hooks {
		if _, inManifest := declaredIn(r, h.Ref); !inManifest {
			j.objects = append(j.objects, h.Object)
		}
	}
	j.refine = func(p *pair) error { return revs.refineHook(j, p, r) }
	j.origin = func(p *pair, d diff.Difference) string {
		revision, err := revs.originOf(j, p, d)
		s.refuse(a.target.ID(), err)
		return revision
	}
	return j, nil
}

// originOf finds the failed revision that declares a field as it now is.
func (r *revisions) originOf(j *job, p *pair, d diff.Difference) (string, error) {
	if d.Change != diff.Missing && (!j.deployer.All(d.Owners) || len(d.Owners) == 0) {
		return "", nil
	}
	return r.failedWith(func(failed *source.Release) bool {
		declared, ok := declaredIn(failed, p.declared.Ref)
		// An older revision that lacks a field says nothing about who removed it.
		if !ok || d.Change == diff.Missing && failed.Revision < r.history.Baseline().Revision {
			return false
		}
		return !slices.ContainsFunc(diff.Compare(j.input(p, declared)), d.Overlaps)
	})
}

// refineHook compares a hook with the newest revision in which it ran: an upgrade stores a
// re-rendered install hook without running it. Older records are fetched only if that could matter.
func (r *revisions) refineHook(j *job, p *pair, baseline *source.Release) error {
	i := slices.IndexFunc(baseline.Hooks, func(h source.Hook) bool { return h.Ref == p.declared.Ref })
	if !p.declared.Hook || i < 0 {
		return nil
	}
	hook := baseline.Hooks[i]
	settled := hook.Phase != "" && r.history[0].Revision == baseline.Revision
	if p.live != nil {
		settled = settled || !slices.ContainsFunc(diff.Compare(j.input(p, hook.Object)), func(d diff.Difference) bool { return d.Change.IsDrift() })
	} else if !hook.Fires("pre-install", "post-install", "pre-upgrade", "post-upgrade") || slices.Contains(hook.DeletePolicies, "hook-succeeded") {
		settled = true
	}
	if settled {
		return nil
	}
	candidates := r.history
	if len(candidates) > lookBack {
		candidates = append(slices.Clip(candidates[:lookBack-1]), candidates[len(candidates)-1])
	}
	for _, record := range candidates {
		revision, err := r.load(record)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(revision.Hooks, func(h source.Hook) bool { return h.Ref == hook.Ref && h.Phase != "" }); i >= 0 {
			p.declared.Tree, p.declared.MayBeAbsent = revision.Hooks[i].Tree, revision.Hooks[i].MayBeAbsent
			return nil
		}
	}
	if p.live != nil {
		p.declared.Approximate = true
		p.notes.Note(report.Finding{
			Type: report.NotCompared, Object: p.live.Report(), Name: p.live.Name,
			Advice: "The revision in which this hook ran is no longer in Helm's history, so only fields that someone else wrote count.",
		})
	}
	return nil
}

// claimedByAnother turns a changed release stamp into what it means.
func claimedByAnother(a *audited) {
	stamp := func(key string) string { return object.NewPath("metadata", "annotations", key).String() }
	for i, f := range a.sheet.Findings {
		if f.Type == report.FieldChanged && (f.Path == stamp(source.HelmReleaseName) || f.Path == stamp(source.HelmReleaseNamespace)) {
			f.Type, f.Severity = report.OwnerConflict, report.Medium
			f.Advice = "This release renders it, but it is marked as owned by another release; take it out of one of the charts."
			a.sheet.Findings[i] = f
		}
	}
}
