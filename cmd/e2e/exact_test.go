package e2e

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// storedCase is a manifest that the server or a controller stores otherwise than it was written.
// It is clean when deployed, and after the edits it gives exactly these findings and notes.
type storedCase struct {
	name, manifest string
	// helm3Only is for what server-side apply refuses.
	helm3Only bool
	// fresh are the notes of the fresh install.
	fresh []string
	// edits are a manager, Kind/name and a patch.
	edits           [][3]string
	findings, notes []string
}

const webhook = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NAMESPACE}
webhooks:
  - {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Ignore,
    clientConfig: {service: {name: a, namespace: a}}}
  - {name: b.example.com, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Ignore,
    clientConfig: {service: {name: a, namespace: a}}}`

func service(spec string) string {
	return "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: " + spec
}

var storedCases = []storedCase{
	{
		name: "quantities are numbers, but only in quantity fields",
		manifest: deployment("", `resources: {limits: {cpu: 1000m, memory: 3072Mi}, requests: {cpu: 0.0001,
			memory: 1e9}}, env: [{name: CPU, value: 1000m}, {name: WAIT, value: 1h}]`),
		edits: [][3]string{{"k9s", "Deployment/web", inApp(`env: [{name: CPU, value: "1"}, {name: WAIT, value: 1h0m0s}]`)}},
		findings: []string{"field-changed Deployment/web containers[name=app].env[name=CPU].value",
			"field-changed Deployment/web containers[name=app].env[name=WAIT].value"},
	},
	{
		name:     "a controller respells a custom resource",
		manifest: widget("{cpu: 1000, lifetime: 2160h, shiny: false, replicas: 0, options: {}}"),
		edits:    [][3]string{{"operator", "Widget/w", "spec: {cpu: 1k, lifetime: 2160h0m0s, shiny: null, options: null, replicas: null}"}},
		findings: []string{
			"field-missing Widget/w spec.replicas",
		}, notes: []string{"upgrade-conflict Widget/w spec.cpu", "upgrade-conflict Widget/w spec.lifetime"},
	},
	{
		name: "null, empty and zero are absent, unless they carry meaning",
		manifest: yamlList(
			deployment(`hostNetwork: false, tolerations: [], nodeSelector: {}, affinity: {}, priorityClassName: "", `+
				`imagePullSecrets: null, automountServiceAccountToken: false`,
				`securityContext: {}, args: [""], env: [{name: EMPTY, value: ""}, {name: UNSET, value: null}], resources: {limits: {}}`),
			service(`{clusterIP: "", loadBalancerSourceRanges: [], ports: [{port: 80, targetPort: 0, nodePort: null}]}`),
			configMap("c, labels: null", "data: {empty: '', unset: null}"),
			`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p},
				spec: {podSelector: {}, ingress: [{from: [{podSelector: {}, namespaceSelector: {}}]}]}}`),
		edits: [][3]string{
			{"k9s", "Deployment/web", inPod("automountServiceAccountToken: null, hostNetwork: true")}, {"k9s", "ConfigMap/c", "data: {empty: null}"},
			{"k9s", "NetworkPolicy/p", "[{op: remove, path: /spec/ingress/0/from/0/namespaceSelector}]"},
		},
		findings: []string{"field-missing Deployment/web automountServiceAccountToken", "field-changed Deployment/web hostNetwork",
			"field-missing ConfigMap/c data.empty", "field-changed NetworkPolicy/p spec.ingress"},
	},
	{
		name:     "defaults inside list items come from the schema",
		manifest: widget("{backends: [{name: must-not-print, port: 80}], parts: [{name: lid}]}"),
		edits: [][3]string{
			{"k9s", "Widget/w", `[{op: replace, path: /spec/backends/0/weight, value: 5}, {op: replace, path: /spec/size, value: 4},
				{op: replace, path: /spec/parts/0/finish, value: must-not-print}]`},
		},
		findings: []string{"field-changed Widget/w spec.backends", "field-live-only Widget/w spec.size",
			"field-live-only Widget/w spec.parts[name=lid].finish"},
	},
	{
		name:     "a part with no schema is still compared, and a set's members are values",
		manifest: widget("{anything: {a: {b: 1}, list: [must-not-print]}, tags: [must-not-print-1, must-not-print-2], password: must-not-print}"),
		edits: [][3]string{
			{"helm", "Widget/w", `spec: {anything: {a: {b: 2}, c: must-not-print, list: []},
				tags: [must-not-print-2, must-not-print-1, must-not-print-3], password: must-not-print-2}`},
		},
		findings: []string{"field-changed Widget/w spec.anything.a.b", "field-live-only Widget/w spec.anything.c",
			"field-missing Widget/w spec.anything.list", "field-live-only Widget/w spec.tags", "field-changed Widget/w spec.password"},
	},
	{
		name: "stringData lies over data, and bytes are compared",
		manifest: "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: must-not-print, " +
			"both: must-not-print}\ndata: {both: b2xk, empty: '', wrapped: \"bXVzdC1u\\nb3QtcHJpbnQ=\"}",
		edits:    [][3]string{{"k9s", "Secret/s", "{stringData: {a: must-not-print-2, extra: must-not-print}, data: {both: null}}"}},
		findings: []string{"field-changed Secret/s data.a", "field-live-only Secret/s data.extra", "field-missing Secret/s data.both"},
	},
	{
		name: "of two variables with one name the last counts", helm3Only: true,
		manifest: deployment("", "env: [{name: A, value: must-not-print-1}, {name: A, value: must-not-print-2}]"),
		edits: [][3]string{
			{"k9s", "Deployment/web", "[{op: replace, path: /spec/template/spec/containers/0/env/1/value, value: must-not-print-3}]"},
		},
		findings: []string{"field-changed Deployment/web containers[name=app].env[name=A].value"},
	},
	{
		name:     "a port is its number and its protocol",
		manifest: service("{ports: [{name: tcp, port: 443}, {name: udp, port: 443, protocol: UDP}]}"),
		edits:    [][3]string{{"helm", "Service/web", "[{op: remove, path: /spec/ports/1}]"}},
		findings: []string{"field-missing Service/web spec.ports[port=443,protocol=UDP]"},
	},
	{
		name: "order counts for arguments and init containers, and not for variables or metrics",
		manifest: yamlList(deployment("initContainers: [{name: a, image: i}, {name: b, image: i}]",
			"args: [a, b], env: [{name: A}, {name: B}]"), autoscaler),
		edits: [][3]string{
			{"helm", "Deployment/web", `[{op: move, from: /spec/template/spec/initContainers/0, path: /spec/template/spec/initContainers/1},
				{op: move, from: /spec/template/spec/containers/0/args/0, path: /spec/template/spec/containers/0/args/1},
				{op: move, from: /spec/template/spec/containers/0/env/0, path: /spec/template/spec/containers/0/env/1}]`},
			{"helm", "HorizontalPodAutoscaler/web", "[{op: move, from: /spec/metrics/0, path: /spec/metrics/1}]"},
		},
		findings: []string{"field-changed Deployment/web initContainers", "field-changed Deployment/web containers[name=app].args"},
	},
	{
		name: "replicas in its range belong to an autoscaler that targets the workload, whoever wrote them",
		manifest: yamlList(strings.Replace(deployment("", ""), "spec:\n", "spec:\n  replicas: 1\n", 1),
			strings.Replace(deployment("", ""), "name: web", "name: api", 1), autoscaler),
		edits: [][3]string{
			{"helm", "Deployment/web", "spec: {replicas: 2}"}, {"kube-controller-manager", "Deployment/api", "spec: {replicas: 0}"},
		},
		findings: []string{"field-live-only Deployment/api spec.replicas"}, notes: []string{"controller-written Deployment/web spec.replicas"},
	},
	{
		name:     "an injector writes the CA, and the chart's own Job the failure policy",
		manifest: webhook,
		edits: [][3]string{
			{"cert-manager-cainjector", "ValidatingWebhookConfiguration/NAMESPACE",
				"webhooks: [{name: a.example.com, clientConfig: {caBundle: bXVzdC1ub3QtcHJpbnQ=}}]"},
			{"kube-webhook-certgen", "ValidatingWebhookConfiguration/NAMESPACE", "webhooks: [{name: a.example.com, failurePolicy: Fail}]"},
			{"admissionsenforcer", "ValidatingWebhookConfiguration/NAMESPACE",
				"webhooks: [{name: a.example.com, namespaceSelector: {matchExpressions: [{key: control-plane, operator: DoesNotExist}]}}]"},
			{"kubectl-edit", "ValidatingWebhookConfiguration/NAMESPACE",
				"webhooks: [{name: b.example.com, failurePolicy: Fail, clientConfig: {caBundle: bXVzdC1ub3QtcHJpbnQ=}}]"},
		},
		findings: []string{
			"field-changed ValidatingWebhookConfiguration/NAMESPACE webhooks[name=b.example.com].failurePolicy",
			"field-live-only ValidatingWebhookConfiguration/NAMESPACE webhooks[name=b.example.com].clientConfig.caBundle",
		},
		notes: []string{
			"controller-written ValidatingWebhookConfiguration/NAMESPACE webhooks[name=a.example.com].clientConfig.caBundle",
			"controller-written ValidatingWebhookConfiguration/NAMESPACE webhooks[name=a.example.com].failurePolicy",
			"controller-written ValidatingWebhookConfiguration/NAMESPACE webhooks[name=a.example.com].namespaceSelector.matchExpressions",
		},
	},
	{
		name: "a misspelt field was never accepted", helm3Only: true,
		manifest: yamlList(deployment("tolerations: [{operator: Exists, efect: must-not-print}]", "imagePulPolicy: must-not-print"),
			widget("{color: must-not-print}")),
		fresh: []string{"never-accepted Deployment/web containers[name=app].imagePulPolicy",
			"never-accepted Deployment/web tolerations", "never-accepted Widget/w spec.color"},
	},
	{
		name:     "a field behind a closed feature gate was never accepted",
		manifest: deployment("hostnameOverride: must-not-print", ""),
		fresh:    []string{"never-accepted Deployment/web hostnameOverride"},
	},
	{
		name: "a field newer than the server was never accepted", helm3Only: true,
		manifest: deployment("schedulingGroup: {podGroupName: must-not-print}", ""),
		fresh:    []string{"never-accepted Deployment/web schedulingGroup"},
	},
	{
		name: "Helm's stamps, status, scope, Lists and repeats", helm3Only: true,
		manifest: yamlList(configMap("c, labels: {app.kubernetes.io/managed-by: helm, twice: a, twice: b}, creationTimestamp: null",
			"data: {enabled: 'yes', on: 'off'}"),
			"apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: NAMESPACE, namespace: elsewhere}",
			service("{ports: [{port: 80}]}")+"\nstatus: {loadBalancer: {ingress: [{hostname: must-not-print}]}}", "# only a comment",
			"apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Secret, metadata: {name: nested}, stringData: {a: must-not-print}}]"),
		edits: [][3]string{{"k9s", "Secret/nested", "stringData: {a: must-not-print-2}"},
			{"k9s", "ConfigMap/c", "metadata: {annotations: {meta.helm.sh/release-name: other}}"}},
		findings: []string{"field-changed Secret/nested data.a", `owner-conflict ConfigMap/c metadata.annotations["meta.helm.sh/release-name"]`},
	},
	{
		name:     "serviceAccount is an alias",
		manifest: deployment("serviceAccount: must-not-print", ""),
		edits:    [][3]string{{"k9s", "Deployment/web", inPod("serviceAccountName: must-not-print-2")}},
		findings: []string{"field-changed Deployment/web serviceAccountName"},
	},
	{
		name: "a placeholder is filled by its controller, and not by a person",
		manifest: yamlList("apiVersion: v1\nkind: Secret\nmetadata: {name: s, annotations: {reflector.v1.k8s.emberstack.com/reflects: a/b}}",
			"apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: web}"),
		edits: [][3]string{
			{"unknown", "Secret/s", "stringData: {mirrored: must-not-print}"}, {"kubectl-edit", "Secret/s", "stringData: {mine: must-not-print}"},
			{"openshift.io/image-registry-pull-secrets", "ServiceAccount/web", "imagePullSecrets: [{name: web-dockercfg-x7k2p}]"},
			{"kubectl-edit", "ServiceAccount/web", "imagePullSecrets: [{name: web-dockercfg-x7k2p}, {name: regcred}]"},
		},
		findings: []string{"field-live-only Secret/s data.mine", "field-live-only ServiceAccount/web imagePullSecrets regcred"},
		notes: []string{
			"controller-written Secret/s data.mirrored", "controller-written ServiceAccount/web imagePullSecrets web-dockercfg-x7k2p",
		},
	},
	{
		name:     "Reloader and platforms write in their places, and a GUI does not",
		manifest: yamlList(deployment("", ""), service("{ports: [{port: 80}]}")),
		edits: [][3]string{
			{"Reloader", "Deployment/web", inApp("env: [{name: STAKATER_WEB_CONFIGMAP, value: must-not-print}]")},
			{"node-fetch", "Deployment/web",
				inPod(`hostAliases: [{ip: 127.0.0.9, hostnames: [must-not-print]}], containers: [{name: app,
					env: [{name: STAKATER_FAKE, value: must-not-print}]}]`)},
			{"rancher", "Deployment/web", "metadata: {annotations: {field.cattle.io/publicEndpoints: must-not-print}}"},
			{"glbc", "Service/web", "metadata: {annotations: {cloud.google.com/neg-status: must-not-print}, finalizers: [example.com/lb]}"},
		},
		findings: []string{"field-live-only Deployment/web containers[name=app].env[name=STAKATER_FAKE]",
			"field-live-only Deployment/web hostAliases[ip=127.0.0.9]"},
		notes: []string{
			"controller-written Deployment/web containers[name=app].env[name=STAKATER_WEB_CONFIGMAP]",
			`controller-written Deployment/web metadata.annotations["field.cattle.io/publicEndpoints"]`,
			`controller-written Service/web metadata.annotations["cloud.google.com/neg-status"]`,
			"controller-written Service/web metadata.finalizers",
		},
	},
	{
		name:     "a default or an assigned value that was set by hand is drift, under Helm's name too",
		manifest: yamlList(deployment("", ""), service("{type: NodePort, ports: [{port: 80}]}")),
		edits: [][3]string{
			{"helm", "Deployment/web", inPod("dnsPolicy: Default, containers: [{name: app, imagePullPolicy: Always}]")},
			{"k9s", "Service/web", "spec: {ipFamilyPolicy: PreferDualStack}"},
		},
		findings: []string{"field-live-only Deployment/web dnsPolicy",
			"field-live-only Deployment/web containers[name=app].imagePullPolicy", "field-live-only Service/web spec.ipFamilyPolicy"},
	},
	{
		name:     "ownership outlives an edit that was undone",
		manifest: configMap("c", "data: {a: must-not-print}"),
		edits:    [][3]string{{"k9s", "ConfigMap/c", "data: {a: other}"}, {"k9s", "ConfigMap/c", "data: {a: must-not-print}"}},
		notes:    []string{"upgrade-conflict ConfigMap/c data.a"},
	},
	{
		name:     "a restore tool that owns everything is mentioned once",
		manifest: configMap("c", "data: {a: v, b: v, c: v, d: v}"),
		edits: [][3]string{
			{"gkebackup", "ConfigMap/c", "data: {a: w, b: w, c: w, d: w}"}, {"gkebackup", "ConfigMap/c", "data: {a: v, b: v, c: v, d: v}"},
		},
		notes: []string{"upgrade-conflict ConfigMap/c"},
	},
	{
		name:     "a variable whose value became a reference is one finding",
		manifest: deployment("", "env: [{name: A, value: must-not-print}]"),
		edits: [][3]string{
			{"k9s", "Deployment/web", inApp("env: [{name: A, value: null, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")},
		},
		findings: []string{"field-changed Deployment/web containers[name=app].env[name=A]"},
	},
}

const autoscaler = `apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 3
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
    - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1024Mi}}}`

func (s *space) named(list []string) []string {
	out := make([]string, len(list))
	for i, item := range list {
		out[i] = strings.ReplaceAll(item, "NAMESPACE", s.ns)
	}
	return out
}

func TestComparesAsTheServerStores(t *testing.T) {
	t.Parallel()
	for _, c := range storedCases {
		for _, helm := range helms {
			if c.helm3Only && helm != "helm3" {
				continue
			}
			t.Run(c.name+"/"+helm, func(t *testing.T) {
				s := newSpace(t)
				s.deploy(helm, c.manifest)
				s.audit("--kinds", "standard").wantFindings().wantNotes(c.fresh...)
				if len(c.edits) == 0 {
					return
				}
				for _, edit := range c.edits {
					s.patch(edit[0], edit[1], edit[2])
				}
				s.audit("--kinds", "standard").wantFindings(s.named(c.findings)...).wantNotes(s.named(c.notes)...)
			})
		}
	}
}

func TestAggregatedRole(t *testing.T) {
	eachHelm(t, func(_ *testing.T, s *space, helm string) {
		s.create("bootstrap", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAMESPACE-part,
			labels: {into: NAMESPACE}}, rules: [{apiGroups: [a], resources: [b], verbs: [get]}]}`)
		s.deploy(helm, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAMESPACE},
			aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: NAMESPACE}}]}, rules: []}`)
		s.do("kubectl", "wait", "clusterrole/"+s.ns, "--for=jsonpath={.rules[0].verbs[0]}=get")
		s.audit().wantFindings().wantNotes("controller-written ClusterRole/" + s.ns + " rules")
		s.patch("k9s", "ClusterRole/NAMESPACE", "[{op: add, path: /aggregationRule/clusterRoleSelectors/-, value: {matchLabels: {a: b}}}]")
		s.audit().wantFindings("field-changed ClusterRole/" + s.ns + " aggregationRule.clusterRoleSelectors")
	})
}

func TestAJobThatItsTTLRemovedIsNotMissing(t *testing.T) {
	s := newSpace(t)
	job := `{apiVersion: batch/v1, kind: Job, metadata: {name: %s},
		spec: {%s template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}`
	s.deploy("helm4", yamlList(fmt.Sprintf(job, "brief", "ttlSecondsAfterFinished: 0,"), fmt.Sprintf(job, "lasting", "")))
	s.delete("Job/brief")
	s.delete("Job/lasting")
	s.audit().wantFindings("object-missing Job/lasting")
}

func TestClientSideApplyOnASecretLeaksNothing(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", secret("s"))
	s.do("kubectl", "apply", "-f", writeTemp(t, "s.yaml", strings.Replace(secret("s"), "key:", "other:", 1)))
	s.audit().wantFindings("field-live-only Secret/s data.other").
		wantNotes(`controller-written Secret/s metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]`)
}

func TestStrippedOwnership(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", deployment("", ""))
	s.do("kubectl", "set", "env", "deployment/web", "OLD=must-not-print")
	s.patch("k9s", "Deployment/web", "[{op: replace, path: /metadata/managedFields, value: [{}]}]")
	path := " Deployment/web containers[name=app].env[name=OLD]"
	contains(t, s.audit().wantFindings("field-live-only"+path).find("field-live-only"+path).Advice, "Nobody owns")
	// The next apply hands all that was there to the server's placeholder.
	s.deploy("helm4", deployment("", ""))
	s.audit().wantFindings("dead-manager-field" + path)
}

func TestAdmission(t *testing.T) {
	t.Parallel()
	p := extendedPlane(t)
	s := p.space(t, "probe")
	s.create("bootstrap", `
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: harden}
spec:
  reinvocationPolicy: Never
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >
          [JSONPatch{op: "add", path: "/spec/template/spec/containers/0/resources", value: {"limits": {"memory": "1Gi"}}},
           JSONPatch{op: "replace", path: "/spec/template/spec/containers/0/image", value: "web@sha256:0"}]
