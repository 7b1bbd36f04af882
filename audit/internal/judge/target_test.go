package judge

import (
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/audit/internal/judge/dead"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/report"
)

const (
	web     = "Deployment/web"
	webSpec = `spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
		spec: {containers: [{name: app, image: "web:1", env: [{name: A, value: a}], envFrom: [{configMapRef: {name: settings}}]}]}}}`
	settings = "ConfigMap/settings"
	inApp    = "containers[name=app]."
)

func declare(w *world, name, fields string) source.Object {
	return source.Object{Ref: w.Ref(name), Version: "v1", Tree: w.Manifest(name, fields), Method: source.Apply}
}

// deployed is a release of a Deployment and a ConfigMap, just as it was applied.
func deployed(w *world) *Snapshot {
	s := &Snapshot{Desired: source.Desired{Namespace: testworld.Namespace, Applier: source.Applier{Managers: installer.Managers}}}

	for _, o := range [][2]string{{web, webSpec}, {settings, "data: {smtp_host: a}"}} {
		w.Apply("installer", o[0], o[1])
		s.Desired.Objects = append(s.Desired.Objects, declare(w, o[0], o[1]))
	}

	return s
}

func judged(w *world, s *Snapshot) (result TargetResult) {
	settle(w, &s.Inputs, func() (needs Needs) {
		result, needs = Target(*s, testRules())
		return needs
	})

	return result
}

func applyBy(method source.Method) func(*world, *Snapshot) {
	return func(_ *world, s *Snapshot) {
		for i := range s.Desired.Objects {
			s.Desired.Objects[i].Method = method
		}
	}
}

// withoutManifests removes the content of the declared objects, so that only what an inventory has is left.
func withoutManifests(w *world, s *Snapshot) {
	applyBy(source.ForceApply)(w, s)
	s.Desired.Inventoried = true

	for i := range s.Desired.Objects {
		s.Desired.Objects[i].Tree = nil
	}
}

func edit(manager, name, fields string) func(*world, *Snapshot) {
	return func(w *world, _ *Snapshot) { w.Write(manager, name, fields) }
}

func editApp(manager, fields string) func(*world, *Snapshot) {
	return edit(manager, web, testworld.InApp(fields))
}

type steps = []func(*world, *Snapshot)

