// Package publish attaches a report to deployment records: ConfigMaps, a URL and a Pushgateway.
// The recorder is the only code that writes to a cluster, and has a client of its own.
package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// Recorder keeps reports in ConfigMaps, one for each target and revision.
type Recorder struct {
	// Namespace gives the namespace that holds a target's records.
	Namespace func(report.Target) string
	// History is how many revisions of a target are kept.
	History int

	// Now, if set, gives the time after which no record can have been made. Warn is told what a damaged record has
	// lost.
	Now  func() time.Time
	Warn func(string)

	client typedcorev1.ConfigMapsGetter
	plugin *api.ExecConfig
}

// fieldManager is how an audit recognises our records. Without it the server would use the user agent, which a proxy
// may change.
const fieldManager = "driftaudit"

// NewRecorder makes a recorder. It gives up on one request after the timeout, unless that is 0.
func NewRecorder(config *rest.Config, namespace func(report.Target) string, timeout time.Duration) (*Recorder, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.Timeout = timeout

	client, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, refusal.New(report.ReasonUnreadable, "The kubeconfig cannot be used for records.")
	}

	return &Recorder{Namespace: namespace, client: client, plugin: config.ExecProvider}, nil
}

// explain words a failure without the server's text.
func (r *Recorder) explain(namespace string, err error) error {
	if _, ours := errors.AsType[*refusal.Error](err); ours || err == nil {
		return err
	}

	why := "the connection to the API server failed"

	switch status, answered := errors.AsType[*apierrors.StatusError](err); {
	case answered:
		why = fmt.Sprintf("the API server answered %d %s", status.ErrStatus.Code, http.StatusText(int(status.ErrStatus.Code)))
	case refusal.PluginFailed(err):
		why = refusal.OfPlugin(r.plugin)
	case errors.Is(err, context.DeadlineExceeded), os.IsTimeout(err):
		why = "the API server did not answer in time"
	}

	if apierrors.IsForbidden(err) {
		why += `; records need {apiGroups: [""], resources: ["configmaps"], verbs: ["list", "create", "update", "delete"]} in a Role there`
	}

	return refusal.New(report.ReasonUnreadable, "Cannot use the records in namespace %s: %s.", namespace, why)
}

// list gives the newest first.
func (r *Recorder) list(ctx context.Context, namespace, selector string) (records []corev1.ConfigMap, err error) {
	err = untilSettled(ctx, func() error {
		list, err := r.client.ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: result.RecordLabel + "=true," + selector})
		if err == nil {
			records = list.Items
		}

		return err
	})
	slices.SortFunc(records, newestFirst)

	return records, err
}

func (r *Recorder) recordsOf(ctx context.Context, command string, t report.Target) ([]corev1.ConfigMap, error) {
	return r.list(ctx, r.Namespace(t), labelTarget+"="+targetKey(command, t))
}

// each runs f on a few targets at a time, and goes on past a failure.
func (r *Recorder) each(targets []report.Target, f func(int, report.Target) error) error {
	var group errgroup.Group
	group.SetLimit(8)

	for i, t := range targets {
		group.Go(func() error { return r.explain(r.Namespace(t), refusal.Guard(func() error { return f(i, t) })) })
	}

	return group.Wait()
}

// Seen gives the findings of each target's newest sound record, whatever its revision.
func (r *Recorder) Seen(ctx context.Context, res *result.Result) (result.Seen, error) {
	var mu sync.Mutex

	all := result.Seen{}
	drifting := map[string]bool{}
	for _, f := range res.Findings {
		drifting[f.Target] = true
	}

	return all, r.each(res.Targets, func(_ int, t report.Target) error {
		if !drifting[t.ID()] {
			return nil
		}

		records, err := r.recordsOf(ctx, res.Command, t)
		if err != nil {
			return err
		}

		seen, err := r.seenIn(records)

		mu.Lock()
		defer mu.Unlock()

		maps.Copy(all, seen)

		return err
	})
}

// maxFailures is how often a step is tried while the server is down or silent.
const maxFailures = 4

var patience = wait.Backoff{Steps: 10, Duration: 20 * time.Millisecond, Factor: 1.7, Jitter: 1}

