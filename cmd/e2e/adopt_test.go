package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// usualEdits are those that people make to a workload, as a patch. CONTAINER and IMAGE are filled in.
const usualEdits = `spec:
  replicas: 3
  template:
    metadata: {annotations: {example.com/note: must-not-print}}
    spec:
      nodeSelector: {zone: must-not-print}
      tolerations: [{key: must-not-print, operator: Exists}]
      containers: [{name: CONTAINER, image: "IMAGE", env: [{name: ADDED, value: must-not-print}], resources: {limits: {memory: 999Mi}}}]`

func (s *space) makeUsualEdits(workload *testcluster.Object) {
	var w appsv1.Deployment
	must(s.t, runtime.DefaultUnstructuredConverter.FromUnstructured(workload.Object, &w))

	c := w.Spec.Template.Spec.Containers[0]
	image := regexp.MustCompile(`(:[^/]*)?$`).ReplaceAllString(c.Image, ":9.9.9")

	patch := strings.NewReplacer("CONTAINER", c.Name, "IMAGE", image).Replace(usualEdits)
	if workload.GetKind() == "DaemonSet" {
		patch = strings.Replace(patch, "  replicas: 3\n", "", 1)
	}

	got(s.Patch("kubectl-edit", workload, patch))(s.t)
}

// adoptAndUpgrade runs the script and the upgrade with its values. It gives the audit that wrote the script.
func (s *space) adoptAndUpgrade(helm, chart string, args ...string) *outcome {
	s.t.Helper()

	adopt, o := s.scriptOf(helm, "--adopt", append(args, "--kinds", "standard")...)

	ran := adopt.run()
	adopt.wantCode(ran, 0)

	s.do(helm, "upgrade", "shop", chart, "--reuse-values", "--disable-openapi-validation", "-f", writeTemp(s.t, "adopted.yaml", ran.stdout))

	return o
}

func valuesKeys(o *outcome) []string {
	var keys []string
	for _, f := range o.Findings {
		keys = append(keys, f.ValuesKey)
	}

	return slices.Compact(sortedCopy(keys))
}

// styledChart is a chart of the usual values, whose env and template get more lines.
func styledChart(values, env string) map[string]string {
	return map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: web, version: 0.1.0, appVersion: '1'}",
		"values.yaml": "server:\n  replicas: 1\n  image: {repository: 'example.com:5000/web', tag: ''}\n  resources: {requests: {cpu: 10m}}\n" +
			"  podAnnotations: {}\n  nodeSelector: {os: linux}\n  tolerations: [{key: first, operator: Exists}]\n" + values,
		"templates/secret.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: {{ .Chart.Name }}},
			stringData: {salt: {{ randAlpha 8 }}, password: must-not-print}}`,
		"templates/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Chart.Name }}}
spec:
  replicas: {{ .Values.server.replicas }}
  selector: {matchLabels: {app: {{ .Chart.Name }}}}
  template:
    metadata: {labels: {app: {{ .Chart.Name }}}, annotations: {{ toJson .Values.server.podAnnotations }}}
    spec:
      nodeSelector: {{ toJson .Values.server.nodeSelector }}
      tolerations: {{ toJson .Values.server.tolerations }}
      containers:
        - name: app
          image: "{{ .Values.server.image.repository }}:{{ .Values.server.image.tag | default .Chart.AppVersion }}"
          resources: {{ toJson .Values.server.resources }}
          env:
            - {name: FIXED, value: must-not-print}
` + env,
	}
}

const (
	envAsList = "            {{- range .Values.server.extraEnv }}\n            - {{ toJson . }}\n            {{- end }}\n"
	envAsMap  = "            {{- range $name, $value := .Values.server.env }}\n            - {name: {{ $name }}, " +
		"value: {{ quote $value }}}\n            {{- end }}\n"
)

func keysUnder(prefix string, keys ...string) []string {
	for i := range keys {
		keys[i] = prefix + keys[i]
	}

	return sortedCopy(keys)
}

