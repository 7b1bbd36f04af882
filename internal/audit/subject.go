package audit

import (
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

var listSubjects = map[string]report.Subject{
	"env": report.SubjectEnv, "volumes": report.SubjectVolume, "volumeMounts": report.SubjectMount,
}

// SubjectOf says what sort of thing a path leads to, and its name.
func SubjectOf(kind object.Kind, p object.Path) (report.Subject, string) {
	last, parent := p.FieldAt(-1), p.FieldAt(-2)
	for i := range p {
		if subject, ok := listSubjects[p.FieldAt(i)]; ok && p.KeyAt(i+1) != "" {
			return subject, p.KeyAt(i + 1)
		}
	}
	switch {
	case last == "envFrom":
		return report.SubjectEnvFrom, ""
	case last == "" && wildcard.Any([]string{"containers", "*Containers"}, parent):
		return report.SubjectContainer, p.KeyAt(len(p) - 1)
	case parent == "labels" && p.FieldAt(-3) == "metadata":
		return report.SubjectLabel, last
	case parent == "annotations" && p.FieldAt(-3) == "metadata":
		return report.SubjectAnnotation, last
	case (kind == object.ConfigMap || kind == object.Secret) && (parent == "data" || parent == "binaryData"):
		return report.SubjectKey, last
	}
	return report.SubjectField, ""
}

// Kinds that decide who may do or reach what.
var accessKinds = []string{
	"*.rbac.authorization.k8s.io", "*.admissionregistration.k8s.io", "NetworkPolicy.*", "Cilium*NetworkPolicy.cilium.io",
	"AuthorizationPolicy.security.istio.io", "*Policy.kyverno.io",
}

// Fields through which a workload or Service gains access or is exposed.
var accessPaths = []string{
	"*.securityContext", "*.hostNetwork", "*.hostPID", "*.hostIPC", "*.hostPath", "*.hostPort", "*.serviceAccountName",
	"*automountServiceAccountToken", "spec.externalIPs", "spec.loadBalancerSourceRanges",
	`metadata.labels["pod-security.kubernetes.io/*`, `metadata.labels["rbac.authorization.k8s.io/aggregate-to-*`,
}

// SeverityOf ranks a difference at a path, given the live value there. No path means the whole object.
func SeverityOf(kind object.Kind, p object.Path, live any) report.Severity {
	path := p.String()
	for _, pattern := range accessPaths {
		if wildcard.Covers(pattern, path) {
			return report.High
		}
	}
	switch subject, _ := SubjectOf(kind, p); {
	case subject == report.SubjectLabel, subject == report.SubjectAnnotation:
		return report.Low
	case p.FieldAt(0) != "metadata" && wildcard.Any(accessKinds, kind.String()),
		kind == object.Service && path == "spec.type" && (live == "NodePort" || live == "LoadBalancer"),
		object.Get(live, "hostPath") != nil, object.Bool(live, "securityContext", "privileged"):
		return report.High
	}
	return report.Medium
}
