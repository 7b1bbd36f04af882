package e2e

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/report"
)

// hookPod is a hook that runs until a test ends it, since there is no kubelet.
func hookPod(event string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: hook, annotations: {helm.sh/hook: " + event + "}}, " +
		"spec: {containers: [{name: app, image: i}]}}"
}

var (
	newerApp = strings.Replace(webApp, "web:1", "web:2", 1)
	lax      = withReplicas("0", deployment("nodeSelector: {}, hostNetwork: false", ""))
)

// alsoAsRelease is one answer that holds for the HelmRelease, and for an audit of its release without gitops.
func alsoAsRelease(name string, a answer) []answer {
	plain := a
	plain.command = []string{"-n", name, "--release", "shop"}

	return []answer{a, plain}
}

func thenNothingStands(d *delivery) { d.deliver().gitops().wantFindings() }

func suspend(d *delivery, suspended bool) {
	d.home.patch("flux", d.target(), fmt.Sprintf("spec: {suspend: %v}", suspended))
}

// withDetection is an edit under drift detection. left and leftByUpgrade are what a reconcile and then an upgrade leave of it.
func withDetection(name, ignore, source, object, patch string, want answer, left, leftByUpgrade int) scenario {
	count := func(d *delivery) int {
		o := d.deliver().gitops()
		return len(o.Findings) + len(o.Notes)
	}

	return scenario{
		name: name, source: source, spec: "driftDetection: {mode: enabled, ignore: [" + ignore + "]}", kinds: ",widgets",
		reach:   func(d *delivery) { d.patch("kubectl-edit", object, patch) },
		answers: alsoAsRelease(name, want),
		afterwards: func(d *delivery) {
			equal(d.t, "what the reconcile leaves", left, count(d))
			d.publish(d.manifest)
			equal(d.t, "what the upgrade leaves", leftByUpgrade, count(d))
		},
	}
}

