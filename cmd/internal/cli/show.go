package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/audit"
	"github.com/driftaudit/driftaudit/cmd/internal/output/saved"
	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// shower holds the flags of show.
type shower struct {
	*connection
	out                                *output
	recordNamespace, release, revision string
	all                                bool
	// since is zero without --since.
	since time.Time
}

func (a *app) newShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [FILE]...",
		Short: "Show a saved report, a pod's log or the records, in any format",
		Long: `Show a report that an earlier audit made. A FILE is a report in JSON or YAML, or the log of a pod that ran
an audit. Several files are merged into one report. With no FILE, the report comes from standard input.

With --release or -A, the report comes from the records that an audit with --record has kept in the
cluster. Add --since to see which findings opened and closed over time.`,
		Example: `  kubectl logs job/driftaudit | driftaudit show -n team-pay --severity high -o text
  driftaudit show eu.log us.log -o html=fleet.html
  driftaudit show -A --record-namespace driftaudit
  driftaudit show -A --since 90d --record-namespace driftaudit -o html=quarter.html
  driftaudit show -n shop --release shop --revision 4 --record-namespace driftaudit`,
	}

	s := &shower{connection: a.newConnection(cmd), out: a.newOutput(cmd)}
	s.out.knowsNew = true

	addRecordNamespace(cmd, &s.recordNamespace)
	cmd.Flags().StringVar(&s.release, "release", "", "Read the record of the Helm release of this `NAME`")
	cmd.Flags().StringVar(&s.revision, "revision", "", "Read the record of the revision with this `NUMBER` (default: the newest)")
	cmd.Flags().BoolVarP(&s.all, "all-namespaces", "A", false, "Read the newest record of every target")
	cmd.Flags().Func("since", "Show what opened, changed and closed since this `TIME`, such as 90d, 36h or 2027-01-31",
		s.setSince)

	cmd.RunE = func(cmd *cobra.Command, files []string) error { return s.run(cmd.Context(), files) }

	return cmd
}

func (s *shower) setSince(given string) error {
	now := s.Now()

	if age, err := model.ParseDuration(given); err == nil {
		s.since = now.Add(-time.Duration(age))
	} else if day, err := time.Parse(time.DateOnly, given); err == nil {
		s.since = day
	} else if s.since, err = time.Parse(time.RFC3339, given); err != nil {
		return errors.New("give a duration such as 90d or 36h, or a date such as 2027-01-31 or 2027-01-31T09:30:00Z")
	}

	// The zero time would mean that the flag was not given.
	if s.since = s.since.UTC().Truncate(time.Second); s.since.After(now) || s.since.Unix() < 0 {
		return errors.New("give a time between 1970 and now")
	}

	return nil
}

func (s *shower) run(ctx context.Context, files []string) error {
	if err := errors.Join(s.fromHelm(), s.checkFlags(files), s.out.check()); err != nil {
		return err
	}

	reading, cancel := s.withTimeout(ctx)
	defer cancel()

	r, err := s.read(reading, files)
	if err == nil && s.out.filter.Selector != "" {
		err = s.addLabels(reading, r)
	}

	if err != nil {
		return err
	}

	hadNoBaseline := slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.FirstSeen.IsZero() })
	if flag := s.out.needsBaseline(); flag != "" && s.out.baseline == nil && hadNoBaseline {
		return errors.New(flag + " needs --baseline, since this report was made without one")
	}

	if !r.OutOfDateSince.IsZero() {
		s.log.Warn().Time("since", r.OutOfDateSince).Msg("this record is out of date: a later audit was refused")
	}

	return s.out.rewrite(ctx, r)
}

func (s *shower) checkFlags(files []string) error {
	if s.release == "" && s.namespaceGiven() {
		if len(s.out.filter.Include) > 0 {
			return errors.New("-n and --include-namespace do the same on show; give only one of them")
		}

		s.out.filter.Include = []string{s.namespace()}
	}

	switch {
	case s.release != "" && (len(files) > 0 || s.all), s.release == "" && s.revision != "", s.all && len(files) > 0:
		return errors.New("give show only one of these: files, -A, or --release; --revision needs --release")
	case !s.since.IsZero() && (len(files) > 0 || s.revision != "" || s.out.baselineFile != ""):
		return errors.New("--since reads the history in the records, so it does not go with files, --revision or --baseline")
	case s.recordNamespace != "":
		return object.CheckNamespace(s.recordNamespace)
	}

	return nil
}

func (s *shower) read(ctx context.Context, files []string) (*result.Result, error) {
	if s.release == "" && !s.all && s.since.IsZero() {
		return saved.Load(files, s.Stdin)
	}

	timeout, err := s.timeoutPerRequest()
	if err != nil {
		return nil, err
	}

	recorder, err := s.newRecorder(s.recordNamespace, timeout)
	if err = cmp.Or(object.CheckNamespace(s.namespace()), err); err != nil {
		return nil, err
	}

	if s.release == "" {
		return recorder.ReadAll(ctx, s.since)
	}

	return recorder.Read(ctx, string(request.Release),
		report.Target{Type: report.TargetHelm, Namespace: s.namespace(), Name: s.release}, s.revision, s.since)
}

// addLabels asks the cluster for the labels of a report's targets.
func (s *shower) addLabels(ctx context.Context, r *result.Result) error {
	storage, errStorage := request.StorageOf(s.Getenv("HELM_DRIVER"))
	timeout, errTimeout := s.timeoutPerRequest()

	if err := cmp.Or(errStorage, errTimeout); err != nil {
		return err
	}

	if slices.ContainsFunc(r.Targets, func(t report.Target) bool { return t.Cluster != "" && !result.IsScope(t) }) {
		return errors.New("-l asks one cluster for labels, so it does not go with the reports of several clusters")
	}

	found, err := audit.Execute(ctx, request.Request{
		Command: request.Labels, Namespace: s.namespace(), AllNamespaces: !s.namespaceGiven(), ReleaseStorage: storage, Now: s.Now(), Log: s.log,
		Cluster: request.Cluster{Connect: s.restConfig, Limits: cluster.Limits{Concurrency: cluster.DefaultConcurrency, RequestTimeout: timeout}},
	})
	if err != nil {
		return err
	}

	if len(found.Refusals) > 0 {
		return errors.New("-l needs the labels of the releases, which only the cluster has: " + found.Refusals[0].Advice)
	}

	r.TargetLabels = found.TargetLabels

	return nil
}
