package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// operatorKinds are the custom kinds of these tests. Those marked have a status subresource.
var operatorKinds = map[string]bool{
	"karpenter.sh/NodePool": true, "flagger.app/Canary": true, "acid.zalan.do/Postgresql": false,
	"monitoring.coreos.com/PrometheusRule": false,
	"kyverno.io/Policy":                    false, "autoscaling.k8s.io/VerticalPodAutoscaler": false, "argoproj.io/AppProject": false,
	"source.toolkit.fluxcd.io/OCIRepo": false, "isindir.github.com/SopsSecret": false,
}

func custom(kind, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", apiVersions[kind], kind, metadata, rest)
}

func (s *space) installOperatorKinds() {
	for groupKind, hasStatus := range operatorKinds {
		group, kind, _ := strings.Cut(groupKind, "/")

		crd := definition(group, kind, strings.TrimPrefix(apiVersions[kind], group+"/"))
		if hasStatus {
			crd = strings.Replace(crd, "served: true", "served: true, subresources: {status: {}}", 1)
		}

		s.create("bootstrap", crd)
		got(s.Resource(s.ref(kind + "/any")))(s.t)
	}
}

// withMetadata is the Deployment "web" with more in its metadata and its spec.
func withMetadata(metadata, spec string) string {
	return strings.Replace(deployment("", ""), "{name: web}\nspec:\n", "{name: web, "+metadata+"}\nspec:\n  "+spec+"\n", 1)
}

func annotated(kindAndName, key string) string {
	return kindAndName + ` metadata.annotations["` + key + `"]`
}

// writerCase is something that a controller does beside a release. It gives these notes and no
// finding. A hand edit in the same place, or a write of the controller's out of its bounds, then gives these findings.
type writerCase struct {
	name, controller string
	// byName means that only a rule can tell, so it does not hold for a controller of another name.
	byName   bool
	before   func(s *space)
	manifest string
	acts     func(s *space, controller string)
	notes    []string
	// evidence is in the advice of the first note.
	evidence string
	byHand   func(s *space, controller string)
	findings []string
}

