package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/output/saved"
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
	_ = cmd.Flags().MarkHidden("baseline")
	cmd.RunE = func(_ *cobra.Command, files []string) error {
		earlier, errEarlier := saved.Load(files[:1], a.Stdin)

		later, errLater := saved.Load(files[1:], a.Stdin)
		if err := errors.Join(out.check(), errEarlier, errLater); err != nil {
			return err
		}
		later.CompareWith(earlier)
		out.baseline = nil
		out.complete(later)

		return out.exit(later, out.write(later))
	}

	return cmd
}
