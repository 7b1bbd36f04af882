package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/driftaudit/driftaudit/internal/printable"
)

func (a *app) newRoot() *cobra.Command {
	// Without a command, the program does what the command release does.
	root := &cobra.Command{
		Use:   "driftaudit",
		Short: "Name what lives only on a Kubernetes cluster",
		Long: `driftaudit names what lives only on a Kubernetes cluster: the env vars, keys, sidecars and objects that
no Helm release or Git repository declares. It prints names, and never values. An audit needs only
the right to list objects.

With flags and no command, driftaudit runs the command release.

The exit code is 0 if the audit is complete, even if it has found drift. It is 3 if a finding matches
--fail-on. It is 1 if something could not be read or sent, or if the command line is wrong.`,
		Example: `  driftaudit release shop -n shop          # what has been changed by hand in one Helm release?
  driftaudit release -A                    # and in the whole cluster?
  driftaudit preview shop ./chart -n shop  # what will this upgrade fail on, delete or wipe out?
  driftaudit gitops -A                     # what has drifted under Flux or Argo CD?`,
	}

	a.auditsReleases(root)
	root.SilenceErrors = true
	root.SilenceUsage = true
	a.addVersionFlag(root)
	root.SetUsageFunc(a.writeUsage)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf(`%w; run "%s --help" or "%s options" to see the flags`, err, cmd.CommandPath(), root.DisplayName())
	})
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)

	if strings.HasPrefix(filepath.Base(a.Name), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl driftaudit"}
	} else if a.Getenv("HELM_PLUGIN_NAME") != "" {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "helm driftaudit"}
	}

	flags := root.PersistentFlags()
	flags.DurationVar(&a.timeout, "timeout", 10*time.Minute, "Stop after this long, and report the audit as refused. 0 means no limit")
	level := flags.String("log-level", "warn", "Log messages of this `LEVEL` and above to standard error: debug, info, warn or error")
	format := flags.String("log-format", "console", "Write the log in this `FORMAT`: console or json")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		line := newCommandLine(cmd)

		if err := a.flagsFromEnv(cmd.Flags()); err != nil {
			return err
		}

		parsed, err := zerolog.ParseLevel(*level)
		if err != nil || *level == "" {
			return fmt.Errorf("--log-level %q is not debug, info, warn or error", *level)
		}

		if *format != "console" && *format != "text" && *format != "json" {
			return fmt.Errorf("--log-format %q is not console or json", *format)
		}

		a.log = a.newLogger(parsed, *format)
		a.warnOfIdleFlags(line)

		return nil
	}

	root.AddCommand(
		a.newRelease(), a.newPreview(), a.newManagers(), a.newGitOps(), a.newPrune(), a.newTrace(), a.newShow(), a.newCompare(),
		a.newExemptions(), a.newRules(), a.newSchema(), a.newOptions(), a.newVersion(), a.newWorker(),
	)

	for _, cmd := range root.Commands() {
		cmd.Args = withUsage(cmd.Args)
	}

	return root
}

// withUsage replaces cobra's error for a wrong number of arguments, which does not say what the arguments are.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check == nil || check(cmd, args) == nil {
			return nil
		}

		return fmt.Errorf("the number of arguments is wrong; the usage is: %s", cmd.UseLine())
	}
}

// connectionFlag marks kubectl's flags, and helmFlag marks Helm's. Neither sort is read from DRIFTAUDIT_ variables.
const (
	connectionFlag = "driftaudit/connection"
	helmFlag       = "driftaudit/helm"
)

// flagsFromEnv sets each of our flags that was not given from DRIFTAUDIT_<FLAG>.
// Commas separate the values of a flag that may be repeated.
func (a *app) flagsFromEnv(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "DRIFTAUDIT_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))

		values := []string{a.Getenv(name)}
		isOurs := f.Annotations[connectionFlag] == nil && f.Annotations[helmFlag] == nil && f.Annotations[cobra.FlagSetByCobraAnnotation] == nil

		if f.Changed || values[0] == "" || !isOurs {
			return
		}

		if f.Value.Type() == "stringArray" {
			values = strings.Split(values[0], ",")
		}

		for _, value := range values {
			if flags.Set(f.Name, value) != nil {
				err = fmt.Errorf("the variable %s does not hold a valid value for --%s; correct it or unset it", name, f.Name)
			}
		}
	})

	return err
}

func (a *app) newLogger(level zerolog.Level, format string) zerolog.Logger {
	out := zerolog.SyncWriter(a.Stderr)
	if format != "json" {
		out = zerolog.ConsoleWriter{Out: out, NoColor: !a.ErrTerminal || a.Getenv("NO_COLOR") != "", TimeFormat: time.TimeOnly}
	}

	return zerolog.New(out).Level(level).With().Timestamp().Logger()
}

// withTimeout applies --timeout.
func (a *app) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if a.timeout == 0 {
		return context.WithCancel(ctx)
	}

	return context.WithTimeout(ctx, a.timeout)
}

// logError logs an error of ours, whose text may hold names.
func (a *app) logError(text string) { a.log.Error().Msg(printable.Line(text)) }