var falseDrift = []writerCase{
	{
		name: "a controller annotates the object whose status it writes", controller: "karpenter",
		manifest: custom("NodePool", "pool", "spec: {weight: 1}"),
		acts: func(s *space, controller string) {
			s.patch(controller, "NodePool/pool", "status: {nodes: 0}", "status")
			s.patch(controller, "NodePool/pool",
				"metadata: {annotations: {karpenter.sh/nodepool-hash: must-not-print, karpenter.sh/nodepool-hash-version: v3}}")
		},
		notes: []string{
			annotated("NodePool/pool", "karpenter.sh/nodepool-hash"), annotated("NodePool/pool", "karpenter.sh/nodepool-hash-version"),
		},
		evidence: "writes this object's status",
		byHand: func(s *space, _ string) {
			s.patch("kubectl-annotate", "NodePool/pool", "metadata: {annotations: {karpenter.sh/nodepool-hash: other}}")
			s.patch("some-script", "NodePool/pool", "spec: {weight: 2}")
		},
		findings: []string{
			"field-live-only " + annotated("NodePool/pool", "karpenter.sh/nodepool-hash"), "field-changed NodePool/pool spec.weight",
		},
	},
	{
		name: "a reconcile is requested", controller: "flux",
		manifest: custom("OCIRepo", "repo", "spec: {interval: 1m}"),
		acts: func(s *space, controller string) {
			s.patch(controller, "OCIRepo/repo", "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: now, reconcile.fluxcd.io/forceAt: now}}")
		},
		notes: []string{
			annotated("OCIRepo/repo", "reconcile.fluxcd.io/forceAt"), annotated("OCIRepo/repo", "reconcile.fluxcd.io/requestedAt"),
		},
		evidence: "only triggers a reconcile",
		byHand: func(s *space, _ string) {
			s.patch("flux", "OCIRepo/repo", "{metadata: {annotations: {reconcile.fluxcd.io/watch: Enabled}}, spec: {suspend: true}}")
		},
		findings: []string{
			"field-live-only " + annotated("OCIRepo/repo", "reconcile.fluxcd.io/watch"), "field-live-only OCIRepo/repo spec.suspend",
		},
	},
	{
		name: "the webhook of a custom kind annotates it",
		before: func(s *space) {
			s.mutate("rules.example.com", "monitoring.coreos.com", "prometheusrules",
				`[{op: add, path: /metadata/annotations/prometheus-operator-validated, value: "true"}]`,
				custom("PrometheusRule", "probe, annotations: {a: b}", "spec: {}"))
		},
		manifest: custom("PrometheusRule", "alerts", "spec: {groups: []}"),
		notes:    []string{"PrometheusRule/alerts metadata.annotations.prometheus-operator-validated"},
		evidence: "webhook rules.example.com is registered to mutate this kind",
		byHand: func(s *space, _ string) {
			s.patch("kubectl-annotate", "PrometheusRule/alerts", "metadata: {annotations: {prometheus-operator-validated: other}}")
		},
		findings: []string{"field-live-only PrometheusRule/alerts metadata.annotations.prometheus-operator-validated"},
	},
	{
		name: "a webhook pads an atomic list with empty blocks",
		before: func(s *space) {
			s.mutate("policies.example.com", "kyverno.io", "policys",
				`[{op: add, path: /spec/rules/0/mutate, value: {}}, {op: add, path: /spec/rules/0/exclude, value: {resources: {}}}]`,
				custom("Policy", "probe", "spec: {rules: [{name: a}]}"))
		},
		manifest: custom("Policy", "p", "spec: {rules: [{name: a, validate: {message: must-not-print}}]}"),
		notes:    []string{"Policy/p spec.rules"},
		evidence: "only empty blocks",
		byHand: func(s *space, _ string) {
			s.patch("kubectl-edit", "Policy/p", "[{op: add, path: /spec/rules/0/generate, value: {}}]")
		},
		findings: []string{"field-changed Policy/p spec.rules"},
	},
	{
		name: "Autopilot adds resources at admission",
		before: func(s *space) {
			s.mutate("warden.example.com", "apps", "deployments",
				`[{op: add, path: /spec/template/spec/containers/0/resources, value: {requests: {cpu: 500m}}},
				{op: add, path: /metadata/annotations/autopilot.gke.io~1resource-adjustment, value: must-not-print}]`,
				withMetadata("annotations: {a: b}", ""))
		},
		manifest: deployment("", ""),
		notes: []string{"Deployment/web containers[name=app].resources.requests.cpu",
			annotated("Deployment/web", "autopilot.gke.io/resource-adjustment")},
		evidence: "Autopilot",
		byHand:   func(s *space, _ string) { s.do("kubectl", "set", "resources", "deployment/web", "--requests=cpu=2") },
		findings: []string{"field-live-only Deployment/web containers[name=app].resources.requests.cpu"},
	},
	{
		name: "the controller of a Canary scales and reroutes what that names", controller: "flagger",
		manifest: yamlList(withMetadata("", "replicas: 2"), service("{selector: {app: web}, ports: [{port: 80}]}"),
			strings.Replace(deployment("", ""), "{name: web}", "{name: unnamed}", 1),
			custom("Canary", "rollout", "spec: {targetRef: {kind: Deployment, name: web}}")),
		acts: func(s *space, controller string) {
			s.patch(controller, "Canary/rollout", "status: {phase: Initialized}", "status")
			s.patch(controller, "Deployment/web", "spec: {replicas: 0}")
			s.patch(controller, "Service/web", "spec: {selector: {app: web-primary}}")
		},
		notes:    []string{"Deployment/web spec.replicas", "Service/web spec.selector.app"},
		evidence: "the status of Canary/rollout",
		byHand: func(s *space, controller string) {
			s.patch(controller, "Deployment/unnamed", inApp("env: [{name: NOT_ITS_BUSINESS}]"))
			s.do("kubectl", "scale", "deployment/web", "--replicas=5")
		},
		findings: []string{
			"field-changed Deployment/web spec.replicas",
			"field-live-only Deployment/unnamed containers[name=app].env[name=NOT_ITS_BUSINESS]",
		},
	},
	{
		name: "the source's annotation asks for a downscaler", controller: "pykube-ng",
		manifest: withMetadata("annotations: {downscaler/uptime: must-not-print}", "replicas: 2"),
		acts: func(s *space, controller string) {
			s.patch(controller, "Deployment/web", "{metadata: {annotations: {downscaler/original-replicas: '2'}}, spec: {replicas: 0}}")
		},
		notes:    []string{annotated("Deployment/web", "downscaler/original-replicas"), "Deployment/web spec.replicas"},
		evidence: "annotations under downscaler/",
		byHand: func(s *space, _ string) {
			s.patch("python-requests", "Deployment/web", "{metadata: {annotations: {downscaler/exclude: 'true'}}, spec: {replicas: 3}}")
			s.patch("some-script", "Deployment/web", "metadata: {annotations: {downscaler/uptime: always}}")
		},
		findings: []string{
			"field-changed Deployment/web spec.replicas", "field-live-only " + annotated("Deployment/web", "downscaler/exclude"),
			"field-changed " + annotated("Deployment/web", "downscaler/uptime"),
		},
	},
	{
		name: "an image trigger sets the image", controller: "openshift-controller-manager", byName: true,
		manifest: withMetadata("annotations: {image.openshift.io/triggers: must-not-print}", ""),
		acts: func(s *space, controller string) {
			s.patch(controller, "Deployment/web", inApp("image: 'web@sha256:0'"))
		},
		notes:    []string{"Deployment/web containers[name=app].image"},
		evidence: "image stream",
		byHand:   func(s *space, _ string) { s.do("kubectl", "set", "image", "deployment/web", "app=web:2") },
		findings: []string{"field-changed Deployment/web containers[name=app].image"},
	},
	{
		name: "a webhook's server injects its CA and registers itself", controller: "webhook",
		manifest: webhook,
		acts: func(s *space, controller string) {
			s.patch(controller, "ValidatingWebhookConfiguration/NAMESPACE",
				`webhooks: [{name: a.example.com, clientConfig: {caBundle: bXVzdC1ub3QtcHJpbnQ=},
				namespaceSelector: {matchLabels: {a: b}}, rules: [{apiGroups: [a], apiVersions: [v1], operations: [CREATE], resources: [b]}]}]`)
		},
		notes: []string{
			"ValidatingWebhookConfiguration/NAMESPACE webhooks[name=a.example.com].rules",
			"ValidatingWebhookConfiguration/NAMESPACE webhooks[name=a.example.com].clientConfig.caBundle",
			"ValidatingWebhookConfiguration/NAMESPACE webhooks[name=a.example.com].namespaceSelector.matchLabels.a",
		},
		evidence: "injects this webhook's CA",
		byHand: func(s *space, controller string) {
			const name = "ValidatingWebhookConfiguration/NAMESPACE"
			s.patch("kubectl-edit", name, "[{op: add, path: /webhooks/0/rules/0/operations/-, value: UPDATE}]")
			s.patch(controller, name,
				"webhooks: [{name: a.example.com, clientConfig: {service: {name: elsewhere}}}, {name: b.example.com, failurePolicy: Fail}]")
		},
		findings: []string{
			"field-live-only ValidatingWebhookConfiguration/NAMESPACE webhooks[name=a.example.com].rules",
			"field-changed ValidatingWebhookConfiguration/NAMESPACE webhooks[name=a.example.com].clientConfig.service.name",
			"field-changed ValidatingWebhookConfiguration/NAMESPACE webhooks[name=b.example.com].failurePolicy",
		},
	},
	{
		name: "Argo CD's server starts, under the name that its UI has too", controller: "argocd-server", byName: true,
		manifest: yamlList("{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret}}",
			configMap("argocd-cm", "data: {application.instanceLabelKey: must-not-print}")),
		acts: func(s *space, controller string) {
			s.patch(controller, "Secret/argocd-secret", "stringData: {server.secretkey: must-not-print, admin.password: must-not-print}")
			s.create(controller, yamlList(secret("argocd-initial-admin-secret"), custom("AppProject", "default", "spec: {sourceRepos: ['*']}")))
		},
		notes: []string{`Secret/argocd-secret data["admin.password"]`, `Secret/argocd-secret data["server.secretkey"]`,
			"Secret/argocd-initial-admin-secret", "AppProject/default"},
		evidence: "fills in its own keys",
		byHand: func(s *space, _ string) {
			s.patch("argocd-server", "Secret/argocd-secret", "stringData: {accounts.ci.tokens: must-not-print}")
			s.patch("argocd-server", "ConfigMap/argocd-cm", "data: {url: must-not-print}")
			s.create("argocd-server", custom("AppProject", "from-the-ui", "spec: {sourceRepos: ['*']}"))
		},
		findings: []string{`field-live-only Secret/argocd-secret data["accounts.ci.tokens"]`,
			"field-live-only ConfigMap/argocd-cm data.url", "object-unmanaged AppProject/from-the-ui"},
	},
	{
		name: "an operator makes ownerless objects for a declared database", controller: "postgres-operator",
		manifest: yamlList(custom("Postgresql", "shop-db", "spec: {numberOfInstances: 1}"),
			deployment("", "envFrom: [{secretRef: {name: postgres.shop-db.credentials}}]")),
		acts: func(s *space, controller string) {
			s.patch(controller, "Postgresql/shop-db", "status: {state: Running}")
			s.create(controller, yamlList(secret("postgres.shop-db.credentials"),
				strings.Replace(service("{ports: [{port: 5432}]}"), "name: web", "name: primary, labels: {cluster-name: shop-db}", 1)))
		},
		notes:    []string{"Secret/postgres.shop-db.credentials", "Service/primary"},
		evidence: "the status of Postgresql/shop-db",
		byHand: func(s *space, controller string) {
			s.create("kubectl-create", secret("admin.shop-db.credentials"))
			s.create(controller, "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: unrelated}, rules: []}")
			s.patch("kubectl-edit", "Service/primary", "spec: {type: NodePort}")
		},
		findings: []string{"object-unmanaged Secret/admin.shop-db.credentials",
			"object-unmanaged Role/unrelated", "field-live-only Service/primary spec.type"},
	},
	{
		name: "an ownerless object's label names its maker", controller: "backup-operator",
		manifest: deployment("", ""),
		acts: func(s *space, controller string) {
			s.create(controller, configMap("made, labels: {app.kubernetes.io/managed-by: "+controller+"}", ""))
		},
		notes:    []string{"ConfigMap/made"},
		evidence: "its label app.kubernetes.io/managed-by names that manager",
		byHand: func(s *space, _ string) {
			s.create("kubectl-create", configMap("copy, labels: {app.kubernetes.io/managed-by: kubectl}", ""))
			s.create("some-script", configMap("other, labels: {app.kubernetes.io/managed-by: backup-operator}", ""))
		},
		findings: []string{"object-unmanaged ConfigMap/copy", "object-unmanaged ConfigMap/other"},
	},
	{
		name: "Goldilocks makes an autoscaler for each workload", controller: "goldilocks",
		manifest: deployment("", ""),
		acts: func(s *space, controller string) {
			s.runs(controller)
			s.create(controller, custom("VerticalPodAutoscaler", "goldilocks-web", "spec: {targetRef: {name: web}}"))
		},
		notes:    []string{"VerticalPodAutoscaler/goldilocks-web"},
		evidence: "holds a Lease",
		byHand: func(s *space, _ string) {
			s.create("kubectl-create", custom("VerticalPodAutoscaler", "goldilocks-api", "spec: {a: b}"))
		},
		findings: []string{"object-unmanaged VerticalPodAutoscaler/goldilocks-api"},
	},
	{
		name: "an agent with the name of its container makes objects beside its release", controller: "cluster-agent",
		manifest: settings,
		acts: func(s *space, controller string) {
			s.deploy("helm4", yamlList(settings, strings.Replace(deployment("", ""), "name: app", "name: "+controller, 1)))
			s.create(controller, yamlList(configMap("cluster-id", "data: {id: must-not-print}"), secret("certificate")))
		},
		notes:    []string{"ConfigMap/cluster-id", "Secret/certificate"},
		evidence: "a delivered workload, its container or its image has that name",
		byHand: func(s *space, controller string) {
			s.patch("kubectl-edit", "ConfigMap/cluster-id", "data: {id: other}")
			s.patch(controller, "Deployment/web", inPod("hostNetwork: true"))
		},
		findings: []string{"field-live-only ConfigMap/cluster-id data.id", "field-live-only Deployment/web hostNetwork"},
	},
	{
		name: "a controller replaces a placeholder CA", controller: "controller",
		manifest: strings.Replace(webhook, "clientConfig: {", "clientConfig: {caBundle: "+strings.Repeat("cGxh", 100)+", ", 1),
		acts: func(s *space, controller string) {
			s.runs(controller)
			s.patch(controller, "ValidatingWebhookConfiguration/NAMESPACE", "webhooks: [{name: a.example.com, clientConfig: {caBundle: bmV3}}]")
		},
		notes:    []string{"ValidatingWebhookConfiguration/NAMESPACE webhooks[name=a.example.com].clientConfig.caBundle"},
		evidence: "holds a Lease",
		byHand: func(s *space, _ string) {
			s.patch("some-script", "ValidatingWebhookConfiguration/NAMESPACE", "webhooks: [{name: a.example.com, clientConfig: {caBundle: b3du}}]")
		},
		findings: []string{"field-changed ValidatingWebhookConfiguration/NAMESPACE webhooks[name=a.example.com].clientConfig.caBundle"},
	},
	{
		name: "an operator on the Python client copies a Secret", controller: "OpenAPI-Generator",
		manifest: custom("NodePool", "shared", "spec: {}"),
		acts: func(s *space, controller string) {
			s.patch(controller, "NodePool/shared", "status: {copies: 1}", "status")
			s.create(controller, secret("shared, labels: {karpenter.sh/copy: a}"))
		},
		notes:    []string{"Secret/shared"},
		evidence: "the status of NodePool/shared",
		byHand:   func(s *space, _ string) { s.create("OpenAPI-Generator", secret("from-a-script")) },
		findings: []string{"object-unmanaged Secret/from-a-script"},
	},
	{
		name: "a webhook adds keys of a served API and those of a restore",
		before: func(s *space) {
			s.mutate("queue.example.com", "*", "*", `[{op: add, path: /metadata/labels/queue.karpenter.sh~1name, value: a},
				{op: add, path: /metadata/labels/velero.io~1restore-name, value: a}]`, configMap("probe, labels: {a: b}", ""))
		},
		manifest: settings,
		notes:    []string{`ConfigMap/c metadata.labels["queue.karpenter.sh/name"]`, `ConfigMap/c metadata.labels["velero.io/restore-name"]`},
		evidence: "its prefix is that of a served API",
		byHand: func(s *space, _ string) {
			s.patch("kubectl-label", "ConfigMap/c", "metadata: {labels: {queue.karpenter.sh/name: other}}")
		},
		findings: []string{`field-live-only ConfigMap/c metadata.labels["queue.karpenter.sh/name"]`},
	},
	{
		name: "a runtime class adds its scheduling to a bare Pod",
		before: func(s *space) {
			s.create("bootstrap", `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: NAMESPACE}, handler: h,
				scheduling: {nodeSelector: {sandbox: a}, tolerations: [{key: sandbox, operator: Exists}]}}`)
			s.await("ServiceAccount/default")
		},
		manifest: `{apiVersion: v1, kind: Pod, metadata: {name: p},
			spec: {runtimeClassName: NAMESPACE, containers: [{name: app, image: 'a:1'}]}}`,
		notes:    []string{"Pod/p spec.nodeSelector.sandbox", "Pod/p spec.tolerations"},
		evidence: "RuntimeClass/",
		byHand: func(s *space, _ string) {
			s.patch("kubectl-edit", "Pod/p", "[{op: add, path: /spec/tolerations/-, value: {key: gpu, operator: Exists}}]")
		},
		findings: []string{"field-live-only Pod/p spec.tolerations"},
	},
}

