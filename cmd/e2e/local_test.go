package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/report"
)

func TestManifestsKustomizationsAndCharts(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		base := writeTemp(t, "base.yaml", "replicas: 3\ngreeting: must-not-print-base")
		values := writeTemp(t, "values.yaml", "\ufeffgreeting: must-not-print-values\r\n")
		s.installShop(helm, "-f", base, "-f", values)
		rendered := s.do(helm, "template", "shop", shopChart, "-f", base, "-f", values)
		dir := writeTree(t, map[string]string{
			"deep/er/all.yml": rendered, "kustomization.yaml": "resources: [deep/er/all.yml]", "README.md": "a: [", ".git/x.yaml": "a: [",
		})
		sources := [][]string{
			{"-f", dir}, {"-f", "-"}, {"-k", dir}, {"--chart", shopChart, "--release", "shop", "--values", base, "--values", values},
		}
		check := func(want ...string) {
			for _, source := range sources {
				c := s.command(append([]string{"-n", s.ns}, source...)...)
				c.stdin = rendered
				equal(t, "target", report.TargetManifests, c.report(t).wantFindings(want...).Targets[0].Type)
			}
		}
		check()
		s.do("kubectl", "set", "env", "deployment/web", "-c", "app", "ADDED=must-not-print")
		s.create("kubectl-create", configMap("stray", "data: {a: b}"))
		check("field-live-only Deployment/web containers[name=app].env[name=ADDED]", "object-unmanaged ConfigMap/stray")
	})
}

func TestManifestsAppliedWithKubectl(t *testing.T) {
	s := newSpace(t)
	file := writeTemp(t, "app.yaml", yamlList(deployment("", ""), secret("s")))
	s.do("kubectl", "apply", "-f", file)
	s.command("-n", s.ns, "-f", file).report(t).wantFindings().wantNotes()

	encrypted := writeTemp(t, "app.yaml", yamlList(deployment("", ""), `apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {key: "ENC[AES256_GCM,data:must-not-print,type:str]", gone: "ENC[AES256_GCM,data:must-not-print,type:str]"}
sops: {mac: "ENC[AES256_GCM,data:must-not-print]", version: 3.9.0}`))
	s.patch("k9s", "Secret/s", "stringData: {key: changed, added: must-not-print}")
	s.command("-n", s.ns, "-f", encrypted).report(t).wantFindings("field-live-only Secret/s data.added", "field-missing Secret/s data.gone")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string { return got(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s))(t) }
	}
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	saved := map[string]func(string) string{
		"CRLF": crlf, "a byte-order mark": func(s string) string { return "\ufeff" + s }, "UTF-16 BE": utf16(unicode.BigEndian),
		"PowerShell": func(s string) string {
			return utf16(unicode.LittleEndian)(crlf(s))
		}, "blank lines": func(s string) string { return "\n\n" + s + "\n\n" },
	}
	dump := readFile(t, fixture("dumps", "shop.json"))
	var list struct{ Items []json.RawMessage }
	must(t, json.Unmarshal([]byte(dump), &list))
	var concatenated, documents string
	for _, item := range list.Items {
		concatenated = concatenated + string(item) + "\n"
		documents = documents + "---\n# a comment\n---\n" + string(got(yaml.JSONToYAML(item))(t))
	}
	manifest := configMap("web", "data:\n  banner.txt: |\n    must-not-print-banner\n  GREETING: é\n")
	forms := map[string][2]string{
		"JSON":      {dump, string(got(yaml.YAMLToJSON([]byte(manifest)))(t))},
		"YAML":      {string(got(yaml.JSONToYAML([]byte(dump)))(t)), manifest},
		"a stream":  {concatenated, `{"apiVersion": "v1", "kind": "List", "items": [` + string(got(yaml.YAMLToJSON([]byte(manifest)))(t)) + "]}"},
		"documents": {documents, "# only a comment\n---\n---\n" + manifest + "---\n"},
	}
	audit := func(dump, manifest, config string) []string {
		return briefs(reportOf(t, "-n", "shop", "--from", writeTemp(t, "dump", dump), "-f",
			writeTemp(t, "m", manifest), "--config", writeTemp(t, "c", config)).Findings)
	}
	const config = "exemptions:\n  - reason: known\n    type: object-unmanaged\n"
	want := []string{"field-changed ConfigMap/web data.GREETING", "field-live-only ConfigMap/web data.FEATURE_CHECKOUT",
		"field-live-only ConfigMap/web data.LOG_LEVEL", "field-live-only ConfigMap/web data.smtp_host"}
	for form, files := range forms {
		equal(t, form, want, audit(files[0], files[1], config))
		for how, save := range saved {
			equal(t, form+" with "+how, want, audit(save(files[0]), save(files[1]), save(config)))
		}
	}
}

