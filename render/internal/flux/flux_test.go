package flux

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/render/internal/helm"
)

type world = testworld.World

var deployer = New(helm.New(source.Settings{ReleaseStorage: object.Secret, IsPerson: object.Managers{"kubectl*"}.Has}, nil))

const ours = "metadata: {labels: {" + nameLabel + ": k, " + namespaceLabel + ": shop}}"

// with runs a function on the target of that name, once it has been read.
func with(w *world, name string, f func(*lookup.Lookup, source.Target)) {
	w.Ask(func(look *lookup.Lookup) {
		if targets, _ := deployer.Targets(look, source.Selection{Family: source.GitOps, Name: name}); len(targets) > 0 {
			f(look, targets[0])
		}
	})
}

func ready(status, reason string) string {
	return fmt.Sprintf("status: {conditions: [{type: Ready, status: '%s', reason: %s, lastTransitionTime: '2020-01-01T00:00:00Z'}]}",
		status, reason)
}

// These follow a fault from one object to the next. What the controller really writes is tested elsewhere.
func TestAFaultIsFollowedToItsRoot(t *testing.T) {
	const k, repo = "Kustomization/k", "GitRepository/repo"

	for _, c := range []struct {
		name   string
		writes [][2]string
		later  time.Duration
		want   string
	}{
		{"a healthy one has none", nil, 0, ""},
		{"a reason that nobody knows is never healthy", [][2]string{{k, ready("False", "SomethingNew")}}, 0, "unknown"},
		{"nor is a good reason with a bad status", [][2]string{{k, ready("False", "ReconciliationSucceeded")}}, 0, "unknown"},
		{"a reconcile under way is none yet", [][2]string{{k, ready("Unknown", "Progressing")}}, 0, "pending"},
		{"but it is after an hour", [][2]string{{k, ready("Unknown", "Progressing")}}, time.Hour, "stale"},
		{"Ready outlives a controller", nil, 2 * time.Hour, "stale"},
		{"and hides a suspension", [][2]string{{k, "spec: {suspend: true}"}}, 0, "stale"},
		{"and a source that fails", [][2]string{{repo, ready("False", "AuthenticationFailed")}}, 0, "access at repo"},
		{"a source that does not exist", [][2]string{{k, "spec: {sourceRef: {name: absent}}, " + ready("False", "ArtifactFailed")}},
			0, "access at absent"},
		{"a dependency passes its fault on", [][2]string{
			{k, "spec: {dependsOn: [{name: base}]}, " + ready("False", "DependencyNotReady")}, {"Kustomization/base", ready("False", "BuildFailed")},
		}, 0, "source at base through base"},
		{"a circle ends", [][2]string{{k, "spec: {dependsOn: [{name: k}]}, " + ready("False", "DependencyNotReady")}}, 0, "source at k"},
		{"a health check leads to the pod", [][2]string{
			{k, ready("False", "HealthCheckFailed")}, {"Pod/p",
				"status: {containerStatuses: [{name: app, state: {waiting: {reason: ErrImagePull}}}]}"},
		}, 0, "source at p"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := testworld.New(t)
			w.Write("controller", repo, ready("True", "Succeeded"))
			w.Write("controller", k,
				"spec: {interval: 10m, sourceRef: {kind: GitRepository, name: repo}}, "+ready("True", "ReconciliationSucceeded"))

			for _, write := range c.writes {
				w.Write("controller", write[0], write[1])
			}

			w.Now = w.Now.Add(c.later)

			var d source.Delivery
			with(w, "k", func(look *lookup.Lookup, t source.Target) { d = t.Delivery(look, []object.Ref{w.Ref("Pod/p")}) })

			w.Expect([]string{c.want}, []string{testworld.BriefDelivery(d)})
		})
	}
}

func TestManifestsAreProcessedAsTheControllerDoes(t *testing.T) {
	w := testworld.New(t)
	w.Write("flux", "Kustomization/k",
		`spec: {targetNamespace: eu, commonMetadata: {labels: {team: a}}, postBuild: {substitute: {COUNT: '2', NAME: web}}},
		status: {inventory: {entries: [{id: eu_dropped__Secret}, {id: eu_unknown__ConfigMap}]}}`)

	manifests := &source.Manifests{}
	for name, fields := range map[string]string{
		"Deployment/${NAME}":   "spec: {replicas: '${COUNT}', paused: '${FROM_A_SECRET}'}",
		"ConfigMap/${UNKNOWN}": "",
		"ServiceAccount/web":   "",
		"RoleBinding/web":      "subjects: [{kind: ServiceAccount, name: web, namespace: shop}]",
	} {
		manifests.Objects = append(manifests.Objects, source.Object{Ref: w.Ref(name), Tree: w.Manifest(name, fields)})
	}

	var d source.Desired
	with(w, "k", func(look *lookup.Lookup, t source.Target) { d, _ = t.Declare(look, manifests) })

	got := append(testworld.Briefs(d.Remarks), "dropped "+d.Dropped[0].Name)
	for _, o := range d.Objects {
		got = append(got, strings.TrimSpace(fmt.Sprint(o.Namespace, " ", o.Ref, " ",
			object.Label("team").In(o.Tree), " ", o.Tree["spec"], o.Tree["subjects"])))
	}

	w.Expect([]string{
		"eu Deployment/web a map[paused:{} replicas:2] <nil>",
		"eu ServiceAccount/web a <nil> <nil>",
		"eu RoleBinding/web a <nil> [map[kind:ServiceAccount name:web namespace:eu]]",
		"eu ConfigMap/unknown <nil> <nil> <nil>",
		"not-compared ConfigMap/*",
		"dropped dropped",
	}, got)
}

