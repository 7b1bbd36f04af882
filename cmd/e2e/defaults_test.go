package e2e

import (
	"encoding/base64"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// The server proves the table of defaults: it fills in a minimal object of each kind and variant.
func TestDefaultsOfBuiltInKinds(t *testing.T) {
	t.Parallel()
	for _, helm := range helms {
		t.Run(helm, func(t *testing.T) {
			t.Parallel()
			s := ownPlane(t, testcluster.Options{Controllers: true}).space(t, "shop")
			s.create("bootstrap", defaultClasses)
			s.await("ServiceAccount/default")
			s.deploy(helm, readFile(t, fixture("defaults.yaml")))
			s.do("kubectl", "wait", "pvc/bound", "--for=jsonpath={.status.phase}=Bound")
			s.do("kubectl", "wait", "secret/token", "--for=jsonpath={.data.token}")
			s.audit().wantFindings().wantNotes()

			s.patch("cainjector", "CustomResourceDefinition/things.shop.example.com",
				"spec: {conversion: {webhook: {clientConfig: {caBundle: "+caBundle(s)+"}}}}")
			s.patch("cainjector", "APIService/v1.shop.metrics.k8s.io", "spec: {caBundle: "+caBundle(s)+"}")
			s.audit().wantFindings().wantNotes("controller-written APIService/v1.shop.metrics.k8s.io spec.caBundle",
				"controller-written CustomResourceDefinition/things.shop.example.com spec.conversion.webhook.clientConfig.caBundle")
		})
	}
}

func caBundle(s *space) string { return base64.StdEncoding.EncodeToString(s.Config.CAData) }
