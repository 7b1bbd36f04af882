package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/report"
)

// The objects of the release that each edit is made to. A case deploys only the one it edits.
var upgradeObjects = map[string]string{
	"Deployment/web": strings.Replace(deployment(
		`nodeSelector: {pool: a}, hostNetwork: false, tolerations: [], volumes: [{name: v,
			configMap: {name: c}}], initContainers: [{name: a, image: i}, {name: b, image: i}]`,
		`args: [a], env: [{name: A, value: must-not-print}], envFrom: [{configMapRef: {name: c}}], resources: {limits: {cpu: 1}},
		 ports: [{containerPort: 80}], volumeMounts: [{name: v, mountPath: /v}], livenessProbe: {httpGet: {port: 80}}`),
		"spec:\n", "spec:\n  replicas: 0\n", 1),
	"ConfigMap/c": configMap("c, labels: {tier: a}", "data: {a: must-not-print}"),
	"Secret/s":    secret("s") + "\ndata: {raw: YQ==}",
	"Service/web": service("{selector: {a: b}, ports: [{name: a, port: 80}]}"),
	"Role/r": "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: r}\nrules: [{apiGroups: [a], " +
		"resources: [b], verbs: [get]}]",
	"Widget/w": widget("{colour: must-not-print, tags: [a], backends: [{name: a}], parts: [{name: lid}]}"),
	"ConfigMap/hook": configMap("c", "") + "\n---\n" + configMap("hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}",
		"data: {a: b}"),
	"ConfigMap/once": configMap("c", "") + "\n---\n" + configMap("once, annotations: {helm.sh/hook: pre-install}", "data: {a: b}"),
}

