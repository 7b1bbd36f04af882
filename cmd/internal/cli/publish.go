package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/cmd/internal/output/format"
	"github.com/driftaudit/driftaudit/cmd/internal/output/publish"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// publisher holds the flags that attach a report to deployment records.
type publisher struct {
	*connection
	record                        bool
	recordNamespace               string
	history                       int
	postURL, tokenFile, gateway   string
	terminationLog                string
	attemptTimeout, totalDeadline time.Duration

	recorder *publish.Recorder
}

const (
	terminationLog = "/dev/termination-log"

	defaultAttemptTimeout  = 5 * time.Second
	defaultDeliveryTimeout = 25 * time.Second
)

func (c *connection) newPublisher(cmd *cobra.Command) *publisher {
	p := &publisher{connection: c}
	flags := cmd.Flags()
	flags.BoolVar(&p.record, "record", false, "Keep the report in ConfigMaps, as the next run's baseline. No other flag changes the cluster")
	flags.IntVar(&p.history, "record-history", 10, "Keep the reports of this many revisions of each target")
	addRecordNamespace(cmd, &p.recordNamespace)
	flags.StringVar(&p.postURL, "post-url", "", "Post the JSON report to this `URL`")
	flags.StringVar(&p.tokenFile, "post-token-file", "", "Read the bearer token for --post-url from this `FILE`")
	flags.StringVar(&p.gateway, "pushgateway", "", "Push the metrics to the Pushgateway at this `URL`")
	flags.DurationVar(&p.attemptTimeout, "post-timeout", defaultAttemptTimeout,
		"Give up on one attempt to record, post or push after this long")
	flags.DurationVar(&p.totalDeadline, "delivery-timeout", defaultDeliveryTimeout,
		"Give up on recording, posting, pushing or notifying after this long. Each of the four gets this much time")
	flags.StringVar(&p.terminationLog, "termination-log", terminationLog,
		"Write a short verdict to this `FILE`. The default file is written only if it exists, as in a pod")

	return p
}

func addRecordNamespace(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "record-namespace", "",
		"The `NAMESPACE` of the records (default: the pod's own or, outside a pod, the audited namespace)")
}

func (p *publisher) check(fromDump bool) error {
	var errs []error
	for flag, address := range map[string]string{"--post-url": p.postURL, "--pushgateway": p.gateway} {
		if address != "" {
			errs = append(errs, publish.CheckURL(flag, address))
		}
	}

	if p.recordNamespace != "" {
		errs = append(errs, object.CheckNamespace(p.recordNamespace))
	}

	switch {
	case p.record && fromDump:
		return errors.New("--record needs a connection, so it does not go with --from")
	case p.tokenFile != "" && p.postURL == "":
		return errors.New("--post-token-file needs --post-url")
	case p.history < 1 || p.attemptTimeout <= 0 || p.totalDeadline <= 0:
		return errors.New("--record-history, --post-timeout and --delivery-timeout must be above 0")
	}

	return cmp.Or(errs...)
}

// newRecorder makes the one client that writes. fixed is --record-namespace.
func (c *connection) newRecorder(fixed string, timeout time.Duration) (*publish.Recorder, error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, err
	}
	// A pod that was given a kubeconfig may be looking at a cluster other than its own.
	if own, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace"); err == nil &&
		config.BearerTokenFile != "" && c.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		fixed = cmp.Or(fixed, strings.TrimSpace(string(own)))
	}

	recorder, err := publish.NewRecorder(config, fixed, c.contextNamespace(), timeout)
	if err != nil {
		return nil, err
	}

	var warned sync.Map

	recorder.Now = c.Now
	recorder.Warn = func(message string) {
		if _, again := warned.LoadOrStore(message, true); !again {
			c.log.Warn().Msg(printable.Line(message))
		}
	}

	return recorder, nil
}

// inOwnTime runs one delivery with its own time limit. The delivery outlives the audit's context, so that a run that
// was stopped can still report that.
func inOwnTime(ctx context.Context, limit time.Duration, deliver func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()

	return refusal.Guard(func() error { return deliver(ctx) })
}

// markNew uses the records as the baseline.
func (p *publisher) markNew(ctx context.Context, r *result.Result, releaseStorage object.Kind) (err error) {
	if !p.record {
		return nil
	}

	if p.recorder, err = p.newRecorder(p.recordNamespace, p.attemptTimeout); err != nil {
		return err
	}

	p.recorder.Revisions = p.history
	p.recorder.ReleaseStorage = releaseStorage.Kind

	// The other deliveries wait for this step, and a pod that is being stopped has only half a minute.
	return inOwnTime(ctx, p.totalDeadline/2, func(ctx context.Context) error { return p.recorder.MarkNew(ctx, r) })
}

// deliveryErrors holds the outcome of each delivery.
type deliveryErrors struct{ chat, record, post, push error }

// publish sends the report everywhere at once, so that one slow address does not starve the rest.
func (p *publisher) publish(ctx context.Context, r *result.Result, out *output, scope string, started time.Time) (errs deliveryErrors) {
	var group sync.WaitGroup

	start := func(outcome *error, send func(context.Context) error) {
		group.Go(func() { *outcome = inOwnTime(ctx, p.totalDeadline, send) })
	}

	start(&errs.chat, func(ctx context.Context) error { return out.notify(ctx, r, p.attemptTimeout) })

	if p.recorder != nil {
		start(&errs.record, func(ctx context.Context) error { return p.recorder.Write(ctx, cmp.Or(r.Whole, r), started) })
	}

	if p.postURL != "" {
		start(&errs.post, func(ctx context.Context) error {
			return publish.Post(ctx, p.postURL, p.tokenFile, p.attemptTimeout, r.Report)
		})
	}

	if p.gateway != "" {
		start(&errs.push, func(ctx context.Context) error { return publish.Push(ctx, p.gateway, scope, p.attemptTimeout, r) })
	}

	group.Wait()

	return errs
}

// maxTermination is the most that Kubernetes keeps of a termination message.
const maxTermination = 4096

// terminate leaves the verdict where kubectl describe shows it.
func (p *publisher) terminate(r *result.Result, failures []error) error {
	if _, err := os.Stat(p.terminationLog); p.terminationLog == "" || err != nil && p.terminationLog == terminationLog {
		return nil // We are not running in a pod.
	}

	lines := []string{format.Summary(r.Report)}
	for _, err := range failures {
		if err != nil {
			lines = append(lines, refusal.Of(err).Advice)
		}
	}

	lines = append(lines, format.Refusals(r.Report)...)
	for _, t := range r.Targets {
		if t.Verdict != report.Clean {
			lines = append(lines, format.TargetName(t)+": "+string(t.Verdict))
		}
	}

	message := ""
	for _, line := range lines {
		message += printable.Line(strings.ReplaceAll(line, "\n", " ")) + "\n"
	}

	if len(message) > maxTermination {
		message = strings.ToValidUTF8(message[:maxTermination-len("…\n")], "") + "…\n"
	}
	// The kubelet mounts this one file, so it cannot be replaced.
	if err := os.WriteFile(p.terminationLog, []byte(message), 0o644); err != nil {
		return refusal.File("write", p.terminationLog, err)
	}

	return nil
}
