package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

// files holds the files of a repository by their names. As a change, it holds "" for a file that is deleted.
type files map[string]string

// writeTo puts the files into a folder, with a namespace's name in place of the word NAMESPACE.
func (f files) writeTo(t *testing.T, dir, namespace string) {
	for name, content := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o750))

		if content == "" {
			must(t, os.Remove(path))
		} else {
			must(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "NAMESPACE", namespace)), 0o600))
		}
	}
}

// branch is a repository that a real engine delivers to the namespace of the same name. Its working tree is the pull request.
type branch struct {
	*delivery
	dir string
	// flux serves the commits. It is nil under Argo CD, which reads the folder itself.
	flux *realFlux
	// chartVersion is the version of the chart that has been served last.
	chartVersion string
}

// startBothOfFlux starts kustomize-controller and helm-controller beside one control plane.
func startBothOfFlux(t *testing.T) (*plane, *realFlux) {
	t.Helper()

	helm := &realFlux{command: []string{controllerIn(t, "HELM_CONTROLLER"), "--min-retry-delay=500ms", "--max-retry-delay=1s"}}
	p, e := startFlux(t)
	helm.start(&space{p, t, home})

	return p, e
}

// newBranch commits files. The caller creates the targets.
func (p *plane) newBranch(t *testing.T, e engine, name string, first files) *branch {
	b := &branch{delivery: &delivery{space: p.space(t, name), engine: e, home: &space{p, t, home}}}
	b.dir = repository(b.delivery)

	switch e := e.(type) {
	case *realFlux:
		b.flux = e
	case *realHelm:
		b.flux = e.realFlux
	}

	t.Cleanup(func() {
		for _, d := range b.targets() {
			d.home.discard(d.target())
		}

		if b.flux == nil {
			b.home.discard("ApplicationSet/" + name + "-set")
		}
	})

	b.propose(first)
	b.commit()

	return b
}

// from gives the files with a repository's URL in place of the word REPOSITORY.
func (f files) from(dir string) files {
	f = maps.Clone(f)
	for name, content := range f {
		f[name] = strings.ReplaceAll(content, "REPOSITORY", "file://"+dir)
	}

	return f
}

func (b *branch) propose(change files) { change.from(b.dir).writeTo(b.t, b.dir, b.ns) }

// commitAndPush commits, and leaves the repository as a clone is once it has pushed that commit.
func commitAndPush(t *testing.T, dir string) string {
	commit := testworld.Commit(t, dir)
	files{".git/refs/remotes/origin/main": commit}.writeTo(t, dir, "")

	return commit
}

// commit merges the working tree. Under Flux it stands in for source-controller, which packs a chart again only for a new version.
func (b *branch) commit() {
	commit := commitAndPush(b.t, b.dir)
	if b.flux == nil {
		return
	}

	content := fstest.MapFS{}

	must(b.t, fs.WalkDir(os.DirFS(b.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, ".git/") {
			content[name] = &fstest.MapFile{Data: []byte(readFile(b.t, filepath.Join(b.dir, name))), Mode: 0o600}
		}

		return err
	}))

	var chart struct{ Version string }
	if file := content["chart/Chart.yaml"]; file != nil {
		must(b.t, yaml.Unmarshal(file.Data, &chart))
	}

	if chart.Version != b.chartVersion {
		b.chartVersion = chart.Version

		packed := maps.Clone(content)
		maps.DeleteFunc(packed, func(name string, _ *fstest.MapFile) bool { return !strings.HasPrefix(name, "chart/") })

		b.home.apply("bootstrap", "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {name: "+b.ns+"}, "+
			"spec: {interval: 1h, chart: ./chart, sourceRef: {kind: GitRepository, name: "+b.ns+"}}}")

		artifact, _ := b.flux.serve(b.t, packed)
		b.home.setStatus("HelmChart/"+b.ns, fmt.Sprintf("observedGeneration: 1, conditions: [%s], artifact: {revision: %s, %s}",
			readyCondition("True", "ChartPackageSucceeded", marker), chart.Version, artifact))
	}

	b.flux.offer(b.home, b.ns, content, commit)
}

// targets gives the targets that are named after the branch, the one at the top first.
func (b *branch) targets() (all []*delivery) {
	engines := map[string]engine{"Kustomization": b.flux, "HelmRelease": &realHelm{realFlux: b.flux}, "Application": b.engine}

	for _, item := range b.own("Kustomization", "HelmRelease", "Application") {
		name := item["metadata"].(map[string]any)["name"].(string)
		all = append(all, &delivery{space: &space{b.plane, b.t, name}, engine: engines[item["kind"].(string)], home: b.home})
	}

	slices.SortStableFunc(all, func(a, b *delivery) int { return strings.Compare(a.ns, b.ns) })

	return all
}

// own lists the objects in the engine's namespace that are named after the branch.
func (b *branch) own(kinds ...string) (items []map[string]any) {
	for _, kind := range kinds {
		list := got(got(b.Resource(b.home.ref(kind+"/")))(b.t).List(context.Background(), metav1.ListOptions{}))(b.t)

		for _, o := range list.Items {
			if strings.HasPrefix(o.GetName()+"-", b.ns+"-") {
				items = append(items, o.Object)
			}
		}
	}

	return items
}

