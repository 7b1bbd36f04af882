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
		Short: "Print the rules that tell people, deployers and controllers apart",
		Long: `Print the rules that say whether a field manager is a person's tool, a deployer or a controller. Your own
rules come first, and the first rule that fits decides. You can copy a rule into your configuration file.

Most controllers need no rule, because the cluster itself shows that they are controllers.`,
		Example: "  driftaudit rules --config driftaudit.yaml",
		Args:    cobra.NoArgs,
	}
	configFile := cmd.Flags().String("config", "", "Also print the rules in this configuration `FILE`")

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
