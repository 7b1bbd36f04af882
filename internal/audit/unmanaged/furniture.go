// Package unmanaged tells the objects that nothing delivers from those that something explains.
package unmanaged

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/release"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// RecordLabel marks the ConfigMaps that --record writes.
const RecordLabel = "driftaudit/record"

// Furniture reports whether an object is there by the nature of Kubernetes, Helm or driftaudit.
// It is dropped unseen.
func Furniture(m *object.Meta) bool {
	if _, isRecord := release.RecordOf(m); isRecord || len(m.Owners) > 0 {
		return true
	}
	switch m.GroupKind().String() {
	case "ServiceAccount":
		// The controller manager's own accounts have no fields, and so no managers.
		return m.Name == "default" || m.Namespace == "kube-system" && len(m.Entries) == 0
	case "ConfigMap":
		return m.Name == "kube-root-ca.crt" || m.Labels[RecordLabel] == "true" && actor.Group{"driftaudit"}.Any(m.Entries)
	case "Secret":
		return m.Annotations["kubernetes.io/service-account.name"] != "" || m.Labels["secrets-store.csi.k8s.io/managed"] == "true"
	case "Service":
		return m.Namespace == "default" && m.Name == "kubernetes"
	}
	return false
}

// Slim is a copy of the metadata that is small enough to keep for every object of a cluster.
func Slim(m *object.Meta) *object.Meta {
	slim := *m
	slim.Entries = slices.Clone(m.Entries)
	for i := range slim.Entries {
		slim.Entries[i].Fields = nil
	}
	slim.Annotations = maps.Clone(m.Annotations)
	for key, value := range slim.Annotations {
		if len(value) > 1024 {
			slim.Annotations[key] = "…"
		}
	}
	return &slim
}

// These change an object and cannot create one.
var editors = []string{"kubectl-edit", "kubectl-patch", "kubectl-label", "kubectl-annotate", "kubectl-set", "kubectl-rollout", "kubectl-taint", "kubectl-last-applied"}

// MadeByPerson reports whether a person's tool created the object, and did not only edit it.
// An entry has the time of its manager's last write, so the creator's need not be the oldest.
func MadeByPerson(m *object.Meta) bool {
	writers := actor.Writers(m.Entries)
	atCreation := func(e object.Entry) bool { return !e.Time.After(m.Created.Add(time.Second)) }
	return slices.ContainsFunc(writers, func(person object.Entry) bool {
		if !actor.People.Has(person) || person.Subresource != "" || wildcard.Any(editors, person.Name) {
			return false
		}
		return !slices.ContainsFunc(writers, func(other object.Entry) bool {
			creates := actor.Deployers.Has(other) || other.Name == "kube-apiserver" || strings.HasPrefix(other.Name, "kubeadm")
			return !actor.People.Has(other) && atCreation(other) && (creates || !atCreation(person))
		})
	})
}
