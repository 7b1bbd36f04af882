package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/config"
	"github.com/driftaudit/driftaudit/internal/output/saved"
)

func (a *app) newExemptions() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exemptions [FILE]...",
		Short: "Write starter exemptions for the findings of a report",
		Long: `Write a configuration file with one narrow exemption for each finding of a report or pod log.
They expire, so that what was there on the first night gets looked at.`,
		Example: "  driftaudit -A -o json=first-night.json\n  driftaudit exemptions first-night.json > driftaudit.yaml",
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
			a.log.Warn().Msg("the report is refused in part or cut short, so these exemptions may not cover everything")
		}
		return writeYAML(a.Stdout, config.Starter(r.Report, a.Now().AddDate(0, 0, *days)))
	}

	return cmd
}
