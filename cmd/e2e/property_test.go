package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// What an edit may add, by the name of the field that it is added to. The server decides what it accepts.
const additions = `
labels: {extra: must-not-print, example.com/team: ""}
annotations: {extra: must-not-print, example.com/why: must-not-print}
metadata: {labels: {extra: must-not-print}, annotations: {extra: must-not-print}}
data: {EXTRA: bXVzdC1ub3QtcHJpbnQ=, a.b: ""}
nodeSelector: {zone: must-not-print}
limits: {memory: 9Gi, ephemeral-storage: 0}
options: {extra: must-not-print}
anything: {extra: {deep: [must-not-print]}, flag: false}
depth: {extra: 0}
securityContext: {runAsUser: 0, runAsNonRoot: false, fsGroup: 7}
configMap: {optional: false, items: [{key: a, path: a}]}
httpGet: {host: must-not-print, httpHeaders: [{name: a, value: must-not-print}]}
startupProbe: {initialDelaySeconds: 3}
volumeMounts: {readOnly: true, subPath: must-not-print}
ports: {appProtocol: must-not-print, hostPort: 8081}
parts: {note: must-not-print-2}
rules: {resourceNames: [must-not-print-2]}
containers: &container
  workingDir: /must-not-print
  tty: true
  command: [must-not-print]
  env: [{name: ADDED, value: must-not-print}]
  envFrom: [{configMapRef: {name: other}}]
  securityContext: {privileged: false}
  readinessProbe: {tcpSocket: {port: 1}}
  lifecycle: {preStop: {sleep: {seconds: 1}}}
  resources: {limits: {cpu: 3}}
initContainers: *container
spec:
  minReadySeconds: 5
  paused: true
  hostPID: true
  enableServiceLinks: true
  automountServiceAccountToken: false
  priorityClassName: must-not-print
  tolerations: [{operator: Exists}]
  hostAliases: [{ip: 127.0.0.9, hostnames: [must-not-print]}]
  imagePullSecrets: [{name: pull}]
  dnsConfig: {searches: [must-not-print]}
  backoffLimit: 6
  startingDeadlineSeconds: 0
  externalIPs: [192.0.2.1]
  publishNotReadyAddresses: true
  shiny: false
  lifetime: 1h
  cpu: 2
"": {imagePullSecrets: [{name: pull}], binaryData: {blob: YQ==}}
`

var otherEnums = map[string]string{
	"IfNotPresent": "Always", "ClusterFirst": "Default", "File": "FallbackToLogsOnError", "TCP": "UDP", "HTTP": "HTTPS", "Allow": "Forbid",
	"OnFailure": "Never", "Retain": "Delete", "Cluster": "Local", "SingleStack": "PreferDualStack",
	"25%": "50%", "1": "2", "100m": "200m", "3Gi": "2Gi",
}

// spot is a place in an object at which an edit can be made.
type spot struct {
	field  string
	value  any
	set    func(any)
	remove func()
}

func spots(field string, v any, set func(any), remove func()) []spot {
	all := []spot{{field, v, set, remove}}
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			all = append(all, spots(key, v[key], func(x any) { v[key] = x }, func() { delete(v, key) })...)
		}
	case []any:
		for i := range v {
			all = append(all, spots(field, v[i], func(x any) { v[i] = x }, func() { set(slices.Delete(slices.Clone(v), i, i+1)) })...)
		}
	}
	return all
}

// rolloutRevision is the Deployment controller's, and changes in its own time.
const rolloutRevision = "deployment.kubernetes.io/revision"

// editable is the part of an object that is not the server's.
func editable(o *testcluster.Object) map[string]any {
	tree := o.DeepCopy().Object
	unstructured.RemoveNestedField(tree, "metadata", "annotations", rolloutRevision)
	if len(object.Map(tree, "metadata", "annotations")) == 0 {
		unstructured.RemoveNestedField(tree, "metadata", "annotations")
	}
	maps.DeleteFunc(tree, func(key string, _ any) bool { return key == "status" || key == "apiVersion" || key == "kind" })
	maps.DeleteFunc(tree["metadata"].(map[string]any), func(key string, _ any) bool { return key != "labels" && key != "annotations" })
	return tree
}

