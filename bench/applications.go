package main

import (
	"errors"
	"fmt"
	"strings"
)

const (
	applicationCount = 5000
	// With perApplication resources in its inventory and in its last sync, an Application is 18 KB.
	perApplication = 50
)

// applications sizes the audit of one release on the cluster of an Argo CD with many Applications.
// An object that nothing declares makes the audit ask whether one of them does.
func applications(b *timer) error {
	err := errors.Join(install(b.cluster, 1),
		apply(b.cluster, "bench", "{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}"),
		apply(b.cluster, "kubectl", "{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, namespace: team-0}, data: {a: b}}"),
		apply(b.cluster, "argocd-controller", `{apiVersion: v1, kind: ConfigMap, data: {a: b},
			metadata: {name: app-0-0, namespace: team-0, annotations: {argocd.argoproj.io/tracking-id: 'app-0:/ConfigMap:team-0/app-0-0'}}}`),
		apply(b.cluster, "bench", definition, "applications", "argoproj.io", "Application", "v1alpha1"))
	if err != nil {
		return err
	}

	err = parallel(applicationCount, func(i int) error {
		var resources, results strings.Builder

		for n := range perApplication {
			resource := fmt.Sprintf("version: v1, kind: ConfigMap, namespace: team-%d, name: app-%[1]d-%d, status: Synced", i, n)
			fmt.Fprintf(&resources, "{%s, health: {status: Healthy}},", resource)
			fmt.Fprintf(&results, `{%s, group: '', hookPhase: Running, syncPhase: Sync,
				message: configmap/app-%d-%d serverside-applied and left as it was}, `, resource, i, n)
		}

		return apply(b.cluster, "argocd-application-controller",
			`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: app-%d, namespace: argocd},
			spec: {project: default, source: {repoURL: 'https://example.com/a.git', path: a},
				destination: {server: 'https://kubernetes.default.svc', namespace: team-%[1]d}},
			status: {sync: {status: Synced, revision: a}, resources: [%s],
				operationState: {phase: Succeeded, syncResult: {revision: a, resources: [%s]}}}}`,
			i, &resources, &results)
	})
	if err != nil || b.held() {
		return err
	}

	fmt.Println(sizeHeader)
	b.size(fmt.Sprintf("One release, beside %d Applications of 18 KB", applicationCount), []string{ours, "-n", "team-0", "--release", "app"})

	return nil
}
