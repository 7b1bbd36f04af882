package e2e

import (
	"errors"
	"strings"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// These scenarios are the ways in which delivery gets stuck.

var otherSelector = strings.ReplaceAll(webApp, "app: web", "app: must-not-print")

const (
	denyingPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: require-owner}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations: [{expression: "false", message: "must-not-print: field is immutable"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: require-owner}
spec: {policyName: require-owner, validationActions: [Deny]}`

	webhookWithNoBackend = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: no-backend}
webhooks:
  - name: check.example.com
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig: {service: {name: absent, namespace: NAMESPACE}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]`
)

// deniedBy is the state in which admission refuses what the newest commit adds.
func deniedBy(name, admission string, want answer) scenario {
	return scenario{
		name: name, source: secret("s"), answers: []answer{want},
		reach: func(d *delivery) {
			d.create("bootstrap", admission)
			must(d.t, testcluster.Eventually(func() error {
				if _, err := d.try("kubectl", "create", "configmap", "probe", "--dry-run=server"); err == nil {
					return errors.New("admission is not in force yet")
				}

				return nil
			}))

			failingWith(withSecret)(d)
		},
	}
}

func failingWith(manifest string) func(*delivery) {
	return func(d *delivery) {
		d.push(manifest)
		failing(d)
	}
}

func failing(d *delivery) {
	if d.engine.reconcile(d) {
		d.t.Fatal("the engine did not fail")
	}
}

func blockedAt(what string, says ...string) answer {
	return answer{findings: []string{"delivery-blocked " + what}, says: says, anyNotes: true}
}

var fluxCauses = []scenario{
	{name: "immutable", source: webApp, reach: failingWith(otherSelector),
		answers: []answer{blockedAt("Deployment/web spec.selector high rejected")}},
	{
		name: "tenant", source: settings, spec: "serviceAccountName: tenant", undelivered: true, reach: failing,
		answers: []answer{blockedAt("Kustomization/tenant high access", "tenant may not patch configmaps")},
	},
	deniedBy("policy", denyingPolicy, blockedAt("Kustomization/policy high admission", "require-owner denies it")),
	deniedBy("webhook", webhookWithNoBackend, blockedAt("Kustomization/webhook high admission", "check.example.com has no backend")),
	{
		name: "quota", spec: "wait: true, timeout: 30s", undelivered: true, kinds: ",replicasets",
		source: "{apiVersion: v1, kind: ResourceQuota, metadata: {name: no-pods}, spec: {hard: {pods: 0}}}",
		reach: func(d *delivery) {
			d.deliver().do("kubectl", "wait", "quota/no-pods", "--for=jsonpath={.status.hard.pods}=0")
			d.publish(yamlList(d.manifest, twoApps))
			d.until("it has failed", func() bool { return readiness(d) == "False" })
		},
		answers: []answer{{
			command:  []string{"gitops", "-n", home, "quota", "--exclude-kind", "ResourceQuota"},
			findings: []string{"delivery-blocked ReplicaSet/web-* high source"}, says: []string{"quota no-pods"},
		}},
	},
	{
		name: "waiting", source: settings, spec: "dependsOn: [{name: bad-path}]", undelivered: true,
		reach: func(d *delivery) {
			failing(d.newDelivery(d.t, d.engine, "bad-path", "path: ./absent", settings))
			failing(d)

			d.recorded = []string{"Kustomization/bad-path", "GitRepository/bad-path"}
		},
		answers: []answer{blockedAt("Kustomization/bad-path high source", "through its dependency bad-path")},
	},
	{
		name: "circle", source: settings, spec: "dependsOn: [{name: circle}]", undelivered: true, reach: failing,
		answers: []answer{blockedAt("Kustomization/circle high source", "round in a circle")},
	},
	{
		name: "suspended", source: settings, answers: []answer{blockedAt("Kustomization/suspended high stale", "suspended, and behind")},
		reach: func(d *delivery) {
			d.home.patch("flux", d.target(), "spec: {suspend: true}")
			d.publish(withSecret)
		},
	},
	{
		name: "expected", source: settings,
		answers: []answer{
			{command: []string{"gitops", "-n", home, "expected", "--expect-revision", "main"}},
			{command: []string{"gitops", "-n", home, "expected", "--expect-revision", "fedcba9"},
				findings: []string{"delivery-blocked Kustomization/expected high stale"}},
		},
	},
}

var argoCauses = []scenario{
	{
		name: "immutable", source: webApp, reach: failingWith(otherSelector),
		answers: []answer{{findings: []string{"delivery-blocked Deployment/web spec.selector high rejected", "field-changed Deployment/web"}}},
	},
	deniedBy("policy", denyingPolicy, answer{
		findings: []string{
			"delivery-blocked ConfigMap/c high admission", "object-missing ConfigMap/c reverted",
		}, says: []string{"require-owner denies it"},
	}),
	{
		name: "degraded", source: stuckPod, answers: []answer{blockedAt("Pod/stuck high source", "cannot pull its image")},
		reach: func(d *delivery) {
			// There is no kubelet to say so.
			d.patch("kubelet", "Pod/stuck", `status: {containerStatuses: [{name: app, image: a, imageID: '', ready: false, restartCount: 0,
				state: {waiting: {reason: ImagePullBackOff, message: must-not-print}}}]}`, "status")
			d.engine.look(d)
		},
	},
	{
		name: "skipped", source: settings, answers: []answer{blockedAt("Application/skipped high stale", "skip-reconcile")},
		reach: func(d *delivery) {
			d.home.patch("kubectl-annotate", d.target(), "metadata: {annotations: {argocd.argoproj.io/skip-reconcile: 'true'}}")
		},
	},
}