func TestLongAdoptingTheUsualEdits(t *testing.T) {
	long(t)
	t.Parallel()

	usual := func(prefix, env, replicas string) []string {
		return keysUnder(prefix, env, replicas, "image.tag", "nodeSelector", "podAnnotations", "resources", "tolerations")
	}

	umbrella := map[string]string{
		"Chart.yaml": `{apiVersion: v2, name: all, version: 0.1.0,
			dependencies: [{name: web, version: 0.1.0, alias: front}, {name: web, version: 0.1.0, alias: back}]}`,
		"values.yaml": "back: {server: {extraEnv: [{name: KEPT, value: must-not-print}]}}",
	}
	for name, content := range styledChart("", envAsList) {
		umbrella["charts/web/"+name] = content
	}

	for name, c := range map[string]struct {
		files    map[string]string
		workload string
		keys     []string
	}{
		"helm create": {nil, "shop-web", slices.Delete(usual("", "", "replicaCount"), 0, 1)},
		"env as a list": {
			styledChart("  extraEnv: [{name: KEPT, value: must-not-print}]", envAsList), "web", usual("server.", "extraEnv", "replicas"),
		},
		"env as a map": {styledChart("  env: {KEPT: must-not-print}", envAsMap), "web", usual("server.", "env", "replicas")},
		"an umbrella":  {umbrella, "back", usual("back.server.", "extraEnv", "replicas")},
	} {
		for _, helm := range helms {
			t.Run(name+"/"+helm, func(t *testing.T) {
				s := newSpace(t)
				chart := filepath.Join(t.TempDir(), "web")

				if c.files == nil {
					s.do(helm, "create", chart)
				} else {
					chart = writeTree(t, c.files)
				}

				s.do(helm, "install", "shop", chart)
				s.makeUsualEdits(s.get("Deployment/" + c.workload))

				var args []string

				switch name {
				case "helm create":
					// That chart has no key for variables.
					s.patch("kubectl-edit", "Deployment/"+c.workload, `[{op: remove, path: /spec/template/spec/containers/0/env}]`)
				case "an umbrella":
					_, o := s.scriptOf(helm, "--adopt", "--kinds", "standard")
					contains(t, o.Findings[0].Advice, "--chart")

					args = []string{"--chart", chart}
				}

				spec := func() map[string]any {
					return places("", s.get("Deployment/" + c.workload).Object["spec"], map[string]any{})
				}
				edited := spec()

				o := s.adoptAndUpgrade(helm, chart, args...)
				equal(t, "keys", c.keys, valuesKeys(o))
				contains(t, o.Findings[0].Advice, "through the value `"+o.Findings[0].ValuesKey+"`")

				equal(t, "the workload after the upgrade", edited, spec())
				s.audit("--kinds", "standard").wantFindings()
			})
		}
	}
}

func TestWhatIsNotAdopted(t *testing.T) {
	s := newSpace(t)

	files := styledChart("  extraEnv: {}\n  password: must-not-print\n", envAsList)
	files["templates/secret.yaml"] = `{apiVersion: v1, kind: Secret, metadata: {name: web},
		stringData: {password: {{ .Values.server.password }}}}`
	files["templates/also.yaml"] = configMap("also", "data: {replicas: '{{ .Values.server.replicas }}'}")
	files["values.schema.json"] = `{"properties": {"server": {"properties": {"nodeSelector": {"maxProperties": 1}}}}}`

	chart := writeTree(t, files)
	s.do("helm3", "install", "shop", chart)
	s.patch("k9s", "Secret/web", "stringData: {password: must-not-print-rotated}")
	s.patch("k9s", "Deployment/web", `spec: {replicas: 2, template: {spec: {nodeSelector: {zone: a}, containers: [{name: app, env: [
		{name: FIXED, value: other}, {name: API_TOKEN, value: must-not-print-token},
			{name: ALLOWED, value: exempt}, {name: FINE, value: "1"}]}]}}}`)

	adopt, o := s.scriptOf("helm3", "--adopt", "--config", writeTemp(t, "config.yaml", "exemptions: [{reason: r, entry: ALLOWED}]"))

	for brief, why := range map[string]string{
		"field-changed Secret/web data.password":           "never put in a values file",
		"field-live-only " + env + "[name=API_TOKEN]":      "credential",
		"field-changed " + env + "[name=FIXED].value":      "changes nothing else",
		"field-changed Deployment/web spec.replicas":       "`server.replicas` declares it, but also changes ConfigMap/also data.replicas",
		"field-live-only Deployment/web nodeSelector.zone": "changes nothing else",
	} {
		equal(t, "the key for "+brief, "", o.find(brief).ValuesKey)
		contains(t, o.find(brief).Advice, why)
	}

	ran := adopt.run()
	equal(t, "values", "server:\n  extraEnv:\n    - name: \"FINE\"\n      value: \"1\"\n", ran.stdout)
	equal(t, "edits that are not adopted", 5, strings.Count(ran.stderr, "NOT ADOPTED"))

	_, atRisk, _ := strings.Cut(ran.stderr, "would wipe out these edits")
	equal(t, "the exit code, and the edits at risk", []int{1, 3}, []int{ran.code, strings.Count(atRisk, "\n  ")})
	contains(t, atRisk, "Secret/web data.password", "Deployment/web spec.replicas", "env[name=FIXED].value")

	s.patch("k9s", "Deployment/web", inApp("env: [{name: FINE, value: '2'}]"))

	ran = adopt.run()
	equal(t, "a stale script's values and exit code", []any{"", 1}, []any{ran.stdout, ran.code})
	contains(t, ran.stderr, "it has changed since the audit")
}

