package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/output/saved"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

func (a *app) newShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [FILE]...",
		Short: "Read saved reports, pod logs or a record, and write them in any format",
		Long: `Read JSON or YAML reports, or pod logs that hold ::hosting:: lines, check them, derive the verdict
again, and write it in any format. Several are merged into one. With no file, read standard input.
With --release, read the record that --record kept.`,
		Example: `  kubectl logs job/driftaudit | driftaudit show -o markdown
  driftaudit show eu.log us.log -o html=fleet.html
  driftaudit show -n shop --release shop --revision 4 --record-namespace driftaudit`,
	}
	c, out := a.newConnection(cmd), a.newOutput(cmd)
	out.knowsNew = true
	var recordNamespace string
	addRecordNamespace(cmd, &recordNamespace)
	release := cmd.Flags().String("release", "", "Read the record of this Helm release")
	revision := cmd.Flags().String("revision", "", "Read the record of this revision (default: the newest record)")
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		err := errors.Join(c.fromHelm(), out.check())

		var r *result.Result
		switch {
		case err != nil:
		case *release != "" && len(files) > 0, *release == "" && *revision != "":
			err = errors.New("give files, or --release with or without --revision")
		case *release != "":
			r, err = c.readRecord(cmd.Context(), recordNamespace, *release, *revision)
		default:
			r, err = saved.Load(files, a.Stdin)
		}

		if err != nil {
			return err
		}

		if slices.Contains(out.gate, "new") && out.baseline == nil && slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.FirstSeen.IsZero() }) {
			return errors.New("--fail-on new needs --baseline, since this report was made without one")
		}

		if !r.OutOfDateSince.IsZero() {
			a.log.Warn().Time("since", r.OutOfDateSince).Msg("this record is out of date: a later audit was refused")
		}
		out.complete(r)

		return out.exit(r, out.write(r))
	}

	return cmd
}

func (c *connection) readRecord(ctx context.Context, recordNamespace, release, revision string) (*result.Result, error) {
	namespace := c.namespace()

	err := object.CheckNamespace(namespace)
	if err == nil && recordNamespace != "" {
		err = object.CheckNamespace(recordNamespace)
	}

	if err != nil {
		return nil, err
	}

	recorder, err := c.newRecorder(recordNamespace, 0)
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()

	return recorder.Read(ctx, "release", report.Target{Type: report.TargetHelm, Namespace: namespace, Name: release}, revision)
}
