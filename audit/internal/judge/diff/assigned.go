package diff

import (
	"fmt"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// assignments are the places where the server, its built-in admission or its own controllers put
// a value of their choosing. Kinds are KIND[.GROUP].
var assignments = map[string]object.Patterns{
	"Service": object.MustPatterns(
		"spec.clusterIP", "spec.clusterIPs", "spec.ipFamilies", "spec.ipFamilyPolicy", "spec.ports[*].nodePort", "spec.healthCheckNodePort",
	),
	"PersistentVolumeClaim": object.MustPatterns(
		"spec.volumeName", "spec.storageClassName", "spec.volumeAttributesClassName",
		`metadata.annotations["pv.kubernetes.io/*"]`, `metadata.annotations["volume.*kubernetes.io/*"]`,
	),
	"PersistentVolume":          object.MustPatterns("spec.claimRef", `metadata.annotations["pv.kubernetes.io/*"]`),
	"Ingress.networking.k8s.io": object.MustPatterns("spec.ingressClassName"),
	"ServiceAccount":            object.MustPatterns("secrets"),
	"Deployment.apps":           object.MustPatterns(`metadata.annotations["deployment.kubernetes.io/revision"]`),
	"Job.batch": object.MustPatterns(
		"spec.selector", `metadata.annotations["batch.kubernetes.io/job-tracking"]`,
		`*.metadata.labels["batch.kubernetes.io/*"]`, "*.metadata.labels.controller-uid", "*.metadata.labels.job-name",
	),
	"HorizontalPodAutoscaler.autoscaling": object.MustPatterns(`metadata.annotations["autoscaling.alpha.kubernetes.io/*"]`),
	"Endpoints":                           object.MustPatterns(`metadata.annotations["endpoints.kubernetes.io/*"]`),
	"Pod": object.MustPatterns(
		"spec.nodeName", "spec.priority", "spec.priorityClassName", "spec.preemptionPolicy", "spec.overhead", "spec.imagePullSecrets",
		"spec.volumes[name=kube-api-access-*]", "spec.*ontainers[*].resizePolicy",
		"spec.*ontainers[*].volumeMounts[mountPath=/var/run/secrets/kubernetes.io/serviceaccount]",
		`metadata.annotations["kubernetes.io/limit-ranger"]`, `metadata.labels["topology.kubernetes.io/*"]`,
	),
}

// imposed are the places that the server writes on every request, in the name of whoever made it.
var imposed = map[string]object.Path{
	"Namespace":      object.Label("kubernetes.io/metadata.name"),
	"DaemonSet.apps": object.Annotation("deprecated.daemonset.template.generation"),
}

// tokenAssignments are what the token controller adds to a service account token that a chart asks for.
var tokenAssignments = object.MustPatterns("data", `metadata.annotations["kubernetes.io/service-account.uid"]`,
	`metadata.labels["kubernetes.io/legacy-token-*"]`)

// containerResources are filled in from a LimitRange, which then leaves its annotation.
var containerResources = object.MustPatterns("spec.*ontainers[*].resources")

var ownFinalizers = []string{"kubernetes.io/*", "*.kubernetes.io/*", "*.k8s.io", "foregroundDeletion", "orphan"}

// assigned reports whether Kubernetes itself set a live-only value. inherited means that nobody chose the value: it has
// no owner, or the deployer came to own it without declaring it.
func (w *walker) assigned(path object.Path, got any, inherited bool, owners []object.Entry) bool {
	kind := w.Live.GroupKind()

	switch {
	case w.labelFromTemplate(path, got) && w.Deployer.All(owners), path.Equal(imposed[kind.String()]):
		return true
	case !inherited && !w.System.All(owners):
		return false
	case path.HasPrefix(object.NewPath("metadata", "finalizers")):
		return wildcard.Any(ownFinalizers, object.String(got))
	case kind == object.Pod && containerResources.Cover(path):
		return w.Live.Annotations["kubernetes.io/limit-ranger"] != ""
	case kind == object.Secret && w.Live.Tree["type"] == "kubernetes.io/service-account-token":
		return tokenAssignments.Cover(path)
	}

	return assignments[kind.String()].Cover(path)
}

// labelFromTemplate reports whether a label was copied from the pod template. The server does that for some kinds, if
// they have no labels of their own.
func (w *walker) labelFromTemplate(path object.Path, got any) bool {
	takesLabels := w.Live.GroupKind() == object.Job || w.Live.Kind == "ReplicationController"

	return takesLabels && path.Equal(object.Label(path.Last())) && got == w.Live.Spec("template", "metadata", "labels", path.Last())
}

// hostPortDefault reports whether a host port is an old default. Servers before 1.28 set it in a template that uses the
// host's network, and it stays in objects that were stored then.
func (w *walker) hostPortDefault(path object.Path, got any, owners []object.Entry) bool {
	if path.Last() != "hostPort" || !path.Parent().IsItemOf("ports") || !w.Deployer.All(owners) {
		return false
	}

	// A port's first key is its containerPort.
	pod := path.Container().Parent().Parent().In(w.Live.Tree)

	return object.Bool(pod, "hostNetwork") && fmt.Sprint(got) == path.Parent().Key()
}

// clearedByServer reports whether the server removes a declared field, because another field in the manifest makes it
// meaningless.
func (w *walker) clearedByServer(path object.Path) bool {
	isAffinityConfig := w.Live.GroupKind() == object.Service && path.HasPrefix(object.NewPath("spec", "sessionAffinityConfig"))
	return isAffinityConfig && object.String(w.Desired, "spec", "sessionAffinity") != "ClientIP"
}
