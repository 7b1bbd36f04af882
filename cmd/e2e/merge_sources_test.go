package e2e

import (
	"fmt"
	"net/http/cgi" //nolint:gosec // It serves a test's own repository on loopback.
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/driftaudit/driftaudit/internal/testing/testcharts"
	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/report"
)

// This file has a merge that moves each sort of pinned source to its next version. Each next version lacks a claim.

const pinnedSources = `
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts}, spec: {interval: 1h, url: 'HELM'}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: chart},
 spec: {interval: 1h, url: 'oci://REGISTRY/charts/store', ref: {tag: VERSION}}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: tagged},
 spec: {interval: 1h, url: 'ORIGIN', ref: {tag: vVERSION}}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: by-tag},
 spec: {interval: 1h, prune: true, path: tagged, targetNamespace: by-tag, sourceRef: {kind: GitRepository, name: tagged}}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: by-repository},
 spec: {interval: 1h, targetNamespace: by-repository, install: {disableWait: true}, upgrade: {disableWait: true},
  chart: {spec: {chart: store, version: VERSION, sourceRef: {kind: HelmRepository, name: charts}}}}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: by-registry},
 spec: {interval: 1h, targetNamespace: by-registry, install: {disableWait: true}, upgrade: {disableWait: true},
  chartRef: {kind: OCIRepository, name: chart}}}`

var pinnedTargets = []string{"by-registry", "by-repository", "by-tag"}

// pinnedWorld is the repository and the chart servers of that merge.
type pinnedWorld struct {
	chartServers
	dir, origin string
	// commits are those of the two tags, and the commit that the branch has delivered.
	commits []string
}

func newPinnedWorld(t *testing.T, dir, origin string) *pinnedWorld {
	w := &pinnedWorld{chartServers: startChartServers(t), dir: dir, origin: origin}

	for i, manifest := range []string{yamlList(settings, claim), settings} {
		version := fmt.Sprint("1.", i, ".0")
		chart := testcharts.Chart{Name: "store", Version: version, Files: map[string]string{"templates/all.yaml": manifest}}
		w.repository.Add(chart)
		w.registry.Add(chart)

		files{"tagged/all.yaml": manifest}.writeTo(t, dir, "")
		w.commits = append(w.commits, testworld.Commit(t, dir))
		got(got(git.PlainOpen(dir))(t).CreateTag("v"+version, plumbing.NewHash(w.commits[i]), nil))(t)
	}

	// The branch has moved on since, which must not matter to a source that is pinned.
	files{"tagged/all.yaml": secret("untagged")}.writeTo(t, dir, "")
	w.pin(t, "1.0.0")
	w.commits = append(w.commits, testworld.Commit(t, dir))

	return w
}

func (w *pinnedWorld) pin(t *testing.T, version string) {
	files{"top/all.yaml": strings.NewReplacer("VERSION", version, "ORIGIN", w.origin).Replace(w.filledIn(pinnedSources))}.writeTo(t, w.dir, "")
}

// particulars pairs each text that differs between two runs with the word that stands for it in the recording.
func (w *pinnedWorld) particulars() [][2]string {
	return [][2]string{
		{w.origin, "ORIGIN"}, {w.repository.URL, "HELM"}, {w.registry.Host(), "REGISTRY"},
		{w.commits[0], "FIRST-TAG"}, {w.commits[2], "BRANCH"},
	}
}

func (w *pinnedWorld) check(t *testing.T, cluster ...string) {
	t.Helper()

	preview := slices.Concat([]string{"preview", "-A", "--checkout", w.origin + "=" + w.dir}, cluster)

	o := w.audit(t, preview...)
	equal(t, "unchanged targets", []any{report.Clean, 4}, []any{o.Verdict, o.Coverage.Unchanged})

	w.pin(t, "1.1.0")
	contains(t, fmt.Sprint(w.audit(t, preview...).Refusals), "HelmRelease/by-registry", "HelmRelease/by-repository", "--fetch-charts")

	var want []string
	for _, name := range pinnedTargets {
		want = append(want, name+": upgrade-deletes PersistentVolumeClaim/data")
	}

	o = w.audit(t, append(preview, w.patterns()...)...)
	equal(t, "refusals", nil, o.Refusals)
	equal(t, "findings", want, byTarget(o.Findings))
	lacks(t, o.stdout, "untagged")
}

// startSourceController runs the real source-controller, with the definitions of its own kinds.
func startSourceController(s *space, environment ...string) {
	for _, o := range s.parse(s.do("flux", "install", "--export", "--components=source-controller")) {
		if o.GetKind() == "CustomResourceDefinition" {
			got(s.Apply("bootstrap", o))(s.t)
		}
	}

	s.do("kubectl", "wait", "--for=condition=Established", "crd", "--all")

	storage := "127.0.0.1:" + got(testcluster.FreePort())(s.t)
	cmd := s.Command(controllerIn(s.t, "SOURCE_CONTROLLER"), "--metrics-addr=127.0.0.1:0", "--health-addr=127.0.0.1:0",
		"--storage-path="+s.t.TempDir(), "--storage-addr="+storage, "--storage-adv-addr="+storage)
	cmd.Env = slices.Concat(cmd.Env, environment, []string{"RUNTIME_NAMESPACE=" + home, "TMPDIR=" + s.Dir})
	got(s.Spawn(cmd))(s.t)
}

