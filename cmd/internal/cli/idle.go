package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandLine is the flags of one call, and which of them were typed.
type commandLine struct {
	*pflag.FlagSet
	command string
	typed   []string
}

func newCommandLine(cmd *cobra.Command) commandLine {
	line := commandLine{FlagSet: cmd.Flags(), command: cmd.Name()}
	line.Visit(func(f *pflag.Flag) { line.typed = append(line.typed, f.Name) })

	return line
}

// has reports whether one of the flags was set to something other than its default.
func (l commandLine) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return l.Changed(name) && l.Lookup(name).Value.String() != l.Lookup(name).DefValue
	})
}

func (l commandLine) is(commands ...string) bool { return slices.Contains(commands, l.command) }

// idleness is a reason for which some flags do nothing.
type idleness struct {
	holds      bool
	flags, why string
}

func (l commandLine) idlenesses() []idleness {
	var credentials []string

	l.VisitAll(func(f *pflag.Flag) {
		// --kubeconfig and --context also say which namespace is meant.
		if f.Annotations[connectionFlag] != nil && f.Name != "kubeconfig" && f.Name != "context" {
			credentials = append(credentials, f.Name)
		}
	})

	connection := strings.Join(credentials, " ")
	showsFiles := l.is("show") && !l.has("release", "all-namespaces")
	posts := l.has("post-url", "pushgateway", "notify-url-file")

	return []idleness{
		{l.has("from"), connection + " concurrency qps", "with --from"},
		{showsFiles && !l.has("selector"), connection + " kubeconfig context timeout", "on files"},
		{showsFiles, "record-namespace", "without --release or -A"},
		{l.is("show") && !l.has("selector"), "request-timeout", "on records; use --timeout"},
		{!l.is("show") && !l.has("record"), "record-history record-namespace", "without --record"},
		{!posts && !l.has("record"), "post-timeout delivery-timeout", "when nothing is recorded, posted or pushed"},
		{!l.is("show") && l.has("all-namespaces") && !l.has("filename", "kustomize"),
			"namespace", "with -A; to see fewer namespaces, use --include-namespace"},
		{l.is("compare"), "baseline", "on compare, whose first report is the baseline"},
		{l.Lookup("namespace") == nil, "timeout", "on a command that reads no cluster"},
		{l.is("prune", "trace"), "kinds", "on this command, which lists only the kinds that it needs"},
		{l.is("prune", "trace"), "dead", "on this command, which does not judge field managers"},
		{l.is("trace"), "config baseline fail-on owner-label severity only", "on trace, which has no findings"},
	}
}

// warnOfIdleFlags warns of the typed flags that do nothing. They are not errors, since earlier releases accepted them.
// An environment variable is meant for every command, so it causes no warning.
func (a *app) warnOfIdleFlags(line commandLine) {
	all := line.idlenesses()

	for _, name := range line.typed {
		if i := slices.IndexFunc(all, func(idle idleness) bool {
			return idle.holds && slices.Contains(strings.Fields(idle.flags), name)
		}); i >= 0 {
			a.log.Warn().Msgf("--%s has no effect %s", name, all[i].why)
		}
	}
}
