package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// No controller runs in these tests. They are for what the real engines and their recordings cannot stand in
// for: the Flux operator, which is imitated, and a cluster that changes between two audits.

// installGitOpsKinds installs the real definitions if they are at hand, and otherwise ones that keep any content.
func (s *space) installGitOpsKinds() {
	ofFlux := yamlList(definition("kustomize.toolkit.fluxcd.io", "Kustomization", "v1"),
		definition("helm.toolkit.fluxcd.io", "HelmRelease", "v2"),
		definition("source.toolkit.fluxcd.io", "GitRepository", "v1"))
	ofFlux = withStatusSubresource(strings.ReplaceAll(ofFlux, "gitrepositorys", "gitrepositories"))

	kinds := ofFlux + yamlList(definition("argoproj.io", "Application", "v1alpha1"))
	if dir := os.Getenv("DRIFTAUDIT_TEST_DATA"); dir != "" {
		kinds = ""
		for _, file := range got(filepath.Glob(filepath.Join(dir, "crds", "*.yaml")))(s.t) {
			kinds += "\n---\n" + readFile(s.t, file)
		}
	}
	for _, crd := range got(testcluster.Parse("", kinds))(s.t) {
		got(s.Create("bootstrap", crd))(s.t)
	}
}

const commit = "main@sha1:0123456789abcdef0123456789abcdef01234567"

func readyCondition(status, reason, message string) string {
	return fmt.Sprintf("{type: Ready, status: %q, reason: %s, message: %q, lastTransitionTime: %q}",
		status, reason, message, time.Now().UTC().Format(time.RFC3339))
}

func inventory(ids ...string) string {
	entries := make([]string, len(ids))
	for i, id := range ids {
		entries[i] = fmt.Sprintf("{id: %q, v: v1}", id)
	}
	return "inventory: {entries: [" + strings.Join(entries, ", ") + "]}"
}

func readyStatus(ids ...string) string {
	return inventory(ids...) + ", lastAppliedRevision: '" + commit + "', conditions: [" +
		readyCondition("True", "ReconciliationSucceeded", marker) + "]"
}

// withStatus creates an object, and writes its status whether or not that is a subresource.
func (s *space) withStatus(kind, name, spec, status string) {
	s.t.Helper()
	s.create("flux", fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}", apiVersions[kind], kind, name, spec))
	s.setStatus(kind+"/"+name, status)
}

func (s *space) setStatus(object, status string) {
	s.t.Helper()

	manager := "controller"
	if strings.HasPrefix(object, "HelmRelease/") {
		manager = "helm-controller"
	}

	if _, err := s.Patch(manager, s.ref(object), strings.ReplaceAll("status: {"+status+"}", "NAMESPACE", s.ns),
		"status"); apierrors.IsNotFound(err) {
		s.patch(manager, object, "status: {"+status+"}")
	} else {
		must(s.t, err)
	}
}

// kustomization creates one that prunes, from the source "repo". Later fields of spec override.
func (s *space) kustomization(name, spec, status string) {
	s.t.Helper()
	if _, err := s.Get(s.ref("GitRepository/repo")); err != nil {
		s.gitRepository("repo", "True", "Succeeded")
	}
	s.withStatus("Kustomization", name, "interval: 10m, prune: true, sourceRef: {kind: GitRepository, name: repo}, "+spec, status)
}

func (s *space) gitRepository(name, ready, reason string) {
	s.withStatus("GitRepository", name, "interval: 1m, url: 'https://bot:must-not-print@example.com/a.git'", fmt.Sprintf(
		"artifact: {revision: %q, digest: 'sha256:0', path: a, url: a, lastUpdateTime: '2026-01-01T00:00:00Z'}, conditions: [%s]",
		commit, readyCondition(ready, reason, "https://bot:must-not-print@example.com")))
}

const synced = "sync: {status: Synced, revision: 0123456789abcdef0123456789abcdef01234567}, health: {status: Healthy}, "

func (s *space) application(name, spec, status string) {
	s.t.Helper()
	s.withStatus("Application", name, "project: default, source: {repoURL: 'https://bot:must-not-print@example.com/a.git'}, "+
		"destination: {server: 'https://kubernetes.default.svc', namespace: "+name+"}, "+spec, status)
}

// resources is an Application's list of objects, each given as Kind/name and any further fields.
func resources(namespace string, objects ...string) string {
	for i, o := range objects {
		ref, more, _ := strings.Cut(o, " ")
		kind, name, _ := strings.Cut(ref, "/")
		group, _, _ := strings.Cut(apiVersions[kind], "/")
		objects[i] = fmt.Sprintf("{group: %q, version: v1, kind: %s, namespace: %s, name: %s, status: Synced, %s}",
			group, kind, namespace, name, more)
	}
	return "resources: [" + strings.Join(objects, ", ") + "]"
}