var upgradeEdits = []struct{ name, manager, object, patch string }{
	{"add a variable", "", "Deployment/web", inApp("env: [{name: B, value: must-not-print}]")},
	{"add a variable in Helm's name", "helm", "Deployment/web", inApp("env: [{name: B, value: must-not-print}]")},
	{"change a variable", "", "Deployment/web", inApp("env: [{name: A, value: other}]")},
	{"change a variable in Helm's name", "helm", "Deployment/web", inApp("env: [{name: A, value: other}]")},
	{"remove a variable", "", "Deployment/web", inApp("env: [{name: A, $patch: delete}]")},
	{"turn a variable into a reference", "", "Deployment/web",
		inApp("env: [{name: A, value: null, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")},
	{"change the image", "", "Deployment/web", inApp("image: 'web:2'")},
	{"add an argument", "", "Deployment/web", inApp("args: [a, b]")},
	{"remove the arguments", "", "Deployment/web", inApp("args: null")},
	{"add a command", "", "Deployment/web", inApp("command: [must-not-print]")},
	{"add an envFrom source", "", "Deployment/web", inApp("envFrom: [{configMapRef: {name: c}}, {configMapRef: {name: d}}]")},
	{"add a sidecar", "", "Deployment/web", inPod("containers: [{name: debug, image: i}]")},
	{"add a volume and its mount", "", "Deployment/web",
		inPod("volumes: [{name: w, emptyDir: {}}], containers: [{name: app, volumeMounts: [{name: w, mountPath: /w}]}]")},
	{"swap a volume's source", "", "Deployment/web", inPod("volumes: [{name: v, configMap: null, emptyDir: {medium: Memory}}]")},
	{"swap a probe's handler", "", "Deployment/web", inApp("livenessProbe: {httpGet: null, tcpSocket: {port: 80}}")},
	{"change a default", "", "Deployment/web", inApp("livenessProbe: {periodSeconds: 3}")},
	{"add a limit", "", "Deployment/web", inApp("resources: {limits: {memory: 1Gi}}")},
	{"raise a limit", "", "Deployment/web", inApp("resources: {limits: {cpu: 2}}")},
	{"add a node selector", "", "Deployment/web", inPod("nodeSelector: {zone: b}")},
	{"fill a list that is declared empty", "", "Deployment/web", inPod("tolerations: [{operator: Exists}]")},
	{"set what is declared false", "", "Deployment/web", inPod("hostNetwork: true")},
	{"reorder init containers", "", "Deployment/web",
		"[{op: move, from: /spec/template/spec/initContainers/0, path: /spec/template/spec/initContainers/1}]"},
	{"scale", "", "Deployment/web", "spec: {replicas: 1}"},
	{"remove one variable and change the image", "", "Deployment/web", inApp("image: 'web:2', env: [{name: A, $patch: delete}]")},
	{"add a key", "", "ConfigMap/c", "data: {b: must-not-print}"},
	{"change a key", "", "ConfigMap/c", "data: {a: other}"},
	{"remove a key and a label", "", "ConfigMap/c", "{data: {a: null}, metadata: {labels: {tier: null}}}"},
	{"change a key and freeze it", "", "ConfigMap/c", "{data: {a: other}, immutable: true}"},
	{"delete the object", "", "ConfigMap/c", ""},
	{"change a stringData key", "", "Secret/s", "stringData: {key: other}"},
	{"change a data key", "", "Secret/s", "stringData: {raw: other}"},
	{"add a port", "", "Service/web", "spec: {ports: [{name: b, port: 81}]}"},
	{"add to the selector", "", "Service/web", "spec: {selector: {c: d}}"},
	{"add a verb", "", "Role/r", "[{op: add, path: /rules/0/verbs/-, value: delete}]"},
	{"change a custom resource", "", "Widget/w", "spec: {colour: other}"},
	{"remove from a custom resource", "", "Widget/w", "{spec: {colour: null}, metadata: {labels: {app.kubernetes.io/managed-by: null}}}"},
	{"add to a custom resource's set and keyed list", "", "Widget/w",
		"[{op: add, path: /spec/tags/-, value: b}, {op: add, path: /spec/parts/-, value: {name: base}}]"},
	{"add to a custom resource's atomic list", "", "Widget/w", "[{op: add, path: /spec/backends/-, value: {name: b}}]"},
	{"edit an upgrade hook", "", "ConfigMap/hook", "data: {a: c, d: e}"},
	{"edit an install hook", "", "ConfigMap/once", "data: {a: c}"},
}

// makeEdit makes one of those edits: by default with kubectl edit and, with no patch, by deleting the object.
func (s *space) makeEdit(manager, object, patch string) {
	if patch == "" {
		s.delete(object)
	} else {
		s.patch(cmp.Or(manager, "kubectl-edit"), object, patch)
	}
}

// Each prediction is checked against what the real helm upgrade then does.
func TestLongOnUpgradeIsWhatHelmDoes(t *testing.T) {
	long(t)
	t.Parallel()
	for _, edit := range upgradeEdits {
		for _, helm := range helms {
			t.Run(edit.name+"/"+helm, func(t *testing.T) {
				s := newSpace(t)
				s.deploy(helm, upgradeObjects[edit.object])
				s.makeEdit(edit.manager, edit.object, edit.patch)

				before := s.audit("--kinds", "standard").Findings
				if len(before) == 0 {
					t.Fatal("the edit was missed")
				}
				_, err := s.tryDeploy(helm, upgradeObjects[edit.object])
				after := briefs(s.audit("--kinds", "standard").Findings)

				foreseen := slices.ContainsFunc(before, func(f report.Finding) bool { return f.OnUpgrade == report.Conflicts })
				equal(t, fmt.Sprintf("the upgrade fails (%v)", err), err != nil, foreseen)
				for _, f := range before {
					stands := slices.Contains(after, brief(f))
					if f.OnUpgrade == "" || stands == (f.OnUpgrade == report.Reverted) {
						t.Errorf("%s was predicted as %q; it stands afterwards: %v", brief(f), f.OnUpgrade, stands)
					}
				}
			})
		}
	}
}
