package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// writeRelease puts a HelmRelease of the fixture chart into the repository.
func writeRelease(repository string, replicas int) error {
	const release = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: app}
spec:
  interval: 1h
  chart: {spec: {chart: ./shop, sourceRef: {kind: GitRepository, name: repository, namespace: flux-system}}}
  values: {replicas: %d}`

	folder := filepath.Join(repository, "releases")

	return errors.Join(os.MkdirAll(folder, 0o750), os.WriteFile(filepath.Join(folder, "app.yaml"), fmt.Appendf(nil, release, replicas), 0o600))
}

// deliverRelease stands in for Flux's controllers, which would deliver that HelmRelease and install its chart.
func deliverRelease(b *timer, repository, commit string) error {
	err := deliver(b.cluster, "releases", filepath.Join(repository, "releases"), "", commit)

	b.output("helm3 install app " + shopChart + " -n releases --set replicas=2 --disable-openapi-validation")
	version := strings.TrimSpace(b.output("helm3 show chart " + shopChart + " | sed -n 's/^version: //p'"))

	_, errRelease := b.cluster.Patch("helm-controller", testcluster.Ref("helm.toolkit.fluxcd.io/v2", "HelmRelease", "releases", "app"),
		fmt.Sprintf(`status: {observedGeneration: 1, storageNamespace: releases, %s, history: [{name: app, namespace: releases, version: 1,
			status: deployed, chartName: shop, chartVersion: %s, configDigest: a, digest: a, firstDeployed: %q, lastDeployed: %[3]q}]}`,
			ready(), version, now()), "status")

	_, errSource := b.cluster.Patch("source-controller",
		testcluster.Ref("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "repository"),
		fmt.Sprintf(`status: {observedGeneration: 1, %s, artifact: {revision: 'main@sha1:%s', digest: 'sha256:a', path: a, url: a,
			lastUpdateTime: %q}}`, ready(), commit, now()), "status")

	return errors.Join(err, errRelease, errSource)
}

// previewMerge times the preview of a merge that changes the HelmRelease, beside the audit of the same cluster.
func previewMerge(b *timer, repository string) error {
	err := writeRelease(repository, 3)
	preview := []string{ours, "preview", "-A", "--checkout", repository}

	if said := b.run(preview).stdout; err != nil || !strings.Contains(said, fmt.Sprint("changes 2 of ", kustomizations+2, " targets")) {
		return errors.Join(err, fmt.Errorf("the preview did not judge the HelmRelease:\n%s", said))
	}

	our, audit := b.inTurn(9, preview, []string{ours, "gitops", "-A", "--checkout", repository})

	fmt.Println("\n| Job | `gitops -A --checkout` | `preview -A --checkout` | Times the audit |\n|---|---|---|---|")
	fmt.Printf("| One changed HelmRelease among %d Kustomizations | %.3f s | %.3f s | %.2f |\n",
		kustomizations, audit.seconds, our.seconds, our.seconds/audit.seconds)

	return nil
}
