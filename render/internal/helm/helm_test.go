package helm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

// How Helm really writes its records is tested in cmd/e2e, and on the recorded dump. These tests cover the rules for
// reading them.

type world = testworld.World

var (
	deployer = New(source.Settings{ReleaseStorage: object.Secret, IsPerson: object.Managers{"kubectl*"}.Has}, nil)
	shop     = source.ReleaseID{Namespace: "shop", Name: "shop"}
)

func rendered(w *world, name string) string { return "manifest: " + w.Quoted(name, "") }

func declared(w *world) (d source.Desired, err error) {
	w.Ask(func(look *lookup.Lookup) {
		var targets []source.Target
		if targets, err = deployer.Targets(look, source.Selection{Family: source.Releases, Namespace: "shop"}); err == nil {
			d, err = targets[0].Declare(look, nil)
		}
	})

	return d, err
}

func TestWhichRevisionCounts(t *testing.T) {
	const stuck = "release-stuck Secret/sh.helm.release.v1.shop.v2 high"

	for _, c := range []struct {
		statuses string
		age      time.Duration
		want     []string
	}{
		{"superseded deployed", 0, []string{"ConfigMap/from-2"}},
		{"deployed failed", 0, []string{"ConfigMap/from-1", stuck}},
		{"superseded failed", 0, []string{"ConfigMap/from-2", stuck}},
		{"deployed pending-upgrade", time.Minute, []string{"in-progress"}},
		{"deployed pending-upgrade", time.Hour, []string{"ConfigMap/from-1", stuck}},
		{"superseded uninstalled", 0, []string{"no-release"}},
	} {
		t.Run(fmt.Sprint(c.statuses, " ", c.age), func(t *testing.T) {
			w := testworld.New(t)
			for i, status := range strings.Fields(c.statuses) {
				w.Record(i+1, status, rendered(w, fmt.Sprint("ConfigMap/from-", i+1)))
			}

			w.Now = w.Now.Add(c.age)
			d, err := declared(w)

			got := testworld.Briefs(d.Remarks)
			for _, o := range d.Objects {
				got = append(got, o.String())
			}

			if err != nil {
				got = append(got, string(refusal.Of(err).Reason))
			}

			w.Expect(c.want, got)
		})
	}
}

func TestWhatAHookPromises(t *testing.T) {
	const ran = ", last_run: {phase: Succeeded, started_at: '2020-01-02T00:00:00Z'}"

	for fields, want := range map[string]source.Object{
		"events: [pre-install]" + ran: {Method: source.Untouched, Run: source.HookRun{Ran: true}},
		"events: [pre-install]":       {Method: source.Untouched, MayBeAbsent: true, Run: source.HookRun{Unsettled: true}},
		"events: [pre-upgrade]" + ran: {Method: source.Rerun, Run: source.HookRun{Ran: true}},
		"events: [pre-delete]":        {Method: source.Untouched, MayBeAbsent: true, Run: source.HookRun{Unsettled: true, Transient: true}},

		"events: [pre-upgrade], delete_policies: [hook-succeeded]" + ran: {
			Method: source.Create, MayBeAbsent: true, Run: source.HookRun{Ran: true, Transient: true},
		},

		// A rollback copies the record of a run from before it.
		"events: [pre-install], last_run: {phase: Succeeded, started_at: '2019-01-01T00:00:00Z'}": {
			Method: source.Untouched, MayBeAbsent: true, Run: source.HookRun{Unsettled: true},
		},
	} {
		w := testworld.New(t)
		w.Record(1, "deployed", rendered(w, "ConfigMap/c")+", info: {last_deployed: '2020-01-01T00:00:00Z'}, hooks: [{manifest: "+
			w.Quoted("Job/hook", "")+", "+fields+"}]")

		d, err := declared(w)
		if got := d.Objects[1]; err != nil || got.Method != want.Method || got.MayBeAbsent != want.MayBeAbsent || got.Run != want.Run {
			t.Errorf("%s: got %+v, %v", fields, got, err)
		}
	}
}

func TestAHookIsNeverPatchedOrForced(t *testing.T) {
	const ofController = "metadata: {labels: {" + ControllerNameLabel + ": shop}}"

	for _, c := range []struct {
		applyMethod, fields    string
		wantManifest, wantHook source.Method
	}{
		{"csa", "", source.BuiltinPatch, source.Create},
		{"ssa", "", source.Apply, source.Apply},
		{"ssa", ofController, source.ForceApply, source.Apply},
	} {
		w := testworld.New(t)
		hook := "{events: [pre-upgrade], delete_policies: [hook-failed], manifest: " + w.Quoted("ConfigMap/hook", c.fields) + "}"
		w.Record(1, "deployed", "apply_method: "+c.applyMethod+", manifest: "+w.Quoted("ConfigMap/c", c.fields)+", hooks: ["+hook+"]")

		d, err := declared(w)
		if err != nil {
			t.Fatal(err)
		}

		if d.Objects[0].Method != c.wantManifest || d.Objects[1].Method != c.wantHook {
			t.Errorf("%+v: got %v for the manifest, and %v for the hook", c, d.Objects[0].Method, d.Objects[1].Method)
		}
	}
}

