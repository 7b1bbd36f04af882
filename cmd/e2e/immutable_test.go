package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

const podTemplate = "template: {metadata: {labels: {a: b, c: d}}, spec: {containers: [{name: app, image: i}]}}"

// immutableCases are objects and, by the field that refuses it, a change to each. The change under "" is one that the server accepts.
var immutableCases = []struct {
	apiVersion, kind, name, fields string
	changes                        map[string]string
}{
	{"apps/v1", "Deployment", "x", `spec: {selector: {matchLabels: {a: b}}, ` + podTemplate + `}`, map[string]string{
		"spec.selector": `spec: {selector: {matchLabels: {c: d}}}`,
		"":              `spec: {minReadySeconds: 1}`,
	}},
	{"apps/v1", "DaemonSet", "x", `spec: {selector: {matchLabels: {a: b}}, ` + podTemplate + `}`, map[string]string{
		"spec.selector": `spec: {selector: {matchLabels: {c: d}}}`,
	}},
	{"apps/v1", "ReplicaSet", "x", `spec: {selector: {matchLabels: {a: b}}, ` + podTemplate + `}`, map[string]string{
		"spec.selector": `spec: {selector: {matchLabels: {c: d}}}`,
	}},
	{"apps/v1", "StatefulSet", "x", `spec: {selector: {matchLabels: {a: b}}, ` + podTemplate + `}`, map[string]string{
		"spec.selector":            `spec: {selector: {matchLabels: {c: d}}}`,
		"spec.serviceName":         `spec: {serviceName: other}`,
		"spec.podManagementPolicy": `spec: {podManagementPolicy: Parallel}`,
		"spec.volumeClaimTemplates": `spec: {volumeClaimTemplates: [{metadata: {name: v},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`,
		"": `spec: {revisionHistoryLimit: 3, minReadySeconds: 1}`,
	}},
	{"batch/v1", "Job", "x",
		`spec: {completions: 2, manualSelector: true, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b, c: d}},
			spec: {restartPolicy: Never, containers: [{name: app, image: i}]}}}`, map[string]string{
			"spec.selector":         `spec: {selector: {matchLabels: {c: d}}}`,
			"spec.template":         `spec: {template: {spec: {hostname: other}}}`,
			"spec.completions":      `spec: {completions: 3}`,
			"spec.completionMode":   `spec: {completionMode: Indexed}`,
			"spec.podFailurePolicy": `spec: {podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [1]}}]}}`,
			"spec.managedBy":        `spec: {managedBy: example.com/other}`,
			"":                      `spec: {backoffLimit: 1}`,
		}},
	{"batch/v1", "Job", "indexed",
		`spec: {suspend: true, completions: 2, parallelism: 2, completionMode: Indexed, backoffLimitPerIndex: 1, template: {metadata: ` +
			`{labels: {a: b, c: d}}, spec: {restartPolicy: Never, containers: [{name: app, image: i}]}}}`, map[string]string{
			"spec.successPolicy":        `spec: {successPolicy: {rules: [{succeededCount: 1}]}}`,
			"spec.backoffLimitPerIndex": `spec: {backoffLimitPerIndex: 2}`,
			"":                          `spec: {completions: 3, parallelism: 3, template: {spec: {nodeSelector: {a: b}}}}`,
		}},
	{"v1", "Pod", "x", `spec: {containers: [{name: app, image: i}]}`, map[string]string{
		"spec": `spec: {hostname: other}`,
		"":     `spec: {containers: [{name: app, image: other}]}`,
	}},
	{"v1", "Service", "x", `spec: {type: LoadBalancer, loadBalancerClass: example.com/a,
		externalTrafficPolicy: Local, ports: [{port: 80}]}`, map[string]string{
		"spec.clusterIP":           `spec: {clusterIP: 127.64.0.9}`,
		"spec.loadBalancerClass":   `spec: {loadBalancerClass: example.com/b}`,
		"spec.healthCheckNodePort": `spec: {healthCheckNodePort: 30009}`,
		"":                         `spec: {externalTrafficPolicy: Cluster}`,
	}},
	{"networking.k8s.io/v1", "IngressClass", "x", `spec: {controller: example.com/a}`, map[string]string{
		"spec.controller": `spec: {controller: example.com/b}`,
	}},
	{"discovery.k8s.io/v1", "EndpointSlice", "x", `addressType: IPv4`, map[string]string{
		"addressType": `addressType: IPv6`,
	}},
	{"v1", "Secret", "x", `stringData: {a: must-not-print}`, map[string]string{
		"type": `type: example.com/other`,
	}},
	{"rbac.authorization.k8s.io/v1", "RoleBinding", "x",
		`roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: a}`, map[string]string{
			"roleRef": `roleRef: {name: b}`,
		}},
	{"rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "x",
		`roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: a}`, map[string]string{
			"roleRef": `roleRef: {name: b}`,
		}},
	{"v1", "PersistentVolumeClaim", "x", `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, map[string]string{
		"spec": `spec: {resources: {requests: {storage: 2Gi}}}`,
		"":     `spec: {storageClassName: first}`,
	}},
	{"v1", "PersistentVolume", "local", `spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /a},
		nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}`, map[string]string{
		"spec.volumeMode":   `spec: {volumeMode: Block}`,
		"spec.local":        `spec: {local: {path: /b}}`,
		"spec.nodeAffinity": `spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: b, operator: Exists}]}]}}}`,
	}},
	{"v1", "PersistentVolume", "host", `spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}`,
		map[string]string{
			"spec.hostPath": `spec: {hostPath: {path: /b}}`,
			"":              `spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}`,
		}},
	{"v1", "PersistentVolume", "nfs", `spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, nfs: {server: a, path: /a}}`,
		map[string]string{
			"spec.nfs": `spec: {nfs: {path: /b}}`,
		}},
	{"v1", "PersistentVolume", "csi",
		`spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: a, volumeHandle: a}}`, map[string]string{
			"spec.csi": `spec: {csi: {volumeHandle: b}}`,
		}},
	{"storage.k8s.io/v1", "StorageClass", "x", `provisioner: a`, map[string]string{
		"provisioner":       `provisioner: b`,
		"parameters":        `parameters: {a: b}`,
		"reclaimPolicy":     `reclaimPolicy: Retain`,
		"volumeBindingMode": `volumeBindingMode: WaitForFirstConsumer`,
		"":                  `allowVolumeExpansion: true`,
	}},
	{"storage.k8s.io/v1", "CSIDriver", "x", `spec: {}`, map[string]string{
		"spec.attachRequired":       `spec: {attachRequired: false}`,
		"spec.volumeLifecycleModes": `spec: {volumeLifecycleModes: [Ephemeral]}`,
		"":                          `spec: {podInfoOnMount: true}`,
	}},
	{"storage.k8s.io/v1", "VolumeAttributesClass", "x", `driverName: a, parameters: {a: b}`, map[string]string{
		"driverName": `driverName: b`,
		"parameters": `parameters: {a: c}`,
	}},
	{"v1", "ResourceQuota", "x", `spec: {hard: {pods: 9}}`, map[string]string{
		"spec.scopes": `spec: {scopes: [BestEffort]}`,
	}},
	{"scheduling.k8s.io/v1", "PriorityClass", "x", `value: 1`, map[string]string{
		"value":            `value: 2`,
		"preemptionPolicy": `preemptionPolicy: Never`,
	}},
	{"node.k8s.io/v1", "RuntimeClass", "x", `handler: a`, map[string]string{
		"handler": `handler: b`,
	}},
	{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "xs.example.org",
		`spec: {group: example.org, scope: Namespaced, names: {kind: A, plural: xs, singular: x, listKind: L},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`, map[string]string{
			"spec.scope":      `spec: {scope: Cluster}`,
			"spec.names.kind": `spec: {names: {kind: B}}`,
		}},
	{"example.org/v1", "Vault", "x", `spec: {region: a, disk: {size: 1}, zone: a, note: a}`, map[string]string{
		"spec.region": `spec: {region: b}`,
		"spec.disk":   `spec: {disk: {size: 2}}`,
		"spec.zone":   `spec: {zone: b}`,
		"":            `spec: {note: b, late: a}`,
	}},
}

const vaultDefinition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: vaults.example.org},
  spec: {group: example.org, scope: Namespaced, names: {kind: Vault, plural: vaults}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object,
      properties: {spec: {type: object, x-kubernetes-validations: [{rule: self.zone == oldSelf.zone}], properties: {
      region: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]},
        late: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]},
      disk: {type: object, properties: {size: {type: integer}}, x-kubernetes-validations: [{rule: oldSelf==self}]},
      zone: {type: string}, note: {type: string}}}}}}}]}}`

// Each change is previewed, and then tried on the server as a dry run.
func TestEachImmutableFieldIsProvedOnTheServer(t *testing.T) {
	t.Parallel()

	s := ownPlane(t, testcluster.Options{}).space(t, "shop")
	s.create("bootstrap", vaultDefinition)
	got(s.Resource(testcluster.Ref("example.org/v1", "Vault", s.ns, "")))(t)

	var manifests []string
	for _, c := range immutableCases {
		manifests = append(manifests, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", c.apiVersion, c.kind, c.name, c.fields))
	}

	s.deploy("helm3", yamlList(manifests...))
	s.do("kubectl", "wait", "--for=condition=Established", "crd", "--all")

	proved := map[string][]string{}

	for i, c := range immutableCases {
		o := s.parse(manifests[i])[0]

		for field, change := range c.changes {
			patch := got(yaml.YAMLToJSON([]byte(change)))(t)
			_, err := got(s.Resource(o))(t).Patch(t.Context(), c.name, types.MergePatchType,
				patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})

			next := slices.Clone(manifests)
			next[i] = string(got(jsonpatch.MergePatch(got(o.MarshalJSON())(t), patch))(t))

			found := s.preview("shop", "--manifests", writeTemp(t, "m.yaml", yamlList(next...))).Findings
			isNamed := len(found) > 0 && found[0].Type == report.UpgradeFails && strings.HasPrefix(found[0].Path, field)

			if refused := field != ""; refused != (err != nil) || refused != isNamed || !refused && len(found) > 0 {
				t.Errorf("%s with %s: the server says %v, and the preview %v", c.kind, change, err, briefs(found))
			}

			kind := o.GroupVersionKind().GroupKind().String()
			proved[kind] = append(proved[kind], field)
		}
	}

	for kind, fields := range schema.Immutable {
		for _, field := range fields {
			if !slices.Contains(proved[kind], field) {
				t.Errorf("nothing proves that %s of a %s is immutable", field, kind)
			}
		}
	}
}

func TestABoundClaimMayGrowIfItsClassAllows(t *testing.T) {
	eachHelm(t, func(_ *testing.T, s *space, helm string) {
		class := `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NAMESPACE},
			provisioner: example.com/none, allowVolumeExpansion: %t}`
		sized := func(size string) string {
			return s.chart(strings.NewReplacer("storageClassName: a", "storageClassName: NAMESPACE", "1Gi", size).Replace(claim))
		}

		s.apply("bootstrap", fmt.Sprintf(class, false))
		s.create("bootstrap", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAMESPACE},
			spec: {storageClassName: NAMESPACE, accessModes: [ReadWriteOnce], capacity: {storage: 2Gi}, hostPath: {path: /a}}}`)
		s.do(helm, "install", "shop", sized("2Gi"))
		s.do("kubectl", "wait", "pvc/data", "--for=jsonpath={.status.phase}=Bound", "--timeout=60s")

		const size = fails + "PersistentVolumeClaim/data spec.resources.requests.storage"

		s.upgradeAfter(helm, "shop", sized("3Gi")).wantFindings(size)
		s.apply("bootstrap", fmt.Sprintf(class, true))
		s.upgradeAfter(helm, "shop", sized("1Gi")).wantFindings(size)
		s.upgradeAfter(helm, "shop", sized("3Gi")).wantFindings()

		replace := map[string][]string{"helm3": {"--force"}, "helm4": {"--force-replace", "--server-side=false"}}[helm]
		s.upgradeAfter(helm, append([]string{"shop", sized("3Gi")}, replace...)...).find(fails + "PersistentVolumeClaim/data spec.volumeName")
	})
}