func TestWhatAnObjectsOptionsChange(t *testing.T) {
	for option, want := range map[string]struct {
		method          source.Method
		spared, ignored bool
	}{
		"other: any":          {source.Takeover, false, false},
		"ssa: MERGE":          {source.ForceApply, false, false},
		"ssa: IfNotPresent":   {source.Untouched, false, true},
		"reconcile: disabled": {source.Untouched, true, true},
		"prune: disabled":     {source.Takeover, true, false},
	} {
		w := testworld.New(t)
		w.Write("flux", "Kustomization/k", "spec: {ignore: [{paths: [''], target: {kind: Secret}}, {paths: [''], target: {labelSelector: a=b}}]}")
		w.Apply(controller, "ConfigMap/c", ours)
		w.Write(controller, "ConfigMap/c", "metadata: {annotations: {"+optionPrefix+option+"}}")

		with(w, "k", func(look *lookup.Lookup, target source.Target) {
			live := w.Get("ConfigMap/c")
			o, _ := target.Refine(look, source.Object{}, live)

			fate, _ := target.Fate(look, live.Meta)

			if o.Method != want.method || (fate.Spared != "") != want.spared || (len(o.Ignores) > 0) != want.ignored {
				t.Errorf("%s: got %+v and %+v", option, o, fate)
			}
		})
	}
}

func TestTheControllersHold(t *testing.T) {
	inventory := func(id string) string { return "status: {inventory: {entries: [{id: " + id + "}]}}" }

	for _, c := range []struct {
		name   string
		writes []string
		denied bool
		want   string
	}{
		{"on its inventory", []string{inventory("shop_c__ConfigMap")}, false, "living living"},
		{"off it", []string{inventory("shop_other__ConfigMap")}, false, "dead dead"},
		{"off one that a failed apply did not update",
			[]string{inventory("shop_other__ConfigMap"), ready("False", "ReconciliationFailed")}, false, "living living"},
		{"with no Kustomization here", nil, false, "suspected dead"},
		{"with one for another cluster", []string{inventory("shop_c__ConfigMap"), "spec: {kubeConfig: {}}"}, false, "suspected dead"},
		{"when none may be read", nil, true, "living suspected"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := testworld.New(t)
			w.Apply(controller, "ConfigMap/c", ours)

			for _, fields := range c.writes {
				w.Write("controller", "Kustomization/k", fields)
			}

			if c.denied {
				w.Denied = []object.Kind{kustomizationKind}
			}

			var hint source.LivenessHint
			gaps := w.Ask(func(look *lookup.Lookup) {
				hint = deployer.Index(look, source.Reach{}).LivenessHint(w.Get("ConfigMap/c").Meta, object.Entry{})
			})

			w.Expect([]string{c.want + " 0"}, []string{fmt.Sprint(hint.Alone.Status, " ", hint.Replaced.Status, " ", len(gaps.Refusals))})
		})
	}
}

func TestAHelmReleaseIsAuditedThroughItsRelease(t *testing.T) {
	w := testworld.New(t)
	w.Write("flux", "HelmRelease/home/hr",
		"spec: {releaseName: shop, targetNamespace: shop, storageNamespace: shop, driftDetection: {ignore: [{paths: [/data]}]}}")
	w.Record(1, "deployed", "apply_method: ssa, manifest: "+w.Quoted("ConfigMap/c", "metadata: {labels: {"+helm.ControllerNameLabel+": hr}}"))
	w.Write("helm-controller", "ConfigMap/c", testworld.HelmStamps)
	w.Write("helm-controller", "ConfigMap/c",
		"metadata: {labels: {"+helm.ControllerNameLabel+": hr, "+helm.ControllerNamespaceLabel+": home}}")

	var got []string

	with(w, "hr", func(look *lookup.Lookup, target source.Target) {
		got = nil
		d, _ := target.Declare(look, nil)

		for _, o := range d.Objects {
			o, _ = target.Refine(look, o, w.Get("ConfigMap/c"))
			got = append(got, fmt.Sprint(o.Ref, " forced: ", o.Method == source.ForceApply, " ignoring ", o.Ignores[0].Pointers))
		}

		renderers, _ := deployer.Index(look, source.Reach{}).FindDeliverers(look, w.Get("ConfigMap/c").Meta)
		for _, r := range renderers {
			got = append(got, r.Target.ID())
		}
	})

	w.Expect([]string{"ConfigMap/c forced: true ignoring [/data]", "helm/shop/shop", "helmrelease/home/hr"}, got)
}
