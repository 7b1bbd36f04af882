package e2e

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// helpLine matches a flag in a command's help: its letter, its name, and the argument that it must have.
var helpLine = regexp.MustCompile(`(?m)^ +(?:-(\w), )?--([\w-]+)(?: ([\w=,.\[\]"/]+))?  `)

// ownNames are Helm's flags that are listed under another name, or outside "As in helm upgrade". Each has the same meaning.
var ownNames = map[string]string{
	"force": "force-replace", "colour": "color", "help": "help", "namespace": "namespace", "output": "output", "qps": "qps",
	"kubeconfig": "kubeconfig", "kube-context": "context", "kube-token": "token", "kube-apiserver": "server", "kube-as-user": "as",
	"kube-as-group": "as-group", "kube-ca-file": "certificate-authority", "kube-tls-server-name": "tls-server-name",
	"kube-insecure-skip-tls-verify": "kube-insecure-skip-tls-verify",
}

// TestLongEveryFlagHasAnEffectOrIsAnError shows that each listed flag does something.
func TestPreviewTakesEveryFlagOfHelm(t *testing.T) {
	t.Parallel()
	slow(t)

	help := cli(t, "options", "--help").stdout + cli(t, "options").stdout
	_, section, _ := strings.Cut(help, "as in helm upgrade:")

	ours := map[string][]string{}
	for _, m := range helpLine.FindAllStringSubmatch(help, -1) {
		ours[m[2]] = m
	}

	for _, helm := range helms {
		help := got(testcluster.Output(exec.CommandContext(t.Context(), testcluster.Tool(helm), "upgrade", "--help")))(t)
		flags := helpLine.FindAllStringSubmatch(help, -1)
		if len(flags) < 60 {
			t.Fatalf("%s lists only %d flags", helm, len(flags))
		}

		for _, m := range flags {
			letter, name := m[1], m[2]
			needsArgument := m[3] != "" && !strings.Contains(m[3], "[=")

			listed := ours[ownNames[name]]
			if ours[name] != nil && strings.Contains(section, ours[name][0]) {
				listed = ours[name]
			}

			args := []string{"preview", "shop", "--" + name}
			if needsArgument {
				args = append(args, map[bool]string{true: "1", false: "1s"}[name != "timeout"])
			}

			// Without a chart, the command ends as soon as it has read its flags.
			said := cli(t, args...).stderr

			switch {
			case strings.Contains(said, "unknown flag"), strings.Contains(said, "needs an argument"):
				t.Errorf("%s --%s is not taken: %s", helm, name, said)
			case listed == nil && !strings.Contains(said, "--"+name+" makes no difference"):
				t.Errorf("%s --%s is neither Helm's flag, nor taken with a warning: %s", helm, name, said)
			case listed != nil && (letter != "" && listed[1] != letter || (listed[3] != "") != needsArgument):
				t.Errorf("%s has %q, and driftaudit %q", helm, m[0], listed[0])
			}
		}
	}
}

func TestAHelmCommandLineKeepsItsMeaning(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", yamlList(settings, claim))

	next := s.chart(settings)
	line := []string{"shop", next, "-l", "commit=abc", "--burst-limit", "5", "--color", "always", "-o", "table", "--timeout", "20s"}

	o := s.command(slices.Concat([]string{"preview", "-n", s.ns, "--fail-on", "medium"}, line)...).run(t)
	equal(t, "exit code", exitMatched, o.code)
	contains(t, o.stdout, "PersistentVolumeClaim/data", "\x1b[")

	s.upgradeAfter("helm4", "shop", next, "-l", "owner=me").find(fails + "Release/shop")
	s.upgradeAfter("helm4", "shop", next, "-l", "branch=feature/x y").find(fails + "Secret/sh.helm.release.v1.shop.v2 metadata.labels")
	s.do("helm4", append([]string{"upgrade"}, line...)...)
}

