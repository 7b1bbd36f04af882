package diff

import (
	"fmt"
	"strings"
	"testing"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

// What depends on the server is tested on a real one, in cmd/e2e. These tests cover the edge cases of the rules.
func TestCompare(t *testing.T) {
	names := map[Change]string{LiveOnly: "live-only", Changed: "changed", Missing: "missing", Dropped: "dropped", Unexplained: "unexplained"}
	for _, c := range []struct{ name, desired, live, want string }{
		{"each entry of an absent map is a thing", "{}", "nodeSelector: {a: x, b: x}", "live-only nodeSelector.a; live-only nodeSelector.b"},
		{"a sidecar is one thing", "{}", "containers: [{name: a, image: x, env: [{name: A}]}]", "live-only containers[name=a]"},
		{"an optional struct is one thing", "affinity: {}",
			"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {}}}", "live-only affinity"},
		{"a hollow struct is nothing", "affinity: {podAffinity: {}}", "dnsConfig: {}", ""},
		{"an atomic list ends the path", "tolerations: [{key: a}]", "tolerations: [{key: b}]", "changed tolerations"},
		{"a zero behind a pointer counts", "terminationGracePeriodSeconds: 0",
			"terminationGracePeriodSeconds: 30", "changed terminationGracePeriodSeconds"},
		{"a null item is stored empty", "imagePullSecrets: [null]", "imagePullSecrets: [{}]", ""},
		{"a null quantity is stored as 0", "overhead: {cpu: null}", "overhead: {cpu: '0'}", ""},
		{"a huge exponent is not worked out", "overhead: {cpu: '1e999999999'}", "overhead: {cpu: '1'}", "changed overhead.cpu"},
		{"a value of another type is a change", "nodeSelector: [a]", "nodeSelector: {a: b}", "changed nodeSelector"},
		{"a field newer than our types may be a default", "{}", "fromTheFuture: {a: 1}", "unexplained fromTheFuture"},
		{"variables that refer to each other have an order", "containers: [{name: a, env: [{name: A}, {name: B, value: $(A)}]}]",
			"containers: [{name: a, env: [{name: B, value: $(A)}, {name: A}]}]", "changed containers[name=a].env"},
		{"an unowned pull policy may be an earlier default", "containers: [{name: a, image: 'x:1'}]",
			"containers: [{name: a, image: 'x:1', imagePullPolicy: Always}]", ""},
		{"but not one that is never a default", "containers: [{name: a, image: 'x:1'}]",
			"containers: [{name: a, image: 'x:1', imagePullPolicy: Never}]", "live-only containers[name=a].imagePullPolicy"},
		{"an envFrom source with another prefix is changed", "containers: [{name: a, envFrom: [{secretRef: {name: s}}]}]",
			"containers: [{name: a, envFrom: [{secretRef: {name: s}, prefix: P}, {secretRef: {name: t}}]}]",
			"changed containers[name=a].envFrom s; live-only containers[name=a].envFrom t"},
	} {
		t.Run(c.name, func(t *testing.T) {
			template := func(spec string) object.Tree {
				var tree object.Tree
				if err := kyaml.Unmarshal([]byte(spec), &tree); err != nil {
					t.Fatal(err)
				}
				return object.With(nil, tree, "template", "spec")
			}
			gvk := kschema.GroupVersionKind{Version: "v1", Kind: "PodTemplate"}
			live := &object.Object{Meta: &object.Meta{Ref: object.NewRef(gvk.GroupKind(), "a", "a")}, Tree: template(c.live)}
			var found []string
			for _, d := range Compare(Input{
				Desired: template(c.desired), Live: live, Schema: schema.Builtin(gvk), Deployer: object.Managers{"helm"},
			}) {
				found = append(found, strings.TrimSpace(fmt.Sprint(names[d.Change], " ", d.Path[2:], " ", d.Member)))
			}
			if got := strings.Join(found, "; "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
