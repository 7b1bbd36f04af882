package diff

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// assignments are the places where the server, its built-in admission or its own controllers put
// a value of their choosing. Kinds are KIND[.GROUP].
var assignments = map[string][]string{
	"Service": {
		"spec.clusterIP", "spec.clusterIPs", "spec.ipFamilies", "spec.ipFamilyPolicy", "spec.ports[*].nodePort", "spec.healthCheckNodePort",
	},
	"PersistentVolumeClaim": {
		"spec.volumeName", "spec.storageClassName", "spec.volumeAttributesClassName",
		`metadata.annotations["pv.kubernetes.io/*`, `metadata.annotations["volume.*kubernetes.io/*`,
	},
	"PersistentVolume":          {"spec.claimRef", `metadata.annotations["pv.kubernetes.io/*`},
	"Ingress.networking.k8s.io": {"spec.ingressClassName"},
	"ServiceAccount":            {"secrets"},
	"Deployment.apps":           {`metadata.annotations["deployment.kubernetes.io/revision"]`},
	"Job.batch": {
		"spec.selector", `metadata.annotations["batch.kubernetes.io/job-tracking"]`,
		`*metadata.labels["batch.kubernetes.io/*`, "*metadata.labels.controller-uid", "*metadata.labels.job-name",
	},
	"HorizontalPodAutoscaler.autoscaling": {`metadata.annotations["autoscaling.alpha.kubernetes.io/*`},
	"Endpoints":                           {`metadata.annotations["endpoints.kubernetes.io/*`},
	"Pod": {
		"spec.nodeName", "spec.priority", "spec.priorityClassName", "spec.preemptionPolicy", "spec.overhead", "spec.imagePullSecrets",
		"spec.volumes[name=kube-api-access-*]", "spec.*ontainers[*].resources", "spec.*ontainers[*].resizePolicy",
		"spec.*ontainers[*].volumeMounts[mountPath=/var/run/secrets/kubernetes.io/serviceaccount]",
		`metadata.annotations["kubernetes.io/limit-ranger"]`, `metadata.labels["topology.kubernetes.io/*`,
	},
}

// imposed are the places that the server writes on every request, in the name of whoever made it.
var imposed = map[string]string{
	"Namespace":      `metadata.labels["kubernetes.io/metadata.name"]`,
	"DaemonSet.apps": `metadata.annotations["deprecated.daemonset.template.generation"]`,
}

// What the token controller adds to a service account token that a chart asks for.
var tokenAssignments = []string{"data", `metadata.annotations["kubernetes.io/service-account.uid"]`, `metadata.labels["kubernetes.io/legacy-token-*`}

var ownFinalizers = []string{"kubernetes.io/*", "*.kubernetes.io/*", "*.k8s.io", "foregroundDeletion", "orphan"}

var system = slices.Concat(actor.ControlPlane, actor.Restorers)

// assigned reports whether a live-only value is Kubernetes' own doing.
func (w *walker) assigned(path object.Path, got any, inherited bool, owners []object.Entry) bool {
	kind, live := w.Live.GroupKind(), w.Live.Tree
	// An object with no labels of its own is given those of its pod template.
	if (kind == object.Job || kind.Kind == "ReplicationController") && len(path) == 3 && path.FieldAt(1) == "labels" &&
		got == object.Get(live, "spec", "template", "metadata", "labels", path.FieldAt(2)) && w.Deployer.All(owners) {
		return true
	}
	spelled := path.String()
	if spelled == imposed[kind.String()] {
		return true
	}
	if !inherited && !system.All(owners) {
		return false
	}
	if path.FieldAt(1) == "finalizers" {
		return wildcard.Any(ownFinalizers, object.String(got))
	}
	places := assignments[kind.String()]
	if kind == object.Secret && live["type"] == "kubernetes.io/service-account-token" {
		places = tokenAssignments
	}
	return slices.ContainsFunc(places, func(p string) bool { return wildcard.Covers(p, spelled) })
}