var helmReleaseScenarios = []scenario{
	{
		name: "healthy", source: yamlList(webApp, withSecret), spec: "driftDetection: {mode: enabled}",
		answers: append(alsoAsRelease("healthy", answer{}),
			answer{command: []string{"gitops", "-n", home, "healthy", "--expect-revision", "1"}},
			answer{command: []string{"gitops", "-n", home, "healthy", "--expect-revision", "2"}, refusal: report.ReasonWrongRevision},
			answer{command: []string{"gitops", "-n", home, "healthy", "--expect-revision", "0123456"}, refusal: report.ReasonWrongRevision},
			answer{
				command: []string{"trace", "-n", "healthy", "deployment/web"},
				says:    []string{"helm/healthy/shop", "helmrelease/gitops/healthy"},
			}),
		afterwards: func(d *delivery) {
			before := statusWrittenAt(d)
			time.Sleep(time.Second)

			equal(d.t, "a reconcile that changes nothing moves the time of the status", true, statusWrittenAt(d.deliver()).After(before))

			c := d.command("gitops", "-n", home, d.ns)
			c.later = 120 * time.Hour
			equal(d.t, "120 intervals on", []string{"delivery-blocked HelmRelease/healthy high stale"}, outlines(c.report(d.t).Findings))
		},
	},
	{
		name: "rolled-back", source: yamlList(webApp, settings), afterwards: thenNothingStands,
		reach: func(d *delivery) {
			d.publish(yamlList(newerApp, secret("s")))
			d.deliver().do("helm3", "rollback", "shop", "1")
		},
		answers: alsoAsRelease("rolled-back", answer{
			findings: []string{
				"owner-conflict HelmRelease/rolled-back high reverted at-reconcile",
				"field-changed Deployment/web containers[name=app].image high reverted at-reconcile",
				"object-missing Secret/s high reverted at-reconcile", "object-unmanaged ConfigMap/c high reverted at-reconcile",
			},
			says: []string{"Flux undoes that revision at its next reconcile", "reverted by the next reconcile"},
		}),
	},
	{
		name: "upgraded-by-hand", source: webApp,
		reach: func(d *delivery) {
			suspend(d, true)
			d.deploy("helm4", strings.Replace(newerApp, "env: [", "env: [{name: B, value: must-not-print}, ", 1))
			d.patch("k9s", "Deployment/web", "spec: {minReadySeconds: 3}")
		},
		answers: []answer{{
			findings: []string{
				"owner-conflict HelmRelease/upgraded-by-hand high reverted at-reconcile", "delivery-blocked HelmRelease/upgraded-by-hand high stale",
				"field-changed Deployment/web containers[name=app].image high reverted at-reconcile",
				"field-live-only " + env + "[name=B] high reverted at-reconcile", "field-live-only Deployment/web spec.minReadySeconds survives",
			},
			says: []string{"as soon as the HelmRelease is resumed"},
		}},
		afterwards: func(d *delivery) {
			plan := filepath.Join(d.t.TempDir(), "undo.sh")
			d.audit("--plan", plan).find("field-live-only " + env + "[name=B]")
			equal(d.t, "steps of the undo script", nil, activeStep.FindAllString(readFile(d.t, plan), -1))

			suspend(d, false)
			d.deliver().gitops().wantFindings("field-live-only Deployment/web spec.minReadySeconds")
		},
	},
	{
		name: "reinstalled", source: settings, afterwards: thenNothingStands,
		reach: func(d *delivery) {
			d.do("helm3", "uninstall", "shop")
			d.deploy("helm3", withSecret)
		},
		answers: alsoAsRelease("reinstalled", answer{
			findings: []string{"owner-conflict HelmRelease/reinstalled high reverted at-reconcile"},
			says:     []string{"not known what Flux will change or delete"},
		}),
	},
	{
		name: "rescued", source: webApp,
		reach: func(d *delivery) {
			failingWith(otherSelector)(d)
			d.do("helm3", "rollback", "shop", "1")
		},
		answers: []answer{{
			command:  []string{"-n", "rescued", "--release", "shop"},
			findings: []string{"owner-conflict HelmRelease/rescued high reverted at-reconcile"},
			says:     []string{"not known what Flux will change or delete"},
		}},
		afterwards: func(d *delivery) {
			failing(d)
			d.get("Secret/sh.helm.release.v1.shop.v4")
		},
	},
	{
		name: "retrying-tests", source: settings, spec: "test: {enable: true}, upgrade: {disableWait: true, remediation: {retries: -1}}",
		reach: func(d *delivery) {
			d.publish(yamlList(settings, hookPod("test")))
			d.await("Pod/hook")

			first := d.get("Pod/hook").GetUID()
			d.patch("kubelet", "Pod/hook", "status: {phase: Failed}", "status")

			d.until("the tests run again", func() bool {
				pod, err := d.Get(d.ref("Pod/hook"))
				return err == nil && pod.GetUID() != first
			})
		},
		answers: []answer{blockedAt("HelmRelease/retrying-tests high source", "a Helm test failed")},
		afterwards: func(d *delivery) {
			// The count of failures stays above zero.
			d.patch("kubelet", "Pod/hook", "status: {phase: Succeeded}", "status")
			d.deliver().gitops().wantFindings()
		},
	},
	{
		name: "failed-upgrade", source: webApp, reach: failingWith(otherSelector),
		answers: []answer{
			{
				findings: []string{
					"delivery-blocked HelmRelease/failed-upgrade spec.selector high rejected", "release-stuck Secret/sh.helm.release.v1.shop.v2 high",
				},
				says: []string{"in spec.values of HelmRelease/failed-upgrade"}, neverSays: []string{"helm rollback", "upgrade again"},
			},
			{
				command:  []string{"-n", "failed-upgrade", "--release", "shop"},
				findings: []string{"release-stuck Secret/sh.helm.release.v1.shop.v2 high"},
				says:     []string{"in spec.values of HelmRelease/failed-upgrade"}, neverSays: []string{"helm rollback", "upgrade again"},
			},
		},
	},
	{
		name: "adopted", source: settings, spec: "values: {level: must-not-print}",
		reach:   func(d *delivery) { d.patch("kubectl-edit", "ConfigMap/tuned", "data: {level: must-not-print-either}") },
		answers: alsoAsRelease("adopted", answer{findings: []string{"field-changed ConfigMap/tuned data.level reverted"}}),
	},
	{
		name: "values-from", source: settings, spec: "valuesFrom: [{kind: ConfigMap, name: by-hand}]", undelivered: true,
		reach: func(d *delivery) {
			d.home.create("kubectl-create", configMap("by-hand", "data: {values.yaml: 'level: must-not-print'}"))
			d.deliver().recorded = []string{"ConfigMap/by-hand"}
		},
		answers: []answer{{
			command: []string{"-n", home, "--unmanaged", "all", "--only", "object-unmanaged"}, about: "ConfigMap/by-hand",
			findings: []string{"object-unmanaged ConfigMap/by-hand survives"}, says: []string{"HelmRelease/values-from reads it"},
		}},
	},
	{
		name: "abandoned", source: settings,
		reach: func(d *delivery) {
			suspend(d, true)
			d.home.do("kubectl", "delete", d.target())

			// A dump shows that a kind is served by holding an object of it.
			d.newDelivery(d.t, d.engine, "survivor", "suspend: true", settings)
			d.recorded = []string{"HelmRelease/survivor"}
		},
		answers: []answer{
			{
				command: []string{"-n", "abandoned", "--release", "shop"}, findings: []string{"prune-hazard Release/shop"},
				says: []string{"left behind by HelmRelease/abandoned"},
			},
			{
				command: []string{"trace", "-n", "abandoned", "configmap/c"},
				says:    []string{"helm/abandoned/shop"}, neverSays: []string{"helmrelease/"},
			},
		},
	},
	{
		name: "stuck-uninstall", source: yamlList(settings, hookPod("pre-delete")), spec: "uninstall: {disableWait: true, timeout: 1s}",
		reach: func(d *delivery) {
			d.home.do("kubectl", "delete", d.target(), "--wait=false")
			d.until("the uninstall has failed", func() bool { return readiness(d) == "False" })
		},
		answers: []answer{{
			findings: []string{"delivery-blocked HelmRelease/stuck-uninstall high source"},
			about:    "HelmRelease/stuck-uninstall", anyNotes: true,
			says: []string{"the uninstall is stuck, because a pre-delete hook"}, neverSays: []string{"workloads"},
		}},
	},
	{
		name: "tagged", source: settings, answers: []answer{{}},
		reach: func(d *delivery) {
			d.engine.(*realHelm).offerChart(d, d.ns, d.manifest, "v")
			d.deliver()
		},
	},
	{
		name: "from-git", source: settings, spec: "chart: {spec: {chart: ./shop, sourceRef: {kind: GitRepository, name: from-git}}}",
		undelivered: true,
		reach: func(d *delivery) {
			const generated = "gitops-from-git"

			d.home.await("HelmChart/" + generated)
			d.home.gitRepository("from-git", "True", "Succeeded")
			d.engine.(*realHelm).offerChart(d, generated, d.manifest, "")
			d.home.setStatus("HelmChart/"+generated, "observedSourceArtifactRevision: '"+commit+"'")
			d.deliver().recorded = []string{"GitRepository/from-git", "HelmChart/" + generated}
		},
		answers: []answer{
			{command: []string{"gitops", "-n", home, "from-git", "--expect-revision", "0123456"}},
			{
				command:  []string{"gitops", "-n", home, "from-git", "--expect-revision", "fedcba9"},
				findings: []string{"delivery-blocked HelmRelease/from-git high stale"},
			},
			{command: []string{"-n", home, "--unmanaged", "all"}, about: "HelmChart/gitops-from-git", anyNotes: true},
		},
	},
	{
		name: "bad-values", source: settings, spec: "valuesFrom: [{kind: Secret, name: absent}]", undelivered: true,
		reach: func(d *delivery) {
			failing(d)

			// A dump shows that a release has no record only if it holds some Secret.
			d.create("bootstrap", secret("other"))
		},
		answers: []answer{blockedAt("HelmRelease/bad-values high source")},
	},
	{
		name: "uncorrected", source: secret("s"), spec: "driftDetection: {mode: enabled}", alone: true,
		reach: func(d *delivery) {
			d.patch("kubectl-edit", "Secret/s", "stringData: {key: other}")
			d.engine.reconcile(d)

			// The state lasts only until the next try.
			e := d.engine.(*realHelm)
			for e.controller.Stop(); !keepsCorrecting(d); e.controller.Stop() {
				e.start(d.space)
				d.engine.reconcile(d)
			}

			d.t.Cleanup(func() { e.start(d.space) })
		},
		answers: []answer{{
			findings: []string{"delivery-blocked HelmRelease/uncorrected high rejected", "field-changed Secret/s data.key reverted"},
			says:     []string{"keeps trying to correct drift"},
		}},
	},
	withDetection("selected-by-hand", "{paths: [''], target: {labelSelector: skip=me}}", settings,
		"ConfigMap/c", "{metadata: {labels: {skip: me}}, data: {a: other}}", answer{findings: []string{
			"field-changed ConfigMap/c data.a reverted at-reconcile", "field-live-only ConfigMap/c metadata.labels.skip survives",
		}}, 1, 1),
	withDetection("ignored-path", "{paths: [/data/a]}", settings, "ConfigMap/c", "data: {a: other}",
		answer{notes: []string{"exempted ConfigMap/c data.a reverted"}}, 1, 0),
	withDetection("empty-map", "", lax, "Deployment/web", inPod("nodeSelector: {pool: must-not-print}"),
		answer{findings: []string{"field-live-only Deployment/web nodeSelector.pool survives"}}, 1, 1),
	withDetection("custom-resource", "", widget("{colour: must-not-print}"), "Widget/w", "spec: {colour: other}",
		answer{findings: []string{"field-changed Widget/w spec.colour reverted at-reconcile"}, anyNotes: true}, 0, 0),
	withDetection("declared-false", "", lax, "Deployment/web", inPod("hostNetwork: true"), answer{
		findings: []string{"field-changed Deployment/web hostNetwork high reverted"},
		says:     []string{"survives each reconcile; reverted by the next deploy"},
	}, 1, 0),
	withDetection("opted-out-by-hand", "", settings, "ConfigMap/c",
		"{metadata: {annotations: {helm.toolkit.fluxcd.io/driftDetection: disabled}}, data: {a: other}}", answer{findings: []string{
			"field-changed ConfigMap/c data.a reverted",
			`field-live-only ConfigMap/c metadata.annotations["helm.toolkit.fluxcd.io/driftDetection"] high survives`,
		}}, 2, 1),
}