func TestValuesAndTemplatesAreThoseOfTheReleasesHelm(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		chart := func(template string) string {
			return writeTree(t, map[string]string{
				"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "values.yaml": "{empty: null, own: a}\n---\n{own: b}",
				"templates/a.yaml": configMap("c", "data:\n  "+template),
			})
		}

		shows := chart(`{values: {{ omit .Values "file" | toJson | quote }}, helm: {{ substr 0 2 .Capabilities.HelmVersion.Version }},
    file: "{{ .Values.file | default "" | b64enc }}", host: "{{ getHostByName "127.0.0.1" }}"}`)
		s.do(helm, "install", "shop", shows)

		const bytes = "\xff\xfe\x00must-not-print"

		twoDocuments := writeTemp(t, "values.yaml", "keep: true\n---\nkeep: false\n")

		for _, flags := range [][]string{
			{"-f", twoDocuments, "--set-file", "file=" + writeTemp(t, "key.der", bytes)}, {"--enable-dns", "--set", "a=b"},
		} {
			ours := s.rendered(append([]string{"shop", shows}, flags...)...)
			s.do(helm, append([]string{"upgrade", "shop", shows}, flags...)...)
			equal(t, strings.Join(flags, " "), s.parse(s.do(helm, "get", "manifest", "shop")), ours)
		}

		equal(t, "whether a note says that a document is left out", helm == "helm3",
			strings.Contains(s.preview("shop", shows, "-f", twoDocuments).stdout, "has a second document"))

		newer := chart(`a: {{ mustToYaml .Values.own }}`)
		refused := len(s.preview("shop", newer).Refusals) > 0
		_, err := s.try(helm, "upgrade", "shop", newer)
		equal(t, "whether mustToYaml is refused", err != nil, refused)

		strict := chart("a: b")
		must(t, os.WriteFile(filepath.Join(strict, "values.schema.json"), []byte(`{"properties": {"empty": {"type": "string"}}}`), 0o600))
		s.upgradeAfter(helm, "shop", strict)
	})
}

// Helm's settings come from the environment, so this runs the program.
func TestPreviewWithHelmsPluginsAndDependencies(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", settings)

	folder := t.TempDir()
	repository := httptest.NewServer(http.FileServer(http.Dir(folder)))
	t.Cleanup(repository.Close)

	home := writeTree(t, map[string]string{
		"plugins/paint/plugin.yaml": "{apiVersion: v1, name: paint, version: 1.0.0, type: postrenderer/v1, runtime: subprocess, " +
			`runtimeConfig: {platformCommand: [{command: sh, args: ["${HELM_PLUGIN_DIR}/run.sh"]}]}}`,
		"plugins/paint/run.sh":    `cat; cat "$HELM_PLUGIN_DIR/more.yaml"`,
		"plugins/paint/more.yaml": yamlList(configMap("painted", "")),

		"part/Chart.yaml": "{apiVersion: v2, name: part, version: 1.2.0}", "part/templates/a.yaml": configMap("fetched", ""),
		"near/Chart.yaml": "{apiVersion: v2, name: near, version: 1.0.0}", "near/templates/a.yaml": configMap("nearby", ""),
		"app/templates/a.yaml": settings,
		"app/Chart.yaml": `{apiVersion: v2, name: app, version: 1.0.0,
			dependencies: [{name: part, version: 1.x, repository: "@ours"}, {name: near, version: 1.0.0, repository: "file://../near"}]}`,
	})
	settingsFlags := []string{
		"--repository-config", filepath.Join(home, "repositories.yaml"), "--repository-cache", filepath.Join(home, "cache"),
	}

	s.do("helm4", "package", filepath.Join(home, "part"), "-d", folder)
	s.do("helm4", "repo", "index", folder, "--url", repository.URL)
	s.do("helm4", append([]string{"repo", "add", "ours", repository.URL}, settingsFlags...)...)

	withPlugins := func(program string, args ...string) *exec.Cmd {
		cmd := s.Command(program, slices.Concat(args, settingsFlags, []string{"-n", s.ns})...)
		cmd.Env = append(cmd.Env, "HELM_PLUGINS="+filepath.Join(home, "plugins"))

		return cmd
	}
	preview := func(args ...string) string {
		return runProgram(t, withPlugins(got(binary())(t), append([]string{"preview", "shop"}, args...)...)).stdout
	}

	app := filepath.Join(home, "app")
	args := []string{app, "--dependency-update", "--post-renderer", "paint"}

	contains(t, preview(app), "lacks its dependency")
	contains(t, preview("ours/part"), "ConfigMap/fetched")
	contains(t, preview("ours/part", "--verify"), "could not be fetched and verified")
	contains(t, preview(filepath.Join(folder, "part-1.2.0.tgz"), "--verify", "--keyring", "absent"), "cannot be verified")
	contains(t, preview("ours/part", "-f", "secrets://must-not-print.yaml"), "--manifests -")
	contains(t, preview(args...), "ConfigMap/fetched", "ConfigMap/nearby", "ConfigMap/painted", "Verdict: clean")
	equal(t, "files in the chart", 2, len(got(os.ReadDir(app))(t)))

	got(testcluster.Output(withPlugins(testcluster.Tool("helm4"), append([]string{"upgrade", "shop"}, args...)...)))(t)
	s.do("kubectl", "get", "configmaps", "fetched", "nearby", "painted")
}

