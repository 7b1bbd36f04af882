package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A command's help lists the flags that are its own, and a few that people need every day. The command options lists the rest.

// everydayFlags are shared by the commands, and still stand in the help of each.
const everydayFlags = "namespace output fail-on baseline severity config from help"

// everydayHelmFlags are the flags of helm upgrade that the help of preview lists.
const everydayHelmFlags = "values set version install reuse-values reset-then-reuse-values server-side force-conflicts take-ownership"

// flagGroup is a heading of the help, and the flags under it.
type flagGroup struct {
	title string
	has   func(*pflag.Flag) bool
}

func named(names string) func(*pflag.Flag) bool {
	return func(f *pflag.Flag) bool { return slices.Contains(strings.Fields(names), f.Name) }
}

func annotated(key string) func(*pflag.Flag) bool {
	return func(f *pflag.Flag) bool { return f.Annotations[key] != nil }
}

// sharedGroups are the headings of the command options. A flag stands under the first heading that has it.
var sharedGroups = []flagGroup{
	{"Writing the report", named("output fail-on baseline label notify-url-file")},
	{"Narrowing the report", named("severity only selector include-namespace exclude-namespace")},
	{"Judging what an audit finds", named("config dead owner-label audit-log")},
	{"Keeping and sending an audit's report", named("record record-history record-namespace post-url post-token-file pushgateway " +
		"post-timeout delivery-timeout termination-log")},
	{"Reading the cluster", named("namespace from kinds exclude-kind skip-release destination-kubeconfig concurrency qps timeout")},
	{"Logging", named("log-level log-format")},
	{"Connecting, as in kubectl", annotated(connectionFlag)},
}

func isShared(f *pflag.Flag) bool {
	return slices.ContainsFunc(sharedGroups, func(group flagGroup) bool { return group.has(f) })
}

// ownGroups are the headings of a command's help.
var ownGroups = []flagGroup{
	{"Flags", func(f *pflag.Flag) bool { return !isShared(f) && f.Annotations[helmFlag] == nil && f.Name != "help" }},
	{"As in helm upgrade", func(f *pflag.Flag) bool { return f.Annotations[helmFlag] != nil && named(everydayHelmFlags)(f) }},
	{"Common flags", named(everydayFlags)},
}

// flagLines lists some flags under their headings.
func (a *app) flagLines(flags *pflag.FlagSet, groups ...flagGroup) string {
	var text strings.Builder

	listed := map[string]bool{}

	for _, group := range groups {
		members := pflag.NewFlagSet(group.title, pflag.ContinueOnError)

		flags.VisitAll(func(f *pflag.Flag) {
			if group.has(f) && !listed[f.Name] {
				listed[f.Name] = true
				members.AddFlag(f)
			}
		})

		if members.HasAvailableFlags() {
			fmt.Fprintf(&text, "\n%s:\n%s", group.title, members.FlagUsagesWrapped(a.width(false)))
		}
	}

	return text.String()
}

// writeUsage takes the place of cobra's usage, which would list every flag.
func (a *app) writeUsage(cmd *cobra.Command) error {
	var text strings.Builder

	program := cmd.Root().DisplayName()

	if cmd.HasParent() {
		fmt.Fprintf(&text, "Usage:\n  %s\n", cmd.UseLine())
	} else {
		fmt.Fprintf(&text, "Usage:\n  %s COMMAND [flags]\n", program)
	}

	if cmd.HasExample() {
		fmt.Fprintf(&text, "\nExamples:\n%s\n", cmd.Example)
	}

	if cmd.HasAvailableSubCommands() {
		text.WriteString("\nCommands:\n")
	}

	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(&text, "  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
		}
	}

	if cmd.HasParent() {
		text.WriteString(a.flagLines(cmd.Flags(), ownGroups...))
	} else {
		text.WriteString(a.flagLines(cmd.Flags(), flagGroup{"Flags", named("help version")}))
		fmt.Fprintf(&text, "\nRun \"%s COMMAND --help\" for a command's own flags.", program)
	}

	if cmd.Flags().Lookup("output") != nil {
		fmt.Fprintf(&text, "\nRun \"%s options\" for the flags that the commands share.\n", program)
	}

	_, err := io.WriteString(cmd.OutOrStderr(), text.String())

	return err
}

func (a *app) newOptions() *cobra.Command {
	const introduction = `The commands that audit a cluster share these flags. show takes those that are about the report and
the connection, and compare takes those that are about the report.

A flag can also be set in the environment. For example, DRIFTAUDIT_FAIL_ON=high means --fail-on high.
That does not work for the flags of kubectl and Helm.
`

	return &cobra.Command{
		Use:   "options",
		Short: "List the flags that the commands share",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			shared := cmd.Root().Flags()
			shared.AddFlagSet(cmd.Root().PersistentFlags())

			// preview gives kubectl's flag another name where Helm has a flag of the same name.
			ofHelm := func(f *pflag.Flag) bool { return f.Annotations[helmFlag] != nil || strings.HasPrefix(f.Name, "kube-") }

			_, err := fmt.Fprint(a.Stdout, introduction, a.flagLines(shared, sharedGroups...),
				a.flagLines(a.newPreview().Flags(), flagGroup{"Only for preview, where they replace a flag of the same name, as in helm " +
					"upgrade", ofHelm}))

			return err
		},
	}
}