// serveGit serves the repositories in a folder, and gives the folder's URL.
func serveGit(t *testing.T, root string) string {
	server := httptest.NewServer(&cgi.Handler{
		Path: got(exec.LookPath("git"))(t), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	})
	t.Cleanup(server.Close)

	return server.URL
}

// deliverTop has Flux deliver the folder top of a repository, and waits for all that the folder makes.
func deliverTop(s *space, origin string) {
	s.create("bootstrap", `{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: top},
		spec: {interval: 1s, url: '`+origin+`', ref: {branch: main}}}`)
	s.create("bootstrap", `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: top},
		spec: {interval: 1h, prune: true, path: top, targetNamespace: gitops, sourceRef: {kind: GitRepository, name: top}}}`)
	s.do("kubectl", "wait", "--for=condition=Ready", "kustomization/top")
	s.do("kubectl", "wait", "--for=condition=Ready", "kustomizations,helmreleases", "--all", "--timeout=90s")
}

func TestEngineFluxPinnedSources(t *testing.T) {
	controllerIn(t, "SOURCE_CONTROLLER")

	p, _ := startBothOfFlux(t)
	s := &space{p, t, home}
	root := t.TempDir()
	w := newPinnedWorld(t, filepath.Join(root, "repository"), serveGit(t, root)+"/repository")
	startSourceController(s, "SSL_CERT_FILE="+w.registry.CertificateFile())

	var spaces []*space
	for _, name := range pinnedTargets {
		spaces = append(spaces, p.space(t, name))
	}

	deliverTop(s, w.origin)

	if isRecording() {
		items := s.items("kustomizations,helmreleases,gitrepositories,ocirepositories,helmrepositories,helmcharts,secrets")
		for _, delivered := range spaces {
			items = append(items, delivered.items("configmaps,persistentvolumeclaims")...)
		}

		file := mergeRecording("pinned", ".json")
		s.save(file, items)

		for _, pair := range w.particulars() {
			must(t, os.WriteFile(file, []byte(strings.ReplaceAll(readFile(t, file), pair[0], pair[1])), 0o600))
		}
	}

	w.check(t, "--kubeconfig", p.listerKubeconfig)
	testworld.Commit(t, w.dir)

	for _, delivered := range spaces {
		delivered.do("kubectl", "wait", "--for=delete", "persistentvolumeclaim/data", "--timeout=60s")
		delivered.get("ConfigMap/c")
	}
}

func TestEngineFluxPacksAChartAgainForANewSetting(t *testing.T) {
	controllerIn(t, "SOURCE_CONTROLLER")

	p, _ := startBothOfFlux(t)
	s := &space{p, t, home}
	shop := p.space(t, "shop")
	startSourceController(s)

	root := t.TempDir()
	dir, origin := filepath.Join(root, "repository"), serveGit(t, root)+"/repository"

	withInterval := func(interval string) string {
		return strings.Replace(shopWith(""), "chartRef: {kind: HelmChart, name: NAMESPACE}", `chart: {spec: {chart: chart, interval: `+interval+
			`, valuesFiles: [chart/values.yaml], sourceRef: {kind: GitRepository, name: top}}}`, 1)
	}

	withChart(withInterval("1h")).writeTo(t, dir, shop.ns)
	testworld.Commit(t, dir)
	deliverTop(s, origin)

	// This commit has no new version, so Flux leaves the release alone.
	files{"chart/templates/claim.yaml": ""}.writeTo(t, dir, "")
	s.do("kubectl", "wait", "kustomization/top", "--for=jsonpath={.status.lastAppliedRevision}=main@sha1:"+testworld.Commit(t, dir))

	top(withInterval("2h")).writeTo(t, dir, shop.ns)
	s.command("preview", "-A", "--checkout", origin+"="+dir).report(t).wantFindings("upgrade-deletes PersistentVolumeClaim/data")

	testworld.Commit(t, dir)
	shop.do("kubectl", "wait", "--for=delete", "persistentvolumeclaim/data", "--timeout=60s")
}

func TestRecordedPinnedSources(t *testing.T) {
	t.Parallel()
	slow(t)

	w := newPinnedWorld(t, t.TempDir(), "https://example.com/repository")
	dump := readFile(t, mergeRecording("pinned", ".json"))

	// A release's record is base64, in which such a word can stand by chance.
	for _, pair := range w.particulars() {
		for _, before := range []string{`"`, "/", ":"} {
			dump = strings.ReplaceAll(dump, before+pair[1]+`"`, before+pair[0]+`"`)
		}

		dump = strings.ReplaceAll(dump, "//"+pair[1]+"/", "//"+pair[0]+"/")
	}

	w.check(t, "--from", writeTemp(t, "dump.json", dump))
}