// settle has the engines reconcile each target, from the top down. It reports whether all of them have succeeded.
func (b *branch) settle() (succeeded bool) {
	succeeded = true
	done := map[string]bool{}

	for {
		all := slices.DeleteFunc(b.targets(), func(d *delivery) bool { return done[d.target()] })
		if len(all) == 0 {
			return succeeded
		}

		d := all[0]
		done[d.target()] = true

		switch live, err := d.Get(d.home.ref(d.target())); {
		case err != nil:
		case live.GetDeletionTimestamp() != nil:
			d.home.do("kubectl", "wait", "--for=delete", d.target(), "--timeout=60s")
		case b.flux == nil:
			succeeded = syncWithPruning(d) && succeeded
		default:
			succeeded = d.engine.reconcile(d) && succeeded
		}
	}
}

// syncWithPruning waits for the automated sync of the newest commit, or for its first failure.
func syncWithPruning(d *delivery) bool {
	d.engine.look(d)

	if strings.Contains(fmt.Sprint(d.field("status", "conditions")), "type:SyncError") {
		return false
	}

	return d.field("status", "sync", "status") == "Synced" ||
		d.field("status", "operationState", "phase") == "Succeeded" && d.field("status", "operationState", "retryCount") == nil
}

// open proposes a change. It first has Argo CD compare each Application again, so that no sync seems to be under way.
func (b *branch) open(change files) {
	for _, d := range b.targets() {
		d.engine.look(d)
	}

	b.propose(change)
}

// previewArguments preview the merge for the target at the top.
func previewArguments(name, kind, dir string) []string {
	url := "https://example.com/must-not-print"
	if kind == "Application" {
		url = "file:///git/" + name
	}

	return []string{"preview", "-n", home, "--checkout", url + "=" + dir}
}

// checkout is the argument of --checkout.
func (b *branch) checkout() string {
	if b.flux != nil {
		return "https://example.com/must-not-print=" + b.dir
	}

	return "file://" + b.dir + "=" + b.dir
}

func (b *branch) preview(more ...string) *outcome {
	b.t.Helper()
	return b.command(append([]string{"preview", "-n", home, "--checkout", b.checkout()}, more...)...).report(b.t)
}

const mergeKinds = "deployments,statefulsets,jobs,services,configmaps,secrets,roles,rolebindings,persistentvolumeclaims,widgets"

// recordedMerge is a pull request, and what the real engine did once it had been merged. A dump beside it has the cluster before.
type recordedMerge struct {
	Namespace, Kind string
	Before, After   files
	Happened        happened
}

// happened says whether a deploy failed, and names the objects that it deleted and those on which it wiped out an edit.
type happened struct {
	Fails         bool
	Deleted, Lost []string
}

func mergeRecording(name, ending string) string { return fixture("engines", "merges", name+ending) }

// recordCluster saves the branch's objects, its targets and their surroundings.
func (b *branch) recordCluster(name string) {
	// A dump shows that a kind is served by holding an object of it.
	beside := b.freshSpace(b.t)
	beside.create("bootstrap", yamlList(pairObjects[2:]...))

	items := slices.Concat(b.items(mergeKinds), beside.items(mergeKinds),
		b.own("Kustomization", "HelmRelease", "Application", "GitRepository", "ConfigMap", "Secret"))

	if b.flux == nil {
		items = append(items, b.own("ApplicationSet")...)
	}

	ofEngine := "ConfigMap/argocd-cm"
	if b.flux != nil {
		ofEngine = "HelmChart/" + b.ns
	}

	for _, name := range []string{ofEngine, "CustomResourceDefinition/widgets.example.com"} {
		if o, err := b.Get(b.home.ref(name)); err == nil {
			items = append(items, o.Object)
		}
	}

	b.save(mergeRecording(name, ".json"), append(items, b.get("Namespace/"+b.ns).Object))
}

func (r recordedMerge) save(t *testing.T, name string) {
	must(t, os.WriteFile(mergeRecording(name, ".merge.json"), append(got(json.MarshalIndent(r, "", " "))(t), '\n'), 0o600))
}

// replay previews a recorded merge.
func (r recordedMerge) replay(t *testing.T, name string, more ...string) *outcome {
	t.Helper()

	dir := t.TempDir()
	r.Before.from("/git/"+r.Namespace).writeTo(t, dir, r.Namespace)
	commit := commitAndPush(t, dir)
	r.After.from("/git/"+r.Namespace).writeTo(t, dir, r.Namespace)

	dump := dumpAt(t, name, commit)

	return reportOf(t, slices.Concat(previewArguments(r.Namespace, r.Kind, dir), []string{"--from", writeTemp(t, "dump.json", dump)}, more)...)
}

// dumpAt gives a recorded dump with another commit. The recorded files may have held the control plane's folder, and so had another hash.
func dumpAt(t *testing.T, name, commit string) string {
	return commitHash.ReplaceAllString(readFile(t, mergeRecording(name, ".json")), fmt.Sprint("${1}", commit, `"`))
}

var commitHash = regexp.MustCompile(`(sha1:|"revision":")[0-9a-f]{40}"`)