func TestTheManualsHelmfileLineWorks(t *testing.T) {
	s := newSpace(t)

	helmfile := "releases:\n"

	for _, name := range []string{"shop", "blog"} {
		chart := s.chart(configMap(name, ""))
		helmfile += "  - {name: " + name + ", namespace: " + s.ns + ", chart: " + chart + "}\n"
		s.do("helm3", "install", name, chart)
	}

	manual := readFile(t, filepath.Join(testcluster.Root(), "docs", "preview.md"))
	line := regexp.MustCompile(`(?m)^helmfile .*`).FindString(manual)
	line = strings.NewReplacer("helmfile", "helmfile --helm-binary helm3", "driftaudit", got(binary())(t), "-n shop", "-n "+s.ns).Replace(line)

	run := func(line string) string {
		cmd := s.Command("sh", "-c", line)
		cmd.Dir = filepath.Dir(writeTemp(t, "helmfile.yaml", helmfile))

		return runProgram(t, cmd).stdout
	}

	contains(t, run(line), "Verdict: clean")

	all := run(strings.Replace(line, "--selector name=shop", "", 1))
	contains(t, all, "belongs to the release "+s.ns+"/blog")
	equal(t, "whether the advice is to take it over", false, strings.Contains(all, "--take-ownership"))
}

func TestAPreviewNamesThePathsThatChange(t *testing.T) {
	s := newSpace(t)
	version := func(number string) string {
		labels := "labels: {helm.sh/chart: c-" + number + "}"

		return s.templates(yamlList(configMap("c, "+labels, ""), secret("s, "+labels), withReplicas("{{ .Values.replicas | default 1 }}",
			deployment("", "env: [{name: V"+number+"}], {{ if .Values.limits }}resources: {limits: {cpu: 1}}{{ end }}"))))
	}

	s.do("helm3", "install", "shop", version("1"), "--set", "replicas=8,limits=true")

	args := []string{"shop", version("2"), "--reset-values"}
	o := s.preview(args...)
	note := o.find("upgrade-changes Deployment/web")

	const app = podSpec + "containers[name=app]."

	equal(t, "paths", []string{"spec.replicas", app + "env[name=V1]", app + "env[name=V2]", app + "resources.limits.cpu"},
		sortedCopy(note.Paths))
	equal(t, "added", []string{app + "env[name=V2]"}, note.PathsAdded)
	equal(t, "removed", []string{app + "env[name=V1]", app + "resources.limits.cpu"}, note.PathsRemoved)

	for _, format := range []string{"text", "markdown"} {
		shown := s.command(slices.Concat([]string{"preview", "-n", s.ns, "-o", format}, args)...).run(t).stdout
		contains(t, strings.Join(strings.Fields(shown), " "), "changes spec.replicas", "removes spec.template", "Its pods are replaced.",
			"The chart and version labels change on 2 objects.")
		equal(t, "whether "+format+" lists the labels", false, strings.Contains(shown, "helm.sh/chart"))
	}
}

func TestValuesThatOnlyTheReleaseHasAreNamed(t *testing.T) {
	s := newSpace(t)
	chart := func(setting string) string {
		return s.templates(yamlList(configMap("c", "data: {a: "+setting+"}"),
			withReplicas("{{ .Values.replicaCount | default 1 }}", deployment("", ""))))
	}
	values := writeTemp(t, "values.yaml", "same: must-not-print")

	s.do("helm3", "install", "shop", chart("a"), "-f", values)
	s.audit("--chart", chart("a"), "--values", values).wantFindings().wantNotes()
	s.do("helm3", "upgrade", "shop", chart("a"), "--reuse-values", "--set", "replicaCount=8,auth.key=must-not-print")

	o := s.audit("--chart", chart("b"), "--values", values)
	contains(t, o.find(replicas).Advice, "values that these files lack or set differently: auth.key, replicaCount.", "A rebuild")
	contains(t, o.find("field-changed ConfigMap/c data.a").Advice, "The source has changed")
}

func TestASecretInPlaceOfAFileNameIsNotEchoed(t *testing.T) {
	t.Parallel()

	preview := []string{"preview", "shop", shopChart, "-n", "shop", "--from", fixture("dumps", "shop.json")}
	audit := append(demoArgs(), "--baseline", fixture("v1", "report.json"))

	for flag, args := range map[string][]string{
		"--set-file":        append(slices.Clone(preview), "--set-file", "k="+marker),
		"URL or a value":    append(slices.Clone(preview), "-f", "password: "+marker),
		"--notify-url-file": append(slices.Clone(audit), "--notify-url-file", "https://127.0.0.1:1/"+marker),
		"--post-token-file": append(slices.Clone(audit), "--post-url", "http://127.0.0.1:1", "--post-token-file",
			base64.StdEncoding.EncodeToString([]byte(marker))),
	} {
		o := cli(t, args...)
		equal(t, flag+": exit code", exitFailed, o.code)
		contains(t, o.stderr, flag)
	}

	reportOf(t, append(preview, "-f", "absent.yaml")...).wantRefusal(report.ReasonUnreadable, "absent.yaml")
}
