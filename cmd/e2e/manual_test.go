package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/playground"
	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// A block of the manual that is marked as console holds commands, each after a $, and their output on the playground.

// example is a command of the manual, and the output that the manual shows. A line of three dots stands for any lines.
type example struct{ command, output string }

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// A command goes on in the next line after a backslash or a pipe.
	prompt = regexp.MustCompile(`(?m)^\$ ((?:.*[\\|]\n)*.*)\n`)
	// varying matches what differs from one playground to the next: times, commits, UIDs, and how many Events there are.
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\d( \d\d:\d\dZ)?|(less than a|\d+) minutes?\)|\b[0-9a-f]{40}\b|[0-9a-f-]{36}-\d+\.json|` +
		`Looked at \d+ .* managedFields`)
)

func examplesIn(page string) (examples []example) {
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		outputs := prompt.Split(block[1], -1)[1:]

		for i, command := range prompt.FindAllStringSubmatch(block[1], -1) {
			examples = append(examples, example{command[1], outputs[i]})
		}
	}

	return examples
}

func (e example) shows(output string) bool {
	pattern := regexp.QuoteMeta(varying.ReplaceAllString(e.output, "VARIES"))
	pattern = regexp.MustCompile(`(?m)^\\\.\\\.\\\.\n`).ReplaceAllLiteralString(pattern, `(?:.*\n)*`)

	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString(varying.ReplaceAllString(output, "VARIES"))
}

func TestAnExampleMustShowItsOutput(t *testing.T) {
	e := examplesIn("```console\n$ a \\\n  b\nfirst 2020-01-01\n...\nlast\n```")[0]
	equal(t, "the command", "a \\\n  b", e.command)

	for output, want := range map[string]bool{
		"first 2027-02-03\nlast\n": true, "first 2027-02-03\nmore\nlast\n": true,
		"other 2027-02-03\nlast\n": false, "first 2027-02-03\nlast\nmore\n": false, "": false,
	} {
		equal(t, output, want, e.shows(output))
	}
}

func manualPage(name string) string { return filepath.Join(testcluster.Root(), "docs", name) }

// follow runs the examples of some pages on a new playground, one page after the other.
func follow(t *testing.T, pages ...string) {
	t.Parallel()
	slow(t)

	p := got(playground.Start(got(binary())(t)))(t)
	t.Cleanup(func() { must(t, p.Stop()) })

	const separator = "-- next example --\n"

	for _, page := range pages {
		examples := examplesIn(readFile(t, page))

		// A reader has a terminal, where text is the default. An example may ask for the exit code of the one before.
		script := "export DRIFTAUDIT_OUTPUT=text COLUMNS=100; status=0\n"
		for _, e := range examples {
			script += fmt.Sprintf("printf -- '%s'; (exit $status); %s\nstatus=$?\n", separator, e.command)
		}

		said := string(got(p.Shell("-c", script).CombinedOutput())(t))
		checkNoLeak(t, said)

		for i, output := range strings.Split(said, separator)[1:] {
			if !examples[i].shows(output) {
				t.Errorf("%s shows:\n$ %s\n%s\nThe output is:\n%s", filepath.Base(page), examples[i].command, examples[i].output, output)
			}
		}
	}
}

func TestTheGuideShowsWhatItsCommandsPrint(t *testing.T) {
	guide := manualPage("getting-started.md")
	equal(t, "the guide has examples", true, len(examplesIn(readFile(t, guide))) > 10)
	follow(t, guide)
}

func TestTheOtherPagesShowWhatTheirCommandsPrint(t *testing.T) {
	// The history's examples change the cluster, so they come last.
	last := manualPage("history.md")
	pages := slices.DeleteFunc(got(filepath.Glob(manualPage("*.md")))(t), func(page string) bool {
		return page == last || page == manualPage("getting-started.md")
	})

	follow(t, append(pages, last)...)
}

var (
	link    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
)

func TestEachLinkOfTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()

	for _, page := range append(got(filepath.Glob(manualPage("*.md")))(t), manualPage("../README.md")) {
		for _, m := range link.FindAllStringSubmatch(readFile(t, page), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}

			text, err := os.ReadFile(target)
			hasAnchor := slices.ContainsFunc(heading.FindAllStringSubmatch(string(text), -1), func(h []string) bool {
				return regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.ToLower(strings.ReplaceAll(h[1], " ", "-")), "") == m[2]
			})

			if err != nil || m[2] != "" && !hasAnchor {
				t.Errorf("%s has a link that leads nowhere: %s", filepath.Base(page), m[0])
			}
		}
	}
}
