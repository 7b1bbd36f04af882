package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// churn deploys into one namespace without a pause, and edits nothing by hand.
type churn struct {
	*space
	flux kustomizer
}

// generation is a manifest that changes a value, and swaps one ConfigMap for another, with each round.
func generation(name string, round int) string {
	return yamlList(configMap(name, fmt.Sprintf("data: {round: '%d'}", round)),
		configMap(fmt.Sprint(name, "-", round), ""), secret(fmt.Sprint(name, "-", round)))
}

// upgradeShop deploys the release that stays. Its round is a value, so that a preview can keep to it.
func (c churn) upgradeShop(round int) {
	c.do("helm3", "upgrade", "--install", "shop", c.shopChart(), fmt.Sprint("--set=round=", round),
		"--disable-openapi-validation", "--history-max=3")
}

func (c churn) shopChart() string {
	return writeTree(c.t, map[string]string{
		"Chart.yaml":         "{apiVersion: v2, name: shop, version: 0.1.0}",
		"templates/all.yaml": strings.ReplaceAll(generation("c", 999), "999", "{{ .Values.round }}") + yamlList(deployment("", "")),
	})
}

func (c churn) release(helm, name, manifest string) {
	c.do(helm, "upgrade", "--install", name, c.chart(manifest), "--disable-openapi-validation", "--history-max=3")
}

// start lets things come, change and go until the context ends.
func (c churn) start(ctx context.Context) *sync.WaitGroup {
	var churning sync.WaitGroup

	// The pauses give a run time to finish, so that not every run is refused.
	every := func(rest time.Duration, steps ...func(round int)) {
		churning.Go(func() {
			for round := 1; ctx.Err() == nil; round++ {
				steps[(round-1)%len(steps)](round)

				select {
				case <-ctx.Done():
				case <-time.After(rest):
				}
			}
		})
	}

	for _, helm := range helms {
		deploy := func(round int) { c.release(helm, helm, generation(helm, round)) }
		every(2*time.Second, deploy, deploy, func(int) { c.do(helm, "uninstall", helm) })
	}

	gadgets := yamlList(definition("example.org", "Gadget", "v1"))
	every(2*time.Second,
		func(int) {
			c.release("helm3", "kinds", gadgets)
			c.do("kubectl", "wait", "--for=condition=Established", "crd/gadgets.example.org")
		},
		func(int) {
			c.release("helm3", "gadget", "{apiVersion: example.org/v1, kind: Gadget, metadata: {name: g}}")
		},
		func(int) { c.do("helm3", "uninstall", "gadget") },
		func(int) { c.do("helm3", "uninstall", "kinds", "--wait") })

	deliver := func(round int) { c.flux.deliver("passing", generation("passing", round)) }
	every(2*time.Second, deliver, deliver, func(int) { c.flux.remove("passing") })

	every(7*time.Second, c.upgradeShop)
	every(7*time.Second, func(round int) { c.flux.deliver("apps", generation("apps", round)) })

	return &churning
}

// audited is a command, and how it names the existing edits that it is concerned with.
type audited struct {
	args  []string
	edits []string
}

const (
	editOfRelease       = "field-live-only Deployment/web containers[name=app].env[name=HOTFIX]"
	editOfKustomization = "field-live-only ConfigMap/steady data.hotfix"
)

