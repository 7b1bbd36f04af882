package argo

import (
	"fmt"
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

const app = "Application/argocd/a"

func newWorld(t *testing.T, fields string) *testworld.World {
	w := testworld.New(t)
	w.Write("controller", app,
		"spec: {destination: {name: in-cluster}}, status: {sync: {status: Synced}, health: {status: Healthy}, resources: []}")
	w.Write("controller", app, fields)

	return w
}

// with runs a function on the Application, once it has been read.
func with(w *testworld.World, f func(*lookup.Lookup, source.Target)) {
	w.Ask(func(look *lookup.Lookup) {
		if targets, _ := New(nil).Targets(look, source.Selection{Family: source.GitOps}); len(targets) > 0 {
			f(look, targets[0])
		}
	})
}

// These are the rules for weighing one part of a status against another. What the controller really writes is tested elsewhere.
func TestWhichPartOfTheStatusCounts(t *testing.T) {
	const failedSync = `operationState: {phase: Failed, syncResult: {revision: old,
		resources: [{kind: Job, name: j, status: SyncFailed, message: field is immutable}]}}`

	for _, c := range []struct{ name, fields, want string }{
		{"a warning is no fault", "status: {conditions: [{type: OrphanedResourceWarning}]}", ""},
		{"a condition that nobody knows is one", "status: {conditions: [{type: SomethingNew}]}", "unknown"},
		{"and so is a health that nobody knows", "status: {health: {status: SomethingNew}}", "unknown"},
		{"a failed sync names its object", "status: {sync: {status: OutOfSync}, conditions: [{type: SyncError}], " + failedSync + "}",
			"rejected at j"},
		{"it is forgotten once a later revision is synced", "status: {sync: {revision: new}, " + failedSync + "}", ""},
		{"a running sync is no fault yet", "status: {operationState: {phase: Running}}", "pending"},
		{"out of sync waits for a person", "status: {sync: {status: OutOfSync}}", "pending"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.fields)

			var d source.Delivery
			with(w, func(look *lookup.Lookup, t source.Target) { d = t.Delivery(look, nil) })

			w.Expect([]string{c.want}, []string{testworld.BriefDelivery(d)})
		})
	}
}

func TestAHookIsNeverPrunedAndACopyNeverDeclared(t *testing.T) {
	w := newWorld(t, `status: {resources: [{kind: Secret, name: declared, status: Synced},
		{kind: Secret, name: departed, status: OutOfSync, requiresPruning: true},
		{kind: Secret, name: hook, hook: true, requiresPruning: true}, {kind: Secret, name: copy}]}`)

	var d source.Desired
	with(w, func(look *lookup.Lookup, t source.Target) { d, _ = t.Declare(look, nil) })

	got := []string{"departed: " + d.Departed[0].Name}
	for _, o := range d.Objects {
		got = append(got, fmt.Sprint(o.Name, " may be absent: ", o.MayBeAbsent))
	}

	w.Expect([]string{"declared may be absent: false", "hook may be absent: true", "departed: departed"}, got)
}

func TestWhichMarksTrackAnObject(t *testing.T) {
	id := func(text string) string { return "annotations: {" + trackingAnnotation + ": '" + text + "'}" }

	for marks, tracked := range map[string]bool{
		id("a:/ConfigMap:shop/c"):            true,
		id("argocd_a:/ConfigMap:shop/c"):     true,
		id("a:/ConfigMap:shop/copied"):       false,
		id("other:/ConfigMap:shop/c"):        false,
		"labels: {" + instanceLabel + ": a}": true,
		"labels: {" + instanceLabel + ": b}": false,
	} {
		w := newWorld(t, "")
		w.Write("argocd-controller", "ConfigMap/c", "metadata: {"+marks+"}")
		m := w.Get("ConfigMap/c").Meta

		var fate source.Fate
		var hint source.LivenessHint

		with(w, func(look *lookup.Lookup, t source.Target) {
			fate, _ = t.Fate(look, m)
			hint = New(nil).Index(look, source.Reach{}).LivenessHint(m, object.Entry{})
		})

		// The inventory is empty, so an object that it tracks has left it.
		if (fate.Spared == "") != tracked || (hint.Alone.Status == source.Dead) != tracked {
			t.Errorf("%s: got %+v and %+v", marks, fate, hint)
		}
	}
}

func TestOptionsAndIgnoreRulesOfAnObject(t *testing.T) {
	w := newWorld(t, `spec: {syncPolicy: {syncOptions: [ServerSideApply=true]},
		ignoreDifferences: [{kind: Config*, jsonPointers: [/mine]}, {kind: ConfigMap, name: other, jsonPointers: [/other]}]}`)
	w.Write("admin", "ConfigMap/argocd/argocd-cm", "data: {resource.customizations.ignoreDifferences.ConfigMap: 'jsonPointers: [/global]'}")
	w.Write("argocd-controller", "ConfigMap/c",
		"metadata: {annotations: {argocd.argoproj.io/sync-options: 'Validate=false, ServerSideApply=false'}}")

	var o source.Object
	with(w, func(look *lookup.Lookup, t source.Target) {
		o, _ = t.Refine(look, source.Object{}, w.Get("ConfigMap/c"))
	})

	got := []string{fmt.Sprint("client-side: ", o.Method == source.ClientApply)}
	for _, rule := range o.Ignores {
		got = append(got, rule.Pointers...)
	}

	w.Expect([]string{"client-side: true", "/mine", "/global"}, got)
}
