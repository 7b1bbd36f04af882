package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	git "github.com/go-git/go-git/v5"
	gitconfig "github.com/go-git/go-git/v5/config"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/report"
)

// repositoryTarget is one target of the fixture repository. It delivers to a namespace of its own name.
type repositoryTarget struct {
	name, spec string
	// settings is the ConfigMap from which the key "removed" is taken by hand.
	settings string
}

const addVariable = `{target: {kind: Deployment},
	patch: '[{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "B", "value": "must-not-print"}}]'}`

var fluxTargets = []repositoryTarget{
	{"plain", "path: ./plain", "settings"},
	{"overlay", `path: overlay, components: [../component], namePrefix: eu-, nameSuffix: -v2, patches: [` + addVariable + `],
		images: [{name: example.com/web, newTag: '3'}], commonMetadata: {labels: {team: a}, annotations: {note: must-not-print}}`,
		"eu-settings-v2"},
	{"variables", `path: ./variables, postBuild: {substitute: {REGION: eu},
		substituteFrom: [{kind: ConfigMap, name: variables}, {kind: Secret, name: variables},
			{kind: Secret, name: absent, optional: true}]}`, "settings"},
}

var argoTargets = []repositoryTarget{
	{"flat", "source: {REPOSITORY, path: plain}", "settings"},
	{"recursive", "source: {REPOSITORY, path: plain, directory: {recurse: true, include: '{*.yaml,*.yml}', exclude: 'draft*'}}", "settings"},
	{"overlay", `source: {REPOSITORY, path: overlay, kustomize: {namePrefix: eu-, nameSuffix: -v2, namespace: overlay, patches: [` +
		addVariable + `],
		images: ['example.com/web=example.com:5000/other:*'], replicas: [{name: web, count: 1}], commonLabels: {team: $ARGOCD_APP_NAME},
		commonAnnotations: {at: $ARGOCD_APP_REVISION_SHORT}, commonAnnotationsEnvsubst: true,
			components: [../component, ../absent], ignoreMissingComponents: true}}`, "eu-settings-v2"},
	{"labelled", `source: {REPOSITORY, path: base, kustomize: {commonLabels: {team: a}, labelWithoutSelector: true,
		labelIncludeTemplates: true, images: ['web:4']}}`, "settings"},
	{"chart", `source: {REPOSITORY, path: chart, helm: {releaseName: store,
		valueFiles: ['prod*.yaml', absent.yaml], ignoreMissingValueFiles: true,
		values: 'settings: {inline: must-not-print, layer: inline}', fileParameters: [{name: settings.banner, path: banner.txt}],
		parameters: [{name: settings.count, value: '3'}, {name: settings.text, value: '3', forceString: true},
			{name: settings.list, value: 'a,$ARGOCD_APP_NAME'}]}}`, "settings"},
	{"valuesobject", "source: {REPOSITORY, path: chart, helm: {valuesObject: {settings: {object: must-not-print, layer: null}}}}", "settings"},
	{"multi", `sources: [{REPOSITORY, path: chart, helm: {valueFiles: [/chart/production.yaml, $values/environments/eu.yaml]}},
		{REPOSITORY, ref: values}, {REPOSITORY, path: plain/deep}]`, "settings"},
	{"jsonnet", "source: {REPOSITORY, path: jsonnet}", "settings"},
}

// Each engine's findings, once those keys are removed. A variable from a Secret is shown in place of its value.
var removals = map[string][]string{
	"Kustomization": {
		"plain: field-missing ConfigMap/settings data.removed", "overlay: field-missing ConfigMap/eu-settings-v2 data.removed",
		"variables: field-missing ConfigMap/settings data.removed", "variables: field-changed ConfigMap/settings data.user-${PASSWORD}",
		"variables: field-changed ConfigMap/settings data.login",
	},
	"Application": {
		"flat: field-missing ConfigMap/settings data.removed", "recursive: field-missing ConfigMap/settings data.removed",
		"overlay: field-missing ConfigMap/eu-settings-v2 data.removed", "labelled: field-missing ConfigMap/settings data.removed",
		"chart: field-missing ConfigMap/settings data.removed", "valuesobject: field-missing ConfigMap/settings data.removed",
		"multi: field-missing ConfigMap/settings data.removed", "jsonnet: field-missing ConfigMap/settings data.removed",
	},
}

func byTarget(findings []report.Finding) (lines []string) {
	for _, f := range findings {
		lines = append(lines, path.Base(f.Target)+": "+brief(f))
	}

	return sortedCopy(lines)
}