func TestTarget(t *testing.T) {
	hook := func(w *world, seed string) source.Object {
		o := declare(w, "ConfigMap/hook", "data: {seed: "+seed+"}")
		o.Hook = true
		o.Method = source.Untouched
		o.Run = source.HookRun{Unsettled: true}

		return o
	}

	for _, c := range []struct {
		name  string
		steps steps
		want  []string
	}{
		{"as deployed it is clean", nil, nil},
		{"an added variable survives", steps{editApp("k9s", "env: [{name: B, value: b}]")},
			[]string{"field-live-only Deployment/web " + inApp + "env[name=B] survives"}},
		{"one that a declared source also sets is grave", steps{editApp("k9s", "env: [{name: SMTP_HOST, value: b}]")},
			[]string{"field-live-only Deployment/web " + inApp + "env[name=SMTP_HOST] high survives"}},
		{"a credential added by hand is named twice", steps{editApp("k9s", "env: [{name: API_TOKEN, value: b}]")}, []string{
			"field-live-only Deployment/web " + inApp + "env[name=API_TOKEN] survives",
			"secret-in-plain Deployment/web " + inApp + "env[name=API_TOKEN] high survives",
		}},
		{"a changed value fails an apply", steps{editApp("k9s", "image: 'web:2'")},
			[]string{"field-changed Deployment/web " + inApp + "image high conflicts"}},
		{"a patch puts it back", steps{editApp("k9s", "image: 'web:2'"), applyBy(source.BuiltinPatch)},
			[]string{"field-changed Deployment/web " + inApp + "image reverted"}},
		{"a value swapped for a reference is one edit",
			steps{editApp("k9s", "env: [{name: A, value: null, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]")},
			[]string{"field-changed Deployment/web " + inApp + "env[name=A] high conflicts"}},
		{"an immutable field cannot be put back",
			steps{edit("k9s", web, "spec: {selector: {matchLabels: {app: other}}}"), applyBy(source.ForceApply)},
			[]string{"field-changed Deployment/web spec.selector.matchLabels.app high conflicts"}},
		{"a takeover removes what it absorbs", steps{
			editApp("kubectl-set", "env: [{name: B, value: b}]"), editApp("k9s", "env: [{name: C, value: c}]"), applyBy(source.Takeover),
			func(_ *world, s *Snapshot) { s.Desired.Applier.Absorbs = object.Managers{"kubectl*"} },
		}, []string{"field-live-only Deployment/web " + inApp + "env[name=B] reverted",
			"field-live-only Deployment/web " + inApp + "env[name=C] survives"}},
		{"a removed key comes back", steps{edit("k9s", settings, "data: {smtp_host: null}")},
			[]string{"field-missing ConfigMap/settings data.smtp_host reverted"}},
		{"an edit that was undone still holds its field",
			steps{edit("k9s", settings, "data: {smtp_host: b}"), edit("k9s", settings, "data: {smtp_host: a}")},
			[]string{"upgrade-conflict ConfigMap/settings data.smtp_host"}},
		{"a restart is no drift",
			steps{edit("kubectl-rollout", web, "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}")},
			[]string{`controller-written Deployment/web spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"] survives`}},
		{"an autoscaler explains the replicas", steps{
			edit("someone", "HorizontalPodAutoscaler/web",
				"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"),
			edit("kube-controller-manager", web, "spec: {replicas: 5}"),
		}, []string{"controller-written Deployment/web spec.replicas conflicts"}},
		{"but not those of another workload", steps{
			edit("someone", "HorizontalPodAutoscaler/api",
				"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}"),
			edit("kube-controller-manager", web, "spec: {replicas: 5}"),
		}, []string{"field-changed Deployment/web spec.replicas high conflicts"}},
		{"the user's ignore rule covers its path and no more", steps{
			edit("k9s", web, "spec: {replicas: 5, paused: true}"), applyBy(source.ForceApply),
			func(_ *world, s *Snapshot) {
				s.Desired.Objects[0].Ignores = []source.Ignore{{Why: "a rule", Pointers: []string{"/spec/replicas"}}}
			},
		}, []string{"exempted Deployment/web spec.replicas reverted", "field-live-only Deployment/web spec.paused survives"}},
		{"a field of a deployer that has let go is dead", steps{func(w *world, s *Snapshot) {
			w.Apply("bundler", web, "spec: {minReadySeconds: 5}")
			gone := source.Liveness{Status: source.Dead}
			s.Views = map[object.Ref]DeployerView{w.Ref(web): {Hints: dead.Hints{"bundler": {Alone: gone, Replaced: gone}}}}
		}}, []string{"dead-manager-field Deployment/web spec.minReadySeconds survives"}},
		{"a stamp of another release is a conflict", steps{func(w *world, s *Snapshot) {
			s.Desired.Objects[1] = declare(w, settings, "data: {smtp_host: a}, metadata: {annotations: {release/name: shop}}")
			w.Apply("installer", settings, "data: {smtp_host: a}, metadata: {annotations: {release/name: other}}")
		}}, []string{`owner-conflict ConfigMap/settings metadata.annotations["release/name"] reverted`}},
		{"a deleted object is missing", steps{func(w *world, _ *Snapshot) { w.Delete(settings) }},
			[]string{"object-missing ConfigMap/settings reverted"}},
		{"one that cannot be read is not", steps{func(w *world, _ *Snapshot) { w.Denied = []object.Kind{object.ConfigMap} }},
			[]string{"refused forbidden"}},
		{"one of a kind that is gone fails the next deploy", steps{func(w *world, _ *Snapshot) { w.Unserved = []object.Kind{object.ConfigMap} }},
			[]string{"object-missing ConfigMap/settings high conflicts"}},
		{"a claim below its size in the values", steps{func(w *world, s *Snapshot) {
			w.Write("someone", "PersistentVolumeClaim/small", "status: {capacity: {storage: 1Gi}}")
			w.Write("someone", "PersistentVolumeClaim/large", "status: {capacity: {storage: 3Gi}}")
			s.Desired.Persistence = w.Tree("{a: {claimName: small, size: 2Gi}, b: {claimName: large, size: 2Gi}}")
		}}, []string{"volume-undersized PersistentVolumeClaim/small survives"}},
		{"a container that the user named must be there", steps{func(_ *world, s *Snapshot) { s.Primary.Container = "nope" }},
			[]string{"refused no-workload"}},

		{"a hook is compared with the revision in which it ran", steps{func(w *world, s *Snapshot) {
			w.Apply("installer", "ConfigMap/hook", "data: {seed: first}")
			ran := hook(w, "first")
			ran.Run.Ran = true
			s.Desired.Objects = append(s.Desired.Objects, hook(w, "second"))
			s.Desired.History = []source.Revision{{Name: "2"}, {Name: "1"}}
			s.Revisions = map[string]Revision{"2": {}, "1": {Objects: []source.Object{ran}}}
		}}, nil},
		{"and only by ownership once that is forgotten", steps{func(w *world, s *Snapshot) {
			w.Apply("installer", "ConfigMap/hook", "data: {seed: first}")
			w.Write("k9s", "ConfigMap/hook", "data: {more: a}")
			s.Desired.Objects = append(s.Desired.Objects, hook(w, "second"))
		}}, []string{"not-compared ConfigMap/hook", "field-live-only ConfigMap/hook data.more survives"}},

		{"ownership alone shows no drift in what was applied", steps{withoutManifests}, nil},
		{"it shows an overwritten image as changed", steps{withoutManifests, editApp("k9s", "image: 'web:2'")},
			[]string{"field-changed Deployment/web " + inApp + "image reverted"}},
		{"it cannot tell an added key from an overwritten one", steps{withoutManifests, edit("k9s", settings, "data: {b: b}")},
			[]string{"field-live-only ConfigMap/settings data.b"}},
		{"it shows an object that someone replaced",
			steps{withoutManifests, func(w *world, _ *Snapshot) { w.Delete(settings) }, edit("k9s", settings, "data: {a: b}")},
			[]string{"field-changed ConfigMap/settings"}},
		{"the deployer's last-applied copy shows a removal", steps{withoutManifests, func(w *world, _ *Snapshot) {
			w.Delete(settings)
			w.Write("installer", settings, "metadata: {annotations: {"+object.LastApplied+": "+w.Quoted(settings, "data: {a: b}")+"}}")
		}}, []string{"field-missing ConfigMap/settings data.a reverted",
			`controller-written ConfigMap/settings metadata.annotations["` + object.LastApplied + `"] survives`}},

		{"a blocked delivery explains why nothing is declared", steps{func(w *world, s *Snapshot) {
			s.Identity.Resource = w.Ref("Bundle/b").Report()
			s.DesiredUnknown = refusal.New(report.ReasonEmptyManifest, "")
			s.Delivery = source.Delivery{Cause: report.CauseAccess, Says: "no"}
		}}, []string{"delivery-blocked Bundle/b high access", "not-compared Bundle/b"}},
		{"a healthy one does not", steps{func(_ *world, s *Snapshot) { s.DesiredUnknown = refusal.New(report.ReasonEmptyManifest, "") }},
			[]string{"refused empty-manifest"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := testworld.New(t)
			s := deployed(w)

			for _, step := range c.steps {
				step(w, s)
			}

			result := judged(w, s)
			w.Expect(c.want, slices.Concat(testworld.Briefs(result.Findings), reasons(result.Coverage.Gaps)))
		})
	}
}

