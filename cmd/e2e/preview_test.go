package e2e

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/driftaudit/driftaudit/cmd/internal/output/format"
	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

func (s *space) preview(args ...string) *outcome {
	s.t.Helper()
	return s.command(append([]string{"preview", "-n", s.ns}, args...)...).report(s.t)
}

// objectsWith lists the objects that have a finding of one type.
func (o *outcome) objectsWith(sort report.Type) []string {
	var names []string

	for _, f := range o.Findings {
		if f.Type == sort {
			names = append(names, f.Object.Kind+"/"+f.Object.Name)
		}
	}

	return slices.Compact(sortedCopy(names))
}

// upgradeAfter previews an upgrade, runs it, and checks that it fails exactly if the preview said so.
func (s *space) upgradeAfter(helm string, args ...string) *outcome {
	s.t.Helper()

	o := s.preview(args...)
	_, err := s.try(helm, append([]string{"upgrade"}, args...)...)
	equal(s.t, fmt.Sprintf("the upgrade fails (%v)", err), err != nil, len(o.objectsWith(report.UpgradeFails)) > 0)

	return o
}

const (
	limitNote = "not-compared Release/shop"
	fails     = "upgrade-fails "
)

func TestPreviewOfADriftingRelease(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		version := func(image, env string, more ...string) string {
			return s.chart(yamlList(append(more,
				withReplicas("0", strings.Replace(deployment("", "env: [{name: A, value: a}"+env+"]"), "web:1", image, 1)))...))
		}

		kept := configMap("kept, annotations: {helm.sh/resource-policy: keep}", "")
		s.do(helm, "install", "shop", version("web:1", "", settings, secret("s"), kept))
		s.do("kubectl", "set", "env", "deployment/web", "B=must-not-print", "C=must-not-print")

		bump := s.preview("shop", version("web:2", ", {name: C, value: must-not-print}", settings, secret("s"), kept),
			"--fail-on", "medium", "--wait")
		bump.wantFindings().wantNotes("edit-survives "+env+"[name=B]", "edit-declared "+env+"[name=C]",
			"upgrade-changes Deployment/web", "upgrade-restarts Deployment/web", limitNote)
		contains(t, bump.stdout+bump.stderr, "changes  spec.template.spec.containers[name=app].image", "--wait makes no difference")

		s.patch("k9s", "Deployment/web", inApp("env: [{name: A, $patch: delete}]"))

		comment := s.command("preview", "-n", s.ns, "shop", version("web:2", ""), "-o", "markdown").run(t).stdout
		contains(t, comment, "The upgrade should succeed. It deletes 2 objects and wipes out 1 hand edit.")

		o := s.upgradeAfter(helm, "shop", version("web:2", ""))
		equal(t, "findings", []string{
			"upgrade-deletes ConfigMap/c", "upgrade-deletes Secret/s high", "upgrade-reverts " + env + "[name=A] reverted",
		}, outlines(o.Findings))
		equal(t, "the ConfigMap's severity", report.Low, o.find("upgrade-deletes ConfigMap/c").Severity)
		o.find("kept ConfigMap/kept")
	})
}