func statusWrittenAt(d *delivery) (at time.Time) {
	for _, entry := range d.home.get(d.target()).GetManagedFields() {
		if entry.Subresource == "status" {
			at = entry.Time.Time
		}
	}

	return at
}

func TestAHelmReleaseThatNothingReconcilesIsStale(t *testing.T) {
	t.Parallel()

	// In a dump, the present is the time of the newest write.
	later := writeTemp(t, "later.yaml", `apiVersion: v1
kind: ConfigMap
metadata: {name: later, namespace: elsewhere, managedFields: [{manager: a, operation: Update, time: "2100-01-01T00:00:00Z"}]}`)

	c := call{args: []string{"gitops", "-n", home, "healthy", "--from", recording("HelmRelease", "healthy"), "--from", later}}
	c.later = time.Until(time.Date(2100, 1, 2, 0, 0, 0, 0, time.UTC))

	equal(t, "findings", []string{"delivery-blocked HelmRelease/healthy high stale"}, outlines(c.report(t).Findings))
}

func TestAnAuditOfAllTargetsFindsAnAbandonedRelease(t *testing.T) {
	t.Parallel()

	o := reportOf(t, "gitops", "-A", "--from", recording("HelmRelease", "abandoned"))
	contains(t, o.find("prune-hazard ConfigMap/c").Advice, "left behind by HelmRelease/abandoned")
}

