package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/driftaudit/driftaudit/internal/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// No Flux or Argo CD controller runs in these tests. They apply objects as each controller does,
// provoke the API server's real errors, and write the controllers' statuses themselves.

// installGitOpsKinds installs the real definitions if they are at hand, and otherwise ones that keep any content.
func (s *space) installGitOpsKinds() {
	kinds := yamlList(definition("kustomize.toolkit.fluxcd.io", "Kustomization", "v1"), definition("helm.toolkit.fluxcd.io", "HelmRelease", "v2"),
		strings.ReplaceAll(definition("source.toolkit.fluxcd.io", "GitRepository", "v1"), "gitrepositorys", "gitrepositories"),
		definition("argoproj.io", "Application", "v1alpha1"))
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
	return fmt.Sprintf("{type: Ready, status: %q, reason: %s, message: %q, lastTransitionTime: %q}", status, reason, message, time.Now().UTC().Format(time.RFC3339))
}

func inventory(ids ...string) string {
	entries := make([]string, len(ids))
	for i, id := range ids {
		entries[i] = fmt.Sprintf("{id: %q, v: v1}", id)
	}
	return "inventory: {entries: [" + strings.Join(entries, ", ") + "]}"
}

func readyStatus(ids ...string) string {
	return inventory(ids...) + ", lastAppliedRevision: '" + commit + "', conditions: [" + readyCondition("True", "ReconciliationSucceeded", marker) + "]"
}

func failedStatus(reason, message string, ids ...string) string {
	return inventory(ids...) + ", conditions: [" + readyCondition("False", reason, message) + "]"
}

// withStatus creates an object, and writes its status whether or not that is a subresource.
func (s *space) withStatus(kind, name, spec, status string) {
	s.t.Helper()
	s.create("flux", fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}", apiVersions[kind], kind, name, spec))
	s.setStatus(kind+"/"+name, status)
}

func (s *space) setStatus(object, status string) {
	s.t.Helper()
	if _, err := s.Patch("controller", s.ref(object), strings.ReplaceAll("status: {"+status+"}", "NAMESPACE", s.ns), "status"); apierrors.IsNotFound(err) {
		s.patch("controller", object, "status: {"+status+"}")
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
		"artifact: {revision: %q, digest: 'sha256:0', path: a, url: a, lastUpdateTime: '2026-01-01T00:00:00Z'}, conditions: [%s]", commit, readyCondition(ready, reason, "https://bot:must-not-print@example.com")))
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
		objects[i] = fmt.Sprintf("{group: %q, version: v1, kind: %s, namespace: %s, name: %s, status: Synced, %s}", group, kind, namespace, name, more)
	}
	return "resources: [" + strings.Join(objects, ", ") + "]"
}

// asFlux applies a manifest as kustomize-controller does.
func (s *space) asFlux(kustomization, manifest string) error {
	for _, o := range s.parse(manifest) {
		o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{"kustomize.toolkit.fluxcd.io/name": kustomization, "kustomize.toolkit.fluxcd.io/namespace": "gitops"}))
		if _, err := s.Apply(flux, o); err != nil {
			return err
		}
	}
	return nil
}

// asArgo applies a manifest as Argo CD does, by either method and with either kind of tracking.
func (s *space) asArgo(serverSide, byLabel bool, manifest string) {
	var documents []string
	for _, o := range s.parse(manifest) {
		if byLabel {
			o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{"app.kubernetes.io/instance": s.ns}))
		} else {
			o.SetAnnotations(labels.Merge(o.GetAnnotations(), labels.Set{"argocd.argoproj.io/tracking-id": fmt.Sprintf("%s:%s/%s:%[1]s/%[4]s", s.ns, o.GroupVersionKind().Group, o.GetKind(), o.GetName())}))
		}
		documents = append(documents, string(got(o.MarshalJSON())(s.t)))
	}
	s.do("kubectl", "apply", "--field-manager", argo, fmt.Sprint("--server-side=", serverSide), fmt.Sprint("--force-conflicts=", serverSide), "-f", writeTemp(s.t, "m.yaml", yamlList(documents...)))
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
		{"flux-drift", testFluxDrift}, {"flux-manifests", testFluxManifests}, {"argo-drift", testArgoDrift}, {"helm-release", testHelmRelease},
		{"causes", testCauses}, {"hygiene", testHygiene}, {"handover", testHandover}, {"remote", testRemote},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, p.space(t, "gitops"), p.space(t, test.name)) })
	}
}

