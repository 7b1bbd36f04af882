package cli

import (
	"bufio"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/cmd/internal/output/format"
	"github.com/driftaudit/driftaudit/cmd/internal/output/saved"
	"github.com/driftaudit/driftaudit/internal/config"
	"github.com/driftaudit/driftaudit/internal/printable"
)

func (a *app) newExemptions() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exemptions [FILE]...",
		Short: "Print a configuration file that accepts the findings of a report",
		Long: `Print a configuration file with one exemption for each finding of a saved report or a pod's log. An
audit with --config and that file then reports only new drift.

The exemptions expire, so that someone has to look at each old finding. The exemption of a high finding
also ends when someone edits that object again with the same tool.`,
		Example: "  driftaudit release -A -o json=first-night.json\n  driftaudit exemptions first-night.json > driftaudit.yaml",
	}
	days := cmd.Flags().Int("days", 90, "Let the exemptions expire after this many days")
	cmd.RunE = func(_ *cobra.Command, files []string) error {
		if *days < 1 {
			return errors.New("--days must be at least 1")
		}

		r, err := saved.Load(files, a.Stdin)
		if err != nil {
			return err
		}

		if len(r.Refusals) > 0 || r.Truncated {
			a.log.Warn().Msg("the report is partly refused or cut short, so these exemptions may not cover every finding")
		}

		return writeExemptions(a.Stdout, config.Starter(r.Report, a.Now().AddDate(0, 0, *days)))
	}

	return cmd
}

// writeExemptions encodes one at a time, since there may be tens of thousands.
func writeExemptions(out io.Writer, c *config.Config) error {
	if len(c.Exemptions) == 0 {
		return format.WriteYAML(out, "", c)
	}

	w := bufio.NewWriter(out)
	_, err := w.WriteString("exemptions:\n")

	for i := 0; i < len(c.Exemptions) && err == nil; i++ {
		_, _ = w.WriteString("  # severity: " + printable.Line(string(c.Exemptions[i].Severity)) + "\n") // Flush gives the error.
		err = format.WriteYAML(w, "  ", c.Exemptions[i:i+1])
	}

	return errors.Join(err, w.Flush())
}
