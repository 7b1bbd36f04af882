package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/cmd/internal/output/saved"
)

func (a *app) newCompare() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare OLD NEW",
		Short: "Compare two reports",
		Long: `Write the later report with its new findings marked, and with notes on what was resolved, what was not
looked at again, which objects changed owner and kept their UID, and which were created again.`,
		Example: "  driftaudit compare before.json after.json --fail-on new",
		Args:    cobra.ExactArgs(2),
	}
	out := a.newOutput(cmd)
	out.knowsNew = true
	_ = errors.Join(cmd.Flags().MarkHidden("baseline"), cmd.Flags().MarkHidden("selector"))

	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if out.filter.Selector != "" {
			return errors.New("a report holds no labels for -l; give it to show, which asks the cluster")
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