func TestAHelmReleaseThatCannotBeReadIsNotTakenForGone(t *testing.T) {
	t.Parallel()

	var lines []string

	for line := range strings.Lines(readFile(t, recording("HelmRelease", "rolled-back"))) {
		if !strings.Contains(line, `"kind":"HelmRelease"`) {
			lines = append(lines, line)
		}
	}

	o := reportOf(t, "-n", "rolled-back", "--release", "shop", "--from", writeTemp(t, "dump.json", strings.Join(lines, ""))).wantFindings()
	contains(t, o.find("not-compared Release/shop").Advice, "could not be read")
}

func TestKeepingAnEditUnderAHelmReleasePointsToGit(t *testing.T) {
	t.Parallel()

	script := filepath.Join(t.TempDir(), "keep.sh")
	o := reportOf(t, "-n", "adopted", "--release", "shop", "--adopt", script, "--from", recording("HelmRelease", "adopted"))

	contains(t, o.find("field-changed ConfigMap/tuned data.level").Advice, "`level` in Git, under spec.values of HelmRelease/adopted")
	contains(t, readFile(t, script), "managed_by 'gitops HelmRelease/adopted'")

	// The script must not say that all is kept while Flux is about to undo a revision.
	reportOf(t, "-n", "rolled-back", "--release", "shop", "--adopt", script, "--from", recording("HelmRelease", "rolled-back"))
	equal(t, "the revision is at risk", true, regexp.MustCompile(`(?m)^  at_risk .*will undo revision 3`).MatchString(readFile(t, script)))
}

