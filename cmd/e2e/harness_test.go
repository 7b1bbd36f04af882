package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rs/zerolog"

	commands "github.com/driftaudit/driftaudit/cmd/internal/cli"
	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// marker is in every value of every fixture.
const marker = "must-not-print"

// The exit codes, as users are promised them.
const (
	exitMeasured = 0
	exitFailed   = 1
	exitMatched  = 3
)

// slow skips, under -short, a test that needs a server, a browser or a build.
func slow(t *testing.T) {
	t.Helper()

	if testing.Short() {
		t.Skip("-short leaves out what needs a server, a browser or a build")
	}
}

// long leaves a test to make test-slow, which runs the tests whose names start with TestLong.
func long(t *testing.T) {
	t.Helper()

	if !strings.HasPrefix(t.Name(), "TestLong") {
		t.Fatal("make test-slow would not run this test; start its name with TestLong")
	}

	if os.Getenv("DRIFTAUDIT_TEST_FULL") == "" {
		t.Skip("make test-slow runs the long tests")
	}
}

// sample is how many rounds a long test makes: a few under make test, and all under make test-slow.
func sample(few, all int) int {
	if os.Getenv("DRIFTAUDIT_TEST_FULL") != "" {
		return all
	}

	return few
}

// exhaustively is how many rounds a test makes whose full run is too long even for make test-slow.
func exhaustively(usual, all int) int {
	if os.Getenv("DRIFTAUDIT_TEST_FULL") == "exhaustive" {
		return all
	}

	return usual
}

// call is one command line, run in this process.
type call struct {
	args     []string
	env      map[string]string
	stdin    string
	terminal bool
	// later moves the clock on.
	later time.Duration
	// input is standard input, where a string will not do.
	input io.Reader
}

// outcome is what a call did.
type outcome struct {
	t              *testing.T
	code           int
	stdout, stderr string
	report.Report
}

// run runs the call with debug logs. Every command test goes through here, and so is checked for leaks.
func (c call) run(t *testing.T) *outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	process := commands.Process{
		Name: "driftaudit", Stdin: strings.NewReader(c.stdin), Stdout: &stdout, Stderr: zerolog.SyncWriter(&stderr),
		OutTerminal: c.terminal, ErrTerminal: c.terminal,
		Getenv: func(name string) string { return c.env[name] },
		Now:    func() time.Time { return time.Now().Add(c.later) },
	}
	if c.input != nil {
		process.Stdin = c.input
	}

	o := &outcome{t: t, code: commands.Run(t.Context(), append(slices.Clone(c.args), "--log-level=debug"), process)}
	o.stdout = stdout.String()
	o.stderr = stderr.String()
	checkNoLeak(t, o.stdout+o.stderr)
	for i, arg := range c.args {
		if _, file, ok := strings.Cut(arg, "=/"); ok && c.args[max(i-1, 0)] == "-o" {
			data, _ := os.ReadFile("/" + file)
			checkNoLeak(t, string(data))
		}
	}
	return o
}

// report runs the call with the hosting format on standard output, and reads its JSON report.
func (c call) report(t *testing.T) *outcome {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.json")
	c.args = append(slices.Clone(c.args), "-o", "hosting", "-o", "json="+file)
	o := c.run(t)
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatalf("no report: %v\n%s", err, o.stderr)
	}
	must(t, json.Unmarshal(data, &o.Report))
	checkHosting(t, o)
	return o
}

func cli(t *testing.T, args ...string) *outcome {
	t.Helper()
	return call{args: args}.run(t)
}