func TestLongWriters(t *testing.T) {
	long(t)
	t.Parallel()

	p := ownPlane(t, testcluster.Options{Controllers: true, Flags: map[string]string{"feature-gates": "ProcMountType=false"}})
	p.space(t, "default").installOperatorKinds()

	for i, c := range falseDrift {
		t.Run(c.name, func(t *testing.T) { c.run(p.freshSpace(t), helms[i%2], c.controller) })

		if c.controller != "" && !c.byName {
			t.Run(c.name+", under a random name", func(t *testing.T) { c.run(p.freshSpace(t), helms[(i+1)%2], "x"+strings.ToLower(rand.Text())) })
		}
	}

	for name, test := range map[string]func(*testing.T, *space){
		"a policy engine":          testAPolicyEngineStaysAFinding,
		"a narrow role":            testEvidenceThatMayNotBeRead,
		"other deployers":          testOtherDeployers,
		"a deployer's own stamps":  testTheCreatingDeployersStamps,
		"a user's rules":           testAUsersRules,
		"server defaults":          testDefaultsThatLookLikeEdits,
		"a SopsSecret":             testASopsSecret,
		"fields behind a gate":     testFieldsBehindAFeatureGate,
		"the CRDs in crds/":        testEditsToShippedCRDs,
		"what an edit risks":       testTheAdviceSaysWhatAnEditRisks,
		"a hardened account":       testAHardenedDefaultAccount,
		"what an excuse is not to": testWhatLooksExcusedAndIsNot,
	} {
		t.Run(name, func(t *testing.T) { test(t, p.freshSpace(t)) })
	}
}

