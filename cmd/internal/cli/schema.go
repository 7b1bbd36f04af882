package cli

import (
	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/cmd/internal/output/format"
)

func (a *app) newSchema() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "schema",
		Short:   "Print the report's JSON Schema",
		Example: "  driftaudit schema > report.schema.json",
		Args:    cobra.NoArgs,
	}
	payload := cmd.Flags().Bool("hosting", false, "Print the schema of the JSON in the ::hosting:: lines, which has more fields")
	cmd.RunE = func(*cobra.Command, []string) error { return format.Schema(a.Stdout, *payload) }

	return cmd
}