func (c churn) commands() []audited {
	steady := writeTemp(c.t, "steady.yaml", configMap("steady", ""))
	workload := deployment("", "")
	ofRelease := []string{editOfRelease}
	ofKustomization := []string{editOfKustomization}

	return []audited{
		{[]string{"-n", c.ns, "--release", "shop"}, ofRelease},
		{[]string{"-n", c.ns, "--release", "fixed", "--chart", c.chart(configMap("fixed", ""))}, nil},
		{[]string{"-n", c.ns}, ofRelease},
		{[]string{"-A"}, ofRelease},
		{[]string{"-A", "--gitops"}, []string{editOfRelease, editOfKustomization}},
		{[]string{"-n", c.ns, "-f", writeTemp(c.t, "web.yaml", workload)}, ofRelease},
		{[]string{"gitops", "-A"}, ofKustomization},
		{[]string{"gitops", "-n", home, "kustomization/apps"}, nil},
		{[]string{"gitops", "-n", home, "kustomization/steady", "-f", steady}, ofKustomization},
		{[]string{"managers", "--dead", "k9s"}, []string{
			"dead-manager-field Deployment/web containers[name=app].env[name=HOTFIX]", "dead-manager-field ConfigMap/steady data.hotfix",
		}},
		{[]string{"preview", "-n", c.ns, "shop", c.shopChart(), "--reuse-values"}, nil},
		{[]string{"prune", "-n", home, "kustomization/steady", "-f", steady}, nil},
		{[]string{"trace", "-n", c.ns, "configmap/apps"}, nil},
	}
}

// auditOften makes so many throttled runs, of each command in turn, and checks that they find the edits and nothing else.
func (c churn) auditOften(runs int, edited bool) {
	commands := c.commands()
	verdicts := make([]report.Verdict, runs)

	var group errgroup.Group
	group.SetLimit(6)

	for i := range runs {
		group.Go(func() error {
			command := commands[i%len(commands)]
			o := c.command(append(slices.Clone(command.args), "--qps", "20")...).report(c.t)
			what := strings.Join(command.args, " ")

			var want []string
			if verdicts[i] = o.Verdict; edited {
				want = command.edits
			}

			// A preview that meets a deploy is right to say that Helm would not start another.
			found := briefs(slices.DeleteFunc(o.Findings, func(f report.Finding) bool {
				return f.Type == report.UpgradeFails && f.Object.Kind == "Release" && strings.Contains(f.Advice, "pending")
			}))

			if o.Verdict == report.Refused {
				want = slices.DeleteFunc(slices.Clone(want), func(edit string) bool { return !slices.Contains(found, edit) })
			}

			equal(c.t, what, sortedCopy(want), found)
			equal(c.t, what+": refusals", nil,
				slices.DeleteFunc(o.Refusals, func(r report.Refusal) bool { return r.Reason == report.ReasonInProgress }))

			return nil
		})
	}

	_ = group.Wait()

	measured := len(slices.DeleteFunc(verdicts, func(v report.Verdict) bool { return v == report.Refused }))
	if c.t.Logf("%d of %d runs were not refused", measured, runs); measured < runs/4 {
		c.t.Error("that is too few to show anything")
	}
}

func (c churn) check() {
	c.upgradeShop(0)
	c.release("helm4", "fixed", configMap("fixed", ""))
	c.flux.deliver("apps", generation("apps", 0))
	c.flux.deliver("steady", configMap("steady", ""))

	ctx, stop := context.WithCancel(c.t.Context())

	defer c.start(ctx).Wait()
	defer stop()

	each := len(c.commands())
	c.auditOften(sample(each, 8*each), false)

	c.patch("k9s", "Deployment/web", inApp("env: [{name: HOTFIX, value: must-not-print}]"))
	c.patch("k9s", "ConfigMap/steady", "data: {hotfix: must-not-print}")
	c.auditOften(sample(each, 4*each), true)
}

func TestLongDeploysDuringARunAreNoDrift(t *testing.T) {
	t.Parallel()

	p := ownPlane(t, testcluster.Options{})
	s := p.space(t, "shop")
	s.installGitOpsKinds()

	churn{s, newScriptedFlux(p.space(t, home), s)}.check()
}

func TestEngineFluxDeploysDuringARunAreNoDrift(t *testing.T) {
	p, controller := startFlux(t)
	s := p.space(t, "shop")

	churn{s, drivenFlux{controller, &space{p, t, home}, s}}.check()
}
