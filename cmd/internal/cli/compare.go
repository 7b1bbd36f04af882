package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/cmd/internal/output/saved"
)

func (a *app) newCompare() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare OLD NEW",
		Short: "Compare two saved reports",
		Long: `Say what has changed between two saved reports. The output is the later report, with its new findings
marked. Notes name the findings that were resolved, and those that the later audit could not check.

Notes also name each object that has moved to another release or GitOps target. They say whether the
object was deleted on the way.`,
		Example: "  driftaudit compare before.json after.json --fail-on new",
		Args:    cobra.ExactArgs(2),
	}
	out := a.newOutput(cmd)
	out.knowsNew = true
	_ = errors.Join(cmd.Flags().MarkHidden("baseline"), cmd.Flags().MarkHidden("selector"))

	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if out.filter.Selector != "" {
			return errors.New("compare cannot use -l, because a report holds no labels; driftaudit show -l asks the cluster for them")
		}

		earlier, errEarlier := saved.Load(files[:1], a.Stdin)
		later, errLater := saved.Load(files[1:], a.Stdin)

		if err := errors.Join(out.check(), errEarlier, errLater); err != nil {
			return err
		}

		later.CompareWith(earlier)
		out.baseline = nil

		return out.rewrite(cmd.Context(), later)
	}

	return cmd
}
