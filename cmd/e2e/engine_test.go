package e2e

import (
	"os"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// enginePlane starts a control plane for a test that runs a real controller beside it.
func enginePlane(t *testing.T) *plane {
	t.Helper()

	if os.Getenv("DRIFTAUDIT_TEST_ENGINES") == "" {
		t.Skip("make test-engines runs the real controllers")
	}

	return ownPlane(t, testcluster.Options{Controllers: true, Collects: true})
}

// argoSettings is the least that Argo CD starts with, but for the definition of an Application.
// As in its chart, the Secret is shipped empty.
var argoSettings = yamlList(
	definition("argoproj.io", "ApplicationSet", "v1alpha1"),
	definition("argoproj.io", "AppProject", "v1alpha1"),
	configMap("argocd-cm, labels: {app.kubernetes.io/part-of: argocd}", "data: {application.instanceLabelKey: argocd.argoproj.io/instance}"),
	configMap("argocd-rbac-cm, labels: {app.kubernetes.io/part-of: argocd}", ""),
	"{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}, type: Opaque}",
)

func TestEngineArgoServerBesideItsRelease(t *testing.T) {
	for _, helm := range helms {
		t.Run(helm, func(t *testing.T) {
			s := enginePlane(t).space(t, "argocd")

			chart := os.Getenv("ARGOCD_CHART")
			if chart == "" {
				chart = s.chart(yamlList(definition("argoproj.io", "Application", "v1alpha1")) + argoSettings)
			}

			// No pod runs here, so this stands in for the hook Job that makes the cache's password.
			s.do(helm, "install", "shop", chart, "--no-hooks")
			s.create("argocd", secret("argocd-redis"))

			got(got(s.StartArgo(s.ns))(t).StartServer())(t)
			s.await("Secret/argocd-initial-admin-secret")
			s.await("AppProject/default")

			o := s.audit().wantFindings()
			o.find(`controller-written Secret/argocd-secret data["server.secretkey"]`)
			o.find("controller-written Secret/argocd-initial-admin-secret")
			o.find("controller-written AppProject/default")

			s.do(helm, "upgrade", "shop", chart, "--no-hooks")
			s.audit().wantFindings()
			s.wholeCluster().wantFindings()

			// The console writes under the same name.
			s.patch("argocd-server", "ConfigMap/argocd-cm", "data: {from-the-console: must-not-print}")
			s.audit().wantFindings("field-live-only ConfigMap/argocd-cm data.from-the-console")
		})
	}
}
