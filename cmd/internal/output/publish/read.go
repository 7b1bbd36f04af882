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

// Read gives a target's record of that revision or, for "", its newest.
func (r *Recorder) Read(ctx context.Context, command string, t report.Target, revision string) (*result.Result, error) {
	records, err := r.recordsOf(ctx, command, t)
	if err != nil {
		return nil, r.explain(r.Namespace(t), err)
	}

	i := slices.IndexFunc(records, func(c corev1.ConfigMap) bool { return revision == "" || c.Annotations[annotationRevision] == revision })
	if i < 0 {
		return nil, refusal.New(report.ReasonNoTarget,
			"Namespace %s holds no such record of %s; check --record-namespace and --revision.", r.Namespace(t), t.ID())
	}
	stored, _, err := DecodeRecord(&records[i])

	return stored, err
}

// ReadAll gives the newest record of every target.
func (r *Recorder) ReadAll(ctx context.Context) (*result.Result, error) {
	home := r.Namespace(report.Target{})

	records, err := r.list(ctx, home, labelTarget)
	if err != nil {
		return nil, r.explain(home, err)
	}

	if len(records) == 0 {
		return nil, refusal.New(report.ReasonNoTarget, "Namespace %s holds no records; check --record-namespace.", home)
	}

	byCommand := map[string][]*result.Result{}
	taken := map[string]bool{}

	for i, record := range records {
		if key, command := record.Labels[labelTarget], record.Labels[labelCommand]; !taken[key] {
			taken[key] = true
			byCommand[command] = append(byCommand[command], orRefused(&records[i]))
		}
	}

	var runs []*result.Result
	for _, command := range slices.Sorted(maps.Keys(byCommand)) {
		runs = append(runs, joinRecords(byCommand[command]))
	}

	return result.Merge(runs), nil
}

// orRefused keeps one damaged record from hiding the others.
func orRefused(record *corev1.ConfigMap) *result.Result {
	stored, _, err := DecodeRecord(record)
	if err == nil {
		return stored
	}

	refused := result.New("", time.Time{})
	id := ""
	if target, ok := result.ParseTarget(record.Annotations[annotationTarget]); ok {
		refused.Targets = []report.Target{target}
		id = target.ID()
	}

	refused.Refuse(id, err)

	return refused
}

// joinRecords makes one result of a command's records, which are newest first.
func joinRecords(records []*result.Result) *result.Result {
	// A namespace is a target only while it has findings. So if a later run covered the namespace and wrote no record
	// for it, that run found nothing there.
	swept := map[string]time.Time{}

	records = slices.DeleteFunc(records, func(r *result.Result) bool {
		if r.Verdict != report.Refused && swept[r.Coverage.Scope].IsZero() {
			swept[r.Coverage.Scope] = r.AuditedAt
		}

		return r.OutOfDateSince.IsZero() && r.Verdict == report.Drift && r.Targets[0].Type == report.TargetNamespace &&
			swept[r.Coverage.Scope].After(r.AuditedAt) && r.Coverage.Scope != ""
	})

	joined := result.Join(records)
	joined.MultiTarget = true

	// The whole is only as fresh as its oldest part.
	for _, r := range records {
		joined.AuditedAt = cmp.Or(r.AuditedAt, joined.AuditedAt)
		joined.OutOfDateSince = cmp.Or(r.OutOfDateSince, joined.OutOfDateSince)
	}

	return joined
}