func TestAHookOfTheReleasesOwnKindIsAHazard(t *testing.T) {
	w := testworld.New(t)
	definition := w.Quoted("CustomResourceDefinition/widgets.example.com", "spec: {group: example.com, names: {kind: Widget}}")
	w.Record(1, "deployed", "manifest: "+definition+", hooks: [{events: [pre-install], manifest: "+w.Quoted("Widget/w", "")+"}]")

	d, _ := declared(w)
	w.Expect([]string{"hook-hazard Widget/w"}, testworld.Briefs(d.Remarks))
}

func TestTheUsersValuesGoOverTheCharts(t *testing.T) {
	w := testworld.New(t)
	w.Record(1, "deployed",
		rendered(w, "ConfigMap/c")+`, chart: {values: {persistence: {a: {size: 1Gi, claimName: a}, b: {size: 1Gi}, c: text}}},
		config: {persistence: {a: {size: 2Gi}, b: null, c: {size: 3Gi}}}`)

	d, _ := declared(w)
	w.Expect([]string{"map[a:map[claimName:a size:2Gi] b:<nil> c:map[size:3Gi]]"}, []string{fmt.Sprint(d.Persistence)})
}

func TestWhatStampsProve(t *testing.T) {
	keep := strings.Replace(testworld.HelmStamps, "annotations: {", "annotations: {helm.sh/resource-policy: keep, ", 1)

	for _, c := range []struct {
		name, manager, object, fields string
		installed, audited            bool
		want                          source.TrackingState
		revision                      string
	}{
		{"another release's own", "helm", "ConfigMap/any", testworld.HelmStamps, true, false, source.Member, ""},
		{"a copy of that", "kubectl-create", "ConfigMap/copy", testworld.HelmStamps, true, false, source.Untracked, ""},
		{"a replacement of what it renders", "kubectl-create", "ConfigMap/rendered", testworld.HelmStamps, true, false, source.Member, ""},
		{"one of a release that is gone", "helm", "ConfigMap/any", testworld.HelmStamps, false, false, source.Former, ""},
		{"one that the audited release dropped", "helm", "ConfigMap/any", testworld.HelmStamps, true, true, source.Former, ""},
		{"one that its failed revision left", "helm", "ConfigMap/residue", keep, true, true, source.Former, "1"},
		{"one that it was told to keep", "helm", "ConfigMap/any", keep, true, true, source.Kept, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := testworld.New(t)
			reach := source.Reach{Swept: lookup.Swept{object.NewRef(object.Secret, "", ""): true}}

			if c.installed {
				w.Record(1, "failed", rendered(w, "ConfigMap/residue"))
				w.Record(2, "deployed", rendered(w, "ConfigMap/rendered"))
			}

			for _, o := range w.All() {
				reach.Records = append(reach.Records, o.Meta)
			}

			if c.audited {
				reach.Audited = map[source.ReleaseID]source.Audited{shop: {Measured: true}}
			}

			w.Write(c.manager, c.object, c.fields)

			var tracking source.Tracking
			w.Ask(func(look *lookup.Lookup) {
				tracking = deployer.Index(look, reach).Tracking(look, w.Get(c.object).Meta)
			})

			if tracking.State != c.want || tracking.Revision != c.revision {
				t.Errorf("got %+v", tracking)
			}
		})
	}
}

func TestHelmIsDeadOnlyWhereItsRecordWouldHaveBeenSeen(t *testing.T) {
	for _, c := range []struct {
		name, manager string
		stage         func(*world)
		want          source.Status
	}{
		{"with a record", "helm", func(w *world) { w.Record(1, "deployed", "") }, source.Living},
		{"with none", "helm", func(*world) {}, source.Dead},
		{"with only its history", "helm", func(w *world) { w.Record(1, "uninstalled", "") }, source.Dead},
		{"when records may not be read", "helm", func(w *world) { w.Denied = []object.Kind{object.Secret} }, source.Living},
		{"for a controller that may keep it elsewhere", controllerManager, func(*world) {}, source.Suspected},
	} {
		w := testworld.New(t)
		w.Write(c.manager, "ConfigMap/c", testworld.HelmStamps)
		c.stage(w)

		var hint source.LivenessHint

		m := w.Get("ConfigMap/c").Meta
		w.Ask(func(look *lookup.Lookup) {
			hint = deployer.Index(look, source.Reach{Thorough: true}).LivenessHint(m, m.Entries[0])
		})

		if hint.Alone.Status != c.want {
			t.Errorf("%s: got %s", c.name, hint.Alone.Status)
		}
	}
}

func TestAHookAtClusterScopeIsFoundAmongAllReleasesInOneBatch(t *testing.T) {
	const releases = 100

	w := testworld.New(t)
	w.Write("helm", "ClusterRole/hook", "metadata: {annotations: {helm.sh/hook: pre-install}}")

	for i := range releases {
		hook := fmt.Sprint("ClusterRole/of-", i)
		if i == releases-1 {
			hook = "ClusterRole/hook"
		}

		w.RecordOf(fmt.Sprint("r", i), 1, "deployed", "hooks: [{"+rendered(w, hook)+"}]")
	}

	var found []source.Deliverer

	passes := 0

	w.Ask(func(look *lookup.Lookup) {
		passes++
		found, _ = deployer.ReleaseOf(look, w.Get("ClusterRole/hook").Meta, "")
	})

	// One pass asks for the list of records, one for their content, and the last pass decodes them.
	if len(found) != 1 || found[0].Target.Name != "r99" || passes != 3 {
		t.Errorf("got %v in %d passes", found, passes)
	}
}