func TestAnUnmanagedObjectIsTakenOver(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		chart := s.chart(settings)
		s.do(helm, "install", "shop", chart)
		s.create("kubectl-create", yamlList(secret("hotfix"), upgradeObjects["Service/web"],
			configMap("extra", `data: {"on": "{{ must-not-print }}", a.b: "line\nnext: [1]", empty: ""}`)))

		adopt, _ := s.scriptOf(helm, "--adopt")
		adopt.checkWithShellcheck()
		said := adopt.run().stderr

		manifests := got(filepath.Glob(adopt.path + ".saved/*.yaml"))(t)
		equal(t, "manifests", 3, len(manifests))

		for _, file := range manifests {
			if strings.Contains(file, "Secret-") {
				checkNoLeak(t, readFile(t, file))
			}

			must(t, os.Rename(file, filepath.Join(chart, "templates", filepath.Base(file))))
		}

		commands := regexp.MustCompile(`(?m)^  kubectl .*`).FindAllString(said, -1)
		got(testcluster.Output(s.Command("sh", "-ec", strings.Join(commands, "\n"))))(t)

		before := s.get("ConfigMap/extra").Object["data"]
		s.do(helm, "upgrade", "shop", chart)

		equal(t, "data", before, s.get("ConfigMap/extra").Object["data"])
		s.audit().wantFindings("field-live-only Secret/hotfix data.key")
	})
}

func TestRecordedTemplatesRunWithinLimits(t *testing.T) {
	t.Parallel()

	var fetched atomic.Int64

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetched.Add(1)
		_, _ = io.WriteString(w, "{}")
	}))
	t.Cleanup(server.Close)

	for name, template := range map[string]string{
		"time":   "{{ range 1000000 }}{{ range 1000000 }}{{ end }}{{ end }}",
		"memory": `{{ $text := "x" }}{{ range 40 }}{{ $text = print $text $text }}{{ end }}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)

			files := styledChart("", "")
			files["templates/trap.yaml"] = "{{ if .Release.IsUpgrade }}" + template + "{{ end }}"

			s.do("helm3", "install", "shop", writeTree(t, files))
			s.patch("k9s", "Deployment/web", "spec: {replicas: 2}")

			_, o := s.scriptOf("helm3", "--adopt")
			contains(t, o.Findings[0].Advice, "went past the limit")
		})
	}

	t.Run("network", func(t *testing.T) {
		s := newSpace(t)

		files := styledChart("", "")
		files["values.schema.json"] = fmt.Sprintf(`{"$ref": %q}`, server.URL)

		s.do("helm3", "install", "shop", writeTree(t, files))
		s.patch("k9s", "Deployment/web", "spec: {replicas: 2}")

		byHelm := fetched.Load()
		_, o := s.scriptOf("helm3", "--adopt")

		equal(t, "keys", []string{"server.replicas"}, valuesKeys(o))
		equal(t, "whether Helm fetched the schema, and how often we did", []any{true, int64(0)}, []any{byHelm > 0, fetched.Load() - byHelm})
	})
}

// DRIFTAUDIT_TEST_CHARTS names a folder of public charts. Each key that is found must survive the real upgrade.
func TestAdoptingEditsToPublicCharts(t *testing.T) {
	t.Parallel()

	charts, _ := filepath.Glob(filepath.Join(os.Getenv("DRIFTAUDIT_TEST_CHARTS"), "*", "Chart.yaml"))
	if len(charts) == 0 {
		t.Skip("DRIFTAUDIT_TEST_CHARTS does not name a folder of public charts")
	}

	p := ownPlane(t, testcluster.Options{})

	for i, file := range charts {
		chart := filepath.Dir(file)
		helm := helms[i%2]

		t.Run(filepath.Base(chart), func(t *testing.T) {
			s := p.freshSpace(t)
			s.do(helm, "install", "shop", chart, "--no-hooks", "--skip-crds", "--disable-openapi-validation")
			s.makeUsualEdits(
				s.parse(s.do("kubectl", "get", strings.Fields(s.do("kubectl", "get", "deploy,sts,ds", "-o", "name"))[0], "-o", "json"))[0])

			adopt, o := s.scriptOf(helm, "--adopt", "--kinds", "standard")
			values := adopt.run().stdout

			upgrade := []string{"upgrade", "shop", chart, "--reuse-values", "--no-hooks",
				"--disable-openapi-validation", "-f", writeTemp(t, "adopted.yaml", values)}
			if helm == "helm4" {
				// An edit that has no key may conflict.
				upgrade = append(upgrade, "--force-conflicts")
			}

			s.do(helm, upgrade...)
			after := briefs(s.audit("--kinds", "standard").Findings)

			for _, f := range o.Findings {
				if f.Type.Info().OfField {
					t.Logf("%s: key %q", brief(f), f.ValuesKey)
					equal(t, brief(f)+" has a key and stands", false, f.ValuesKey != "" && slices.Contains(after, brief(f)))
				}
			}

			s.do(helm, "uninstall", "shop", "--no-hooks")
		})
	}
}
