package publish

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// Read gives a target's record of that revision. For "", it gives the target as it is now, with its history if since is
// not zero.
func (r *Recorder) Read(ctx context.Context, command string, t report.Target, revision string, since time.Time) (*result.Result, error) {
	records, err := r.recordsOf(ctx, command, t)
	if err != nil {
		return nil, r.explain(r.namespaceOf(t), err)
	}

	i := slices.IndexFunc(records, func(c corev1.ConfigMap) bool { return revision == "" || c.Annotations[annotationRevision] == revision })
	if i < 0 {
		return nil, refusal.New(report.ReasonNoTarget,
			"Namespace %s holds no such record of %s. Check --record-namespace and --revision.", r.namespaceOf(t), t.ID())
	}

	if revision == "" {
		return r.present(records, since)
	}

	stored, _, err := DecodeRecord(&records[i])

	return stored, err
}

// present gives a target as its records say that it is now. It adds the history, if since is not zero.
func (r *Recorder) present(records []corev1.ConfigMap, since time.Time) (*result.Result, error) {
	stored, _, err := DecodeRecord(&records[0])
	if err != nil {
		return nil, err
	}

	if gone := goneSince(&records[0]); !gone.IsZero() {
		stored.MarkGone(gone)
	}

	if since.IsZero() {
		return stored, nil
	}

	past, err := r.historyIn(records)
	if err != nil {
		return nil, err
	}

	for _, record := range records {
		past.Saw(record.Annotations[annotationRevision], auditedAt(&record))
	}

	past.AddTo(stored, since)

	return stored, nil
}

// ReadAll gives every target as it is now, with its history if since is not zero.
func (r *Recorder) ReadAll(ctx context.Context, since time.Time) (*result.Result, error) {
	home := r.namespaceOf(report.Target{})

	all, err := r.list(ctx, home, labelTarget)
	if err != nil {
		return nil, r.explain(home, err)
	}

	byTarget := map[string][]corev1.ConfigMap{}
	for _, record := range all {
		byTarget[record.Labels[labelTarget]] = append(byTarget[record.Labels[labelTarget]], record)
	}

	byCommand := map[string][]*result.Result{}
	swept := sweeps{}

	for _, newest := range all {
		records := byTarget[newest.Labels[labelTarget]]
		if records[0].Name != newest.Name {
			continue
		}

		stored, err := r.present(records, since)
		if err != nil {
			stored = refusedRecord(&newest, err)
		}

		if command := newest.Labels[labelCommand]; !swept.hasCleared(&newest, stored) && isWorthShowing(stored, since) {
			byCommand[command] = append(byCommand[command], stored)
		}
	}

	if len(byCommand) == 0 {
		return nil, refusal.New(report.ReasonNoTarget,
			"Namespace %s holds no records. Check --record-namespace, and that an audit has run with --record.", home)
	}

	var runs []*result.Result
	for _, command := range slices.Sorted(maps.Keys(byCommand)) {
		runs = append(runs, joinRecords(byCommand[command], since))
	}

	return result.Merge(runs), nil
}

// isWorthShowing leaves out a namespace that has nothing to tell, and a target that was gone before the time in question.
func isWorthShowing(stored *result.Result, since time.Time) bool {
	if len(stored.Targets) == 0 || stored.Targets[0].GoneSince.IsZero() {
		return true
	}

	t := &stored.Targets[0]
	if !result.IsScope(*t) {
		return !t.GoneSince.Before(since)
	}

	// The namespace is still there. Only its findings are gone.
	t.GoneSince = time.Time{}
	t.AuditedAt = time.Time{}
	stored.AuditedAt = time.Time{}

	return len(stored.Notes) > 0
}

// refusedRecord keeps one damaged record from hiding the others.
func refusedRecord(record *corev1.ConfigMap, err error) *result.Result {
	refused := result.New("", time.Time{})
	id := ""

	if target, ok := result.ParseTarget(record.Annotations[annotationTarget]); ok {
		refused.Targets = []report.Target{target}
		id = target.ID()
	}

	refused.Refuse(id, err)

	return refused
}

// sweeps holds the time of the last run of each command over each scope.
type sweeps map[[2]string]time.Time

// hasCleared reports whether a later run found nothing in the namespace of a record. It must be called with the newest
// record first. An earlier release left such a record as it was, so this is only for records that have no history.
func (s sweeps) hasCleared(record *corev1.ConfigMap, stored *result.Result) bool {
	scope := [2]string{stored.Command, stored.Coverage.Scope}
	if stored.Verdict != report.Refused && s[scope].IsZero() {
		s[scope] = stored.AuditedAt
	}

	return record.BinaryData[keyHistory] == nil && stored.OutOfDateSince.IsZero() && stored.Verdict == report.Drift &&
		stored.Targets[0].Type == report.TargetNamespace && stored.Coverage.Scope != "" && s[scope].After(stored.AuditedAt)
}

// joinRecords makes one result of a command's records, which are newest first.
func joinRecords(records []*result.Result, since time.Time) *result.Result {
	joined := result.Join(records)
	joined.MultiTarget = true
	joined.Since = since

	for _, r := range records {
		joined.OutOfDateSince = cmp.Or(r.OutOfDateSince, joined.OutOfDateSince)
	}

	return joined
}
