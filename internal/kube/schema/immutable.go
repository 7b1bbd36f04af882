package schema

import (
	"regexp"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// Immutable lists, by KIND[.GROUP], the fields that an update may not change. A test proves each field against a real
// API server.
var Immutable = map[string][]string{
	"Deployment.apps":  {"spec.selector"},
	"DaemonSet.apps":   {"spec.selector"},
	"ReplicaSet.apps":  {"spec.selector"},
	"StatefulSet.apps": {"spec.selector", "spec.volumeClaimTemplates", "spec.serviceName", "spec.podManagementPolicy"},
	"Job.batch": {
		"spec.template", "spec.selector", "spec.completions", "spec.completionMode", "spec.podFailurePolicy",
		"spec.successPolicy", "spec.backoffLimitPerIndex", "spec.managedBy",
	},
	"Pod": {"spec"},

	"Service":                        {"spec.clusterIP", "spec.loadBalancerClass", "spec.healthCheckNodePort"},
	"IngressClass.networking.k8s.io": {"spec.controller"},
	"EndpointSlice.discovery.k8s.io": {"addressType"},

	"Secret":                                {"type"},
	"RoleBinding.rbac.authorization.k8s.io": {"roleRef"},
	"ClusterRoleBinding.rbac.authorization.k8s.io": {"roleRef"},

	"PersistentVolumeClaim":       {"spec"},
	"PersistentVolume":            {"spec.volumeMode", "spec.nodeAffinity", "spec.csi", "spec.hostPath", "spec.local", "spec.nfs"},
	"StorageClass.storage.k8s.io": {"parameters", "provisioner", "reclaimPolicy", "volumeBindingMode"},
	"CSIDriver.storage.k8s.io":    {"spec.attachRequired", "spec.volumeLifecycleModes"},

	"VolumeAttributesClass.storage.k8s.io": {"driverName", "parameters"},

	"ResourceQuota":                                 {"spec.scopes"},
	"PriorityClass.scheduling.k8s.io":               {"value", "preemptionPolicy"},
	"RuntimeClass.node.k8s.io":                      {"handler"},
	"CustomResourceDefinition.apiextensions.k8s.io": {"spec.scope", "spec.names.kind"},
}

var (
	// unchanged matches a validation rule that forbids any change to a field, or to one field directly below it.
	unchanged = regexp.MustCompile(`^(?:self|oldSelf)(\.\w+)?==(?:self|oldSelf)(\.\w+)?$`)
	spaces    = regexp.MustCompile(`\s+`)
)

// markImmutable reads a custom resource's validation rules.
func markImmutable(n *Node, schema object.Tree) {
	for _, validation := range object.List(schema, "x-kubernetes-validations") {
		rule := spaces.ReplaceAllString(object.String(validation, "rule"), "")

		match := unchanged.FindStringSubmatch(rule)
		if match == nil || match[1] != match[2] || strings.Count(rule, "oldSelf") != 1 {
			continue
		}

		if match[1] == "" {
			n.Immutable = true
		} else if field := n.Fields[match[1][1:]]; field != nil {
			field.Immutable = true
		}
	}
}