func (c writerCase) run(s *space, helm, controller string) {
	if c.before != nil {
		c.before(s)
	}

	s.deploy(helm, c.manifest)

	if c.acts != nil {
		c.acts(s, controller)
	}

	notes := s.named(c.notes)
	for i := range notes {
		notes[i] = "controller-written " + notes[i]
	}

	contains(s.t, s.audit().wantFindings().wantNotes(notes...).find(notes[0]).Advice, c.evidence)

	c.byHand(s, controller)
	s.audit().wantFindings(s.named(c.findings)...)
}

func testAPolicyEngineStaysAFinding(t *testing.T, s *space) {
	const label = `[{op: add, path: /metadata/labels/team, value: must-not-print}]`

	s.mutate("engine.example.com", "*", "*", label, configMap("probe, labels: {a: b}", ""))
	s.deploy("helm4", yamlList(configMap("c", ""), custom("PrometheusRule", "alerts", "spec: {}")))

	o := s.audit().wantFindings("field-live-only ConfigMap/c metadata.labels.team",
		"field-live-only PrometheusRule/alerts metadata.labels.team")
	for _, f := range o.Findings {
		contains(t, f.Advice, "can change the object: webhook engine.example.com.")
	}
}

func testEvidenceThatMayNotBeRead(t *testing.T, s *space) {
	s.mutate("rules.example.com", "monitoring.coreos.com", "prometheusrules",
		`[{op: add, path: /spec/validated, value: true}]`, custom("PrometheusRule", "probe", "spec: {}"))
	s.deploy("helm3", custom("PrometheusRule", "alerts", "spec: {groups: []}"))
	s.audit().wantFindings()

	o := s.auditAs(s.user(`[{apiGroups: ["*"], resources: ["*"], verbs: [list]}]`)).
		wantFindings("field-live-only PrometheusRule/alerts spec.validated")
	contains(t, o.stdout, "Not permitted, and not needed for the verdict: MutatingWebhookConfiguration")
}