func upgradeOutcomes(findings []report.Finding) map[string]report.OnUpgrade {
	outcomes := map[string]report.OnUpgrade{}
	for _, f := range findings {
		outcomes[brief(f)] = f.OnUpgrade
	}
	return outcomes
}

func testFluxDrift(t *testing.T, home, s *space) {
	must(t, s.asFlux(s.ns, yamlList(deployment("", "env: [{name: A, value: must-not-print}], resources: {}"), widget("{parts: [{name: lid}]}"),
		configMap("opted-out, annotations: {kustomize.toolkit.fluxcd.io/ssa: ifnotpresent}", ""), configMap("merged, labels: {kustomize.toolkit.fluxcd.io/ssa: Merge}", ""), secret("s"),
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: 'a:b_c'}")))
	home.kustomization(s.ns, "ignore: [{paths: [/spec/replicas], target: {kind: Deploy.*, name: web}}]", readyStatus("flux-drift_web_apps_Deployment", "flux-drift_w_example.com_Widget",
		"flux-drift_opted-out__ConfigMap", "flux-drift_merged__ConfigMap", "flux-drift_s__Secret", "flux-drift_a__b_c_rbac.authorization.k8s.io_Role"))
	equal(t, "evidence", []string{"managed-fields"}, home.gitops(s.ns).wantFindings().wantNotes().Targets[0].Evidence)

	s.do("kubectl", "set", "env", "deployment/web", "BY_HAND=must-not-print")
	s.patch("node-fetch", "Deployment/web", inApp("image: 'web:2', env: [{name: FROM_LENS, value: must-not-print}]"))
	s.patch("node-fetch", "Deployment/web", "spec: {replicas: 3}")
	s.patch("node-fetch", "Secret/s", "stringData: {more: must-not-print}")
	s.patch("kubectl-edit", "ConfigMap/opted-out", "data: {a: must-not-print}")
	s.patch("kubectl-edit", "ConfigMap/merged", "metadata: {finalizers: [example.com/a]}")
	s.delete("Widget/w")
	s.create("kubectl-create", secret("hotfix"))
	o := home.gitops(s.ns).wantNotes("exempted Deployment/web spec.replicas", "exempted ConfigMap/opted-out data.a")
	equal(t, "outcomes", map[string]report.OnUpgrade{
		"field-live-only Deployment/web containers[name=app].env[name=BY_HAND]":   report.Reverted,
		"field-live-only Deployment/web containers[name=app].env[name=FROM_LENS]": report.Survives,
		"field-changed Deployment/web containers[name=app].image":                 report.Reverted,
		// Ownership does not show whether this key was added or overwritten.
		"field-live-only Secret/s data.more":                   "",
		"field-live-only ConfigMap/merged metadata.finalizers": report.Survives,
		"object-missing Widget/w":                              report.Reverted,
		"object-unmanaged Secret/hotfix":                       report.Survives,
	}, upgradeOutcomes(o.Findings))
}

func testFluxManifests(t *testing.T, home, s *space) {
	manifest := func(known, unknown, replicas string) string {
		return yamlList(configMap("c", fmt.Sprintf("data: {known: 'in %s', unknown: %q, plain: must-not-print, removed: a}", known, unknown)),
			strings.Replace(deployment("", ""), "spec:\n", "spec:\n  replicas: "+replicas+"\n", 1))
	}
	must(t, s.asFlux(s.ns, manifest("eu", marker, "2")+yamlList(secret("dropped"))))
	home.kustomization(s.ns, "targetNamespace: flux-manifests, postBuild: {substitute: {REGION: eu, COUNT: '2'}}",
		readyStatus("flux-manifests_c__ConfigMap", "flux-manifests_web_apps_Deployment", "flux-manifests_dropped__Secret"))
	file := writeTemp(t, "m.yaml", strings.ReplaceAll(manifest("${REGION}", "${FROM_A_SECRET}", "${COUNT}"), "{name: c}", "{name: c, namespace: elsewhere}"))
	equal(t, "evidence", []string{"manifests"}, home.gitops(s.ns, "-f", file).wantFindings("prune-hazard Secret/dropped").Targets[0].Evidence)
	s.patch("node-fetch", "ConfigMap/c", "data: {known: other, unknown: other, plain: other, removed: null}")
	equal(t, "outcomes", map[string]report.OnUpgrade{
		"field-changed ConfigMap/c data.known": report.Reverted, "field-changed ConfigMap/c data.plain": report.Reverted,
		"field-missing ConfigMap/c data.removed": report.Reverted, "prune-hazard Secret/dropped": "",
	}, upgradeOutcomes(home.gitops(s.ns, "-f", file).Findings))
}

func testArgoDrift(t *testing.T, home, _ *space) {
	home.create("bootstrap", configMap("argocd-cm", "data: {resource.customizations.ignoreDifferences.all: 'managedFieldsManagers: [trusted]'}"))
	for _, serverSide := range []bool{false, true} {
		for _, byLabel := range []bool{false, true} {
			s := home.space(t, fmt.Sprintf("argo-%t-%t", serverSide, byLabel))
			manifest := yamlList(deployment("", "env: [{name: A, value: must-not-print}]"), secret("s"), widget("{colour: must-not-print}"), configMap("dropped", ""),
				configMap("spared, annotations: {argocd.argoproj.io/sync-options: Prune=false}", ""), configMap("hook", ""))
			s.asArgo(serverSide, byLabel, manifest)
			declared := []string{"Deployment/web", "Secret/s", "Widget/w", "ConfigMap/hook hook: true, requiresPruning: true", "ConfigMap/gone-hook hook: true"}
			home.application(s.ns, fmt.Sprintf(`syncPolicy: {syncOptions: [ServerSideApply=%t]}, ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas],
				jqPathExpressions: ['.spec.template.spec.containers[].env[] | select(.name == "IGNORED")', 'not valid (']}]`, serverSide),
				synced+resources(s.ns, append(slices.Clone(declared), "ConfigMap/dropped", "ConfigMap/spared")...))
			equal(t, "evidence", []string{map[bool]string{false: "last-applied", true: "managed-fields"}[serverSide]}, home.gitops(s.ns).wantFindings().wantNotes().Targets[0].Evidence)

			s.patch("argocd-server", "Deployment/web", inApp("env: [{name: A, value: other}, {name: FROM_THE_UI, value: must-not-print}, {name: IGNORED, value: must-not-print}]"))
			s.patch("k9s", "Deployment/web", "spec: {replicas: 3}")
			s.patch("trusted", "Widget/w", "spec: {shiny: true}")
			s.delete("Secret/s")
			s.create("kubectl-create", configMap("copy, labels: {app.kubernetes.io/instance: NAMESPACE}, annotations: {argocd.argoproj.io/tracking-id: 'NAMESPACE:/ConfigMap:NAMESPACE/dropped'}", ""))
			home.setStatus("Application/"+s.ns, resources(s.ns, append(declared, "ConfigMap/dropped requiresPruning: true", "ConfigMap/spared requiresPruning: true", `ConfigMap/copy status: ""`)...))
			o := home.gitops(s.ns).wantNotes("exempted Deployment/web spec.replicas", "exempted Deployment/web containers[name=app].env[name=IGNORED]", "exempted Widget/w spec.shiny", "prune-skipped ConfigMap/spared")
			changed, added := "field-changed Deployment/web containers[name=app].env[name=A].value", "field-live-only Deployment/web containers[name=app].env[name=FROM_THE_UI]"
			equal(t, "outcomes", map[string]report.OnUpgrade{
				changed: report.Reverted, added: report.Survives, "object-missing Secret/s": report.Reverted,
				"prune-hazard ConfigMap/dropped": report.Survives, "object-unmanaged ConfigMap/copy": report.Survives,
			}, upgradeOutcomes(o.Findings))
			s.asArgo(serverSide, byLabel, manifest)
			home.gitops(s.ns).wantFindings(added, "prune-hazard ConfigMap/dropped", "object-unmanaged ConfigMap/copy")
		}
	}
}

func testHelmRelease(t *testing.T, home, s *space) {
	labelled := strings.Replace(deployment("", "env: [{name: A, value: a}]"), "name: web", "name: web, labels: {helm.toolkit.fluxcd.io/name: shop, helm.toolkit.fluxcd.io/namespace: gitops}", 1)
	s.do("helm4", "install", "helm-release-shop", s.chart(labelled))
	spec := "interval: 10m, chartRef: {kind: HelmChart, name: c}, targetNamespace: helm-release, storageNamespace: helm-release, driftDetection: {ignore: [{paths: [/spec/replicas]}]}"
	home.withStatus("HelmRelease", "shop", spec, "conditions: ["+readyCondition("True", "InstallSucceeded", marker)+"]")
	home.kustomization("releases", "", readyStatus("gitops_shop_helm.toolkit.fluxcd.io_HelmRelease"))
	s.patch("k9s", "Deployment/web", "spec: {replicas: 2, template: {spec: {containers: [{name: app, env: [{name: A, value: must-not-print}]}]}}}")
	o := home.gitops("helmrelease/shop").wantNotes("exempted Deployment/web spec.replicas")
	// helm-controller wins the conflict on which the helm command would fail.
	equal(t, "outcomes", map[string]report.OnUpgrade{"field-changed Deployment/web containers[name=app].env[name=A].value": report.Reverted}, upgradeOutcomes(o.Findings))
	equal(t, "release", []any{"helm-release-shop", 1}, []any{o.payloads()[0].Release, o.payloads()[0].HelmRevision})

	// A Kustomization that still runs, and has let go of the object, keeps a field alive in it.
	must(t, s.asFlux("releases", "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {minReadySeconds: 5}"))
	contains(t, home.gitops("helmrelease/shop").find("dead-manager-field Deployment/web spec.minReadySeconds").Advice, "left its inventory")

	trace := s.command("trace", "po/"+s.somePod(), "-n", s.ns).report(t).Trace
	equal(t, "chain", []string{"Pod", "ReplicaSet", "Deployment"}, []string{trace.Chain[0].Kind, trace.Chain[1].Kind, trace.Chain[2].Kind})
	equal(t, "deliverers", []string{"helm/helm-release/helm-release-shop", "helmrelease/gitops/shop", "kustomization/gitops/releases"}, trace.DeliveredBy)
	contains(t, s.command("trace", "deployment/web", "-n", s.ns).run(t).stdout, "Update by k9s", "  spec.template.spec.containers[name=app].env[name=A].value\n")
	s.command("trace", "deployment/nope", "-n", s.ns).report(t).wantRefusal(report.ReasonNoTarget)

	home.withStatus("HelmRelease", "never-installed", spec, "conditions: ["+readyCondition("False", "InstallFailed", "values don't meet the schema: "+marker)+"]")
	home.gitops("never-installed").wantFindings("delivery-blocked HelmRelease/never-installed")
	home.withStatus("HelmRelease", "lost", spec, "conditions: ["+readyCondition("True", "InstallSucceeded", marker)+"]")
	home.gitops("lost").wantRefusal(report.ReasonNoRelease)
}

func testCauses(t *testing.T, home, s *space) {
	realError := func(err error) string {
		if err == nil {
			t.Fatal("the API server should have refused")
		}
		return err.Error()
	}
	// A ReplicaSet that a quota stops, and in another namespace a Pod that cannot pull.
	s.create("bootstrap", "{apiVersion: v1, kind: ResourceQuota, metadata: {name: no-pods}, spec: {hard: {pods: 0}}}")
	s.do("kubectl", "wait", "quota/no-pods", "--for=jsonpath={.status.hard.pods}=0")
	must(t, s.asFlux("flux-source", deployment("", "")))
	s.do("kubectl", "wait", "deployment/web", "--for=condition=ReplicaFailure")
	pull := s.space(t, "argo-source")
	pull.asArgo(true, false, deployment("", ""))
	pull.patch("kubelet", "Pod/"+pull.somePod(), "status: {containerStatuses: [{name: app, image: a, imageID: '', ready: false, restartCount: 0, state: {waiting: {reason: ImagePullBackOff, message: must-not-print}}}]}", "status")

	immutable := realError(s.asFlux("flux-source", strings.ReplaceAll(deployment("", ""), "app: web", "app: must-not-print")))
	_, forbidden := s.try("kubectl", "--as", "system:serviceaccount:gitops:tenant", "create", "configmap", "c")
	s.create("bootstrap", `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: require-owner}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps], resourceNames: [denied]}]}
  validations: [{expression: "false", message: "must-not-print: field is immutable"}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: b}, spec: {policyName: require-owner, validationActions: [Deny]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: no-backend}
webhooks:
  - {name: check.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: absent, namespace: causes}},
     objectSelector: {matchLabels: {hooked: "yes"}}, rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]}`)
	var denied, noBackend error
	must(t, testcluster.Eventually(func() error {
		nudge := fmt.Sprintf("data: {a: '%d'}", time.Now().UnixNano())
		denied, noBackend = s.asFlux("x", configMap("denied", nudge)), s.asFlux("x", configMap("hooked, labels: {hooked: 'yes'}", nudge))
		if denied == nil || noBackend == nil {
			return fmt.Errorf("admission is not in force yet")
		}
		return nil
	}))

	home.gitRepository("locked", "False", "AuthenticationFailed")
	home.kustomization("flux-source", "", failedStatus("HealthCheckFailed", marker, "causes_web_apps_Deployment"))
	home.kustomization("flux-rejected", "", failedStatus("ReconciliationFailed", immutable))
	home.kustomization("flux-rbac", "", failedStatus("ReconciliationFailed", realError(forbidden)))
	home.kustomization("flux-access", "sourceRef: {kind: GitRepository, name: locked}", failedStatus("ArtifactFailed", marker))
	home.kustomization("flux-waits", "dependsOn: [{name: flux-access}]", failedStatus("DependencyNotReady", marker))
	home.kustomization("flux-circle", "dependsOn: [{name: flux-circle}]", failedStatus("DependencyNotReady", marker))
	home.kustomization("flux-stale", "suspend: true", readyStatus())
	home.kustomization("flux-policy", "", failedStatus("ReconciliationFailed", realError(denied)))
	home.kustomization("flux-webhook", "", failedStatus("ReconciliationFailed", realError(noBackend)))
	home.kustomization("flux-novel", "", failedStatus("SomethingNew", marker))
	home.kustomization("flux-starting", "", "conditions: ["+readyCondition("Unknown", "Progressing", marker)+"]")
	home.kustomization("flux-fine", "", readyStatus())
	syncFailed := func(message string) string {
		return fmt.Sprintf(`sync: {status: OutOfSync}, resources: [], operationState: {phase: Failed, startedAt: '2026-01-01T00:00:00Z', operation: {}, message: must-not-print,
			syncResult: {revision: a, resources: [{group: apps, version: v1, kind: Deployment, namespace: causes, name: web, status: SyncFailed, message: %q}]}}`, message)
	}
	home.application("argo-source", "", synced+"health: {status: Degraded}, "+resources("argo-source", "Deployment/web"))
	home.application("argo-rejected", "", syncFailed(immutable))
	home.application("argo-access", "", "sync: {status: Unknown}, conditions: [{type: ComparisonError, message: 'rpc error: https://bot:must-not-print@example.com: authentication required'}]")
	home.application("argo-stale", "syncPolicy: {automated: {}}", synced+"sync: {status: OutOfSync}, resources: []")
	home.application("argo-policy", "", syncFailed(realError(denied)))
	home.application("argo-suspended", "", synced+"health: {status: Suspended}, resources: []")

	o := home.gitops()
	equal(t, "refusals", []string{"helmrelease/gitops/lost"}, []string{o.Refusals[0].Target})
	causes := map[string]string{}
	for _, f := range o.Findings {
		if name := f.Target[strings.LastIndex(f.Target, "/")+1:]; f.Type == report.DeliveryBlocked {
			causes[name] = strings.TrimSpace(fmt.Sprintf("%s %s %s%s", f.Cause, f.Object.Kind, f.Path, f.Name))
		}
	}
	equal(t, "causes", map[string]string{
		"flux-source": "source ReplicaSet no-pods", "flux-rejected": "rejected Kustomization spec.selector", "flux-rbac": "access Kustomization",
		"flux-access": "access GitRepository", "flux-waits": "access GitRepository", "flux-circle": "source Kustomization", "flux-stale": "stale Kustomization",
		"flux-policy": "admission Kustomization require-owner", "flux-webhook": "admission Kustomization check.example.com", "flux-novel": "unknown Kustomization",
		"argo-source": "source Pod", "argo-rejected": "rejected Deployment spec.selector", "argo-access": "access Application", "argo-stale": "stale Application",
		"argo-policy": "admission Deployment require-owner", "never-installed": "source HelmRelease",
	}, causes)

	home.gitops("flux-fine", "--expect-revision", "0123456").wantFindings()
	equal(t, "another commit", report.CauseStale, home.gitops("flux-fine", "--expect-revision", "fedcba9").Findings[0].Cause)
	for _, name := range []string{"flux-fine", "flux-starting"} {
		c := home.command("gitops", "-n", "gitops", name)
		c.later = 2 * time.Hour
		equal(t, name+" two hours on", report.CauseStale, c.report(t).Findings[0].Cause)
	}
}

func testHygiene(t *testing.T, home, s *space) {
	must(t, s.asFlux("base", "apiVersion: v1\nkind: Namespace\nmetadata: {name: hygiene}"))
	must(t, s.asFlux("leaky", yamlList(configMap("kept", ""), configMap("left", ""), configMap("pinned, labels: {kustomize.toolkit.fluxcd.io/prune: Disabled}", ""), configMap("shared", ""))))
	s.asArgo(true, false, configMap("shared", ""))
	home.kustomization("base", "", readyStatus("_hygiene__Namespace"))
	home.kustomization("leaky", "prune: false", readyStatus("hygiene_kept__ConfigMap", "hygiene_shared__ConfigMap"))
	home.application("hygiene", "", synced+resources(s.ns, "ConfigMap/shared"))
	tracking := `field-live-only ConfigMap/shared metadata.annotations["argocd.argoproj.io/tracking-id"]`
	home.gitops("leaky").wantFindings("prune-hazard ConfigMap/left", "owner-conflict ConfigMap/shared", "dependency-undeclared Namespace/hygiene", tracking).wantNotes("prune-skipped ConfigMap/pinned")
	home.patch("flux", "Kustomization/leaky", "spec: {dependsOn: [{name: base}]}")
	home.gitops("leaky").wantFindings("prune-hazard ConfigMap/left", "owner-conflict ConfigMap/shared", tracking)
	home.gitops("application/hygiene").find("owner-conflict ConfigMap/shared")
}

func testHandover(t *testing.T, home, s *space) {
	stays, moves := configMap("stays", ""), secret("moves")
	must(t, s.asFlux("old", yamlList(stays, moves, configMap("a-removed", ""), configMap("pinned, annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}", ""), configMap("recreated", ""))))
	must(t, s.asFlux("new", configMap("relabelled", "")))
	ids := func(names ...string) []string {
		for i, name := range names {
			names[i] = "handover_" + strings.Replace(name, "/", "__", 1)
		}
		return names
	}
	home.kustomization("old", "targetNamespace: handover", readyStatus(ids("stays/ConfigMap", "moves/Secret", "a-removed/ConfigMap", "pinned/ConfigMap", "relabelled/ConfigMap", "recreated/ConfigMap")...))
	home.kustomization("new", "targetNamespace: handover", readyStatus())
	prune := func(args ...string) *outcome {
		return home.command(append([]string{"prune", "ks/old", "-n", "gitops", "-f", writeTemp(t, "old.yaml", yamlList(stays, configMap("recreated", "")))}, args...)...).report(t)
	}
	o := prune().wantFindings("prune-hazard Secret/moves", "prune-hazard ConfigMap/a-removed").wantNotes("prune-skipped ConfigMap/pinned", "prune-skipped ConfigMap/relabelled")
	equal(t, "what comes first", []any{"Secret", report.High, 0}, []any{o.Findings[0].Object.Kind, o.Findings[0].Severity, len(o.Steps)})
	o = prune("--to", "kustomization/new="+writeTemp(t, "new.yaml", moves))
	contains(t, o.Findings[0].Advice, "moves to Kustomization/new")
	contains(t, strings.Join(o.Steps, "\n"), "Pause pruning", "is live", "Apply through the new owner", "UIDs are unchanged", "Restore pruning")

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
	home.setStatus("Kustomization/old", readyStatus(ids("stays/ConfigMap", "a-removed/ConfigMap", "pinned/ConfigMap", "relabelled/ConfigMap", "recreated/ConfigMap")...))
	home.setStatus("Kustomization/new", readyStatus(ids("moves/Secret")...))
	o = reportOf(t, "compare", before, save())
	equal(t, "new owner", "kustomization/gitops/new", o.find("handed-over Secret/moves").Target)
	o.find("recreated ConfigMap/recreated")
	o.find("resolved ConfigMap/stays data.fixed")
	equal(t, "new and standing", []bool{true, false}, []bool{o.find("field-live-only ConfigMap/stays data.fresh").New, o.find("field-live-only ConfigMap/stays data.standing").New})
	reportOf(t, "compare", before, save("--exclude-kind", "configmap")).find("not-rechecked ConfigMap/stays data.standing")
	reportOf(t, "compare", before, save("new")).find("not-rechecked ConfigMap/stays data.standing")

	home.patch("flux", "Kustomization/old", "spec: {prune: false}")
	prune().wantFindings()

	app := s.space(t, "argo-prune")
	app.asArgo(false, false, yamlList(stays, moves, configMap("spared, annotations: {argocd.argoproj.io/sync-options: 'Validate=false, Prune=false'}", "")))
	home.application(app.ns, "syncPolicy: {automated: {prune: true}}", synced+resources(app.ns, "ConfigMap/stays", "Secret/moves", "ConfigMap/spared"))
	home.command("prune", "application/argo-prune", "-n", "gitops", "-f", writeTemp(t, "m.yaml", stays)).report(t).wantFindings("prune-hazard Secret/moves").wantNotes("prune-skipped ConfigMap/spared")
}

func testRemote(t *testing.T, _, s *space) {
	s.kustomization("there", "kubeConfig: {secretRef: {name: k}}", readyStatus("remote_absent__ConfigMap"))
	s.application("there", "destination: {name: production}", synced+resources(s.ns, "ConfigMap/absent"))
	o := s.command("gitops", "-n", s.ns).report(t).wantRefusal(report.ReasonNoTarget, "another cluster")
	equal(t, "findings and targets", 0, len(o.Findings)+len(o.Targets))

	// A user who may read one namespace alone can audit what is delivered there.
	s.kustomization("here", "", readyStatus())
	o = reportOf(t, "gitops", "-n", s.ns, "--kubeconfig", s.user(`[{apiGroups: ["*"], resources: ["*"], verbs: [list]}]`)).wantFindings()
	contains(t, o.stdout, "Skipped, in another cluster: application/remote/there, kustomization/remote/there.")
}

func TestRecordedFluxCluster(t *testing.T) {
	t.Parallel()
	c := call{args: []string{"gitops", "-n", "flux-system", "--from", sharedData(t, "recorded", "flux.json")}, later: 1000 * time.Hour}
	o := c.report(t)
	answers := map[string][]string{}
	for _, target := range o.Targets {
		answers[target.Name] = nil
		for _, f := range o.of(target.ID()) {
			answers[target.Name] = append(answers[target.Name], strings.Join(strings.Fields(fmt.Sprint(brief(f), " ", f.Cause, " ", f.OnUpgrade)), " "))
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
	contains(t, o.stdout, "quota no-pods", "dependency no-source", "tenant may not patch configmaps", "ValidatingAdmissionPolicy require-owner",
		"check.example.com has no backend: its Service absent does not exist", "suspended, and behind", "from Kustomization/controllers")
}
