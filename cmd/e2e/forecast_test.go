package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/report"
)

// unseenUnderFlux are the edits that leave no trace unless the manifests are given. docs/gitops.md states these limits.
var unseenUnderFlux = []string{
	"remove a variable", "remove the arguments", "remove a key and a label", "remove from a custom resource", "reorder init containers",
}

// testForecasts makes each edit of the Helm test, and compares each forecast with the next real reconcile.
func testForecasts(t *testing.T, p *plane, e engine, spec string, unseen []string) {
	for _, edit := range upgradeEdits {
		t.Run(edit.name, func(t *testing.T) {
			t.Parallel()

			d := p.newDelivery(t, e, nextName(), spec, upgradeObjects[edit.object]).deliver()
			audit := func(args ...string) []report.Finding {
				o := d.gitops(append(args, "--kinds", "standard")...)
				equal(t, "refusals", nil, o.Refusals)

				return o.Findings
			}

			d.makeEdit(edit.manager, edit.object, edit.patch)
			e.look(d)

			given := audit(d.withManifests()...)
			guessed := audit()
			equal(t, "named with the manifests", true, len(given) > 0)
			equal(t, "named without them", !slices.Contains(unseen, edit.name), len(guessed) > 0)

			succeeded := e.reconcile(d)
			after := audit(d.withManifests()...)

			fails := func(f report.Finding) bool { return f.OnUpgrade == report.Conflicts }
			equal(t, "a failure is forecast", !succeeded, slices.ContainsFunc(given, fails))

			if slices.ContainsFunc(given, func(f report.Finding) bool { return f.OnUpgrade == "" }) {
				t.Errorf("with the manifests, there is no forecast for one of %v", outlines(given))
			}

			for _, f := range slices.Concat(given, guessed) {
				stands := slices.ContainsFunc(after, func(later report.Finding) bool { return later.Type.Info().OfField && overlap(f, later) })
				if f.OnUpgrade != "" && stands == (f.OnUpgrade == report.Reverted) || fails(f) && succeeded {
					t.Errorf("%s was forecast; the reconcile succeeded: %v, and left %v", outline(f), succeeded, outlines(after))
				}
			}
		})
	}
}

func overlap(a, b report.Finding) bool {
	return a.Object.Name == b.Object.Name && b.Path != "" && (strings.HasPrefix(a.Path, b.Path) || strings.HasPrefix(b.Path, a.Path))
}

// checkPrune drops all but one object from the source, checks that what was forecast is what was deleted, and gives that.
func checkPrune(d *delivery) (deleted []string) {
	before := d.parse(d.manifest)
	d.manifest = settings

	var forecast []string
	o := d.command(append([]string{"prune", "-n", home, strings.ToLower(d.target())}, d.withManifests()...)...).report(d.t)

	for _, f := range o.Findings {
		forecast = append(forecast, f.Object.Kind+"/"+f.Object.Name)
	}

	d.push(settings)
	d.deliver()

	for _, o := range before {
		if live, err := d.Get(o); err != nil || live.GetDeletionTimestamp() != nil {
			deleted = append(deleted, o.GetKind()+"/"+o.GetName())
		}
	}

	slices.Sort(deleted)
	equal(d.t, "what prune forecast", deleted, sortedCopy(forecast))

	return deleted
}

// poll audits twice a second for a while, and counts the verdicts.
func poll(d *delivery, span time.Duration, check func(*outcome)) {
	verdicts := map[report.Verdict]int{}

	ticker := time.NewTicker(time.Second / 2)
	defer ticker.Stop()

	for end := time.Now().Add(span); time.Now().Before(end); <-ticker.C {
		o := d.gitops("--kinds", "standard")
		verdicts[o.Verdict]++

		check(o)
	}

	d.t.Logf("verdicts: %v", verdicts)
}

func neverClean(d *delivery, span time.Duration) {
	poll(d, span, func(o *outcome) {
		if o.Verdict == report.Clean {
			d.t.Errorf("clean, with the notes %v", outlines(o.Notes))
		}
	})
}

// testHealthyDeploy pushes commits that each change, add and remove an object.
func testHealthyDeploy(t *testing.T, p *plane, e engine, spec string) {
	commit := func(n string) string {
		return yamlList(strings.Replace(webApp, "web:1", "web:"+n, 1), configMap("generated-"+n, "data: {a: must-not-print}"))
	}

	d := p.newDelivery(t, e, nextName(), spec, commit("1")).deliver()

	for _, n := range []string{"2", "3", "4"} {
		d.publish(commit(n))

		if e.kind() == "Application" {
			askForRefresh(d)
		}

		poll(d, 4*time.Second, func(o *outcome) { equal(t, "findings", nil, outlines(o.Findings)) })
		d.await("ConfigMap/generated-" + n)
	}

	d.gitops().wantFindings()
}