func TestAFieldIsPutDownToTheFailedRevisionThatDeclaredIt(t *testing.T) {
	w := testworld.New(t)
	s := deployed(w)
	w.Apply("installer", settings, "data: {smtp_host: a, residue: a}")
	s.Desired.History = []source.Revision{{Name: "3", Failed: true}, {Name: "2", Failed: true}, {Name: "1"}}

	s.Cache = w.Cache()
	_, needs := Target(*s, testRules())
	w.Fill(s.Cache, needs.Queries)

	_, needs = Target(*s, testRules())
	w.Expect([]string{"2", "3"}, needs.Revisions)

	s.Revisions = map[string]Revision{
		"3": {Objects: []source.Object{declare(w, settings, "data: {smtp_host: a}")}},
		"2": {Objects: []source.Object{declare(w, settings, "data: {smtp_host: a, residue: a}")}},
	}
	if findings := judged(w, s).Findings; len(findings) != 1 || findings[0].Revision != "2" {
		t.Errorf("got %+v", findings)
	}
}

func TestACleanTargetAsksOnceAndOnlyForItsObjects(t *testing.T) {
	w := testworld.New(t)
	s := deployed(w)
	s.Cache = w.Cache()

	_, needs := Target(*s, testRules())

	var asked []string
	for _, query := range needs.Queries {
		if query.Read == lookup.Objects {
			asked = append(asked, query.String())
		}
	}

	w.Expect([]string{web, settings}, asked)
	w.Fill(s.Cache, needs.Queries)

	if _, needs = Target(*s, testRules()); !needs.None() {
		t.Errorf("it asks again: %+v", needs)
	}
}

func TestDetailsShowNoStringButAQuantity(t *testing.T) {
	w := testworld.New(t)
	s := deployed(w)
	w.Write("k9s", web, testworld.InPod("nodeSelector: {pool: must-not-print}, containers: [{name: app, resources: {limits: {cpu: 500m}}}]"))

	var shown []string
	for path, sides := range judged(w, s).Details.Settings {
		if sides.Live != sides.Declared {
			shown = append(shown, strings.TrimPrefix(path, "spec.template.spec.")+" "+sides.Live)
		}
	}

	w.Expect([]string{`nodeSelector {"pool":"…"}`, inApp + `resources {"limits":{"cpu":"500m"}}`}, shown)
}
