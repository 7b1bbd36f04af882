package judge

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// written is a known controller writing in its known place.
type written struct {
	who string
	// kind is a pattern for KIND[.GROUP]; empty means any.
	kind  string
	paths object.Patterns
	when  func(*comparison, diff.Difference) bool
}

func annotation(prefixes ...string) object.Patterns { return metadata("annotations", prefixes) }

func label(prefixes ...string) object.Patterns { return metadata("labels", prefixes) }

func metadata(field string, prefixes []string) object.Patterns {
	paths := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		paths[i] = "*.metadata." + field + `["` + prefix + `*"]`
	}

	return object.MustPatterns(paths...)
}

// controllerWritten is the one table of such places. The first row that fits decides.
var controllerWritten = []written{
	{"an autoscaler that targets it", "", object.MustPatterns("spec.replicas"), func(in *comparison, _ diff.Difference) bool { return in.autoscaled }},
	{"role aggregation", "ClusterRole.*", object.MustPatterns("rules"), func(in *comparison, _ diff.Difference) bool {
		return in.Desired["aggregationRule"] != nil && in.Live.Tree["aggregationRule"] != nil || in.guessed && in.Live.Tree["aggregationRule"] != nil
	}},
	{"a restart", "", annotation("kubectl.kubernetes.io/restartedAt", "cattle.io/timestamp", "reloader.stakater.com/last-reloaded-from"), always},
	{"client-side apply, as its own record", "", annotation(object.LastApplied), always},
	{"a CA injector", "", object.MustPatterns("webhooks[*].clientConfig.caBundle", "spec.conversion.webhook.clientConfig.caBundle", "spec.caBundle"), byController},
	{"the webhook's own controller or hook Job", "*.admissionregistration.k8s.io", object.MustPatterns("webhooks[*].failurePolicy"), byWebhookOwner},
	{"AKS", "*.admissionregistration.k8s.io", object.MustPatterns("webhooks[*].namespaceSelector"), by("admissionsenforcer")},
	{"Reloader", "", object.MustPatterns("*.env[name=STAKATER_*]"), byController},
	{"a replicator", "", slices.Concat(object.MustPatterns("data", "binaryData"),
		annotation("reflector.v1.k8s.emberstack.com/", "replicator.v1.mittwald.de/", "secret-generator.v1.mittwald.de/")), filledOnRequest},
	{"OpenShift", "ServiceAccount", object.MustPatterns("imagePullSecrets", "secrets"), openShiftPullSecret},
	{"the controller that fills it", "", object.MustPatterns("data"), by(
		"cert-manager*", "external-secrets*", "externalsecrets.external-secrets.io/*", "kube-webhook-certgen", "trust-manager", "service-ca*", "cluster-network-operator*",
	)},
	{"the Secret's own controller", "Secret", object.MustPatterns("data"), filledPlaceholder},
	{"a controller", "", object.MustPatterns("metadata.finalizers", "metadata.ownerReferences"), byController},
	{"a load balancer controller", "Service", object.MustPatterns("spec.loadBalancerClass"), unlessByPerson},
	{"OpenShift", "Route.route.openshift.io", object.MustPatterns("spec.host"), unlessByPerson},
	{"KEDA", "", label("scaledobject.keda.sh/name"), byController},
	{"Argo Rollouts", "Service", append(annotation("argo-rollouts.argoproj.io/"), object.MustPatterns("spec.selector.rollouts-pod-template-hash")...), byController},
	{"Argo Rollouts", "", annotation("rollout.argoproj.io/"), byController},
	{"Velero", "", label("velero.io/"), byController},
	{"GKE", "", slices.Concat(annotation(
		"cloud.google.com/neg", "ingress.kubernetes.io/", "ingress.gcp.kubernetes.io/", "networking.gke.io/", "service.kubernetes.io/",
		"autopilot.gke.io/", "components.gke.io/", "gkebackup.gke.io/",
	), label("gkebackup.gke.io/")), unlessByPerson},
	{"EKS", "", slices.Concat(annotation("eks.amazonaws.com/compute-type", "vpc.amazonaws.com/", "CapacityProvisioned"), label("eks.amazonaws.com/")), unlessByPerson},
	{"AKS", "", slices.Concat(annotation("kubernetes.azure.com/", "admissions.enforcer/"), label("kubernetes.azure.com/", "admissions.enforcer/")), unlessByPerson},
	{"OpenShift", "", slices.Concat(annotation(
		"openshift.io/", "security.openshift.io/", "service.*.openshift.io/serving-cert-", "k8s.ovn.org/",
	), label("pod-security.kubernetes.io/", "olm.operatorgroup.uid/")), by("*openshift*", "cluster-policy-controller", "pod-security-admission-label-*", "service-ca*", "ovnkube*", "olm")},
	{"OpenShift", "", annotation("openshift.io/", "security.openshift.io/"), unlessByPerson},
	{"Rancher or k3s", "", slices.Concat(annotation(
		"field.cattle.io/", "cattle.io/", "lifecycle.cattle.io/", "management.cattle.io/", "objectset.rio.cattle.io/", "*.k3s.cattle.io/",
	), label("field.cattle.io/", "objectset.rio.cattle.io/")), unlessByPerson},
	{"MetalLB", "Service", annotation("metallb.universe.tf/ip-allocated-from-pool", "metallb.io/ip-allocated-from-pool"), byController},
	{"the network plug-in", "Pod", annotation("cni.projectcalico.org/", "k8s.v1.cni.cncf.io/"), byController},
}