func testOtherDeployers(t *testing.T, s *space) {
	s.deploy("helm4", deployment("", ""))

	var notes, findings []string

	for name, manager := range map[string]string{"sync": "configsync.gke.io", "tf": "Terraform", "typed": "HashiCorp",
		"pulumi": "pulumi-kubernetes-1a2b", "kapp": "kapp", "fleet": "fleetagent"} {
		write := s.apply
		if name == "typed" || name == "kapp" {
			write = s.create
		}

		write(manager, configMap(name, "data: {a: must-not-print, b: must-not-print}"))
		notes = append(notes, "delivered ConfigMap/"+name)
		findings = append(findings, "field-live-only ConfigMap/"+name+" data.a", "field-live-only ConfigMap/"+name+" data.added")
	}

	s.audit().wantFindings().wantNotes(notes...)

	for _, note := range notes {
		name := strings.TrimPrefix(note, "delivered ")
		s.patch("kubectl-patch", name, "data: {a: other}")
		s.patch("some-script", name, "data: {added: must-not-print}")
	}

	s.audit().wantFindings(findings...).wantNotes(notes...)

	if !slices.Contains(briefs(s.audit("--dead", "kapp").Findings), "object-unmanaged ConfigMap/kapp") {
		t.Error("a dead deployer still delivers")
	}
}