func reportOf(t *testing.T, args ...string) *outcome {
	t.Helper()
	return call{args: args}.report(t)
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{16,}`)

// leaks reports whether the text holds the marker, plain or under any depth of base64.
func leaks(text string) bool {
	if strings.Contains(text, marker) {
		return true
	}
	for _, run := range base64Run.FindAllString(text, -1) {
		for shift := range 4 {
			// On an error it gives what it decoded so far, which is all that matters.
			if decoded, _ := base64.RawStdEncoding.DecodeString(run[shift:]); leaks(string(decoded)) {
				return true
			}
		}
	}
	return false
}

func checkNoLeak(t *testing.T, text string) {
	t.Helper()
	if leaks(text) {
		t.Errorf("a value was printed, plain or in base64:\n%.1000s", text[max(0, strings.Index(text, marker)-200):])
	}
}

func TestTheLeakCheckSeesThroughBase64(t *testing.T) {
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for _, text := range []string{
		marker, encode(marker), "x" + encode("a"+marker), encode("ab" + marker + "c"), "audit=" + encode(`{"k":"`+encode(marker)+`"}`),
	} {
		if !leaks(text) {
			t.Errorf("%q passes the check", text)
		}
	}
	if leaks(encode("nothing of the kind in here")) {
		t.Error("harmless text fails the check")
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func got[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		must(t, err)
		return v
	}
}

func equal[T any](t *testing.T, what string, want, have T) {
	t.Helper()
	if d := cmp.Diff(want, have, cmpopts.EquateEmpty()); d != "" {
		t.Errorf("%s (-want +got):\n%s", what, d)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()

	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%q is in:\n%.1000s", part, text[max(0, at-300):])
		}
	}
}

const podSpec = "spec.template.spec."

// brief is "type Kind/name path", with the way to the pod spec left out.
func brief(f report.Finding) string {
	path := strings.TrimPrefix(f.Path, podSpec)
	if f.Subject == report.SubjectEnvFrom || strings.HasSuffix(f.Path, "imagePullSecrets") {
		path += " " + f.Name
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s/%s %s", f.Type, f.Object.Kind, f.Object.Name, path))
}

func briefs(findings []report.Finding) []string {
	var list []string
	for _, f := range findings {
		list = append(list, brief(f))
	}
	slices.Sort(list)
	return list
}

func sortedCopy(list []string) []string { return slices.Sorted(slices.Values(list)) }

// wantFindings checks that the run measured, and found exactly these.
func (o *outcome) wantFindings(want ...string) *outcome {
	o.t.Helper()
	equal(o.t, "refusals", nil, o.Refusals)
	equal(o.t, "findings", sortedCopy(want), briefs(o.Findings))
	equal(o.t, "exit code", exitMeasured, o.code)
	equal(o.t, "verdict", map[bool]report.Verdict{true: report.Clean, false: report.Drift}[len(want) == 0], o.Verdict)
	return o
}

func (o *outcome) wantNotes(want ...string) *outcome {
	o.t.Helper()
	equal(o.t, "notes", sortedCopy(want), briefs(o.Notes))
	return o
}

// wantRefusal checks that the whole run was refused, for that reason, in words that hold the parts.
func (o *outcome) wantRefusal(reason report.Reason, parts ...string) *outcome {
	o.t.Helper()
	equal(o.t, "exit code", exitFailed, o.code)
	equal(o.t, "verdict", report.Refused, o.Verdict)
	contains(o.t, o.stdout, append(parts, "::hosting:: audit_refused="+string(reason)+"\n")...)
	if strings.Contains(o.stdout, " audit=") || strings.Contains(o.stdout, "audit_verdict=") {
		o.t.Errorf("a refused run wrote a verdict:\n%s", o.stdout)
	}
	return o
}

// find gives the finding or note with that brief.
func (o *outcome) find(want string) report.Finding {
	o.t.Helper()
	all := slices.Concat(o.Findings, o.Notes)
	i := slices.IndexFunc(all, func(f report.Finding) bool { return brief(f) == want })
	if i < 0 {
		o.t.Fatalf("no %q among:\n%s", want, strings.Join(briefs(all), "\n"))
	}
	return all[i]
}

// of lists the findings of one target.
func (o *outcome) of(target string) []report.Finding {
	return slices.DeleteFunc(slices.Clone(o.Findings), func(f report.Finding) bool { return f.Target != target })
}

func managerNames(f report.Finding) []string {
	var names []string
	for _, m := range f.Managers {
		names = append(names, m.Name)
	}
	return names
}

func fixture(path ...string) string {
	return filepath.Join(append([]string{testcluster.Root(), "fixtures"}, path...)...)
}

// writeTemp saves a file in a folder of its own, and gives its path.
func writeTemp(t testing.TB, name, content string) string {
	t.Helper()
	return filepath.Join(writeTree(t, map[string]string{name: content}), name)
}

func writeTree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	return string(got(os.ReadFile(path))(t))
}

// sharedData is a file of third-party test data, which is not part of the repository.
func sharedData(t *testing.T, path ...string) string {
	t.Helper()
	dir := os.Getenv("DRIFTAUDIT_TEST_DATA")
	if dir == "" {
		t.Skip("DRIFTAUDIT_TEST_DATA does not name the folder of public charts, CRDs and recordings")
	}
	return filepath.Join(append([]string{dir}, path...)...)
}
