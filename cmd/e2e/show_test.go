package e2e

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/cmd/internal/output/format"
	"github.com/driftaudit/driftaudit/report"
)

func showOf(t *testing.T, input string) *outcome {
	t.Helper()
	return call{args: []string{"show"}, stdin: input}.report(t)
}

func mapLines(log string, f func(string) string) string {
	var b strings.Builder
	for line := range strings.Lines(log) {
		b.WriteString(f(strings.TrimSuffix(line, "\n")) + "\n")
	}
	return b.String()
}

func TestShowReadsWhatWasWritten(t *testing.T) {
	t.Parallel()
	const stamp = "2026-12-25T10:00:00.123456789Z "
	for _, args := range [][]string{demoArgs(), slices.Delete(demoArgs(), 2, 4)} {
		original := reportOf(t, args...)
		log := original.stdout
		asJSON := string(got(json.Marshal(original.Report))(t))
		split := func(wrap func(piece string, last bool) string) string {
			return mapLines(log, func(line string) string {
				var pieces []string
				for ; len(line) > 1000; line = line[1000:] {
					pieces = append(pieces, wrap(line[:1000], false))
				}
				return strings.Join(append(pieces, wrap(line, true)), "\n")
			})
		}
		for form, input := range map[string]string{
			"JSON": asJSON, "unknown fields": `{"addedLater": {"a": 1},` + asJSON[1:],
			"YAML":  call{args: []string{"show", "-o", "yaml"}, stdin: asJSON}.run(t).stdout,
			"a log": `{"level":"warn"}` + "\n" + log, "CRLF and a mark": "\ufeff" + strings.ReplaceAll(log, "\n", "\r\n"),
			"timestamps and prefixes": mapLines(log, func(line string) string { return "[pod/a/driftaudit] " + stamp + line }),
			"the runtime's file": split(func(piece string, last bool) string {
				return stamp + "stdout " + map[bool]string{false: "P ", true: "F "}[last] + piece + "\n" + stamp + "stderr F between"
			}),
			"Docker's file": split(func(piece string, last bool) string {
				return fmt.Sprintf(`{"log":%q,"stream":"stdout"}`, piece+map[bool]string{true: "\n"}[last])
			}),
		} {
			equal(t, form, original.Report, showOf(t, input).Report)
		}
		equal(t, "a log written again", log, showOf(t, log).stdout)
		equal(t, "a verdict that was tampered with", report.Drift,
			showOf(t, strings.ReplaceAll(asJSON, `"verdict":"drift"`, `"verdict":"clean"`)).Verdict)
	}
}

func TestShowRefusesWhatIsNotWhole(t *testing.T) {
	t.Parallel()
	o := reportOf(t, slices.Delete(demoArgs(), 2, 4)...)
	log := o.stdout
	asJSON := string(got(json.Marshal(o.Report))(t))
	payload := strings.Index(log, " audit=")
	o.Findings = nil
	for input, want := range map[string]string{
		"": "no whole report", "starting\ndone\n": "no whole report", "{}": "no whole report", asJSON[:len(asJSON)/2]: "no whole report",
		log[:payload+407]: "cut off", log[:strings.LastIndex(log, "::hosting::")]: "cut off", log[:payload-len("::hosting::")]: "cut off",
		log[strings.LastIndex(log, "::hosting::"):]:                          "cut off",
		strings.Replace(asJSON, `"schemaVersion":1`, `"schemaVersion":2`, 1): "schema version 2",
		string(got(json.Marshal(o.Report))(t)):                               "does not fit its schema|fewer findings",
		"::hosting:: audit=" + strings.Repeat("A", 9<<20):                    "longer than 8 MiB",
	} {
		shown := call{args: []string{"show"}, stdin: input}.run(t)
		if shown.code != exitFailed || shown.stdout != "" ||
			!slices.ContainsFunc(strings.Split(want, "|"), func(part string) bool { return strings.Contains(shown.stderr, part) }) {
			t.Errorf("for %.60q want %q, got exit %d: %s", input, want, shown.code, shown.stderr)
		}
	}
	showOf(t, cli(t, append(demoArgs(), "--expect-revision", "9")...).stdout).wantRefusal(report.ReasonWrongRevision)
	showOf(t, cli(t, "-n", "other", "--from", fixture("dumps", "shop.json")).stdout).wantRefusal(report.ReasonNoRelease)
}

func TestShowMergesAFleet(t *testing.T) {
	t.Parallel()
	run := func(cluster string, args ...string) string {
		return writeTemp(t, cluster,
			cli(t, append(demoArgs(), append(args, "--label", "cluster="+cluster, "--label", "team=a", "-o", "json")...)...).stdout)
	}
	all := writeTemp(t, "c.yaml", "exemptions: [{reason: all}]")
	o := reportOf(t, "show", run("eu"), run("us", "--config", all), run("ap", "-n", "Bad"), run("eu"))
	verdicts := map[string]report.Verdict{}
	for _, target := range o.Targets {
		verdicts[target.ID()] = target.Verdict
	}
	equal(t, "targets", map[string]report.Verdict{
		"helm/shop/shop@eu": report.Drift, "helm/shop/shop@eu#2": report.Drift,
		"helm/shop/shop@us": report.Clean, "cluster//cluster@ap": report.Refused,
	}, verdicts)
	equal(t, "the whole", []any{exitFailed, 14, map[string]string{"team": "a"}}, []any{o.code, o.FindingCount, o.Labels})
}

