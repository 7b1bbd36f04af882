package upgrade

import (
	"cmp"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

// The tests of whole command lines compare the simulator with the real Helm. These tests cover its branches.

const (
	web      = "Deployment/web"
	settings = "ConfigMap/settings"
	widget   = "Widget/w"
)

var (
	inApp  = testworld.InApp
	inPod  = testworld.InPod
	webApp = inPod(`volumes: [{name: v, emptyDir: {}}],
		containers: [{name: app, image: i, env: [{name: A, value: a}], resources: {requests: {memory: 512Mi}}}]`)
)

// deployed writes a manifest by a method, makes a hand edit, and gives the input for comparing the two.
func deployed(t *testing.T, method source.Method, name, manifest, edit string) diff.Input {
	w := testworld.New(t)

	if method == source.BuiltinPatch || method == source.ClientApply {
		w.Write("deployer", name, manifest)
	} else {
		w.Apply("deployer", name, manifest)
	}

	if edit != "" {
		w.Write("k9s", name, edit)
	}

	live := w.Get(name)

	own, err := live.Ownership()
	if err != nil {
		t.Fatal(err)
	}

	return diff.Input{
		Desired: w.Manifest(name, manifest), Live: live, Own: own,
		Schema: cmp.Or(schema.Builtin(live.GVK()), schema.Schemaless()), Deployer: object.Managers{"deployer"},
	}
}

func short(path object.Path) string { return strings.TrimPrefix(path.String(), "spec.template.spec.") }

func TestWhatAWriteDoes(t *testing.T) {
	const (
		patch, apply = source.BuiltinPatch, source.Apply
		app          = "containers[name=app]"
	)

	verbs := map[diff.Change]string{diff.Missing: "adds ", diff.Changed: "changes ", diff.LiveOnly: "removes ", diff.Unexplained: "removes "}

	for name, c := range map[string]struct {
		method                     source.Method
		object, before, edit, next string
		want                       []string
	}{
		"the same manifest changes nothing": {apply, web, webApp, "", webApp, nil},
		"a patch keeps an added key": {
			patch, settings, "data: {a: a}", "data: {b: b}", "data: {a: new}", []string{"changes data.a"},
		},
		"a patch removes what was declared": {
			patch, settings, "data: {a: a}", "data: {a: b}", "data: {c: c}", []string{"removes data.a", "adds data.c"},
		},
		"an apply keeps what another owns": {
			apply, settings, "data: {a: a}", "data: {a: b}", "data: {c: c}", []string{"adds data.c"},
		},
		"an apply conflicts": {
			apply, settings, "data: {a: a}", "data: {a: b}", "data: {a: c}", []string{"changes data.a", "fails data.a"},
		},
		"unless it gives the live value": {apply, settings, "data: {a: a}", "data: {a: b}", "data: {a: b}", nil},
		"or is forced": {
			source.ForceApply, settings, "data: {a: a}", "data: {a: b}", "data: {a: c}", []string{"changes data.a"},
		},
		"a replacement removes an added key": {
			source.Replace, settings, "data: {a: a}", "data: {b: b}", "data: {a: a}", []string{"removes data.b"},
		},
		"a creation fails on what exists":                {source.Create, settings, "data: {a: a}", "", "data: {a: a}", []string{"fails "}},
		"Helm 3 does not look at a live custom resource": {patch, widget, "spec: {a: a}", "spec: {a: b}", "spec: {a: a}", nil},
		"kubectl does": {
			source.ClientApply, widget, "spec: {a: a}", "spec: {a: b}", "spec: {a: a}", []string{"changes spec.a"},
		},
		"a value of the wrong type":         {patch, settings, "data: {a: a}", "", "data: {a: 1}", []string{"fails data"}},
		"an apply refuses a misspelt field": {apply, settings, "data: {a: a}", "", "date: {a: a}", []string{"fails date"}},
		"an apply refuses a repeated key": {
			apply, web, webApp, "", inApp("image: i, env: [{name: A}, {name: A}]"), []string{"fails "},
		},
		"a frozen ConfigMap": {patch, settings, "data: {a: a}", "immutable: true", "data: {a: b}", []string{"changes data.a", "fails data.a"}},
		"an immutable field": {
			patch, "RoleBinding/b", "roleRef: {name: a}", "", "roleRef: {name: b}", []string{"changes roleRef.name", "fails roleRef.name"},
		},
		"a claim cannot shrink": {
			patch, "PersistentVolumeClaim/c", "spec: {resources: {requests: {storage: 2Gi}}}", "", "spec: {resources: {requests: {storage: 1Gi}}}",
			[]string{"changes spec.resources.requests.storage", "fails spec.resources.requests.storage"},
		},
		"a mount loses its volume": {
			patch, web, webApp, inApp("volumeMounts: [{name: v, mountPath: /v}]"), strings.Replace(webApp, "{name: v, emptyDir: {}}", "", 1),
			[]string{"removes volumes[name=v]", "fails " + app + ".volumeMounts[mountPath=/v]"},
		},
		"a request exceeds a limit": {
			patch, web, webApp, inApp("resources: {requests: {memory: 128Mi}, limits: {memory: 256Mi}}"), webApp,
			[]string{"changes " + app + ".resources.requests.memory", "fails " + app + ".resources.requests.memory"},
		},
		"a variable gets two sources": {
			patch, web, webApp, inApp("env: [{name: A, value: null, valueFrom: {fieldRef: {fieldPath: a}}}]"), webApp,
			[]string{"adds " + app + ".env[name=A].value", "fails " + app + ".env[name=A]"},
		},
		"an autoscaler's range is turned round": {
			patch, "HorizontalPodAutoscaler/h", "spec: {maxReplicas: 3}", "spec: {minReplicas: 5, maxReplicas: 9}", "spec: {maxReplicas: 3}",
			[]string{"changes spec.maxReplicas", "fails spec.minReplicas"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := testworld.New(t)
			in := deployed(t, c.method, c.object, c.before, c.edit)

			write := Write{Input: in, GVK: in.Live.GVK(), Previous: in.Desired, Method: c.method, AppliesAs: in.Deployer}
			write.Desired = w.Manifest(c.object, c.next)
			effect := Simulate(write)

			var got []string
			for _, change := range effect.Changes {
				got = append(got, verbs[change.Change]+short(change.Path))
			}

			for _, fault := range effect.Faults {
				got = append(got, "fails "+short(fault.Path))
			}

			w.Expect(c.want, got)
		})
	}
}
