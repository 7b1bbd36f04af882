package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/cmd/internal/output/format"
	"github.com/driftaudit/driftaudit/internal/config"
	"github.com/driftaudit/driftaudit/internal/model/writers"
)

func (a *app) newRules() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rules",
		Short: "Print the rules that say what a field manager is",
		Long: `Print the rules in force, in the form that the configuration file takes: yours first, then the
built-in ones. The first that fits decides. Most controllers need no rule, since the cluster shows what they are.`,
		Example: "  driftaudit rules --config driftaudit.yaml",
		Args:    cobra.NoArgs,
	}
	configFile := cmd.Flags().String("config", "", "File of exemptions, writers and dead managers")

	cmd.RunE = func(*cobra.Command, []string) (err error) {
		settings := &config.Config{}
		if *configFile != "" {
			if settings, err = config.Load(*configFile, a.Stdin); err != nil {
				return err
			}
		}

		return format.WriteYAML(a.Stdout, "", map[string][]writers.Rule{"writers": slices.Concat(settings.Writers, writers.Builtin())})
	}

	return cmd
}
