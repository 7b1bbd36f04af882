package cli

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func (a *app) buildVersion() string {
	if a.Version != "" {
		return a.Version
	}

	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}

	return "devel"
}

func (a *app) newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(a.Stdout, "driftaudit", a.buildVersion())
			return err
		},
	}
}

// addVersionFlag replaces cobra's own flag. With cobra's, any command line that holds --version would end in success.
func (a *app) addVersionFlag(root *cobra.Command) {
	asked := root.Flags().BoolP("version", "v", false, "Print the version")
	audit := root.RunE
	root.Flags().Lookup("version").Annotations = map[string][]string{cobra.FlagSetByCobraAnnotation: {"true"}}

	misplaced := errors.New("--version prints driftaudit's own version, so give it alone; for a chart's version, use driftaudit preview")

	root.Args = func(cmd *cobra.Command, args []string) error {
		if *asked && (len(args) > 0 || cmd.Flags().NFlag() > 1) {
			return misplaced
		}

		if cmd.SuggestionsMinimumDistance = 2; len(args) > 0 && len(cmd.SuggestionsFor(args[0])) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %s?", args[0], cmd.SuggestionsFor(args[0])[0])
		}

		if len(args) > 0 {
			const advice = `unknown command %q; to audit a release of that name, run "%s release NAME", or see "%[2]s --help"`
			return fmt.Errorf(advice, args[0], cmd.DisplayName())
		}

		return nil
	}

	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !*asked {
			return audit(cmd, args)
		}

		_, err := fmt.Fprintln(a.Stdout, cmd.DisplayName(), "version", a.buildVersion())

		return err
	}
}
