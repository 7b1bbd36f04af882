package e2e

import (
	"compress/gzip"
	"encoding/csv"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

func clusterRole(metadata string) string {
	return "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: " + metadata +
		`}, rules: [{apiGroups: [""], resources: [nodes], verbs: [list]}]}`
}

func bindingOf(name, subject string) string {
	return "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: " + name +
		"}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [" + subject + "]}"
}

// runs makes a manager one that runs in the cluster.
func (s *space) runs(manager string) {
	s.create(manager, "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader}, spec: {holderIdentity: must-not-print}}")
}

// everywhere lists the findings of an audit of the whole cluster, without those on the tests' own user.
func (s *space) everywhere(args ...string) (lines []string, o *outcome) {
	o = s.command(append([]string{"-A"}, args...)...).report(s.t)
	equal(s.t, "refusals", nil, o.Refusals)

	return slices.DeleteFunc(briefs(o.Findings), func(line string) bool { return strings.Contains(line, "lister") }), o
}

func TestTheInstallationInAClustersFirstMinutes(t *testing.T) {
	t.Parallel()

	p := ownPlane(t, testcluster.Options{})
	system, shop := &space{p, t, "kube-system"}, p.space(t, "shop")

	system.create("kubectl-create", yamlList(configMap("network", "data: {a: b}"), configMap("read", "data: {a: b}"), clusterRole("network"),
		bindingOf("network", "{kind: ServiceAccount, name: network, namespace: kube-system}"),
		bindingOf("admins", "{kind: Group, name: admins}")))
	system.deploy("helm4", withReplicas("0", deployment("", "envFrom: [{configMapRef: {name: read}}]")))
	system.create("kubectl-create", yamlList(
		bindingOf("pods", "{kind: ServiceAccount, name: default, namespace: shop}"),
		bindingOf("copy, labels: {addonmanager.kubernetes.io/mode: Reconcile}", "{kind: User, name: someone}")))
	shop.deploy("helm3", settings)
	shop.create("kubectl-create", configMap("early", "data: {a: b}"))

	installed := []string{"ClusterRole/network", "ClusterRoleBinding/network", "ConfigMap/network"}
	byHand := []string{"ClusterRoleBinding/admins", "ClusterRoleBinding/copy", "ClusterRoleBinding/pods", "ConfigMap/early", "ConfigMap/read"}
	unmanaged := func(args ...string) []string {
		_, o := shop.everywhere(args...)
		return slices.DeleteFunc(o.objectsWith(report.ObjectUnmanaged), func(name string) bool {
			return !slices.Contains(installed, name) && !slices.Contains(byHand, name)
		})
	}

	all := sortedCopy(slices.Concat(installed, byHand))
	equal(t, "on a cluster with no Node", all, sortedCopy(unmanaged()))

	system.create("kubelet", "{apiVersion: v1, kind: Node, metadata: {name: one, labels: {kubernetes.io/hostname: one}}}")
	equal(t, "with a Node", byHand, sortedCopy(unmanaged()))
	equal(t, "with --unmanaged all", all, sortedCopy(unmanaged("--unmanaged", "all")))

	system.patch("kubectl-edit", "ConfigMap/network", "data: {debug: must-not-print}")
	system.patch("kubectl-patch", "Deployment/web", inApp("env: [{name: EARLY}]"))

	system.patch("kubectl-patch", "ClusterRole/system:basic-user", `rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]`)

	_, o := shop.everywhere()
	o.find("field-live-only ClusterRole/system:basic-user rules")
	o.find("field-live-only ConfigMap/network data.debug")
	o.find("field-live-only Deployment/web containers[name=app].env[name=EARLY]")
	contains(t, o.stdout, "from the cluster's installation")

	if o.Coverage.Installed < len(installed) {
		t.Errorf("the installation covers %d objects", o.Coverage.Installed)
	}
}

func TestWhatAPlatformAndKubernetesMake(t *testing.T) {
	t.Parallel()

	p := ownPlane(t, testcluster.Options{})
	p.space(t, "default").installOperatorKinds()

	const mark = "labels: {eks.amazonaws.com/component: dns}"

	// Each case gives the findings on the objects that have its namespace in their names, before and after the hand edit.
	for name, c := range map[string]struct {
		made, byHand func(*space)
		before, want []string
	}{
		"kubectl applies a platform's label": {
			made:   func(s *space) { s.create("kubectl-client-side-apply", clusterRole("NAMESPACE, "+mark)) },
			byHand: func(s *space) { s.patch("kubectl-label", "ClusterRole/NAMESPACE", "metadata: {labels: {a: b}}") },
			want:   []string{"field-live-only ClusterRole/NAMESPACE metadata.labels.a"},
		},
		"someone adds that label to their own object": {
			made:   func(s *space) { s.create("kubectl-create", clusterRole("NAMESPACE")) },
			byHand: func(s *space) { s.patch("kubectl-label", "ClusterRole/NAMESPACE", "metadata: {"+mark+"}") },
			before: []string{"object-unmanaged ClusterRole/NAMESPACE"}, want: []string{"object-unmanaged ClusterRole/NAMESPACE"},
		},
		"a role of Kubernetes has no managers": {
			made: func(s *space) {
				s.create("kubectl-create", clusterRole("NAMESPACE, labels: {kubernetes.io/bootstrapping: rbac-defaults}"))
				s.patch("kubectl-patch", "ClusterRole/NAMESPACE", "[{op: replace, path: /metadata/managedFields, value: [{}]}]")
			},
			byHand: func(s *space) { s.create("kubectl-create", clusterRole("NAMESPACE-own")) },
			want:   []string{"object-unmanaged ClusterRole/NAMESPACE-own"},
		},
		"operators make roles": {
			made: func(s *space) {
				s.create("Terraform", custom("NodePool", "pool", "spec: {}"))
				s.patch("pool-keeper", "NodePool/pool", "status: {nodes: 0}", "status")
				s.create("pool-keeper", clusterRole("NAMESPACE-a, labels: {karpenter.sh/creator: a}"))
				s.create("virt", clusterRole("NAMESPACE-b, labels: {app.kubernetes.io/managed-by: other, flagger.app/part: a}"))
			},
			byHand: func(s *space) {
				s.create("kubectl-create", clusterRole("NAMESPACE-copy, labels: {karpenter.sh/creator: a}"))
				s.create("pool-keeper", clusterRole("NAMESPACE-unlinked"))
			},
			want: []string{"object-unmanaged ClusterRole/NAMESPACE-copy", "object-unmanaged ClusterRole/NAMESPACE-unlinked"},
		},
		"a deployer only stamps an object": {
			made: func(s *space) {
				s.create("fleetcontroller", clusterRole("NAMESPACE, labels: {objectset.rio.cattle.io/hash: a}"))
				s.patch("fleetagent", "ClusterRole/NAMESPACE", "metadata: {labels: {app.kubernetes.io/managed-by: Helm}}")
			},
			byHand: func(s *space) { s.patch("kubectl-label", "ClusterRole/NAMESPACE", "metadata: {labels: {hotfix: a}}") },
			want:   []string{"field-live-only ClusterRole/NAMESPACE metadata.labels.hotfix"},
		},
		"a controller writes more than the creator did": {
			made: func(s *space) {
				s.create("kubectl-create", "{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-own}}")
				s.patch("cluster-policy-controller", "Namespace/NAMESPACE-own",
					"metadata: {annotations: {openshift.io/sa.scc.mcs: a, openshift.io/sa.scc.uid-range: a, openshift.io/sa.scc.groups: a}}")
			},
			byHand: func(s *space) {
				s.create("openshift-apiserver", "{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-asked, annotations: "+
					"{openshift.io/requester: must-not-print}}}")
			},
			before: []string{"object-unmanaged Namespace/NAMESPACE-own"},
			want:   []string{"object-unmanaged Namespace/NAMESPACE-asked", "object-unmanaged Namespace/NAMESPACE-own"},
		},
		"a volume is provisioned and attached": {
			made: func(s *space) {
				s.create("csi-provisioner", volumeNamed("NAMESPACE, annotations: {pv.kubernetes.io/provisioned-by: a}"))
				s.create("kube-controller-manager", `{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: NAMESPACE},
					spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}}`)
			},
			byHand: func(s *space) { s.create("kubectl-create", volumeNamed("NAMESPACE-own")) },
			want:   []string{"object-unmanaged PersistentVolume/NAMESPACE-own"},
		},
		"a Pod labels itself as it starts": {
			made: func(s *space) {
				s.create("kube-controller-manager", yamlList("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}",
					`{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: i}]},
					metadata: {name: NAMESPACE, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: a, uid: a}]}}`))
				s.patch("kubectl-label", "Pod/NAMESPACE", "metadata: {labels: {role: leader}}")
			},
			byHand: func(s *space) { s.patch("kubectl-edit", "Pod/NAMESPACE", "metadata: {labels: {debug: a}}") },
			want:   []string{"field-live-only Pod/NAMESPACE metadata.labels.debug"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := p.freshSpace(t)

			found := func() []string {
				lines, _ := s.everywhere("--unmanaged", "all")
				return slices.DeleteFunc(lines, func(line string) bool {
					return !strings.Contains(line+" ", s.ns+" ") && !strings.Contains(line, s.ns+"-") || line == "object-unmanaged Namespace/"+s.ns
				})
			}

			c.made(s)
			equal(t, "findings", strings.Join(s.named(c.before), "\n"), strings.Join(found(), "\n"))

			c.byHand(s)
			equal(t, "findings after the hand edit", s.named(c.want), found())
		})
	}
}

func volumeNamed(metadata string) string {
	return "{apiVersion: v1, kind: PersistentVolume, metadata: {name: " + metadata +
		"}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /none}}}"
}

// The verdicts on the captures are model-labelled.
func TestCapturesOfRealClusters(t *testing.T) {
	t.Parallel()

	table := csv.NewReader(strings.NewReader(string(got(os.ReadFile(sharedData(t, "captures", "answers.tsv")))(t))))
	table.Comma, table.LazyQuotes = '\t', true

	rows := got(table.ReadAll())(t)
	reports := map[string]*outcome{}
	wrong, standing := 0, 0

	for _, row := range rows[1:] {
		at := func(column string) string { return row[slices.Index(rows[0], column)] }

		if reports[at("capture")] == nil {
			packed := got(os.Open(sharedData(t, "captures", at("capture")+".json.gz")))(t)
			dump := writeTemp(t, "dump.json", string(got(io.ReadAll(got(gzip.NewReader(packed))(t)))(t)))

			must(t, packed.Close())
			reports[at("capture")] = reportOf(t, "-A", "--from", dump)
		}

		// A finding on a whole object and one on its field stand for each other.
		stands := slices.ContainsFunc(reports[at("capture")].Findings, func(f report.Finding) bool {
			isObject := f.Object.Kind == at("kind") && f.Object.Namespace == at("namespace") &&
				(f.Object.Name == at("name") || at("name") == "(node)")
			return isObject && (f.Path == at("path") || f.Path == "" || at("path") == "")
		})

		if at("verdict") == "true" && !stands {
			t.Errorf("%v is no longer found", row)
		}

		if at("verdict") == "false" {
			if wrong++; stands {
				standing++
			}
		}
	}

	if t.Logf("%d of %d false findings stand", standing, wrong); wrong == 0 || 20*standing > wrong {
		t.Error("more than one in twenty of the false findings stand")
	}
}