---
{apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingAdmissionPolicyBinding,
  metadata: {name: harden}, spec: {policyName: harden,
  matchResources: {namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name,
    operator: In, values: [probe, helm3, helm4]}]}}}}`)
	probe := writeTemp(t, "probe.yaml", deployment("", ""))
	must(t, testcluster.Eventually(func() error {
		if out, err := s.try("kubectl", "create", "--dry-run=server", "-o", "json", "-f", probe); err != nil || !strings.Contains(out, "sha256") {
			return cmp.Or(err, fmt.Errorf("the policy is not in force yet"))
		}
		return nil
	}))
	for _, helm := range helms {
		s := p.space(t, helm)
		s.deploy(helm, deployment("", ""))
		added := "field-live-only Deployment/web containers[name=app].resources.limits.memory"
		rewritten := "field-changed Deployment/web containers[name=app].image"
		o := s.audit().wantFindings(added, rewritten)
		contains(t, o.find(added).Advice, "Nobody owns")
		contains(t, o.find(rewritten).Advice, "deployer still owns", "mutating webhook")
		s.audit("--config", writeTemp(t, "c.yaml", "exemptions: [{reason: our policy, path: '*.resources'}]")).wantFindings(rewritten)
	}
}

func TestAVersionThatIsNoLongerServed(t *testing.T) {
	t.Parallel()
	s := ownPlane(t, testcluster.Options{}).space(t, "shop")
	s.create("bootstrap", definition("example.org", "Gadget", "v1beta1"))
	got(s.Resource(testcluster.Ref("example.org/v1beta1", "Gadget", "", "")))(t)
	s.deploy("helm3", "apiVersion: example.org/v1beta1\nkind: Gadget\nmetadata: {name: g}\nspec: {old: must-not-print}")
	s.patch("bootstrap", "CustomResourceDefinition/gadgets.example.org", `[{op: replace, path: /spec/versions/0/served, value: false},
		{op: add, path: /spec/versions/-, value: {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object,
			properties: {spec: {type: object, properties: {new: {type: string, default: d}, other: {type: string}}}}}}}}]`)
	gadget := testcluster.Ref("example.org/v1", "Gadget", s.ns, "g")
	got(s.Resource(gadget))(t)
	s.audit().wantFindings().find("version-removed Gadget/g")
	got(s.Patch("k9s", gadget, "spec: {other: must-not-print}"))(t)
	s.audit().wantFindings("field-live-only Gadget/g spec.other")

	s.delete("CustomResourceDefinition/gadgets.example.org")
	must(t, testcluster.Eventually(func() error {
		if o := s.audit(); !slices.Equal(briefs(o.Findings), []string{"object-missing Gadget/g"}) || o.Findings[0].OnUpgrade != report.Conflicts {
			return fmt.Errorf("with its definition gone: %v %v", o.Findings, o.Refusals)
		}
		return nil
	}))
}

const defaultClasses = `
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: standard,
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: example.com/none}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: standard,
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}, spec: {controller: example.com/none}}`

func TestPlainUpgradesAndRollbacksAreClean(t *testing.T) {
	t.Parallel()
	p := ownPlane(t, testcluster.Options{Controllers: true})
	p.space(t, "default").create("bootstrap", defaultClasses)
	for _, history := range [][2]string{{"helm3", "helm3"}, {"helm4", "helm4"}, {"helm3", "helm4"}} {
		s := p.space(t, history[0]+"-"+history[1])
		s.installShop(history[0], "--set", "image=shop:latest")
		steps := [][]string{
			{"upgrade", "shop", shopChart, "--set", "extras=true,greeting=must-not-print-2,image=shop:2"},
			{"upgrade", "shop", shopChart, "--set", "extras=true,greeting=must-not-print-3"},
			{"rollback", "shop", "2"},
			{"rollback", "shop", "1"},
		}
		if history[0] != history[1] {
			steps[1] = append(steps[1], "--server-side=true")
			steps[3] = []string{"upgrade", "shop", shopChart, "--server-side=false", "--set", "image=shop:3"}
		}
		for _, step := range steps {
			s.do(history[1], step...)
			t.Log(s.ns, step)
			s.audit().wantFindings()
		}
		// Its revision is the first, though later ones stored other renderings of it.
		s.patch("helm", "ConfigMap/on-install", "data: {seed: must-not-print-3}")
		s.audit().wantFindings("field-changed ConfigMap/on-install data.seed")
	}
}

func TestAHookWhoseRevisionWasTrimmed(t *testing.T) {
	s := newSpace(t)
	s.installShop("helm3")
	for range 2 {
		s.do("helm3", "upgrade", "shop", shopChart, "--history-max", "2", "--set", "greeting=must-not-print-2")
	}
	s.audit().wantFindings().wantNotes("not-compared ConfigMap/on-install")
	s.patch("k9s", "ConfigMap/on-install", "data: {seed: must-not-print-3}")
	s.audit().wantFindings("field-changed ConfigMap/on-install data.seed")
}

func TestPublicCharts(t *testing.T) {
	t.Parallel()
	files := got(filepath.Glob(sharedData(t, "corpus", "*.yaml")))(t)
	equal(t, "charts", 7, len(files))
	// This chart's webhook has no backend here, and would refuse the Ingresses of the others.
	slices.SortStableFunc(files, func(a, b string) int { return strings.Count(a, "ingress-nginx") - strings.Count(b, "ingress-nginx") })
	// Its hook Job would make this Secret, and the corpus was rendered without hooks.
	expected := map[string][]string{"ingress-nginx": {"secret-unmanaged Secret/ingress-nginx-admission"}}
	for _, helm := range helms {
		t.Run(helm, func(t *testing.T) {
			t.Parallel()
			p := ownPlane(t, testcluster.Options{Controllers: true})
			p.space(t, "default").create("bootstrap", defaultClasses)
			for _, file := range files {
				s := p.space(t, strings.TrimSuffix(filepath.Base(file), ".yaml"))
				s.do(helm, "install", "shop", writeTree(t, map[string]string{
					"Chart.yaml":         "{apiVersion: v2, name: public, version: 0.1.0}",
					"templates/all.yaml": `{{ .Files.Get "all.yaml" }}`, "all.yaml": readFile(t, file),
				}))
				s.audit().wantFindings(expected[s.ns]...)
				s.command("-n", s.ns, "-f", file).report(t).wantFindings(expected[s.ns]...)
			}

			for _, breadth := range []string{"", "all"} {
				p.space(t, "default").wholeCluster("--unmanaged", breadth).wantFindings(expected["ingress-nginx"]...)
			}
		})
	}
}