const hostile = "<img src=x onerror=alert(1)>|[a](http://a)`@all\"\n::hosting:: audit=e30=\n::error::x\x1b[2J]]>"

// synthetic is a saved report with that many findings. The first has hostile names.
func synthetic(t *testing.T, findings int) string {
	r := report.Report{SchemaVersion: 1, Command: "release", Findings: []report.Finding{},
		Coverage: report.Coverage{Kinds: 42, Objects: 1200, ObjectsWithManagedFields: 1187}}
	must(t, r.AuditedAt.UnmarshalText([]byte("2026-12-25T03:17:00Z")))
	for i := range 3 + findings/100 {
		r.Targets = append(r.Targets, report.Target{Type: report.TargetHelm, Namespace: fmt.Sprintf("team-%d", i), Name: "shop", Revision: "4"})
	}
	types := []report.Type{report.FieldLiveOnly, report.FieldChanged, report.FieldLiveOnly, report.ObjectUnmanaged, report.DeadManagerField}
	for i := range findings {
		name := fmt.Sprintf("VARIABLE_%d", i)
		target := r.Targets[i*i%(len(r.Targets)+4)%len(r.Targets)]
		if i == 0 {
			name = hostile
		}
		r.Findings = append(r.Findings, report.Finding{
			Type: types[i%len(types)], Severity: []report.Severity{report.High, report.Medium, report.Medium, report.Low}[i%4], Target: target.ID(),
			Object: report.Object{
				Group: "apps", Kind: "Deployment", Namespace: target.Namespace, Name: "web",
			}, Subject: report.SubjectEnv, Name: name,
			Path: podSpec + "containers[name=app].env[name=" + name + "]", Managers: []report.Manager{
				{Name: map[bool]string{true: name, false: "kubectl-set"}[i == 0], Time: r.AuditedAt},
			},
			OnUpgrade: report.Survives, Advice: "Only on the cluster; declare it in the source, or remove it.",
		})
	}
	return writeTemp(t, "report.json", strings.ReplaceAll(string(got(json.Marshal(r))(t)), "::", `:\u003a`))
}

func TestNamesStayTextInEveryFormat(t *testing.T) {
	t.Parallel()
	file := synthetic(t, 5)
	out := map[string]string{}
	for _, name := range format.Names() {
		out[name] = cli(t, "show", file, "-o", name).stdout
		text := out[name]
		if name == "hosting" {
			text, _, _ = strings.Cut(text, "::hosting:: audit_target=")
		}
		if text == "" || strings.Contains(text, "::hosting::") || strings.Contains(text, "::error::") || strings.Contains(text, "\x1b") {
			t.Errorf("%s lets a name act:\n%s", name, text)
		}
	}
	equal(t, "formats", []string{"hosting", "html", "json", "junit", "markdown", "openreports", "prometheus", "text", "yaml"},
		slices.Sorted(maps.Keys(out)))
	contains(t, out["markdown"], `\<img src=x onerror=alert(1)\>\|\[a\](http:&#8203;//a)`+"\\`@&#8203;all")
	contains(t, out["html"], "&lt;img src=x")

	var fromJSON, fromYAML report.Report
	must(t, json.Unmarshal([]byte(out["json"]), &fromJSON))
	must(t, yaml.Unmarshal([]byte(out["yaml"]), &fromYAML))
	equal(t, "YAML", fromJSON, fromYAML)
	equal(t, "the name", hostile, fromJSON.Findings[0].Name)

	var suites struct {
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Failure *struct{} `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	must(t, xml.Unmarshal([]byte(out["junit"]), &suites))
	var open struct {
		APIVersion string
		Summary    map[string]int
		Results    []struct{ Policy string }
	}
	must(t, json.Unmarshal([]byte(out["openreports"]), &open))
	equal(t, "counts", []any{5, 5, "openreports.io/v1alpha1", 5, 5},
		[]any{suites.Failures, len(suites.Cases), open.APIVersion, open.Summary["fail"], len(open.Results)})
	if n := len(cli(t, "show", synthetic(t, 2000), "-o", "markdown").stdout); n > 65536 {
		t.Errorf("%d bytes of markdown do not fit a comment", n)
	}
}

func TestARefusalShowsInEveryFormat(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"junit": `errors="1"`, "openreports": `"error": 1`, "prometheus": `reason="wrong-revision",target="helm/shop/shop"} 1`,
		"markdown": "driftaudit: refused", "html": "Could not measure", "yaml": "verdict: refused",
	} {
		contains(t, cli(t, append(demoArgs(), "--expect-revision", "9", "-o", name)...).stdout, want)
	}
}

func TestAFileThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	o := reportOf(t, append(demoArgs(), "-o", "html="+filepath.Join(dir, "absent", "a.html"), "-o", "junit="+filepath.Join(dir, "a.xml"))...)
	equal(t, "exit code, report and files", []any{exitFailed, 7, 1}, []any{o.code, o.payloads()[0].FindingCount, len(got(os.ReadDir(dir))(t))})
}
