package unmanaged

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// Maker is a platform or controller that makes objects with no owner reference.
// Every column that is filled must fit; within a column, one pattern must.
type Maker struct {
	Who          string
	kinds, names []string
	managers     object.Managers
	// marks are label or annotation keys.
	marks []string
	// Many is set where there may be hundreds, which are reported as one.
	Many bool
}

type list = []string

var makers = []Maker{
	{Who: "cert-manager", kinds: list{"Secret"}, managers: list{"cert-manager*"}},
	{Who: "cert-manager", kinds: list{"Secret"}, marks: list{"cert-manager.io/certificate-name", "cert-manager.io/allow-direct-injection"}},
	{Who: "trust-manager", managers: list{"trust-manager"}},
	{Who: "External Secrets", kinds: list{"Secret"}, managers: list{"external-secrets*", "externalsecrets.external-secrets.io/*"}},
	{Who: "External Secrets", kinds: list{"Secret"}, marks: list{"reconcile.external-secrets.io/*"}},
	{Who: "a replicator", marks: list{
		"reflector.v1.k8s.emberstack.com/reflected-version", "reflector.v1.k8s.emberstack.com/auto-reflects",
		"replicator.v1.mittwald.de/replicated-*", "kubed.appscode.com/origin*",
	}},
	{Who: "a chart's hook Job", kinds: list{"Secret"}, managers: list{"kube-webhook-certgen"}},
	{Who: "a Kyverno generate rule", marks: list{"generate.kyverno.io/policy-name"}},
	{Who: "Kyverno", kinds: list{"UpdateRequest.kyverno.io"}, Many: true},
	{Who: "Kyverno", managers: list{"kyverno"}},
	{Who: "a policy engine or scanner", kinds: list{"*Report.*kyverno.io", "*Report.wgpolicyk8s.io", "*Report.openreports.io", "*Report.aquasecurity.github.io", "*PodStatus.status.gatekeeper.sh"}, Many: true},
	{Who: "Longhorn", managers: list{"longhorn-manager"}, Many: true},
	{Who: "Cilium", kinds: list{"CiliumIdentity.cilium.io", "CiliumEndpoint*.cilium.io", "CiliumNode.cilium.io"}, Many: true},
	{Who: "Velero", kinds: list{"*.velero.io"}, managers: list{"velero*", "node-agent*"}, Many: true},
	{Who: "Strimzi", managers: list{"strimzi*", "fabric8*"}, marks: list{"strimzi.io/cluster"}},
	{Who: "Istio", kinds: list{"ConfigMap"}, names: list{"istio-ca-root-cert", "istio-ca-crl", "istio-*leader*", "istio-*-election"}},
	{Who: "Istio", managers: list{"pilot-discovery"}},
	{Who: "leader election", kinds: list{"ConfigMap"}, marks: list{"control-plane.alpha.kubernetes.io/leader"}},
	{Who: "Argo CD", kinds: list{"Secret"}, names: list{"argocd-redis", "argocd-initial-admin-secret"}},
	{Who: "Flux bootstrap", kinds: list{"Secret"}, names: list{"flux-system"}, managers: list{"flux"}},
	{Who: "Kubernetes", managers: list{"kube-apiserver", "kubeadm", "kubelet", "api-priority-and-fairness-config-producer*"}},
	{Who: "OpenShift", kinds: list{"ConfigMap"}, names: list{"openshift-service-ca.crt"}},
	{Who: "OpenShift", kinds: list{"ServiceAccount"}, names: list{"builder", "deployer", "pipeline"}, managers: list{"*openshift*"}},
	{Who: "OpenShift", kinds: list{"Secret"}, names: list{"*-dockercfg-*"}},
	{Who: "OpenShift", kinds: list{"RoleBinding.*"}, names: list{"system:image-pullers", "system:image-builders", "system:deployers"}},
	{Who: "OpenShift", managers: list{"*openshift*", "cluster-version-operator", "service-ca*", "olm"}},
	{Who: "EKS", managers: list{"eks", "eks-*"}},
	{Who: "EKS", marks: list{"eks.amazonaws.com/component"}},
	{Who: "the AWS load balancer controller", kinds: list{"TargetGroupBinding.*"}, marks: list{"ingress.k8s.aws/stack*", "service.k8s.aws/stack*"}},
	{Who: "AKS", marks: list{"kubernetes.azure.com/managedby"}},
	{Who: "GKE", marks: list{"components.gke.io/*", "networking.gke.io/managed-by"}},
	{Who: "the platform's add-on manager", marks: list{"addonmanager.kubernetes.io/mode"}},
	{Who: "k3s or Rancher", marks: list{"objectset.rio.cattle.io/hash", "authz.cluster.cattle.io/rtb-owner*"}},
	{Who: "k3s", managers: list{"k3s", "k3s-supervisor*", "deploy@*", "rke2*"}},
}

// MakerOf finds the platform or controller that made an object. Marks travel with a copy,
// so an object that a person's tool created has none.
func MakerOf(m *object.Meta, r *rules.Set) (Maker, bool) {
	kind := m.GroupKind().String()
	i := slices.IndexFunc(makers, func(k Maker) bool {
		return (k.kinds == nil || wildcard.Any(k.kinds, kind)) && (k.names == nil || wildcard.Any(k.names, m.Name)) &&
			(k.managers == nil || k.managers.Any(m.Writers())) && (k.marks == nil || m.HasMark(k.marks))
	})
	// Add-on managers apply with kubectl, and only to the platform's own namespace.
	if i < 0 || r.MadeByPerson(m) && (m.Namespace != "kube-system" && m.Namespace != "" || m.Labels["addonmanager.kubernetes.io/mode"] == "") {
		return Maker{}, false
	}

	return makers[i], true
}
