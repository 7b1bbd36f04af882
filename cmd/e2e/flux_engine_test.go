package e2e

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// realFlux drives kustomize-controller. It stands in for source-controller by serving each commit as an artifact.
type realFlux struct {
	artifacts  string
	url        string
	controller *testcluster.Process
}

func startFlux(t *testing.T) (*plane, *realFlux) {
	t.Helper()

	if os.Getenv("KUSTOMIZE_CONTROLLER") == "" {
		t.Skip("KUSTOMIZE_CONTROLLER does not name the controller's binary")
	}

	// The controller needs the real definitions.
	sharedData(t, "crds")

	s := enginePlane(t).space(t, home)
	s.installGitOpsKinds()
	s.create("bootstrap",
		yamlList(definition("source.toolkit.fluxcd.io", "Bucket", "v1"), definition("source.toolkit.fluxcd.io", "ExternalArtifact", "v1")))
	s.do("kubectl", "wait", "--for=condition=Established", "crd", "--all")

	e := &realFlux{artifacts: t.TempDir()}
	server := httptest.NewServer(http.FileServer(http.Dir(e.artifacts)))
	t.Cleanup(server.Close)

	e.url = server.URL
	e.start(s)

	return s.plane, e
}

func (e *realFlux) start(s *space) {
	cmd := s.Command(os.Getenv("KUSTOMIZE_CONTROLLER"), "--metrics-addr=127.0.0.1:0", "--health-addr=127.0.0.1:0", "--concurrent=8")
	cmd.Env = append(cmd.Env, "RUNTIME_NAMESPACE="+home, "TMPDIR="+s.Dir)
	e.controller = got(s.Spawn(cmd))(s.t)

	if err := testcluster.Eventually(func() error {
		if log := readFile(s.t, e.controller.Log); !strings.Contains(log, "Starting workers") {
			return errors.New(log)
		}

		return nil
	}); err != nil {
		s.t.Fatalf("the controller did not start:\n%v", err)
	}
}

func (*realFlux) kind() string { return "Kustomization" }

func (*realFlux) create(d *delivery, spec string) {
	d.home.create("bootstrap", fmt.Sprintf(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s},
		spec: {interval: 1h, prune: true, targetNamespace: %[1]s, sourceRef: {kind: GitRepository, name: %[1]s}, %s}}`, d.ns, spec))
}

func (e *realFlux) publish(d *delivery, manifest string) {
	e.offer(d.home, d.ns, fstest.MapFS{"all.yaml": {Data: []byte(manifest), Mode: 0o600}}, "")
}

// offer makes files the artifact of a GitRepository. With no commit, it makes one up from their content.
func (e *realFlux) offer(home *space, name string, content fs.FS, commit string) {
	var archive strings.Builder

	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	must(home.t, errors.Join(files.AddFS(content), files.Close(), zipped.Close()))

	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(archive.String())))
	must(home.t, os.WriteFile(filepath.Join(e.artifacts, name+digest), []byte(archive.String()), 0o600))

	home.apply("bootstrap", "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: "+name+
		"}, spec: {interval: 1h, url: 'https://example.com/must-not-print'}}")
	home.setStatus("GitRepository/"+name, fmt.Sprintf(
		`observedGeneration: 1, conditions: [%s], artifact: {revision: 'main@sha1:%.40s',
			digest: 'sha256:%s', path: a, url: %q, lastUpdateTime: %q}`,
		readyCondition("True", "Succeeded", marker), cmp.Or(commit, digest), digest,
		e.url+"/"+name+digest, time.Now().UTC().Format(time.RFC3339)))
}

// look does nothing: the controller cannot look without applying.
func (*realFlux) look(*delivery) {}

func (*realFlux) reconcile(d *delivery) bool {
	token := fmt.Sprint(time.Now().UnixNano())
	d.home.patch("flux", d.target(), "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: '"+token+"'}}")

	d.until("it is reconciled", func() bool {
		return d.field("status", "lastHandledReconcileAt") == token && (readiness(d) == "True" || readiness(d) == "False")
	})

	return readiness(d) == "True"
}

// readiness is the status of the target's Ready condition.
func readiness(d *delivery) any {
	conditions, _ := d.field("status", "conditions").([]any)
	for _, c := range conditions {
		if c := c.(map[string]any); c["type"] == "Ready" {
			return c["status"]
		}
	}

	return nil
}

func (*realFlux) surroundings(d *delivery) []string { return []string{"GitRepository/" + d.ns} }
