package result

import (
	"strings"

	"github.com/driftaudit/driftaudit/report"
)

// ParseTarget reads a target's id. ok is false if the text is none.
func ParseTarget(id string) (t report.Target, ok bool) {
	parts := strings.SplitN(id, "/", 3)
	if len(parts) < 3 {
		return t, false
	}

	name, cluster, _ := strings.Cut(parts[2], "@")

	return report.Target{Type: report.TargetType(parts[0]), Namespace: parts[1], Name: name, Cluster: cluster}, true
}

// IsScope reports whether a target is a namespace or the cluster. No deployer delivers such a target.
func IsScope(t report.Target) bool {
	return t.Type == report.TargetNamespace || t.Type == report.TargetCluster
}