// untilSettled runs f again if another run wrote first, or after a failure that may be temporary.
func untilSettled(ctx context.Context, f func() error) error {
	var last error

	failures := 0
	mayPass := func(err error) bool {
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
			return true
		}

		_, isOurs := errors.AsType[*refusal.Error](err)
		status, answered := errors.AsType[*apierrors.StatusError](err)
		isFinal := answered && status.ErrStatus.Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err)
		failures++

		return !isOurs && !isFinal && !refusal.PluginFailed(err) && failures < maxFailures && ctx.Err() == nil
	}

	_ = retry.OnError(patience, mayPass, func() error {
		last = f()
		return last
	})

	return last
}

// Write records each measured target, and marks the record of each refused one as out of date.
func (r *Recorder) Write(ctx context.Context, res *result.Result, started time.Time) error {
	if len(res.Targets) == 0 {
		return r.markAll(ctx, res, started)
	}
	blocks := res.Blocks()

	return r.each(res.Targets, func(i int, t report.Target) error {
		return untilSettled(ctx, func() error {
			records, err := r.recordsOf(ctx, res.Command, t)
			if err != nil {
				return r.explain(r.Namespace(t), err)
			}

			switch err := r.redate(ctx, records); {
			case err != nil:
				return err
			case t.Verdict != report.Refused:
				return r.write(ctx, blocks[i].Report, started, records)
			case len(records) > 0:
				return r.mark(ctx, &records[0], started, blocks[i].Refusals[0].Reason)
			}

			return nil
		})
	})
}

func (r *Recorder) write(ctx context.Context, block report.Report, started time.Time, records []corev1.ConfigMap) error {
	t := block.Targets[0]
	client := r.client.ConfigMaps(r.Namespace(t))

	// Another run may have written since this one read its baseline.
	seen, err := r.seenIn(records)
	if err != nil {
		return err
	}

	block.Findings = slices.Clone(block.Findings)
	for i, f := range block.Findings {
		if earlier, ok := seen[f.ID]; ok && earlier.First.Before(f.FirstSeen) {
			block.Findings[i].FirstSeen = earlier.First
		}
	}

	record, err := encodeRecord(block, started)
	if err != nil {
		return err
	}

	i := slices.IndexFunc(records, func(c corev1.ConfigMap) bool { return c.Name == record.Name })
	switch {
	case i < 0:
		_, err = client.Create(ctx, record, metav1.CreateOptions{FieldManager: fieldManager})
		records = append(records, *record)
	case auditedAt(&records[i]).Before(started), isDamaged(&records[i]):
		record.ResourceVersion = records[i].ResourceVersion
		_, err = client.Update(ctx, record, metav1.UpdateOptions{FieldManager: fieldManager})
		records[i] = *record
	}
	slices.SortFunc(records, newestFirst)

	for _, old := range records[min(len(records), r.History):] {
		if err == nil {
			err = client.Delete(ctx, old.Name, metav1.DeleteOptions{})
		}
	}

	return err
}

func (r *Recorder) mark(ctx context.Context, record *corev1.ConfigMap, started time.Time, reason report.Reason) error {
	if record.Annotations[annotationOutOfDate] != "" || auditedAt(record).After(started) {
		return nil
	}
	metav1.SetMetaDataAnnotation(&record.ObjectMeta, annotationOutOfDate, started.UTC().Format(time.RFC3339))
	metav1.SetMetaDataAnnotation(&record.ObjectMeta, annotationRefused, string(reason))
	_, err := r.client.ConfigMaps(record.Namespace).Update(ctx, record, metav1.UpdateOptions{FieldManager: fieldManager})

	return err
}

// markAll is for a run that was refused before it knew its targets: it marks every record in its scope.
func (r *Recorder) markAll(ctx context.Context, res *result.Result, started time.Time) error {
	scope := report.Target{Namespace: res.Coverage.Scope}

	selector := labelCommand + "=" + res.Command
	switch scope.Namespace {
	case "":
		return nil
	case "*":
		scope.Namespace = ""
	default:
		selector += "," + labelNamespace + "=" + scope.Namespace
	}

	return r.explain(r.Namespace(scope), untilSettled(ctx, func() error {
		records, err := r.list(ctx, r.Namespace(scope), selector)

		marked := map[string]bool{}
		for i, record := range records {
			if key := record.Labels[labelTarget]; err == nil && !marked[key] {
				marked[key] = true
				err = r.mark(ctx, &records[i], started, res.Refusals[0].Reason)
			}
		}

		return err
	}))
}
