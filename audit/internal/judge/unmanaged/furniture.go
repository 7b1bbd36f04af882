// Package unmanaged holds what can explain an object that no deployer delivers.
package unmanaged

import (
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/result"
)

// Furniture reports whether an object is there by the nature of Kubernetes or of driftaudit.
// It is dropped unseen.
func Furniture(m *object.Meta) bool {
	if len(m.Owners) > 0 {
		return true
	}

	switch m.GroupKind() {
	case object.ServiceAccount:
		// The controller manager's own accounts have no fields, and so no managers.
		return m.Name == "default" || m.Namespace == "kube-system" && len(m.Entries) == 0
	case object.ConfigMap:
		isOurRecord := m.Labels[result.RecordLabel] == "true" && object.Managers{"driftaudit"}.Any(m.Entries)
		return m.Name == "kube-root-ca.crt" || isOurRecord
	case object.Secret:
		return m.Annotations["kubernetes.io/service-account.name"] != "" || m.Labels["secrets-store.csi.k8s.io/managed"] == "true"
	case object.Service:
		return m.Namespace == "default" && m.Name == "kubernetes"
	}

	return false
}