// checkRemovals audits all targets in one command.
func checkRemovals(t *testing.T, kind, checkout string, cluster ...string) *outcome {
	t.Helper()

	o := reportOf(t, append([]string{"gitops", "-A", "--checkout", checkout, "-o", "markdown"}, cluster...)...)
	equal(t, "refusals", nil, o.Refusals)
	equal(t, "findings", sortedCopy(removals[kind]), byTarget(o.Findings))

	for _, target := range o.Targets {
		equal(t, target.Name+" has manifests", target.Name != "jsonnet", slices.Contains(target.Evidence, "manifests"))
	}

	return o
}

// deliverRepository has an engine deliver each target, which create makes.
func deliverRepository(t *testing.T, p *plane, e engine, targets []repositoryTarget, create func(*delivery, string)) []*delivery {
	var all []*delivery

	for _, target := range targets {
		d := &delivery{space: p.space(t, target.name), engine: e, home: &space{p, t, home}}
		create(d, target.spec)
		all = append(all, d.deliver())
	}

	return all
}

func removeKeys(all []*delivery, targets []repositoryTarget) {
	for i, d := range all {
		d.patch("kubectl-patch", "ConfigMap/"+targets[i].settings, "data: {removed: null}")
		d.engine.look(d)
	}
}

// recordRepository saves the targets, their settings and what they deliver.
func recordRepository(all []*delivery, kinds string) {
	items := all[0].home.items(kinds)
	for _, d := range all {
		items = append(items, d.items("configmaps,deployments")...)
	}

	all[0].save(recording(all[0].engine.kind(), "repository"), items)
}

func TestEngineArgoCheckout(t *testing.T) {
	p, e := startArgo(t)
	checkout := filepath.Join(p.Dir, "repository")
	testworld.Repository(t, fixture("repository"), checkout)

	// Without this, Argo CD itself would call the random value out of sync.
	const ignored = "ignoreDifferences: [{kind: ConfigMap, name: volatile, jsonPointers: [/data]}], "

	all := deliverRepository(t, p, e, argoTargets, func(d *delivery, spec string) {
		d.home.create("bootstrap",
			application(d.ns, ignored+strings.ReplaceAll(spec, "REPOSITORY", "repoURL: 'file://"+checkout+"', targetRevision: main")))
	})

	audit := func() *outcome { return all[0].command("gitops", "-A", "--checkout", checkout).report(t) }
	contains(t, audit().wantFindings().find("not-compared Application/jsonnet").Advice, "it has Jsonnet")

	removeKeys(all, argoTargets)
	checkRemovals(t, "Application", checkout, "--kubeconfig", p.listerKubeconfig)

	if isRecording() {
		recordRepository(all, "applications,configmaps")
	}

	// A commit that awaits its sync is no drift, though Argo CD compares with it.
	must(t, os.WriteFile(filepath.Join(checkout, "plain", "draft.yaml"), []byte(configMap("added", "data: {a: b}")), 0o600))
	testworld.Commit(t, checkout)
	e.look(all[0])

	all[0].gitops("--checkout", checkout).wantFindings("field-missing ConfigMap/settings data.removed")
	all[0].deliver().gitops("--checkout", checkout).wantFindings("prune-hazard ConfigMap/draft")
}

func TestEngineFluxCheckout(t *testing.T) {
	p, e := startFlux(t)
	s := &space{p, t, home}
	checkout := t.TempDir()

	e.offer(s, "repository", os.DirFS(fixture("repository")), testworld.Repository(t, fixture("repository"), checkout))
	s.create("bootstrap", yamlList(configMap("variables", "data: {COUNT: '0', REGION: overridden}"),
		"{apiVersion: v1, kind: Secret, metadata: {name: variables}, stringData: {PASSWORD: must-not-print-at-all}}"))

	all := deliverRepository(t, p, e, fluxTargets, func(d *delivery, spec string) {
		e.create(d, "sourceRef: {kind: GitRepository, name: repository}, "+spec)
	})

	s.command("gitops", "-A", "--checkout", checkout).report(t).wantFindings().wantNotes()

	for _, d := range all {
		folder := filepath.Join(checkout, d.field("spec", "path").(string))
		built := s.do("flux", "build", "kustomization", d.ns, "--path", folder)

		d.gitops("-k", folder).wantFindings().wantNotes()

		if isRecording() {
			must(t, os.WriteFile(fixture("engines", "kustomization", "built-"+d.ns+".yaml"), []byte(built), 0o600))
		}
	}

	removeKeys(all, fluxTargets)
	all[2].patch("k9s", "ConfigMap/settings", "data: {login: other, user-must-not-print-at-all: other}")
	checkRemovals(t, "Kustomization", checkout, "--kubeconfig", p.listerKubeconfig)

	if isRecording() {
		recordRepository(all, "kustomizations,gitrepositories,configmaps,secrets")
	}
}