// controllerOf names the controller that explains a difference, or gives "".
func controllerOf(in *comparison, d diff.Difference) string {
	kind := in.Live.GroupKind().String()
	for _, row := range controllerWritten {
		if (row.kind == "" || wildcard.Match(row.kind, kind)) && row.paths.Cover(d.Path) && row.when(in, d) {
			return row.who
		}
	}

	return ""
}

func always(*comparison, diff.Difference) bool { return true }

func by(managers ...string) func(*comparison, diff.Difference) bool {
	return func(_ *comparison, d diff.Difference) bool {
		return len(d.Owners) > 0 && object.Managers(managers).All(d.Owners)
	}
}

// unlessByPerson also holds for what admission added, which nobody owns.
func unlessByPerson(in *comparison, d diff.Difference) bool {
	return d.Change != diff.Missing && !rules.People.Any(d.Owners) && !in.Deployer.Any(d.Owners) && !in.rules.Deployers.Any(d.Owners)
}

func byController(in *comparison, d diff.Difference) bool {
	return len(d.Owners) > 0 && unlessByPerson(in, d)
}

// byWebhookOwner holds for a known hook Job or controller, and for whichever one injects the CA.
func byWebhookOwner(in *comparison, d diff.Difference) bool {
	managers := []string{"kube-webhook-certgen", "pilot-discovery", "istiod"}
	for _, e := range in.Own.Owners(d.Path[:2].Field("clientConfig").Field("caBundle")) {
		managers = append(managers, e.Name)
	}

	return byController(in, d) && by(managers...)(in, d)
}

// Marks by which a chart asks a controller to fill in an object.
var requests = []string{
	"reflector.v1.k8s.emberstack.com/reflects", "replicator.v1.mittwald.de/replicate-from", "secret-generator.v1.mittwald.de/autogenerate",
	"service.beta.openshift.io/inject-cabundle",
}

func filledOnRequest(in *comparison, d diff.Difference) bool {
	return byController(in, d) && slices.ContainsFunc(requests, func(key string) bool { return in.Live.Annotations[key] != "" })
}

// filledPlaceholder holds where a chart ships a Secret with no content for its controller to put a certificate in.
func filledPlaceholder(in *comparison, d diff.Difference) bool {
	for _, field := range []string{"data", "stringData"} {
		for _, v := range object.Map(in.Desired, field) {
			if v != nil && v != "" {
				return false
			}
		}
	}

	return byController(in, d) && wildcard.Any([]string{"*.crt", "*.key", "*.pem"}, d.Path.FieldAt(1))
}

func openShiftPullSecret(in *comparison, d diff.Difference) bool {
	name := d.Member + d.Path.KeyAt(1)
	return d.Change == diff.LiveOnly && wildcard.Any([]string{in.Live.Name + "-dockercfg-?????", in.Live.Name + "-token-?????"}, maskSuffix(name))
}

// maskSuffix replaces the five random characters that end a generated name.
func maskSuffix(name string) string { return name[:max(0, len(name)-5)] + "?????" }