// mutate adds, changes or removes something at a random depth.
func mutate(rng *rand.Rand, tree map[string]any, additions map[string]map[string]any) {
	all := spots("", tree, nil, nil)
	s := all[rng.IntN(len(all))]
	// The server does not put a StatefulSet's rollingUpdate back, but it means the same without.
	if !slices.Contains([]string{"", "metadata", "rollingUpdate"}, s.field) && rng.IntN(4) == 0 {
		s.remove()
		return
	}
	switch v := s.value.(type) {
	case map[string]any:
		if keys := slices.Sorted(maps.Keys(additions[s.field])); len(keys) > 0 {
			key := keys[rng.IntN(len(keys))]
			v[key] = additions[s.field][key]
		}
	case []any:
		if len(v) == 0 {
			return
		}

		item := (&testcluster.Object{Object: map[string]any{"item": v[rng.IntN(len(v))]}}).DeepCopy().Object["item"]
		if m, ok := item.(map[string]any); ok {
			for key, other := range map[string]any{"name": "copy", "mountPath": "/copy", "port": int64(81), "containerPort": int64(81)} {
				if m[key] != nil {
					m[key] = other
				}
			}
		} else {
			item = "must-not-print-item"
		}
		s.set(append(v, item))
	case string:
		if other, ok := otherEnums[v]; ok {
			s.set(other)
		} else if isName := strings.HasSuffix(strings.ToLower(s.field), "name") || s.field == "mountPath"; isName || s.field == "image" {
			s.set("other")
		} else {
			s.set([]string{"must-not-print-edit", "bXVzdC1ub3QtcHJpbnQ="}[rng.IntN(2)])
		}
	case int64:
		s.set(v + 1)
	case bool:
		s.set(!v)
	}
}

// changes lists the fields in which two trees differ. List items are left out of the paths, and
// a list whose length differs is changed as a whole.
func changes(at []string, a, b any) (paths [][]string) {
	mapA, isMap := a.(map[string]any)
	mapB, bothMaps := b.(map[string]any)
	listA, isList := a.([]any)
	listB, _ := b.([]any)
	switch {
	case reflect.DeepEqual(a, b):
	case isMap && bothMaps:
		for _, key := range slices.Concat(slices.Collect(maps.Keys(mapA)), slices.Collect(maps.Keys(mapB))) {
			paths = append(paths, changes(append(slices.Clone(at), key), mapA[key], mapB[key])...)
		}
	case isList && len(listA) == len(listB):
		for i := range listA {
			paths = append(paths, changes(at, listA[i], listB[i])...)
		}
	default:
		paths = append(paths, at)
	}
	return paths
}

var pathPart = regexp.MustCompile(`\["[^"]*"\]|\[[^\]]*\]|[^.\[]+`)

func fieldsOf(path string) (fields []string) {
	for _, part := range pathPart.FindAllString(path, -1) {
		if key, err := strconv.Unquote(strings.Trim(part, "[]")); err == nil {
			fields = append(fields, key)
		} else if part[0] != '[' {
			fields = append(fields, part)
		}
	}
	return fields
}