// replay is the fixture repository, and the arguments that read an engine's recording of it.
func replay(t *testing.T, kind string) (checkout string, cluster []string) {
	checkout = t.TempDir()
	testworld.Repository(t, fixture("repository"), checkout)

	return checkout, []string{"--from", recording(kind, "repository")}
}

func TestTheAppliedRevisionIsRendered(t *testing.T) {
	for kind := range removals {
		checkout, cluster := replay(t, kind)
		pending := configMap("settings", "data: {kept: must-not-print, pending: must-not-print}")

		must(t, os.WriteFile(filepath.Join(checkout, "plain", "settings.yaml"), []byte(pending), 0o600))
		testworld.Commit(t, checkout)
		must(t, os.RemoveAll(filepath.Join(checkout, "base")))

		before := snapshotOf(t, checkout)
		scratch := t.TempDir()
		t.Setenv("TMPDIR", scratch)

		checkRemovals(t, kind, checkout, cluster...)
		equal(t, "the checkout", before, snapshotOf(t, checkout))
		equal(t, "what is left in the temporary folder", nil, got(filepath.Glob(filepath.Join(scratch, "driftaudit-*")))(t))
	}
}

func snapshotOf(t *testing.T, dir string) map[string]time.Time {
	changed := map[string]time.Time{}

	must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		changed[name] = got(entry.Info())(t).ModTime()
		return err
	}))

	return changed
}

func TestAFolderThatIsNoRepositoryIsRenderedAsItIs(t *testing.T) {
	t.Parallel()

	o := checkRemovals(t, "Kustomization", fixture("repository"), "--from", recording("Kustomization", "repository"))
	contains(t, o.find("not-compared Kustomization/plain").Advice, "the working tree was used")
}

func TestASourceThatCannotBeSeenIsNotTakenToIgnoreNothing(t *testing.T) {
	t.Parallel()

	// The source ignores a file that the repository has, so the controller never applied that file.
	checkout := t.TempDir()
	must(t, os.CopyFS(checkout, os.DirFS(fixture("repository"))))
	must(t, os.WriteFile(filepath.Join(checkout, "plain", "ignored.yaml"), []byte(configMap("ignored", "")), 0o600))

	dump := altered(t, "Kustomization", "repository", func(source map[string]any) {
		must(t, unstructured.SetNestedField(source, "ignored.yaml", "spec", "ignore"))
	})
	args := []string{"gitops", "-n", home, "plain", "--checkout", checkout, "--from", dump}

	equal(t, "missing objects", nil, reportOf(t, args...).objectsWith(report.ObjectMissing))

	o := reportOf(t, append(args, "--exclude-kind", "GitRepository")...).wantFindings()
	contains(t, o.find("not-compared Kustomization/plain").Advice, "audited without its manifests", "its source cannot be read")
}

func TestValuesAreReadAsArgoCDsHelmReadsThem(t *testing.T) {
	t.Parallel()

	checkout := t.TempDir()
	must(t, os.CopyFS(checkout, os.DirFS(fixture("repository"))))

	values := filepath.Join(checkout, "chart", "production.yaml")
	must(t, os.WriteFile(values, append(got(os.ReadFile(values))(t), "\n---\nsettings: {second: must-not-print}\n"...), 0o600))

	args := []string{"gitops", "-n", home, "chart", "--checkout", checkout, "--from", recording("Application", "repository")}

	under := func(version string) *outcome {
		return reportOf(t, append(args, "--from", writeTemp(t, "server.yaml", `apiVersion: apps/v1
kind: Deployment
metadata: {name: argocd-repo-server, namespace: `+home+`, managedFields: [{manager: helm, operation: Update}]}
spec: {template: {spec: {containers: [{name: argocd-repo-server, image: "example.com:5000/argocd:`+version+`"}]}}}`))...)
	}

	const removed = "field-missing ConfigMap/settings data.removed"

	under("v3.4.3").wantFindings(removed)
	under("v3.5.0").wantFindings(removed, "field-missing ConfigMap/settings data.second")
	contains(t, under("latest").find("not-compared Application/chart").Advice, "second YAML document")
}