func TestBrokenFilesGiveANameAndALine(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		configMap("a", "---\n") + configMap("b", "data: must-not-print: x"): "broken, line 8: not valid YAML",
		configMap("a", "data:\n\tk: must-not-print"):                        "broken, line 5: not valid YAML",
		configMap("a", "data: {k: *must-not-print}"):                        "broken, line 1: not valid YAML",
		"must-not-print: 1": "broken, line 1: not a Kubernetes object",
		"must-not-print":    "broken, line 1: not a Kubernetes object",
		"{\n\"kind\": \"ConfigMap\",\n\"data\": {\n\"k\": \"must-not-print\" \"x\"\n}}": "broken, line 4: not valid JSON",
		configMap("a", "data: {k: must-not-print-\xe9}"):                                "broken is not UTF-8",
	} {
		file := writeTemp(t, "broken", content)
		reportOf(t, "-n", "shop", "--from", fixture("dumps", "shop.json"), "-f", file).wantRefusal(report.ReasonUnreadable, want)
		reportOf(t, "-n", "shop", "--release", "shop", "--from", file).wantRefusal(report.ReasonUnreadable, want)
	}
	dump := readFile(t, fixture("dumps", "shop.json"))
	reportOf(t, "-n", "shop", "--from", writeTemp(t, "cut", dump[:len(dump)/2])).wantRefusal(report.ReasonUnreadable, "cut short")
	reportOf(t, append(demoArgs(), "--from", writeTemp(t, "failed", ""))...).wantRefusal(report.ReasonUnreadable, "failed is empty")
	reportOf(t, "--from", writeTemp(t, "d", strings.Replace(dump, `"generation": 1`, `"generation": "must-not-print"`, 1))).
		wantRefusal(report.ReasonUnreadable, "a time or a type")
	offline := []string{"-n", "shop", "--release", "shop", "--from", fixture("dumps", "shop.json")}
	reportOf(t, append(offline, "-f", writeTemp(t, "empty", "# nothing"))...).wantRefusal(report.ReasonEmptyManifest)
	invalid := "apiVersion: v1\nkind: Secret\nmetadata: {name: web}\ndata: {password: 5, salt: 'must-not-print!'}"
	reportOf(t, append(offline, "-f", writeTemp(t, "m", invalid))...).find("field-changed Secret/web data.salt")
	reportOf(t, append(offline, "-f", "absent.yaml")...).wantRefusal(report.ReasonUnreadable, "absent.yaml: no such file")
	reportOf(t, append(offline, "-k", writeTree(t, map[string]string{"kustomization.yaml": "resources: must-not-print"}))...).
		wantRefusal(report.ReasonUnreadable, "does not build")
	chart := writeTree(t, map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "templates/a.yaml": "\n{{ fail \"must-not-print\" }}",
	})
	reportOf(t, append(offline, "--chart", chart)...).wantRefusal(report.ReasonUnreadable, "c/templates/a.yaml, line 2")
	reportOf(t, append(offline, "--chart", shopChart, "--values", writeTemp(t, "v", "a: 1\nb: must-not-print: x"))...).
		wantRefusal(report.ReasonUnreadable, "v, line 2")
}

func TestTheFirstNight(t *testing.T) {
	t.Parallel()
	baseline := filepath.Join(t.TempDir(), "baseline.json")
	known := writeTemp(t, "known.yaml",
		"exemptions: [{reason: rotated on purpose, kind: secret, name: w*, path: data, manager: kubectl-*, required: true}]")
	o := reportOf(t, append(demoArgs(), "--config", known, "-o", "json="+baseline)...)
	equal(t, "exempted", []any{6, "rotated on purpose"}, []any{o.FindingCount, o.find("exempted Secret/web data.password").Reason})

	equal(t, "nothing new", exitMeasured, cli(t, append(demoArgs(), "--config", known, "--baseline", baseline, "--fail-on", "new")...).code)
	o = reportOf(t, append(demoArgs(), "--baseline", baseline, "--fail-on", "new")...)
	equal(t, "something new", []any{exitMatched, true, false},
		[]any{o.code, o.find("field-changed Secret/web data.password").New, o.Findings[0].New})
	contains(t, cli(t, append(demoArgs(), "--fail-on", "new")...).stderr, "needs --baseline")

	starter := writeTemp(t, "starter.yaml", cli(t, "exemptions", baseline).stdout)
	reportOf(t, append(demoArgs(), "--config", starter)...).wantFindings("field-changed Secret/web data.password")
	o = call{args: append(demoArgs(), "--config", starter), later: 100 * 24 * time.Hour}.report(t)
	equal(t, "after they expire", 7, o.FindingCount)
	o.find("exemption-expired Secret/stripe-hotfix")

	unmatched := writeTemp(t, "c.yaml",
		"exemptions:\n- {reason: all, kind: '*'}\n- {reason: protected, kind: Certificate, name: wildcard-*, required: true}")
	reportOf(t, append(demoArgs(), "--config", unmatched)...).wantFindings("exemption-unmatched Certificate/wildcard-*")
}
