package judge

import (
	"maps"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// settingPrefixes are the prefixes of annotations that only configure something. An added key under one of them is just
// another setting, and is no sign of a controller.
var settingPrefixes = []string{
	"*kubernetes.io", "*k8s.io", "*helm.sh", "checksum", "prometheus.io", "*argoproj.io", "*fluxcd.io", "*istio.io", "*linkerd.io",
	"nginx.org", "nginx.com", "haproxy.org", "konghq.com", "traefik.io", "*projectcontour.io", "vault.hashicorp.com", "*.amazonaws.com",
	"iam.gke.io", "azure.workload.identity",
}

// These are what a controller may write when an annotation asks for it. It may scale or pause the object, or fill in
// its data.
var (
	requestableScale   = object.MustPatterns("spec.replicas", "spec.minReplicas", "spec.suspend", "spec.minAvailable", "spec.maxUnavailable")
	requestableContent = object.MustPatterns("data", "binaryData")
)

// asRequested accepts a manager that keeps its own annotations under a prefix that the source declares.
func (a *fieldAudit) asRequested(writer object.Entry, d diff.Difference) string {
	i := slices.IndexFunc(a.diffs, func(other diff.Difference) bool {
		return a.answersRequest(other) && slices.ContainsFunc(other.Owners, func(e object.Entry) bool { return e.Name == writer.Name })
	})

	covered := a.answersRequest(d) || requestableScale.Cover(d.Path) || requestableContent.Cover(d.Path) && fillsABlank(d)
	if i < 0 || !covered || a.Deployer.Has(writer) {
		return ""
	}

	return "it keeps annotations under " + annotationPrefix(a.diffs[i].Path.Last()) + "/, by which the source asks for it"
}

// answersRequest reports whether a difference is an added annotation under a prefix that the source declares.
func (a *fieldAudit) answersRequest(d diff.Difference) bool {
	prefix := annotationPrefix(d.Path.Last())
	if d.Change != diff.LiveOnly || !d.Path.Equal(object.Annotation(d.Path.Last())) || prefix == "" || wildcard.Any(settingPrefixes, prefix) {
		return false
	}

	declared := slices.Collect(maps.Keys(object.Map(a.Desired, "metadata", "annotations")))

	return slices.ContainsFunc(declared, func(key string) bool { return annotationPrefix(key) == prefix })
}

func fillsABlank(d diff.Difference) bool { return d.Change == diff.LiveOnly || d.Desired == "" }

var (
	caBundles = object.MustPatterns("webhooks[*].clientConfig.caBundle", "spec.conversion.webhook.clientConfig.caBundle", "spec.caBundle")
	// registration is the part of a webhook's configuration that says which requests its server wants. It does not
	// include where the requests are sent.
	registration = object.MustPatterns(
		"webhooks[*].rules", "webhooks[*].namespaceSelector", "webhooks[*].objectSelector", "webhooks[*].failurePolicy",
		"webhooks[*].matchPolicy", "webhooks[*].reinvocationPolicy", "webhooks[*].clientConfig.service.path",
	)
)

// asInjector accepts a certificate that is put where the source leaves room for one. It also accepts a webhook's
// registration from the manager that injects that webhook's CA.
func (a *fieldAudit) asInjector(writer object.Entry, d diff.Difference) string {
	injects := func(ca diff.Difference) bool {
		byWriter := slices.ContainsFunc(ca.Owners, func(e object.Entry) bool { return e.Name == writer.Name })
		return caBundles.Cover(ca.Path) && byWriter && a.leavesRoomForCA(ca)
	}
	injectsThisWebhook := func(ca diff.Difference) bool { return injects(ca) && ca.Path.HasPrefix(d.Path.ItemOf("webhooks")) }

	switch {
	case a.Deployer.Has(writer):
		return ""
	case injects(d):
		return "it injects a CA where the source leaves room for one"
	case registration.Cover(d.Path) && slices.ContainsFunc(a.diffs, injectsThisWebhook):
		return "it injects this webhook's CA"
	case d.Path.IsItemOf("ownerReferences") && slices.ContainsFunc(a.diffs, injects):
		return "it injects this object's CA"
	case a.isPlaceholder() && d.Path.Root() == "data" && wildcard.Any([]string{"*.crt", "*.key", "*.pem"}, d.Path.Last()):
		return "it puts a certificate in a Secret that the source ships empty"
	}

	return ""
}

// leavesRoomForCA reports whether the source has no CA at that path, has only a placeholder, or has an annotation that
// asks for a CA.
func (a *fieldAudit) leavesRoomForCA(d diff.Difference) bool {
	// No certificate is nearly this short.
	const longestStandIn = 128

	asks := slices.ContainsFunc(object.Declared(a.Desired).Marks(), func(key string) bool { return strings.Contains(key, "inject-") })

	return asks || len(object.String(d.Desired)) <= longestStandIn
}

// isPlaceholder reports whether the object is a Secret that is declared with no content.
func (a *fieldAudit) isPlaceholder() bool {
	for _, field := range []string{"data", "stringData"} {
		for _, v := range object.Map(a.Desired, field) {
			if v != nil && v != "" {
				return false
			}
		}
	}

	return a.Live.GroupKind() == object.Secret
}