func TestLongEveryRandomEditIsFoundAndNothingElse(t *testing.T) {
	long(t)
	t.Parallel()

	// The cluster is new and has a Node, so the edits fall within its installation.
	p := ownPlane(t, testcluster.Options{Controllers: true})
	p.space(t, "default").create("kubelet", "{apiVersion: v1, kind: Node, metadata: {name: one, labels: {a: b}}}")

	var extra map[string]map[string]any
	must(t, yaml.Unmarshal([]byte(additions), &extra))
	managers := []string{"helm", "kubectl-edit", "node-fetch", "manager", "Go-http-client",
		"argocd-server", "some script", "OpenAPI-Generator", "python-requests"}
	objects := []string{"Deployment/web", "StatefulSet/db", "CronJob/report", "Service/web", "ConfigMap/web", "Secret/web",
		"ServiceAccount/web", "Role/web", "RoleBinding/web", "Widget/storefront", "ConfigMap/on-install"}
	const rounds = 16
	for seed, helm := range helms {
		s := p.freshSpace(t)
		rng := rand.New(rand.NewPCG(2026, uint64(seed)))
		s.installShop(helm)
		s.runs("widget-operator")
		s.do("kubectl", "wait", "deployment/web", "--for=jsonpath={.status.observedGeneration}=1")
		for round := range rounds {
			changed := map[string][][]string{}
			originals := map[string]*testcluster.Object{}
			for _, name := range objects {
				originals[name] = s.get(name)
				for changed[name] == nil {
					tree := editable(originals[name])
					mutate(rng, tree, extra)
					if stored, err := s.rewrite(managers[rng.IntN(len(managers))], name, tree, nil); err == nil {
						changed[name] = changes(nil, editable(originals[name]), editable(stored))
					}
				}
			}

			s.reconcileWidget(round)

			found := map[string]bool{}
			o := s.audit("--kinds", "standard")
			equal(t, "refusals", nil, o.Refusals)
			for _, f := range o.Findings {
				name := f.Object.Kind + "/" + f.Object.Name
				fields := fieldsOf(f.Path)
				if strings.HasPrefix(string(f.Type), "secret-") {
					continue // What follows from an edit, and is about another object or another matter.
				}
				found[name] = true
				if !slices.ContainsFunc(changed[name], func(c []string) bool {
					n := min(len(c), len(fields))
					return n > 0 && slices.Equal(c[:n], fields[:n])
				}) {
					t.Errorf("%s, round %d: %s lies outside %v", helm, round, brief(f), changed[name])
				}
			}
			for _, name := range objects {
				if !found[name] {
					t.Errorf("%s, round %d: missed an edit to %s at %v; notes: %v", helm, round, name, changed[name], briefs(o.Notes))
				}
				s.restore(name, originals[name])
			}
		}
		s.reconcileWidget(rounds)
		s.audit().wantFindings().wantNotes(operatorNotes...)
	}
	t.Logf("%d edits", rounds*len(objects)*len(helms))
}

var operatorNotes = []string{
	"controller-written Widget/storefront spec.lifetime", "controller-written Widget/storefront metadata.finalizers",
	`controller-written Widget/storefront metadata.annotations["operator.example.net/hash"]`,
}

// reconcileWidget does what an operator would: it writes the status, marks the object as its own, and fills in a default.
func (s *space) reconcileWidget(round int) {
	const operator = "widget-operator"

	s.patch(operator, "Widget/storefront", fmt.Sprintf("status: {round: %d}", round), "status")
	s.patch(operator, "Widget/storefront",
		fmt.Sprintf(`{metadata: {finalizers: [operator.example.net/cleanup], annotations: {operator.example.net/hash: '%d'}},
			spec: {lifetime: %[1]dh}}`, round))
}

// rewrite replaces the editable part of an object and, if any are given, its managedFields.
// It starts again when a controller writes in between, so the seed alone decides the edits.
func (s *space) rewrite(
	manager, name string, content map[string]any, entries []metav1.ManagedFieldsEntry,
) (stored *testcluster.Object, err error) {
	for {
		live := s.get(name)
		tree := maps.Clone(content)
		revision := live.GetAnnotations()[rolloutRevision]
		metadata := live.Object["metadata"].(map[string]any)
		for _, key := range []string{"labels", "annotations", "finalizers"} {
			metadata[key] = content["metadata"].(map[string]any)[key]
		}
		tree["metadata"] = metadata
		tree["apiVersion"] = live.GetAPIVersion()
		tree["kind"] = live.GetKind()
		edited := &testcluster.Object{Object: tree}
		if revision != "" {
			edited.SetAnnotations(labels.Merge(edited.GetAnnotations(), labels.Set{rolloutRevision: revision}))
		}
		if entries != nil {
			edited.SetManagedFields(entries)
		}
		if stored, err = s.Update(manager, edited); !apierrors.IsConflict(err) {
			return stored, err
		}
	}
}

// restore puts an object back, and then its ownership, which the first write disturbs.
func (s *space) restore(name string, original *testcluster.Object) {
	for range 2 {
		got(s.rewrite("restore", name, editable(original), original.GetManagedFields()))(s.t)
	}
}
