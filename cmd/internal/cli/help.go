package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagGroups are the headings of the help, in order. A flag that is in no group belongs to the command itself, and
// comes first.
var flagGroups = []struct{ title, flags string }{
	{"Judging", "config dead unmanaged baseline fail-on"},
	{"Narrowing the report", "severity only selector include-namespace exclude-namespace"},
	{"Output", "output label owner-label audit-log plan adopt"},
	{"Delivery",
		"record record-history record-namespace post-url post-token-file pushgateway " +
			"notify-url-file post-timeout delivery-timeout termination-log"},
	{"Reading the cluster", "from kinds exclude-kind destination destination-kubeconfig concurrency qps timeout"},
	{"General", "log-level log-format help"},
}

const (
	ownGroup     = "What to look at"
	helmGroup    = "As in helm upgrade"
	kubectlGroup = "As in kubectl"
)

func groupOf(f *pflag.Flag) string {
	switch {
	case f.Annotations[helmFlag] != nil:
		return helmGroup
	case f.Annotations[connectionFlag] != nil:
		return kubectlGroup
	case f.Name == "version":
		return "General"
	}

	for _, group := range flagGroups {
		if slices.Contains(strings.Fields(group.flags), f.Name) {
			return group.title
		}
	}

	return ownGroup
}

// writeUsage is cobra's usage, with the flags in groups.
func (a *app) writeUsage(cmd *cobra.Command) error {
	var text strings.Builder

	fmt.Fprintf(&text, "Usage:\n  %s\n", cmd.UseLine())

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

	titles := []string{ownGroup, helmGroup}
	for _, group := range flagGroups {
		titles = append(titles, group.title)
	}

	for _, title := range append(titles, kubectlGroup) {
		group := pflag.NewFlagSet(title, pflag.ContinueOnError)

		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if groupOf(f) == title {
				group.AddFlag(f)
			}
		})

		if group.HasAvailableFlags() {
			fmt.Fprintf(&text, "\n%s:\n%s", title, group.FlagUsagesWrapped(a.width(false)))
		}
	}

	_, err := io.WriteString(cmd.OutOrStderr(), text.String())

	return err
}