func TestSIGTERMDuringTheCopyOfACheckoutLeavesNoFile(t *testing.T) {
	t.Parallel()
	slow(t)

	files := map[string]string{"plain/a.yaml": settings}
	for i := range 5000 {
		files[fmt.Sprint("many/", i/50, "/", i)] = "must-not-print"
	}

	temporary := t.TempDir()
	dump := recording("Kustomization", "repository")
	cmd := exec.CommandContext(t.Context(), got(binary())(t), "gitops", "-A", "--checkout", writeTree(t, files), "--from", dump)
	cmd.Env = []string{"TMPDIR=" + temporary}
	must(t, cmd.Start())

	for deadline := time.Now().Add(time.Minute); len(got(filepath.Glob(temporary+"/*/*/many/0"))(t)) == 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the copy never began")
		}
	}

	must(t, cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait()

	equal(t, "exit code", exitFailed, cmd.ProcessState.ExitCode())
	equal(t, "what is left", nil, got(filepath.Glob(temporary+"/*"))(t))
}

func TestWhichCheckoutServesATarget(t *testing.T) {
	t.Parallel()

	checkout, cluster := replay(t, "Kustomization")
	other := t.TempDir()

	audit := func(checkouts ...string) *outcome {
		args := append([]string{"gitops", "-n", home, "plain"}, cluster...)
		for _, c := range checkouts {
			args = append(args, "--checkout", c)
		}

		return reportOf(t, args...)
	}

	const removed = "field-missing ConfigMap/settings data.removed"

	audit("git@example.com:must-not-print.git="+checkout, "https://example.com/other="+other).wantFindings(removed)
	contains(t, audit(checkout, other).wantFindings().find("not-compared Kustomization/plain").Advice, "no checkout was given")

	_, err := got(git.PlainOpen(checkout))(t).
		CreateRemote(&gitconfig.RemoteConfig{Name: "origin", URLs: []string{"ssh://git@Example.com:22/must-not-print/"}})
	must(t, err)
	audit(checkout, other).wantFindings(removed)

	audit(other).wantRefusal(report.ReasonUnreadable, "no folder of the checkout")
	contains(t, cli(t, "gitops", "--checkout", "https://bot:must-not-print@example.com/a=absent").stderr, "--checkout number 1")
}

// altered is a recording of an engine in which the target, or the source, of that name has other fields.
func altered(t *testing.T, kind, name string, change func(target map[string]any)) string {
	var list struct {
		Items []map[string]any `json:"items"`
	}

	must(t, json.Unmarshal([]byte(readFile(t, recording(kind, "repository"))), &list))

	for _, item := range list.Items {
		if o := (unstructured.Unstructured{Object: item}); o.GetNamespace() == home && o.GetName() == name {
			change(item)
		}
	}

	return writeTemp(t, "dump.json", string(got(json.Marshal(list))(t)))
}

func TestNothingLeadsOutOfACheckout(t *testing.T) {
	t.Parallel()

	var fetched atomic.Bool

	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Store(true) }))
	t.Cleanup(server.Close)

	outside := writeTree(t, map[string]string{"kustomization.yaml": "resources: [leak.yaml]", "leak.yaml": configMap("must-not-print", "")})
	up := strings.Repeat("../", 12) + outside
	builtin := "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '" + server.URL + "/patch.yaml'}"

	for name, c := range map[string]struct {
		path, kustomization string
		// note is what it falls back with. Without one, it is refused.
		note string
		// only, if set, is the one target that the case is for.
		only string
	}{
		"its path":              {path: up},
		"a link for its path":   {path: "link"},
		"a resource":            {kustomization: "resources: [" + up + "]"},
		"a link for a resource": {kustomization: "resources: [../link/leak.yaml]"},
		"a remote file":         {kustomization: "resources: ['" + server.URL + "/a.yaml']", note: "remote base or file"},
		"a remote base":         {kustomization: "Bases: ['file://" + outside + "']", note: "remote base or file"},
		"a transformer's file":  {kustomization: fmt.Sprintf("transformers: [%q]", builtin), note: "remote base or file"},
		"a plugin": {
			kustomization: "generators: ['{apiVersion: example.com/v1, kind: Script, metadata: {name: s}}']", note: "runs a plugin",
		},
		"a chart":                  {kustomization: "helmCharts: [{name: a, repo: '" + server.URL + "'}]", note: "audited without its manifests"},
		"the folder of its charts": {kustomization: "{helmGlobals: {chartHome: " + up + "}, helmCharts: [{name: a}]}", only: "flat"},
	} {
		t.Run(name, func(t *testing.T) {
			checkout := writeTree(t, map[string]string{"app/kustomization.yaml": c.kustomization})
			must(t, os.Symlink(outside, filepath.Join(checkout, "link")))

			path := cmp.Or(c.path, "app")
			dumps := map[string]string{
				"plain": altered(t, "Kustomization", "plain", func(k map[string]any) { must(t, unstructured.SetNestedField(k, path, "spec", "path")) }),
				"flat": altered(t, "Application", "flat", func(a map[string]any) {
					must(t, unstructured.SetNestedField(a["status"].(map[string]any)["history"].([]any)[0].(map[string]any), path, "source", "path"))
				}),
			}

			for target, dump := range dumps {
				if c.only != "" && c.only != target {
					continue
				}

				o := reportOf(t, "gitops", "-n", home, target, "--checkout", checkout, "--from", dump)

				if c.note == "" {
					o.wantRefusal(report.ReasonUnreadable)
				} else {
					equal(t, "refusals", nil, o.Refusals)
					contains(t, o.stdout, c.note)
				}
			}

			equal(t, "something was fetched", false, fetched.Load())
		})
	}
}