func TestWhatMakesAnUpgradeFail(t *testing.T) {
	t.Parallel()

	editing := func(patches ...string) func(*space) {
		return func(s *space) {
			for _, patch := range patches {
				s.patch("k9s", "ConfigMap/c", patch)
			}
		}
	}

	changed := configMap("c", "data: {a: new}")
	undone := editing("data: {a: other}", "data: {a: must-not-print}")
	stray := func(s *space) { s.create("kubectl-create", secret("s")) }
	hook := configMap("hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-failed}", "")

	for name, c := range map[string]struct {
		first, next string
		then        func(*space)
		flags       []string
		// want is what fails under each Helm, or "-" where a flag is not that Helm's.
		want [2]string
	}{
		"an edit that was undone":    {next: changed, then: undone, want: [2]string{"", "ConfigMap/c data.a"}},
		"unless the apply is forced": {next: changed, then: undone, flags: []string{"--force-conflicts"}, want: [2]string{"-", ""}},
		"or made on the client":      {next: changed, then: undone, flags: []string{"--server-side=false"}, want: [2]string{"-", ""}},
		"replacing on the server":    {flags: []string{"--force"}, want: [2]string{"", "Release/shop"}},
		"forcing on the client":      {flags: []string{"--force-conflicts", "--server-side=false"}, want: [2]string{"-", "Release/shop"}},
		"an object that is there":    {next: withSecret, then: stray, want: [2]string{"Secret/s", "Secret/s"}},
		"unless it is taken over":    {next: withSecret, then: stray, flags: []string{"--take-ownership"}},
		"a kind that is not served": {
			next: "{apiVersion: example.org/v1, kind: Gone, metadata: {name: g}}", want: [2]string{"Gone/g apiVersion", "Gone/g apiVersion"},
		},
		"a version that is not": {next: "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: p}}",
			want: [2]string{"PodDisruptionBudget/p apiVersion", "PodDisruptionBudget/p apiVersion"}},
		"a number for text": {next: configMap("c", "data: {a: 1}"), want: [2]string{"ConfigMap/c data", "ConfigMap/c data"}},
		"a misspelt field":  {next: configMap("c", "date: {a: b}"), want: [2]string{"", "ConfigMap/c date"}},
		"a frozen ConfigMap": {
			next: changed, then: editing("immutable: true"), want: [2]string{"ConfigMap/c data.a", "ConfigMap/c data.a"},
		},
		"a hook that is still there": {first: yamlList(settings, hook), want: [2]string{"ConfigMap/hook", ""}},
		"unless no hooks run":        {first: yamlList(settings, hook), flags: []string{"--no-hooks"}},
		"a mount that loses a volume": {
			first: withReplicas("0", deployment("volumes: [{name: v, emptyDir: {}}]", "")), next: withReplicas("0", deployment("", "")),
			then: func(s *space) { s.patch("k9s", "Deployment/web", inApp("volumeMounts: [{name: v, mountPath: /v}]")) },
			want: [2]string{"Deployment/web containers[name=app].volumeMounts[mountPath=/v]",
				"Deployment/web containers[name=app].volumeMounts[mountPath=/v]"},
		},
		"a pending release": {then: leavePending, want: [2]string{"Release/shop", "Release/shop"}},
	} {
		for i, helm := range helms {
			if c.want[i] == "-" {
				continue
			}

			t.Run(name+"/"+helm, func(t *testing.T) {
				s := newSpace(t)
				s.deploy(helm, cmp.Or(c.first, settings))

				if c.then != nil {
					c.then(s)
				}

				o := s.upgradeAfter(helm, append([]string{"shop", s.chart(cmp.Or(c.next, c.first, settings))}, c.flags...)...)
				failures := slices.DeleteFunc(briefs(o.Findings), func(line string) bool { return !strings.HasPrefix(line, fails) })
				equal(t, "what fails", c.want[i], strings.TrimPrefix(strings.Join(failures, "; "), fails))
			})
		}
	}
}

// leavePending kills an upgrade while it waits.
func leavePending(s *space) {
	upgrade := got(s.Spawn(s.Command(testcluster.Tool("helm3"), "upgrade", "shop",
		s.chart(yamlList(settings, stuckPod)), "-n", s.ns, "--wait")))(s.t)
	s.await("Pod/stuck")
	upgrade.Stop()
}