func testTheCreatingDeployersStamps(t *testing.T, s *space) {
	manifest := yamlList(deployment("", ""), service("{selector: {app: web}, ports: [{port: 80}]}"))
	stamped := strings.NewReplacer("{app: web}", "{app: web, kapp.k14s.io/app: '1'}",
		"{name: web}", "{name: web, labels: {kapp.k14s.io/association: a}, annotations: {kapp.k14s.io/original: must-not-print}}")

	s.create("kapp", stamped.Replace(manifest))
	audit := s.command("-n", s.ns, "-f", writeTemp(t, "m.yaml", manifest))
	contains(t, audit.report(t).wantFindings().find(`controller-written Service/web spec.selector["kapp.k14s.io/app"]`).Advice,
		"a stamp of the deployer")

	s.patch("kubectl-label", "Deployment/web", "metadata: {labels: {kapp.k14s.io/noop: 'true'}}")
	audit.report(t).wantFindings(`field-live-only Deployment/web metadata.labels["kapp.k14s.io/noop"]`)
}

// The rule that an advice offers accepts that write, and no other.
func testAUsersRules(t *testing.T, s *space) {
	s.deploy("helm4", deployment("", ""))
	s.patch("tuner", "Deployment/web", inApp("env: [{name: TUNED, value: must-not-print}]"))
	s.create("tuner", secret("tuning"))
	s.create("in-house", configMap("ours", "data: {a: b}"))

	var rules []string

	for _, f := range s.audit().Findings {
		_, rule, offered := strings.Cut(strings.TrimSuffix(f.Advice, "."), "writers: ")
		if !offered || strings.Contains(f.Advice, "delete") || strings.Contains(f.Advice, "remove") {
			t.Errorf("the advice for an unknown writer is %q", f.Advice)
		}

		if f.Managers[0].Name == "tuner" {
			rules = append(rules, rule)
		}
	}

	config := writeTemp(t, "c.yaml", "writers: ["+strings.Join(rules, ", ")+
		", {manager: in-*, role: deployer, reason: our pipeline}, {manager: bot, role: person, reason: a script}]")
	contains(t, s.audit("--config", config).wantFindings().find("delivered ConfigMap/ours").Advice, "our pipeline")

	s.patch("tuner", "Deployment/web", inApp("env: [{name: OTHER}]"))
	s.patch("k9s", "ConfigMap/ours", "data: {b: c}")
	s.patch("bot", "Deployment/web", "metadata: {finalizers: [example.com/bot]}")
	s.audit("--config", config).wantFindings("field-live-only Deployment/web containers[name=app].env[name=OTHER]",
		"field-live-only ConfigMap/ours data.b",
		"field-live-only Deployment/web metadata.finalizers")
}

