package e2e

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// checked is a preview with --server-check, by an administrator.
func (s *space) checked(args ...string) *outcome {
	s.t.Helper()
	return reportOf(s.t, append([]string{"preview", "-n", s.ns, "--server-check", "--kubeconfig", s.Kubeconfig}, args...)...)
}

// failures lists where the upgrade fails.
func (o *outcome) failures() string {
	o.t.Helper()
	equal(o.t, "refusals", nil, o.Refusals)

	found := slices.DeleteFunc(briefs(o.Findings), func(line string) bool { return !strings.HasPrefix(line, fails) })

	return strings.ReplaceAll(strings.Join(found, "; "), fails, "")
}

func aGadget(spec string) string {
	return "apiVersion: NAMESPACE.example.org/v1\nkind: Gadget\nmetadata: {name: g}\nspec: " + spec
}

const ruledFields = `name: {type: string}, size: {type: integer, maximum: 9}, limit: {type: integer, default: 5},
	block: {type: object, properties: {a: {type: string}}}, mode: {type: string, enum: [fast, slow]},
	zone: {type: string, x-kubernetes-validations: [{rule: "self == oldSelf", message: must-not-print}]}`

const gadgetRules = `, x-kubernetes-validations: [{rule: "!has(self.size) || self.size <= self.limit", message: must-not-print}]`

// ruledGadgets is a CRD with types, bounds and validation rules.
var ruledGadgets = gadgets("NAMESPACE.example.org", ruledFields, gadgetRules)

func TestLongValidationEqualsTheServers(t *testing.T) {
	t.Parallel()

	const noFailure = "nothing"

	const ports, crd = "ports: [{port: 80}]", "CustomResourceDefinition/gadgets.NAMESPACE.example.org"

	web := func(pod, container string) string { return withReplicas("0", deployment(pod, container)) }
	labelled := func(manifest string) string {
		return strings.Replace(manifest, "labels: {app: web}}\n    spec", "labels: {app: web, b: feature/x y}}\n    spec", 1)
	}

	for name, c := range map[string]struct {
		first, next string
		// want is what fails under Helm 3. want4, if set, is what fails under Helm 4 instead.
		want, want4 string
	}{
		"a misspelt type": {
			first: service("{" + ports + "}"), next: service("{type: Loadbalancer, " + ports + "}"), want: "Service/web spec.type",
		},
		"a misspelt pull policy": {
			next: web("", "imagePullPolicy: always"), want: "Deployment/web containers[name=app].imagePullPolicy",
		},
		"a label's value": {next: configMap("x, labels: {branch: feature/x y}", ""), want: "ConfigMap/x metadata.labels"},
		"a pod label's value": {
			first: web("", ""), next: labelled(web("", "")), want: "Deployment/web spec.template.metadata.labels",
		},
		"a number where Helm puts its stamp": {
			next: configMap("x, labels: {app.kubernetes.io/managed-by: 7}", ""), want: "ConfigMap/x metadata.labels",
		},
		"a key":  {next: configMap("x", "data: {'a b': c}"), want: "ConfigMap/x data"},
		"a name": {next: configMap("Not_A_Name", ""), want: "ConfigMap/Not_A_Name metadata.name"},
		"a traffic policy on a ClusterIP Service (jp-gouin/helm-openldap#232)": {
			first: service("{" + ports + "}"), next: service("{externalTrafficPolicy: Local, " + ports + "}"),
			want: "Service/web spec.externalTrafficPolicy",
		},
		"a traffic policy that the server clears": {
			first: service("{type: NodePort, " + ports + "}"), next: service("{type: ClusterIP, " + ports + "}"),
		},
		"an object for an absent namespace": {next: configMap("x, namespace: NAMESPACE-absent", ""), want: "Namespace/NAMESPACE-absent"},
		"an object for a new namespace":     {next: yamlList(with(ownNamespace, ""), configMap("x, namespace: NAMESPACE-own", ""))},

		"a number for a resource's text": {first: aGadget("{name: a}"), next: aGadget("{name: 1}"), want: "Gadget/g spec.name"},
		"a resource's bound":             {next: aGadget("{size: 10, limit: 20}"), want: "Gadget/g spec.size"},
		"a resource's choice":            {next: aGadget("{mode: must-not-print}"), want: "Gadget/g spec.mode"},
		"a resource's rule":              {first: aGadget("{size: 1}"), next: aGadget("{size: 6}"), want: "Gadget/g spec"},
		"a resource's rule that is met":  {first: aGadget("{size: 1}"), next: aGadget("{size: 5}")},
		"a resource's fixed field":       {first: aGadget("{zone: a}"), next: aGadget("{zone: b}"), want: "Gadget/g spec.zone"},
		"a resource's block turns null":  {first: aGadget("{block: {a: a}}"), next: aGadget("{block: null}"), want4: "Gadget/g spec.block"},
		"a new resource has a null":      {next: aGadget("{name: null}"), want4: "Gadget/g spec.name"},

		"a new object is there twice": {next: yamlList(secret("s"), secret("s")), want: "Secret/s", want4: noFailure},
		"a new object is also a hook": {next: yamlList(secret("s"), secret(hooked("s", "pre-upgrade"))), want: "Secret/s", want4: noFailure},
		"a hook runs twice, and stays": {
			next: secret("s, annotations: {helm.sh/hook: 'pre-upgrade,post-upgrade', helm.sh/hook-delete-policy: hook-failed}"),
			want: "Secret/s", want4: noFailure,
		},
		"a hook has no name": {next: strings.Replace(secret(hooked("s-", "post-upgrade")), "name:", "generateName:", 1), want: "Release/shop"},

		"a CRD with no type": {
			next: gadgets("NAMESPACE.example.net", "a: {minimum: 1}", ""), want: "CustomResourceDefinition/gadgets.NAMESPACE.example.net spec",
		},
		"a CRD drops a version that is stored": {
			first: definition("NAMESPACE.example.net", "Gadget", "v1"), next: definition("NAMESPACE.example.net", "Gadget", "v2"),
			want: strings.Replace(crd, ".org", ".net", 1) + " status.storedVersions",
		},
	} {
		for _, helm := range helmsFor(name, "") {
			t.Run(name+"/"+helm, func(t *testing.T) {
				t.Parallel()

				s := extendedPlane(t).freshSpace(t)

				if strings.Contains(c.next, "kind: Gadget\n") {
					s.create("bootstrap", ruledGadgets)
					s.awaitSchema(s.ns + ".example.org")
				}

				s.deploy(helm, yamlList(settings, c.first))

				want := c.want
				if helm == "helm4" {
					want = strings.TrimPrefix(cmp.Or(c.want4, want), noFailure)
				}

				want = strings.ReplaceAll(want, "NAMESPACE", s.ns)
				next := s.chart(yamlList(settings, c.next))

				equal(t, "what fails on the server", want, s.checked("shop", next).failures())
				equal(t, "what fails", want, s.upgradeAfter(helm, "shop", next).failures())
			})
		}
	}
}

