package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

const kustomizations = 100

// checkout times the audit of many Kustomizations from one repository. No controller runs:
// flux build gives what each applies, and their statuses are written here.
func checkout(b *timer) error {
	repository := filepath.Join(b.cluster.Dir, "repository")
	if err := os.CopyFS(repository, os.DirFS(filepath.Join(testcluster.Root(), "fixtures", "repository"))); err != nil {
		return err
	}

	if err := errors.Join(os.CopyFS(filepath.Join(repository, "shop"), os.DirFS(shopChart)), writeRelease(repository, 2)); err != nil {
		return err
	}

	commit := strings.TrimSpace(b.output(`cd ` + repository + `
		git init -q && git add . && git -c user.name=bench -c user.email=bench@example.com commit -qm first && git rev-parse HEAD`))
	b.output("flux install --export --components source-controller,kustomize-controller,helm-controller | " +
		"kubectl create -f - && kubectl wait --for=condition=Established crd --all")

	err := apply(b.cluster, "flux",
		`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repository, namespace: flux-system},
		spec: {interval: 1h, url: 'https://example.com/repository'}}`)

	overlay := filepath.Join(repository, "overlay")

	// One at a time, since flux build writes to the folder.
	for i := 0; i < kustomizations && err == nil; i++ {
		err = deliver(b.cluster, fmt.Sprint("team-", i), overlay, "components: [../component]", commit)
	}

	if err = errors.Join(err, deliverRelease(b, repository, commit)); err != nil || b.held() {
		return err
	}

	audit := []string{ours, "gitops", "-A", "--checkout", repository}
	if said := b.run(audit).stdout; strings.Count(said, "(fields judged by") > 0 || strings.Contains(said, "not-compared") {
		return fmt.Errorf("not every target was rendered:\n%s", said)
	}

	fmt.Println(comparisonHeader)
	b.compare(fmt.Sprint(kustomizations, " Kustomizations"), "`flux diff kustomization` in a loop", 1, audit,
		sh(fmt.Sprintf("for i in $(seq 0 %d); do flux diff kustomization team-$i --path %s --progress-bar=false; done",
			kustomizations-1, overlay)))

	return previewMerge(b, repository)
}

// deliver makes a Kustomization of a folder, with further fields in its spec, and applies what that Kustomization renders.
func deliver(c *testcluster.Cluster, name, folder, spec, commit string) error {
	err := errors.Join(apply(c, "flux", "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name),
		apply(c, "flux", `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s, namespace: flux-system}, spec: {
			interval: 1h, prune: true, path: %s, targetNamespace: %[1]s,
				sourceRef: {kind: GitRepository, name: repository}, %[3]s}}`, name, filepath.Base(folder), spec))

	built, buildErr := c.Run("flux", "build", "kustomization", name, "--path", folder)

	objects, parseErr := testcluster.Parse(name, built)
	if err := errors.Join(err, buildErr, parseErr); err != nil {
		return err
	}

	var entries []string

	for _, o := range objects {
		if _, err := c.Apply("kustomize-controller", o); err != nil {
			return err
		}

		gvk := o.GroupVersionKind()
		entries = append(entries, fmt.Sprintf("{id: %s_%s_%s_%s, v: %s}", name, o.GetName(), gvk.Group, gvk.Kind, gvk.Version))
	}

	_, err = c.Patch("kustomize-controller", testcluster.Ref("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", name),
		fmt.Sprintf(`status: {
		observedGeneration: 1, lastAppliedRevision: 'main@sha1:%s', lastAttemptedRevision: 'main@sha1:%[1]s', inventory: {entries: [%s]},
		%s}`, commit, strings.Join(entries, ", "), ready()), "status")

	return err
}

func ready() string {
	return fmt.Sprintf("conditions: [{type: Ready, status: 'True', reason: Succeeded, message: '', lastTransitionTime: %q}]", now())
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }
