package e2e

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"testing/fstest"
	"time"
)

// kustomizer delivers manifests to one namespace, each through a Kustomization of its own.
type kustomizer interface {
	// deliver makes the Kustomization if need be, and waits until it has applied the manifest.
	deliver(name, manifest string)
	// remove waits until the Kustomization and its objects are gone.
	remove(name string)
}

func kustomizationFor(name, namespace string) string {
	return fmt.Sprintf(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s},
		spec: {interval: 1h, prune: true, targetNamespace: %s, sourceRef: {kind: GitRepository, name: %[1]s}}}`, name, namespace)
}

// drivenFlux leaves the work to the real controller.
type drivenFlux struct {
	*realFlux
	home, to *space
}

func (f drivenFlux) deliver(name, manifest string) {
	commit := fmt.Sprintf("%.20x", sha256.Sum256([]byte(manifest)))

	f.offer(f.home, name, fstest.MapFS{"all.yaml": {Data: []byte(manifest), Mode: 0o600}}, commit)
	f.home.apply("flux", kustomizationFor(name, f.to.ns))
	f.home.do("kubectl", "wait", "kustomization/"+name, "--for=jsonpath={.status.lastAppliedRevision}=main@sha1:"+commit)
}

func (f drivenFlux) remove(name string) { f.home.do("kubectl", "delete", "kustomization/"+name) }

// scriptedFlux makes the writes of kustomize-controller 1.9 in the order of its reconcile loop, since
// a recording cannot run beside an audit. The tests that use it also run on drivenFlux.
type scriptedFlux struct {
	home, to *space
	// applied holds each Kustomization's objects, as Kind/name.
	applied *sync.Map
}

func newScriptedFlux(home, to *space) scriptedFlux { return scriptedFlux{home, to, &sync.Map{}} }

func (f scriptedFlux) deliver(name, manifest string) {
	target := "Kustomization/" + name
	revision := fmt.Sprintf("'main@sha1:%.20x'", sha256.Sum256([]byte(manifest)))

	f.home.apply("flux", "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: "+name+
		"}, spec: {interval: 1h, url: 'https://example.com/a'}}")
	f.home.setStatus("GitRepository/"+name,
		fmt.Sprintf("conditions: [%s], artifact: {revision: %s, digest: 'sha256:0', path: a, url: a, lastUpdateTime: %q}",
			readyCondition("True", "Succeeded", ""), revision, time.Now().UTC().Format(time.RFC3339)))

	f.home.apply("flux", kustomizationFor(name, f.to.ns))
	f.home.patch("flux", target, "metadata: {finalizers: [finalizers.fluxcd.io]}")
	f.home.setStatus(target, "lastAttemptedRevision: "+revision+", conditions: ["+readyCondition("Unknown", "Progressing", "")+"]")

	var objects, ids []string

	for _, o := range f.to.parse(manifest) {
		o.SetLabels(map[string]string{"kustomize.toolkit.fluxcd.io/name": name, "kustomize.toolkit.fluxcd.io/namespace": f.home.ns})
		got(f.to.Apply(flux, o))(f.to.t)

		objects = append(objects, o.GetKind()+"/"+o.GetName())
		ids = append(ids, fmt.Sprintf("%s_%s_%s_%s", f.to.ns, o.GetName(), o.GroupVersionKind().Group, o.GetKind()))
	}

	f.prune(name, objects)
	f.home.setStatus(target, fmt.Sprintf("%s, observedGeneration: %d, lastAppliedRevision: %s, conditions: [%s]",
		inventory(ids...), f.home.get(target).GetGeneration(), revision, readyCondition("True", "ReconciliationSucceeded", "")))
}

func (f scriptedFlux) prune(name string, kept []string) {
	before, _ := f.applied.Swap(name, kept)
	stale, _ := before.([]string)

	for _, o := range stale {
		if !slices.Contains(kept, o) {
			f.to.delete(o)
		}
	}
}

func (f scriptedFlux) remove(name string) {
	f.home.delete("Kustomization/" + name)
	f.prune(name, nil)
	f.home.patch("flux", "Kustomization/"+name, "metadata: {finalizers: null}")
}