// awaitSchema waits until the server has published the schema of a group.
func (s *space) awaitSchema(group string) {
	s.t.Helper()
	must(s.t, testcluster.Eventually(func() error {
		_, err := s.Client.RESTClient().Get().AbsPath("/openapi/v3/apis", group, "v1").DoRaw(s.t.Context())
		return err
	}))
}

func TestAnInstallNeedsItsNamespace(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.ns += "-absent"
		args := []string{"shop", s.chart(withSecret), "--install"}

		if helm == "helm4" {
			args = append(args, "--server-side=true")
		}

		equal(t, "what fails on the server", "Namespace/"+s.ns, s.checked(args...).failures())
		contains(t, s.upgradeAfter(helm, args...).wantFindings(fails+"Namespace/"+s.ns).stdout, "--create-namespace")

		args = append(args, "--create-namespace")
		contains(t, s.checked(args...).wantFindings().stdout, "depends on Namespace/"+s.ns, "judged locally")
		s.upgradeAfter(helm, args...).wantFindings()
	})
}

func TestTheRemedyForADefaultThatBlocksAStrategyWorks(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", withReplicas("0", deployment("", "")))

	next := s.chart(withReplicas("0\n  strategy: {type: Recreate}", deployment("", "")))
	advice := s.upgradeAfter("helm4", "shop", next).wantFindings(fails + "Deployment/web spec.strategy").Findings[0].Advice
	equal(t, "whether the advice speaks of an edit", false, strings.Contains(advice, "edit"))

	s.do("kubectl", "patch", "deployment/web", "--type", "merge", "-p", strings.Split(advice, "'")[1])
	equal(t, "failures after the remedy", nil, s.upgradeAfter("helm4", "shop", next).objectsWith(report.UpgradeFails))
}