func TestPreviewOfAnInstallAndOfAMoveToServerSide(t *testing.T) {
	s := newSpace(t)
	s.preview("shop", s.chart(settings)).wantRefusal(report.ReasonNoRelease)

	s.create("kubectl-create", secret("s"))
	s.upgradeAfter("helm3", "shop", s.chart(withSecret), "--install").wantFindings(fails + "Secret/s")
	s.upgradeAfter("helm3", "shop", s.chart(twoKeys), "--install").wantFindings().wantNotes("upgrade-changes ConfigMap/c", limitNote)

	// Helm's own fields are no conflict, and those of others are.
	s.patch("k9s", "ConfigMap/c", "data: {b: other}")
	s.upgradeAfter("helm4", "shop", s.chart(configMap("c", "data: {a: new, b: new}")), "--server-side=true").
		wantFindings(fails + "ConfigMap/c data.b")
}

// umbrella is a chart with conditions, aliases and global values, in one version.
func umbrella(t *testing.T, version, colour string) string {
	return writeTree(t, map[string]string{
		"Chart.yaml": `{apiVersion: v2, name: umbrella, version: ` + version + `, dependencies: [{name: part, version: 1.0.0, alias: first},
			{name: part, version: 1.0.0, alias: second, condition: second.enabled},
				{name: part, version: 1.0.0, alias: third, condition: third.enabled}]}`,
		"values.yaml":             "{global: {colour: " + colour + "}, second: {enabled: false, size: 2}, third: {enabled: false}}",
		"values.schema.json":      `{"properties": {"count": {"type": "integer"}}}`,
		"templates/all.yaml":      configMap("all", `data: {values: {{ toJson .Values | quote }}}`),
		"charts/part/Chart.yaml":  "{apiVersion: v2, name: part, version: 1.0.0}",
		"charts/part/values.yaml": "{size: 1, own: must-not-print}",
		"charts/part/templates/a.yaml": configMap(`"{{ .Chart.Name }}"`,
			`data: {says: "{{ .Values.global.colour }} {{ .Values.size }} {{ .Values.own }}"}`),
	})
}

// rendered gives the objects of a preview's rendering, which a post-renderer copies.
func (s *space) rendered(args ...string) []*testcluster.Object {
	s.t.Helper()

	file := filepath.Join(s.t.TempDir(), "rendered.yaml")
	equal(s.t, "refusals", nil, s.preview(append(args, "--post-renderer", "tee", "--post-renderer-args", file)...).Refusals)

	return s.parse(readFile(s.t, file))
}

func TestPreviewRendersAsHelmDoes(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		old := umbrella(t, "1.0.0", "red")
		next := umbrella(t, "2.0.0", "blue")
		file := writeTemp(t, "values.yaml", "{second: {enabled: true}, first: {own: null}, list: [a, b]}")
		flags := []string{"-f", file, "--set", "first.size=3,list[1]=c", "--set-string", "text=1", "--set-json", `json={"a":[1]}`,
			"--set-file", "file=" + file, "--set-literal", "literal=a,b"}

		equal(t, "as helm template", s.parse(s.do(helm, append([]string{"template", "shop", next}, flags...)...)),
			s.rendered(append([]string{"shop", next, "--install"}, flags...)...))

		for _, flags := range [][]string{
			nil, {"--set", "a=b"}, {"--reuse-values", "--set", "a=b"}, {"--reset-then-reuse-values", "--set", "a=b"}, {"--reset-values"},
		} {
			s.do(helm, "upgrade", "--install", "shop", old, "--reset-values", "--set", "second.enabled=true,mine=must-not-print")
			ours := s.rendered(append([]string{"shop", next}, flags...)...)

			s.do(helm, append([]string{"upgrade", "shop", next}, flags...)...)
			equal(t, fmt.Sprint("with ", flags), s.parse(s.do(helm, "get", "manifest", "shop")), ours)
		}

		s.upgradeAfter(helm, "shop", next, "--set", "count=must-not-print").wantFindings(fails + "Release/shop")
	})
}