// asFlux applies a manifest as kustomize-controller does.
func (s *space) asFlux(kustomization, manifest string) error {
	for _, o := range s.parse(manifest) {
		o.SetLabels(labels.Merge(o.GetLabels(),
			labels.Set{"kustomize.toolkit.fluxcd.io/name": kustomization, "kustomize.toolkit.fluxcd.io/namespace": "gitops"}))
		if _, err := s.Apply(flux, o); err != nil {
			return err
		}
	}
	return nil
}

func (s *space) gitops(args ...string) *outcome {
	s.t.Helper()
	return s.command(append([]string{"gitops", "-n", "gitops"}, args...)...).report(s.t)
}

// Without the test data, TestGitOps runs all the same, and this says what it then leaves unproved.
func TestTheRealGitOpsDefinitionsAreAtHand(t *testing.T) {
	equal(t, "definitions", 5, len(got(filepath.Glob(sharedData(t, "crds", "*.yaml")))(t)))
}

// The subtests share one cluster, each with a namespace and targets of its own name in "gitops".
func TestGitOps(t *testing.T) {
	t.Parallel()
	p := ownPlane(t, testcluster.Options{Controllers: true})
	p.space(t, "gitops").installGitOpsKinds()
	p.space(t, "gitops").gitops().wantRefusal(report.ReasonNoTarget)
	for _, test := range []struct {
		name string
		run  func(t *testing.T, home, s *space)
	}{
		{"operator", testFluxOperator}, {"handover", testHandover}, {"remote", testRemote}, {"sources", testSeveralSources},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, p.space(t, "gitops"), p.space(t, test.name)) })
	}
}

func testHandover(t *testing.T, home, s *space) {
	stays := configMap("stays", "")
	moves := secret("moves")
	must(t, s.asFlux("old", yamlList(stays, moves, configMap("a-removed", ""),
		configMap("pinned, annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}", ""), configMap("recreated", ""))))
	must(t, s.asFlux("new", configMap("relabelled", "")))
	ids := func(names ...string) []string {
		for i, name := range names {
			names[i] = "handover_" + strings.Replace(name, "/", "__", 1)
		}
		return names
	}
	home.kustomization("old", "targetNamespace: handover", readyStatus(ids("stays/ConfigMap", "moves/Secret",
		"a-removed/ConfigMap", "pinned/ConfigMap", "relabelled/ConfigMap", "recreated/ConfigMap")...))
	home.kustomization("new", "targetNamespace: handover", readyStatus())
	prune := func(args ...string) *outcome {
		return home.command(append([]string{
			"prune", "ks/old", "-n", "gitops", "-f", writeTemp(t, "old.yaml", yamlList(stays, configMap("recreated", ""))),
		}, args...)...).report(t)
	}
	o := prune().wantFindings("prune-hazard Secret/moves", "prune-hazard ConfigMap/a-removed").
		wantNotes("prune-skipped ConfigMap/pinned", "prune-skipped ConfigMap/relabelled")
	equal(t, "what comes first", []any{"Secret", report.High, 0}, []any{o.Findings[0].Object.Kind, o.Findings[0].Severity, len(o.Steps)})
	o = prune("--to", "kustomization/new="+writeTemp(t, "new.yaml", moves))
	contains(t, o.Findings[0].Advice, "moves to Kustomization/new")
	contains(t, strings.Join(o.Steps, "\n"), "Pause pruning", "is live",
		"Apply through the new owner", "UIDs are unchanged", "Restore pruning")

	save := func(args ...string) string {
		file := filepath.Join(t.TempDir(), "r.json")
		home.gitops(append(args, "-o", "json="+file)...)
		return file
	}
	s.patch("k9s", "ConfigMap/stays", "data: {fixed: a, standing: a}")
	before := save()
	must(t, s.asFlux("new", moves))
	s.delete("ConfigMap/recreated")
	must(t, s.asFlux("old", configMap("recreated", "")))
	s.patch("k9s", "ConfigMap/stays", "data: {fixed: null, fresh: a}")
	home.setStatus("Kustomization/old",
		readyStatus(ids("stays/ConfigMap", "a-removed/ConfigMap", "pinned/ConfigMap", "relabelled/ConfigMap", "recreated/ConfigMap")...))
	home.setStatus("Kustomization/new", readyStatus(ids("moves/Secret")...))
	o = reportOf(t, "compare", before, save())
	equal(t, "new owner", "kustomization/gitops/new", o.find("handed-over Secret/moves").Target)
	o.find("recreated ConfigMap/recreated")
	o.find("resolved ConfigMap/stays data.fixed")
	equal(t, "new and standing", []bool{true, false},
		[]bool{o.find("field-live-only ConfigMap/stays data.fresh").New, o.find("field-live-only ConfigMap/stays data.standing").New})
	reportOf(t, "compare", before, save("--exclude-kind", "configmap")).find("not-rechecked ConfigMap/stays data.standing")
	reportOf(t, "compare", before, save("new")).find("not-rechecked ConfigMap/stays data.standing")

	home.patch("flux", "Kustomization/old", "spec: {prune: false}")
	prune().wantFindings()
}