func testDefaultsThatLookLikeEdits(_ *testing.T, s *space) {
	s.deploy("helm3", yamlList(service("{ports: [{port: 80}], sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}}"),
		deployment("hostNetwork: true", "ports: [{containerPort: 80}, {containerPort: 81}]")))

	// This server no longer defaults it. One before 1.28 did, in the name of whoever created the object.
	s.patch("helm", "Deployment/web", inApp("ports: [{containerPort: 80, hostPort: 80}]"))
	s.audit().wantFindings().wantNotes("never-accepted Service/web spec.sessionAffinityConfig")

	s.patch("kubectl-edit", "Deployment/web", inApp("ports: [{containerPort: 81, hostPort: 81}]"))
	s.patch("kubectl-edit", "Service/web", "spec: {sessionAffinity: ClientIP}")
	s.audit().wantFindings("field-live-only Deployment/web containers[name=app].ports[containerPort=81,protocol=TCP].hostPort",
		"field-live-only Service/web spec.sessionAffinity", "field-changed Service/web spec.sessionAffinityConfig.clientIP.timeoutSeconds")
}

func testASopsSecret(_ *testing.T, s *space) {
	s.deploy("helm4", custom("SopsSecret", "s", "spec: {password: 'ENC[must-not-print]'}, sops: {mac: 'ENC[must-not-print]', version: '3'}"))
	s.audit().wantFindings().wantNotes()

	s.patch("kubectl-edit", "SopsSecret/s", "{spec: {password: 'ENC[other]'}, sops: {mac: 'ENC[other]'}}")
	s.audit().wantFindings("field-changed SopsSecret/s spec.password", "field-changed SopsSecret/s sops.mac")
}

func testWhatLooksExcusedAndIsNot(t *testing.T, s *space) {
	const claim = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"

	s.create("bootstrap", `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growing},
		provisioner: example.com/none, allowVolumeExpansion: true}`)
	s.create("bootstrap", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv}, spec: {storageClassName: growing,
		capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /none}}}`)
	s.deploy("helm4", yamlList(
		strings.Replace(deployment("", "env: [{name: DB_NAME, value: postgres}]"), "spec:\n",
			"spec:\n  replicas: 2\n", 1), service("{ports: [{port: 80}]}"),
		`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {minReplicas: 2,
			maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`,
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: uploads}, spec: {"+claim+"}}",
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
			volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: growing, `+claim+`}}],
			template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: 'db:1'}]}}}}`,
		`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web,
			annotations: {ingress.kubernetes.io/whitelist-source-range: must-not-print}},
			spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}`,
	))
	s.await("PersistentVolumeClaim/data-db-0")
	s.do("kubectl", "wait", "pvc/data-db-0", "--for=jsonpath={.status.phase}=Bound")

	s.do("kubectl", "scale", "deployment/web", "--replicas=5")
	s.audit().wantFindings().wantNotes("controller-written Deployment/web spec.replicas")

	s.do("kubectl", "scale", "deployment/web", "--replicas=0")
	s.patch("a-pod-that-uses-it", "PersistentVolumeClaim/uploads", "metadata: {finalizers: [example.com/in-use]}")
	s.delete("PersistentVolumeClaim/uploads")
	s.patch("kubectl-patch", "PersistentVolumeClaim/data-db-0", "spec: {resources: {requests: {storage: 5Gi}}}")
	s.patch("resync.py", "Ingress/web",
		"metadata: {annotations: {ingress.kubernetes.io/whitelist-source-range: other, ingress.kubernetes.io/ssl-redirect: 'false'}}")
	s.create("resync.py", secret("postgres"))
	s.create("kubectl-create", yamlList(
		"{apiVersion: v1, kind: Endpoints, metadata: {name: web}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}",
		configMap(fmt.Sprintf("copy, ownerReferences: [{apiVersion: v1, kind: Service, name: web, uid: %s}]", s.get("Service/web").GetUID()), ""),
	))
	s.do("kubectl", "apply", "-f", writeTemp(t, "token.yaml",
		`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
			metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}}`))
	s.do("kubectl", "wait", "secret/token", "--for=jsonpath={.data.token}")

	o := s.audit().wantFindings(
		"field-changed Deployment/web spec.replicas", "prune-hazard PersistentVolumeClaim/uploads",
		"field-changed PersistentVolumeClaim/data-db-0 spec.resources.requests.storage",
		"field-changed "+annotated("Ingress/web", "ingress.kubernetes.io/whitelist-source-range"),
		"field-live-only "+annotated("Ingress/web", "ingress.kubernetes.io/ssl-redirect"),
		"object-unmanaged Secret/postgres", "object-unmanaged Endpoints/web", "object-unmanaged ConfigMap/copy", "object-unmanaged Secret/token",
	)
	equal(t, "a token's severity", report.High, o.find("object-unmanaged Secret/token").Severity)
}