// clusterChart renders what it can learn of the cluster and the release.
func clusterChart(t *testing.T) string {
	return writeTree(t, map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
		"templates/a.yaml": configMap("c", `data:
  version: "{{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.KubeVersion.Minor }}"
  apis: "{{ range list "autoscaling/v2" "authorization.k8s.io/v1/SubjectAccessReview" "apps/v1/Scale" "apps/v1beta1" -}}
    {{ $.Capabilities.APIVersions.Has . }} {{ end }}"
  release: "{{ .Release.Revision }} {{ .Release.IsUpgrade }}"
  found: {{ (lookup "v1" "Secret" .Release.Namespace "s").data.key | quote }}
  absent: "{{ lookup "v1" "Secret" .Release.Namespace "absent" | len }}"
  listed: "{{ range (lookup "v1" "Service" .Release.Namespace "").items }}{{ .kind }} {{ .metadata.name }}{{ end }}"
  whole: {{ lookup "v1" "Secret" .Release.Namespace "s" | toJson | sha256sum }}
  listMetadata: "{{ (lookup "v1" "Service" .Release.Namespace "").metadata.resourceVersion | empty }}"
  nowhere: "{{ lookup "v1" "Secret" "must-not-print-Namespace" "s" | len }}"
  setting: {{ .Values.setting | default "a" }}`),
	})
}

func TestAChartSeesTheCluster(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		chart := clusterChart(t)
		s.create("kubectl-create", yamlList(secret("s"), service("{ports: [{port: 80}]}")))
		s.do(helm, "install", "shop", chart)

		ours := s.rendered("shop", chart)
		s.do(helm, "upgrade", "shop", chart)
		equal(t, "the rendering", s.parse(s.do(helm, "get", "manifest", "shop")), ours)

		s.audit("--chart", chart, "--unmanaged", "used").wantFindings()
		s.patch("k9s", "ConfigMap/c", "data: {release: other}")
		s.audit("--chart", chart, "--unmanaged", "used").wantFindings("field-changed ConfigMap/c data.release")

		narrow := s.user(`[{apiGroups: [""], resources: [secrets, configmaps], verbs: [list]}]`)
		reportOf(t, "preview", "-n", s.ns, "shop", chart, "--kubeconfig", narrow).wantRefusal(report.ReasonForbidden, "services")
	})
}

func TestALookupOfARandomNameTakesFewRequests(t *testing.T) {
	s := newSpace(t)
	chart := writeTree(t, map[string]string{
		"Chart.yaml":       "{apiVersion: v2, name: c, version: 1.0.0}",
		"templates/a.yaml": configMap("c", `data: {found: "{{ lookup "v1" "Service" .Release.Namespace (randAlpha 5) | len }}"}`),
	})
	s.do("helm3", "install", "shop", chart)

	kubeconfig, take := s.watch()

	for _, args := range [][]string{{"preview", "shop", chart}, {"--release", "shop", "--chart", chart}} {
		reportOf(t, append(args, "-n", s.ns, "--kubeconfig", kubeconfig)...).wantFindings()

		lookups := slices.DeleteFunc(take(), func(r *http.Request) bool { return !strings.HasSuffix(r.URL.Path, "/services") })
		if len(lookups) > 6 {
			t.Errorf("%v made %d requests for Services", args, len(lookups))
		}
	}
}

func TestAChangeInTheSourceIsNotBlamedOnTheCluster(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.deploy(helm, configMap("c", "data: {changed: a, dropped: a, edited: a}"))
		s.patch("k9s", "ConfigMap/c", "data: {edited: must-not-print}")

		next := yamlList(configMap("c", "data: {changed: b, added: a, edited: a}"), secret("s"))

		for _, source := range [][]string{{"-f", writeTemp(t, "m.yaml", next)}, {"--release", "shop", "--chart", s.chart(next)}} {
			o := s.command(append([]string{"-n", s.ns}, source...)...).report(t)
			equal(t, "findings", 5, len(o.Findings))

			for _, f := range o.Findings {
				equal(t, brief(f)+" points to preview", f.Name != "edited", strings.Contains(f.Advice, "driftaudit preview"))
			}
		}

		c := s.command("preview", "shop", "-n", s.ns, "--manifests", "-")
		c.stdin = next
		equal(t, "--manifests", briefs(s.preview("shop", s.chart(next)).Findings), briefs(c.report(t).Findings))
		equal(t, "it has a finding", 1, len(c.report(t).Findings))
	})
}