func testRemote(t *testing.T, _, s *space) {
	s.kustomization("there", "kubeConfig: {secretRef: {name: k}}", readyStatus("remote_absent__ConfigMap"))
	s.application("there", "destination: {name: production}", synced+resources(s.ns, "ConfigMap/absent"))
	o := s.command("gitops", "-n", s.ns).report(t).wantRefusal(report.ReasonNoTarget, "another cluster")
	equal(t, "findings and targets", 0, len(o.Findings)+len(o.Targets))

	// Here the other cluster is this one, under another name.
	o = s.command("gitops", "-n", s.ns, "--destination", "remote/k=test", "--destination", "production=absent").report(t)
	equal(t, "findings", []string{
		"there: object-missing ConfigMap/absent", "there: object-unmanaged Application/there", "there: object-unmanaged GitRepository/repo",
	}, byTarget(o.Findings))
	equal(t, "what is refused", []any{1, "application/remote/there"}, []any{len(o.Refusals), o.Refusals[0].Target})

	// A user who may read one namespace alone can audit what is delivered there.
	s.kustomization("here", "", readyStatus())
	o = reportOf(t, "gitops", "-n", s.ns, "--kubeconfig", s.user(`[{apiGroups: ["*"], resources: ["*"], verbs: [list]}]`)).wantFindings()
	contains(t, o.stdout, "(add --destination for these): application/remote/there, kustomization/remote/there.")
}

func TestRecordedFluxCluster(t *testing.T) {
	t.Parallel()
	c := call{args: []string{"gitops", "-n", "flux-system", "--from", sharedData(t, "recorded", "flux.json")}, later: 1000 * time.Hour}
	o := c.report(t)
	answers := map[string][]string{}
	for _, target := range o.Targets {
		answers[target.Name] = nil
		for _, f := range o.of(target.ID()) {
			answers[target.Name] = append(answers[target.Name],
				strings.Join(strings.Fields(fmt.Sprint(brief(f), " ", f.Cause, " ", f.OnUpgrade)), " "))
		}
	}
	equal(t, "answers", map[string][]string{
		"untouched": nil, "controllers": nil,
		"shop": {
			"object-missing ConfigMap/flags reverted", "field-live-only Deployment/web containers[name=app].env[name=BY_HAND] reverted",
			"field-live-only Deployment/web containers[name=app].env[name=FROM_LENS] survives", "object-unmanaged Secret/hotfix survives",
		},
		"bad-path":  {"delivery-blocked Kustomization/bad-path source"},
		"unhealthy": {"delivery-blocked ReplicaSet/web-749f4c9b99 source", "object-unmanaged ResourceQuota/no-pods survives"},
		"rejected":  {"delivery-blocked Deployment/web spec.selector rejected"},
		"no-source": {"delivery-blocked GitRepository/unreachable access"}, "waiting": {"delivery-blocked GitRepository/unreachable access"},
		"locked": {"delivery-blocked Kustomization/locked access"}, "paused": {"delivery-blocked Kustomization/paused stale"},
		"denied": {"delivery-blocked Kustomization/denied admission"}, "deadhook": {"delivery-blocked Kustomization/deadhook admission"},
		"leftovers": {"prune-hazard ConfigMap/dropped survives"}, "configs": {"dependency-undeclared Namespace/monitoring"},
		"twice-a": {"owner-conflict ConfigMap/shared"}, "twice-b": {"owner-conflict ConfigMap/shared"},
	}, answers)
	contains(t, o.stdout, "quota no-pods", "dependency no-source", "tenant may not patch configmaps",
		"ValidatingAdmissionPolicy require-owner",
		"check.example.com has no backend: its Service absent does not exist", "suspended, and behind", "from Kustomization/controllers")
}

func testFluxOperator(t *testing.T, home, s *space) {
	s.create("bootstrap",
		yamlList(definition("fluxcd.controlplane.io", "ResourceSet", "v1"), definition("fluxcd.controlplane.io", "FluxInstance", "v1")))
	s.deploy("helm4", settings)

	for _, kind := range []string{"ResourceSet", "FluxInstance"} {
		name := strings.ToLower(kind)
		home.withStatus(kind, name, "", inventory("operator_"+name+"__ConfigMap"))
		s.apply("flux-operator", configMap(name, "data: {a: must-not-print}"))
	}

	o := s.audit().wantFindings()
	contains(t, o.find("delivered ConfigMap/resourceset").Advice, "ResourceSet/resourceset")
	contains(t, o.find("delivered ConfigMap/fluxinstance").Advice, "FluxInstance/fluxinstance")

	s.patch("kubectl-edit", "ConfigMap/resourceset", "data: {b: must-not-print}")
	s.audit().wantFindings("field-live-only ConfigMap/resourceset data.b")
}
