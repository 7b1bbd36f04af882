// Package object holds Kubernetes objects as driftaudit sees them: an identity, metadata,
// a JSON tree, and who owns which of its fields.
package object

import (
	"slices"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Kind is an API group and a kind in it. It prints as KIND[.GROUP].
type Kind = kschema.GroupKind

// Kinds that the audit treats specially.
var (
	ConfigMap      = Kind{Kind: "ConfigMap"}
	Secret         = Kind{Kind: "Secret"}
	Namespace      = Kind{Kind: "Namespace"}
	Pod            = Kind{Kind: "Pod"}
	Node           = Kind{Kind: "Node"}
	Service        = Kind{Kind: "Service"}
	ServiceAccount = Kind{Kind: "ServiceAccount"}
	Endpoints      = Kind{Kind: "Endpoints"}
	EndpointSlice  = Kind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}
	Claim          = Kind{Kind: "PersistentVolumeClaim"}
	Deployment     = Kind{Group: "apps", Kind: "Deployment"}
	ReplicaSet     = Kind{Group: "apps", Kind: "ReplicaSet"}
	StatefulSet    = Kind{Group: "apps", Kind: "StatefulSet"}
	Job            = Kind{Group: "batch", Kind: "Job"}
	CRD            = Kind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService     = Kind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// Ref identifies an object, whatever its API version.
type Ref struct{ Group, Kind, Namespace, Name string }

// NewRef makes a Ref of that kind.
func NewRef(kind Kind, namespace, name string) Ref {
	return Ref{kind.Group, kind.Kind, namespace, name}
}

// RefOf is the identity of an object in a report.
func RefOf(o report.Object) Ref { return Ref{o.Group, o.Kind, o.Namespace, o.Name} }

// GroupKind is the object's kind.
func (r Ref) GroupKind() Kind { return Kind{Group: r.Group, Kind: r.Kind} }

// String is Kind/name.
func (r Ref) String() string { return r.Kind + "/" + r.Name }

// Report is the identity as a report holds it.
func (r Ref) Report() report.Object {
	return report.Object{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// CompareRefs orders by namespace, kind and name.
func CompareRefs(a, b Ref) int {
	switch {
	case a.Namespace != b.Namespace:
		return strings.Compare(a.Namespace, b.Namespace)
	case a.Kind != b.Kind:
		return strings.Compare(a.Kind, b.Kind)
	case a.Group != b.Group:
		return strings.Compare(a.Group, b.Group)
	}

	return strings.Compare(a.Name, b.Name)
}

// ParseKind reads KIND[.GROUP].
func ParseKind(s string) Kind { return kschema.ParseGroupKind(s) }

// The autoscalers, which own the replicas of the workloads that they target.
var (
	HPA          = Kind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	ScaledObject = Kind{Group: "keda.sh", Kind: "ScaledObject"}
)

// StandardKinds are those that --kinds standard always lists.
var StandardKinds = []Kind{
	Deployment, StatefulSet, {Group: "apps", Kind: "DaemonSet"}, {Group: "batch", Kind: "CronJob"}, Job, ConfigMap, Secret,
	{Group: "secrets-store.csi.x-k8s.io", Kind: "SecretProviderClass"}, {Group: "networking.k8s.io", Kind: "Ingress"}, Service,
	{Kind: "ServiceAccount"}, {Group: "rbac.authorization.k8s.io", Kind: "Role"}, {Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"},
	{Group: "policy", Kind: "PodDisruptionBudget"}, ScaledObject, HPA, Claim, {Group: "networking.k8s.io", Kind: "NetworkPolicy"},
}

// PreciousKinds lose data when they are deleted. The kind that loses most comes first.
var PreciousKinds = []Kind{Namespace, CRD, Claim, {Kind: "PersistentVolume"}, Secret}

// Precious reports whether the kind is one of PreciousKinds.
func Precious(kind Kind) bool { return slices.Contains(PreciousKinds, kind) }

// DefinedKind is the kind that a CustomResourceDefinition defines.
func DefinedKind(crd Tree) Kind {
	return Kind{Group: String(crd, "spec", "group"), Kind: String(crd, "spec", "names", "kind")}
}

// CheckNamespace refuses a name that Kubernetes would not accept for a namespace.
func CheckNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return refusal.New(report.ReasonInvalidName,
			"%q cannot be the name of a namespace. Such a name has at most 63 lower-case letters, digits and hyphens.", name)
	}

	return nil
}
