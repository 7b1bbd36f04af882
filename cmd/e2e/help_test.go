package e2e

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	commands "github.com/driftaudit/driftaudit/cmd/internal/cli"
)

func submatches(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}

	return found
}

func flagsInHelp(help string) []string { return submatches(`(?m)^  (?:-., |    )--([a-z-]+)`, help) }

func commandsInHelp(t *testing.T) []string {
	return submatches(`(?m)^  ([a-z]+)  +[A-Z]`, cli(t, "--help").stdout)
}

// flagsOf lists each flag that a command takes, as the shell's completion offers them.
func flagsOf(t *testing.T, command string) []string {
	var offered strings.Builder

	commands.Run(t.Context(), strings.Fields("__complete "+command+" --"),
		commands.Process{Name: "driftaudit", Stdout: &offered, Stderr: io.Discard, Getenv: func(string) string { return "" }})

	return submatches(`(?m)^--([a-z-]+)`, offered.String())
}

func TestHelpIsShortAndEachFlagIsListedSomewhere(t *testing.T) {
	t.Parallel()

	const most = 30

	shared := flagsInHelp(cli(t, "options").stdout)
	equal(t, "the flags of the bare form", sortedCopy(append(flagsOf(t, "release"), "version")), sortedCopy(flagsOf(t, "")))
	equal(t, "the flags in the program's own help", []string{"help", "version"}, flagsInHelp(cli(t, "--help").stdout))

	for _, command := range commandsInHelp(t) {
		own := flagsInHelp(cli(t, command, "--help").stdout)
		if len(own) > most {
			t.Errorf("the help of %s lists %d flags", command, len(own))
		}

		equal(t, command+": flags that are listed nowhere", nil, slices.DeleteFunc(flagsOf(t, command), func(flag string) bool {
			return slices.Contains(own, flag) || slices.Contains(shared, flag)
		}))
	}
}

func TestReleaseIsTheNameOfTheBareForm(t *testing.T) {
	t.Parallel()

	where := []string{"-n", "team-pay", "--from", fixture("dumps", "estate.json"), "-o", "text"}
	run := func(env map[string]string, line string) *outcome {
		return call{args: append(strings.Fields(line), where...), env: env}.run(t)
	}

	one := run(nil, "--release checkout").stdout
	contains(t, one, "helm/team-pay/checkout")
	lacks(t, one, "ledger")

	for _, line := range []string{"release checkout", "release --release checkout", "release checkout --release checkout"} {
		equal(t, line, one, run(nil, line).stdout)
	}

	equal(t, "beside a variable", one, run(map[string]string{"DRIFTAUDIT_RELEASE": "ledger"}, "release checkout").stdout)
	equal(t, "without a name", run(nil, "").stdout, run(nil, "release").stdout)

	for line, says := range map[string]string{
		"release checkout --release ledger": "two different releases", "release checkout -A": "the name of one release",
		"checkout": "driftaudit release NAME", "--release release": "No Helm release",
	} {
		o := run(nil, line)
		equal(t, line+": exit code", exitFailed, o.code)
		contains(t, o.stderr, says)
	}
}

// The file has each flag in the help of that release, and each command line in its manual.
func TestTheCommandLinesOfTheLastReleaseAreStillTaken(t *testing.T) {
	t.Parallel()

	for line := range strings.Lines(readFile(t, fixture("3948576", "command-lines.txt"))) {
		if o := cli(t, append(strings.Fields(line), "--help")...); o.code != exitMeasured {
			t.Errorf("driftaudit %s%s", line, o.stderr)
		}
	}
}
