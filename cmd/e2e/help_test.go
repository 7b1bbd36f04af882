package e2e

import (
	"io"
	"path/filepath"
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

func TestNoOutputOverwritesAnInputOrAnotherOutput(t *testing.T) {
	t.Parallel()

	dump := writeTemp(t, "dump.json", readFile(t, fixture("dumps", "estate.json")))
	config := writeTemp(t, "config.yaml", "exemptions: []")
	other := filepath.Join(t.TempDir(), "other")

	for _, flags := range [][]string{
		{"--output=json=" + dump}, {"--plan", config}, {"--output=json=" + filepath.Dir(config) + "/./config.yaml"},
		{"--plan", other, "-o", "json=" + other}, {"--plan", other, "--adopt", other},
	} {
		o := cli(t, append([]string{"release", "checkout", "-n", "team-pay", "--from", dump, "--config", config}, flags...)...)
		equal(t, "exit code", exitFailed, o.code)
		contains(t, o.stderr, "would be overwritten")
	}

	equal(t, "the inputs", []string{readFile(t, fixture("dumps", "estate.json")), "exemptions: []"},
		[]string{readFile(t, dump), readFile(t, config)})

	baseline := writeTemp(t, "report.json", readFile(t, fixture("v1", "report.json")))
	equal(t, "a report in place of its baseline", exitMeasured, cli(t, estateArgs("--baseline", baseline, "-o", "json="+baseline)...).code)
}

func TestAWrongCommandLineSaysWhatIsRight(t *testing.T) {
	t.Parallel()

	for line, says := range map[string]string{
		"relase shop": "did you mean release?", "compare a": "compare OLD NEW", "release helm/shop/shop": "NAME -n NAMESPACE",
		"release shop --plan -A": "looks like a flag", "release shop --chart c -f v.yaml": "--values", "show": "standard input: ",
	} {
		o := cli(t, strings.Fields(line)...)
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