// driftModes are the ways in which a HelmRelease can treat drift.
var driftModes = map[string]string{
	"off": "",
	"on":  "driftDetection: {mode: enabled}",
	"on with ignore rules": `driftDetection: {mode: enabled, ignore: [{paths: [/data/a, /spec/colour, /rules]},
		{paths: [/spec/replicas, /spec/template/spec/containers/0/image, /spec/template/spec/nodeSelector], target: {kind: Deployment}}]}`,
	"force": "upgrade: {disableWait: true, force: true}",
}

// testBothForecasts makes each edit, and compares its forecasts with the next reconcile and with the next upgrade.
func testBothForecasts(t *testing.T, p *plane, e engine, spec string) {
	for _, edit := range upgradeEdits {
		t.Run(edit.name, func(t *testing.T) {
			t.Parallel()

			d := p.newDelivery(t, e, nextName(), spec, upgradeObjects[edit.object]).deliver()
			audit := func() []report.Finding { return editsIn(d.gitops("--kinds", "standard", "--unmanaged", "used")) }

			d.makeEdit(edit.manager, edit.object, edit.patch)

			forecast := audit()
			equal(t, "the edit is named", true, len(forecast) > 0)

			e.reconcile(d)
			after := audit()
			checkReconcile(t, forecast, after)

			if len(after) == 0 {
				d.makeEdit(edit.manager, edit.object, edit.patch)
			}

			d.publish(d.manifest)
			d.until("it has upgraded", func() bool { return len(d.field("status", "history").([]any)) > 1 })
			e.reconcile(d)

			fails := func(f report.Finding) bool { return f.OnUpgrade == report.Conflicts }
			newest := d.field("status", "history").([]any)[0].(map[string]any)

			equal(t, "the revision", any(int64(2)), newest["version"])
			equal(t, "a failure is forecast", newest["status"] == "failed", slices.ContainsFunc(forecast, fails))

			after = audit()
			for _, f := range forecast {
				if f.OnUpgrade == "" || stands(f, after) == (f.OnUpgrade == report.Reverted) {
					t.Errorf("%s was forecast, and the upgrade left %v", outline(f), outlines(after))
				}
			}
		})
	}
}

