package upgrade

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// immutable holds fields that cannot be put back once the object was re-created or grown by hand.
var immutable = map[string][]string{
	"Deployment":            {"spec.selector"},
	"DaemonSet":             {"spec.selector"},
	"ReplicaSet":            {"spec.selector"},
	"StatefulSet":           {"spec.selector", "spec.volumeClaimTemplates", "spec.serviceName", "spec.podManagementPolicy"},
	"Job":                   {"spec.template", "spec.completionMode"},
	"Service":               {"spec.clusterIP"},
	"Secret":                {"type"},
	"RoleBinding":           {"roleRef"},
	"ClusterRoleBinding":    {"roleRef"},
	"PersistentVolumeClaim": {"spec"},
	"StorageClass":          {"parameters", "provisioner", "reclaimPolicy", "volumeBindingMode"},
	"PriorityClass":         {"value"},
	"IngressClass":          {"spec.controller"},
}

// What "immutable: true" freezes in a ConfigMap or Secret.
var frozen = []string{"data", "binaryData", "immutable"}

// unions are sets of fields of which an object may have only one side by side.
var unions = [][]string{
	{"value", "valueFrom"},
	{"configMapKeyRef", "secretKeyRef", "fieldRef", "resourceFieldRef"},
	{"exec", "httpGet", "tcpSocket", "grpc", "sleep"},
	{"minAvailable", "maxUnavailable"},
	{"configMap", "secret", "emptyDir", "hostPath", "persistentVolumeClaim", "projected", "downwardAPI", "csi", "nfs", "ephemeral", "image"},
}

// markRejected finds what would be put back, were it not that the API server refuses the result.
func markRejected(live *object.Object, diffs []diff.Difference, outcomes []Outcome) {
	fixed := immutable[live.Kind]
	if object.Bool(live.Tree, "immutable") {
		fixed = slices.Concat(fixed, frozen)
	}
	blocks := Outcome{report.Conflicts, true}
	for i, d := range diffs {
		if outcomes[i].OnUpgrade != report.Reverted {
			continue
		}
		if slices.ContainsFunc(fixed, func(p string) bool { return wildcard.Covers(p, d.Path.String()) }) {
			outcomes[i] = blocks
		}
		for j, other := range diffs {
			if d.Change == diff.Missing && outcomes[j].OnUpgrade == report.Survives && exclusive(d.Path, other.Path) {
				outcomes[i], outcomes[j] = blocks, blocks
			}
		}
	}
}

func exclusive(a, b object.Path) bool {
	return len(a) == len(b) && len(a) > 1 && a.FieldAt(0) == "spec" && b.HasPrefix(a[:len(a)-1]) &&
		slices.ContainsFunc(unions, func(u []string) bool { return slices.Contains(u, a.FieldAt(-1)) && slices.Contains(u, b.FieldAt(-1)) })
}