// Helm's settings come from the environment, so this runs the program.
func TestPreviewFetchesFromARepositoryAndARegistry(t *testing.T) {
	s := newSpace(t)
	s.do("helm3", "install", "shop", umbrella(t, "1.0.0", "red"))

	folder := t.TempDir()
	helmHome := t.TempDir()
	repository := httptest.NewServer(http.FileServer(http.Dir(folder)))
	oci := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))

	t.Cleanup(repository.Close)
	t.Cleanup(oci.Close)

	atHome := func(program string, args ...string) *exec.Cmd {
		cmd := s.Command(program, args...)
		cmd.Env = append(cmd.Env, "HOME="+helmHome)

		return cmd
	}

	helm := func(args ...string) { got(testcluster.Output(atHome(testcluster.Tool("helm3"), args...)))(t) }
	reference := "oci://" + oci.Listener.Addr().String() + "/charts"

	for version, colour := range map[string]string{"1.0.0": "red", "2.0.0": "blue"} {
		helm("package", umbrella(t, version, colour), "-d", folder)
		helm("push", filepath.Join(folder, "umbrella-"+version+".tgz"), reference, "--plain-http")
	}

	helm("repo", "index", folder, "--url", repository.URL)
	helm("repo", "add", "ours", repository.URL)

	plugin := filepath.Join(helmHome, ".local", "share", "helm", "plugins", "paint")
	must(t, os.MkdirAll(plugin, 0o750))
	must(t, os.WriteFile(filepath.Join(plugin, "plugin.yaml"),
		[]byte("{name: paint, type: postrenderer/v1, runtimeConfig: {platformCommand: [{command: sed, args: [s/red/green/]}]}}"), 0o600))

	preview := func(args ...string) *outcome {
		return runProgram(t,
			atHome(got(binary())(t), append([]string{"preview", "shop", "-n", s.ns, "--kubeconfig", s.listerKubeconfig}, args...)...))
	}

	for _, chart := range [][]string{{"ours/umbrella"}, {"umbrella", "--repo", repository.URL}, {reference + "/umbrella", "--plain-http"}} {
		contains(t, preview(chart...).stdout, "What the new source changes", "Verdict: clean")

		if said := preview(append(chart, "--version", "1.x")...).stdout; strings.Contains(said, "What the new source") ||
			!strings.Contains(said, "Verdict: clean") {
			t.Errorf("%v is not the deployed version:\n%s", chart, said)
		}

		contains(t, preview(append(chart, "--version", "3.0.0")...).stdout, "could not be fetched")
	}

	contains(t, preview(filepath.Join(folder, "umbrella-1.0.0.tgz"), "--post-renderer", "paint").stdout, "changes  data")
	contains(t, preview("http://bot:must-not-print@"+repository.Listener.Addr().String()+"/absent.tgz").stdout, "could not be fetched")
}

func TestPreviewFromADumpInEveryFormat(t *testing.T) {
	t.Parallel()

	args := []string{"preview", "shop", shopChart, "-n", "shop", "--from", fixture("dumps", "shop.json"),
		"--from", fixture("dumps", "shop-cluster.json"), "--set", "replicas=5"}
	reportOf(t, args...).wantFindings(fails+"Deployment/web containers[name=app].env[name=REGION].value",
		"upgrade-reverts Secret/web data.password")

	for _, name := range format.Names() {
		if o := cli(t, append(args, "-o", name)...); o.code != exitMeasured || !strings.Contains(o.stdout, "upgrade-fails") {
			t.Errorf("%s: exit %d:\n%s", name, o.code, o.stdout)
		}
	}
}
