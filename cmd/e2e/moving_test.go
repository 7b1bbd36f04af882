package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// during gives a kubeconfig with which something happens in the middle of a run: once the first
// request that matches has been answered, and before its reply or that of any later request is passed on.
func (s *space) during(matches func(*http.Request) bool, happen func()) string {
	var world sync.RWMutex
	var happened atomic.Bool

	s.t.Cleanup(func() { equal(s.t, "it happened", true, happened.Load()) })

	return s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if matches(r) && !happened.Swap(true) {
			world.Lock()
			defer world.Unlock()

			defer happen()
		} else {
			world.RLock()
			defer world.RUnlock()
		}

		server.ServeHTTP(w, r)
	})
}

func sweepOf(resource string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/"+resource) && r.URL.RawQuery == "limit=500"
	}
}

func readOf(name string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.URL.Query().Get("fieldSelector") == "metadata.name="+name }
}

func TestAnUpgradeThatLandsDuringTheRun(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", generation("c", 1))
	s.patch("k9s", "ConfigMap/c", "data: {hotfix: must-not-print}")

	once := s.during(readOf("sh.helm.release.v1.shop.v1"), func() { s.deploy("helm4", generation("c", 2)) })
	equal(t, "revision", "2", s.auditAs(once).wantFindings("field-live-only ConfigMap/c data.hotfix").Targets[0].Revision)

	var round atomic.Int64
	round.Store(2)

	always := s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if readOf("c")(r) {
			s.deploy("helm4", generation("c", int(round.Add(1))))
		}

		server.ServeHTTP(w, r)
	})

	equal(t, "findings", nil, s.auditAs(always).wantRefusal(report.ReasonInProgress).Findings)
	equal(t, "upgrades, one for each audit", 4, round.Load())
}

func TestANeighbourThatComesOrGoesDuringTheRun(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", configMap("c", ""))
	s.create("kubectl-create", configMap("stray", ""))

	// One request at a time, so that the records and the objects are listed on either side of the deploy.
	for _, first := range []string{"secrets", "configmaps"} {
		install := func() {
			s.do("helm4", "install", "neighbour", s.chart(generation("other", 1)+yamlList(deployment("", ""))))
		}
		uninstall := func() { s.do("helm4", "uninstall", "neighbour") }

		for _, deploy := range []func(){install, uninstall} {
			s.auditAs(s.during(sweepOf(first), deploy), "--concurrency", "1").wantFindings("object-unmanaged ConfigMap/stray")
		}
	}
}

func TestAKustomizationThatMovesDuringTheRun(t *testing.T) {
	t.Parallel()

	p := ownPlane(t, testcluster.Options{})
	s := p.space(t, "shop")
	s.installGitOpsKinds()

	controller := newScriptedFlux(p.space(t, home), s)
	controller.deliver("apps", generation("c", 1))

	isTargets := func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/kustomizations") }
	audit := func(kubeconfig string) *outcome { return reportOf(t, "gitops", "-A", "--kubeconfig", kubeconfig) }

	audit(s.during(isTargets, func() { controller.deliver("apps", generation("c", 2)) })).wantFindings()
	audit(s.during(sweepOf("configmaps"), func() { controller.deliver("apps", generation("c", 3)) })).wantFindings()
	audit(s.during(isTargets, func() { controller.deliver("other", generation("o", 1)) })).wantFindings()
	audit(s.during(isTargets, func() { controller.remove("other") })).wantFindings()

	// Its objects are not what a controller that has gone left behind.
	arrives := s.during(isTargets, func() { controller.deliver("late", generation("l", 1)) })
	reportOf(t, "managers", "--kubeconfig", arrives).wantFindings()

	s.delete("ConfigMap/c-3")
	audit(s.listerKubeconfig).wantFindings("object-missing ConfigMap/c-3")
}

func TestADefinitionThatIsDeletedDuringTheRun(t *testing.T) {
	t.Parallel()

	s := ownPlane(t, testcluster.Options{}).space(t, "shop")
	s.deploy("helm3", configMap("c", ""))
	s.create("bootstrap", definition("example.org", "Gadget", "v1"))
	s.create("bootstrap", "{apiVersion: example.org/v1, kind: Gadget, metadata: {name: g}}")

	isDiscovery := func(r *http.Request) bool { return r.URL.Path == "/apis" }
	o := s.auditAs(s.during(isDiscovery, func() { s.do("kubectl", "delete", "crd", "gadgets.example.org") })).wantFindings()

	equal(t, "not served", true, slices.Contains(o.Coverage.Skipped, report.Skipped{Kind: "Gadget.example.org", Reason: report.SkipNotServed}))
	equal(t, "audited", false, slices.Contains(o.Coverage.Audited, "Gadget.example.org"))
}

func TestADefinitionThatComesDuringTheRun(t *testing.T) {
	t.Parallel()

	s := ownPlane(t, testcluster.Options{}).space(t, "shop")
	isDiscovery := func(r *http.Request) bool { return r.URL.Path == "/apis" }

	s.auditAs(s.during(isDiscovery, func() {
		s.create("bootstrap", definition("example.org", "Gadget", "v1"))
		s.do("kubectl", "wait", "--for=condition=Established", "crd", "--all")
		s.deploy("helm3", "{apiVersion: example.org/v1, kind: Gadget, metadata: {name: g}}")
	})).wantFindings()

	s.do("kubectl", "delete", "crd", "gadgets.example.org")
	s.audit().wantFindings("object-missing Gadget/g")
}

func TestACleanRunConfirmsNothing(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", generation("c", 1))

	kubeconfig, take := s.watch()
	repeated := func() (again []string) {
		seen := map[string]bool{}

		for _, r := range take() {
			if key := fmt.Sprint(r.URL, r.Header["Accept"]); seen[key] {
				again = append(again, r.URL.String())
			} else {
				seen[key] = true
			}
		}

		return again
	}

	s.auditAs(kubeconfig, "--kinds", "standard").wantFindings()
	equal(t, "requests made twice", nil, repeated())

	s.delete("ConfigMap/c-1")
	s.auditAs(kubeconfig, "--kinds", "standard").wantFindings("object-missing ConfigMap/c-1")
	equal(t, "requests made twice: for the records, and for the object", 2, len(repeated()))
}