// editsIn gives the findings about fields and missing objects, with those that a rule exempts.
func editsIn(o *outcome) []report.Finding {
	equal(o.t, "refusals", nil, o.Refusals)

	return slices.DeleteFunc(slices.Concat(o.Findings, o.Notes), func(f report.Finding) bool {
		return !f.Type.Info().OfField && f.Type != report.ObjectMissing && f.Type != report.Exempted
	})
}

func stands(f report.Finding, later []report.Finding) bool {
	return slices.ContainsFunc(later, func(other report.Finding) bool { return overlap(f, other) || brief(f) == brief(other) })
}

func checkReconcile(t *testing.T, forecast, after []report.Finding) {
	t.Helper()

	for _, f := range forecast {
		if f.OnReconcile == "" || stands(f, after) == (f.OnReconcile == report.RevertedByReconcile) {
			t.Errorf("%s was forecast as %q, and the reconcile left %v", brief(f), f.OnReconcile, outlines(after))
		}
	}
}

// testFailures polls through each sort of failure, and through its retries.
func testFailures(t *testing.T, p *plane, e engine) {
	const (
		tests   = "test: {enable: true, timeout: 1s}, "
		forever = "{disableWait: true, timeout: 1s, remediation: {retries: -1}}"
		anew    = "{disableWait: true, strategy: {name: RetryOnFailure, retryInterval: 1s}}"
	)

	failingTest := yamlList(settings, hookPod("test"))

	for name, c := range map[string]struct{ spec, first, then string }{
		"a test after an upgrade":             {tests + "upgrade: " + forever, settings, failingTest},
		"a test after an install":             {tests + "install: " + forever, "", failingTest},
		"a test, retried with no remediation": {tests + "install: " + anew + ", upgrade: " + anew, settings, failingTest},
		"a test, with no retry":               {tests + "maxHistory: 5", settings, failingTest},
		"an upgrade that is rolled back":      {"upgrade: " + forever, webApp, otherSelector},
		"an upgrade that is tried again":      {"upgrade: " + anew, webApp, otherSelector},
		"an upgrade that runs out of retries": {"upgrade: {disableWait: true, remediation: {retries: 2}}", webApp, otherSelector},
		"an upgrade that ends in an uninstall": {
			"upgrade: {disableWait: true, remediation: {retries: -1, strategy: uninstall}}, install: " + forever,
			settings, yamlList(settings, hookPod("'post-install,post-upgrade'")),
		},
		"a hook that hangs":            {"upgrade: " + forever, settings, yamlList(settings, hookPod("pre-upgrade"))},
		"an install that is refused":   {"install: " + forever, "", configMap("Not_A_Name", "")},
		"a chart that does not render": {"upgrade: " + forever, settings, "a: ["},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			d := p.newDelivery(t, e, nextName(), "timeout: 1s, "+c.spec, cmp.Or(c.first, c.then))
			if c.first != "" {
				d.deliver().publish(c.then)
			}

			d.until("it has failed", func() bool { return readiness(d) == "False" || d.field("status", "failures") != nil })
			neverClean(d, 12*time.Second)
		})
	}
}

func TestEngineHelmController(t *testing.T) {
	p, e := startHelmController(t)

	t.Run("scenarios", func(t *testing.T) { runScenarios(t, p, e, helmReleaseScenarios) })
	t.Run("failures", func(t *testing.T) { testFailures(t, p, e) })
	t.Run("healthy deploy", func(t *testing.T) { testHealthyDeploy(t, p, e, driftModes["on"]) })

	for mode, spec := range driftModes {
		t.Run("drift detection "+mode, func(t *testing.T) { testBothForecasts(t, p, e, spec) })
	}
}