func TestVariablesThatCannotBeReadAreJudgedByOwnership(t *testing.T) {
	t.Parallel()

	checkout, _ := replay(t, "Kustomization")

	// A source that the dump lacks may override any variable.
	dump := strings.Replace(readFile(t, recording("Kustomization", "repository")), `"absent","optional":true`, `"absent"`, 1)

	o := reportOf(t, "gitops", "-n", home, "variables", "--unmanaged", "used", "--checkout",
		checkout, "--from", writeTemp(t, "dump.json", dump))
	o.find("field-changed ConfigMap/settings data.login")
	o.find("not-compared Deployment/web-eu")

	// Without the Secret, only the form of the key shows that a variable went into it.
	o = reportOf(t, "gitops", "-n", home, "variables", "--unmanaged", "used", "--checkout", checkout, "--from", writeTemp(t, "dump.json",
		strings.Replace(dump, `"kind":"Secret","name":"variables"`, `"kind":"Secret","name":"unread"`, 1)))
	o.find("field-live-only ConfigMap/settings data.user-${PASSWORD}")
}

func TestWhatOnlyGitItselfWritesIsAFallback(t *testing.T) {
	t.Parallel()

	const generator = "configMapGenerator: [{name: g, files: [start=start.bat]}]"

	for name, c := range map[string]struct{ path, kustomization, note string }{
		"its path is a submodule":                {path: "vendor/library/base", note: "submodule"},
		"a base is in a submodule":               {kustomization: "resources: [../vendor/library/base]", note: "submodule"},
		"a generator reads a file that has CRLF": {kustomization: generator, note: "eol=crlf"},
		"neither is used":                        {kustomization: "resources: [c.yaml]"},
	} {
		t.Run(name, func(t *testing.T) {
			checkout := writeTree(t, map[string]string{
				".gitattributes": "app/* eol=crlf", "app/kustomization.yaml": c.kustomization, "app/start.bat": "a\nb\n", "app/c.yaml": settings,
			})

			cmd := exec.CommandContext(t.Context(), "sh", "-ec", `git init -q; git add -A
				git update-index --add --cacheinfo 160000,0123456789abcdef0123456789abcdef01234567,vendor/library
				git -c user.name=a -c user.email=a@example.com commit -qm a; git rev-parse HEAD`)
			cmd.Dir = checkout
			commit := strings.TrimSpace(string(got(cmd.Output())(t)))

			dump := altered(t, "Application", "flat", func(a map[string]any) {
				applied := a["status"].(map[string]any)["history"].([]any)[0].(map[string]any)
				applied["revision"] = commit
				must(t, unstructured.SetNestedField(applied, cmp.Or(c.path, "app"), "source", "path"))
			})

			o := reportOf(t, "gitops", "-n", home, "flat", "--checkout", checkout, "--from", dump)
			equal(t, "refusals", nil, o.Refusals)
			equal(t, "it is rendered", c.note == "", slices.Contains(o.Targets[0].Evidence, "manifests"))
			contains(t, o.stdout, c.note)
		})
	}
}