func testFieldsBehindAFeatureGate(t *testing.T, s *space) {
	for _, helm := range helms {
		s = s.freshSpace(t)
		s.deploy(helm, withReplicas("0", deployment("os: {name: linux}, volumes: [{name: v, image: {reference: i}}]",
			"lifecycle: {stopSignal: SIGUSR1}, securityContext: {procMount: Unmasked}, workingDir: /a")))
		equal(t, "what was never accepted", 3, len(s.audit().wantFindings().Notes))

		s.patch("kubectl-edit", "Deployment/web", inApp("workingDir: null"))
		s.audit().wantFindings("field-missing Deployment/web containers[name=app].workingDir")
	}
}

func testEditsToShippedCRDs(t *testing.T, s *space) {
	group := s.ns + ".example.org"
	crd := "CustomResourceDefinition/gadgets." + group

	s.do("helm3", "install", "shop", s.chartWithCRDs(settings, gadgets(group, "size: {type: integer}", "")))
	s.do("helm4", "install", "only-crds", s.chartWithCRDs("", definition(group, "Gizmo", "v1")))

	all := s.command("-n", s.ns)
	all.report(t).wantFindings().wantNotes("not-compared Release/only-crds")

	s.patch("kubectl-edit", crd, "[{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/more, value: {type: string}}]")
	s.audit().wantFindings("field-changed " + crd + " spec.versions")

	s.do("kubectl", "delete", "crd", "gadgets."+group, "gizmos."+group)
	all.report(t).wantFindings("object-missing "+crd, "object-missing CustomResourceDefinition/gizmos."+group)
}

func testTheAdviceSaysWhatAnEditRisks(t *testing.T, s *space) {
	const internal = "service.beta.kubernetes.io/aws-load-balancer-internal"

	s.deploy("helm4", yamlList(clusterRole("NAMESPACE"), withReplicas("0", deployment("", "")), service("{ports: [{port: 80}]}")))
	s.patch("kubectl-edit", "ClusterRole/NAMESPACE", `rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
	s.patch("kubectl-edit", "Deployment/web", "spec: {replicas: 1}")
	s.patch("kubectl-annotate", "Service/web", "metadata: {annotations: {"+internal+": a}}")

	o := s.audit()
	contains(t, o.find("field-changed ClusterRole/"+s.ns+" rules").Advice, "who has access")
	contains(t, o.find("field-changed Deployment/web spec.replicas").Advice, "number of pods")
	equal(t, "severity", report.Medium, o.find("field-live-only "+annotated("Service/web", internal)).Severity)
}

func testAHardenedDefaultAccount(_ *testing.T, s *space) {
	s.deploy("helm4", settings)
	s.await("ServiceAccount/default")
	s.patch("hook", "ServiceAccount/default", "automountServiceAccountToken: false")
	s.audit().wantFindings()

	s.patch("kubectl-patch", "ServiceAccount/default", "imagePullSecrets: [{name: registry}]")
	s.audit().wantFindings("field-live-only ServiceAccount/default imagePullSecrets registry")
}
