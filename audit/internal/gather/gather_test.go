package gather

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/internal/config"
	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/render"
)

// shop was recorded from a real API server, with a release that Helm installed and kubectl edited.
const shop = "../../../fixtures/dumps/shop.json"

func auditDump(t *testing.T, req request.Request, dump string, more ...render.Deployer) *result.Result {
	req.ReleaseStorage = object.Secret
	req.Now = time.Now()

	a := NewAudit(req, more...)
	a.Reader = &cluster.Dump{Files: []string{dump}}

	defer a.Close()

	return a.Run(t.Context())
}

// lines gives the findings and refusals, each after its target.
func lines(r *result.Result) []string {
	var all []string

	for _, f := range r.Findings {
		all = append(all, f.Target+": "+testworld.Brief(f))
	}

	for _, refused := range r.Refusals {
		all = append(all, refused.Target+": refused "+string(refused.Reason))
	}

	return all
}

func manifestFile(t *testing.T, text string) source.Local {
	path := filepath.Join(t.TempDir(), "manifest.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}

	return source.Local{Files: []string{path}}
}

func TestCommandsOnTheRecordedRelease(t *testing.T) {
	// These are not in that dump.
	exclude := []string{"ClusterRole"}

	for _, c := range []struct {
		name    string
		request request.Request
		// about picks the lines to compare.
		about string
		want  []string
	}{
		{"one release", request.Request{Command: request.Release, Namespace: "shop", Name: "shop", Exclude: exclude}, "Secret/", []string{
			"helm/shop/shop: field-changed Secret/web data.password reverted",
			"helm/shop/shop: object-unmanaged Secret/stripe-hotfix survives",
			"helm/shop/shop: secret-unmanaged Secret/stripe-hotfix survives",
		}},
		{"every release", request.Request{Command: request.Release, Exclude: exclude, StandardKinds: true}, "ConfigMap/",
			[]string{"helm/shop/shop: field-live-only ConfigMap/web data.FEATURE_CHECKOUT survives"}},
		{"a kind that the dump lacks is not missing", request.Request{Command: request.Release, Namespace: "shop", Name: "shop"}, "refused",
			[]string{"helm/shop/shop: refused unreadable"}},
		{"another release", request.Request{Command: request.Release, Namespace: "shop", Name: "blog"}, "",
			[]string{"helm/shop/blog: refused no-release"}},
		{"another revision", request.Request{Command: request.Release, Namespace: "shop", Name: "shop", ExpectRevision: "2"}, "",
			[]string{"helm/shop/shop: refused wrong-revision"}},
		{"its chart", request.Request{Command: request.Manifests, Namespace: "shop", Name: "shop",
			Exclude: exclude, Local: source.Local{Chart: "../../../fixtures/charts/shop"}},
			"ConfigMap/", []string{"manifests/shop/shop: field-live-only ConfigMap/web data.FEATURE_CHECKOUT"}},
		{"a file", request.Request{Command: request.Manifests, Namespace: "shop", Name: "f",
			Local: manifestFile(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}")},
			"ConfigMap/", []string{"manifests/shop/f: object-missing ConfigMap/new"}},
		{"a file with no object",
			request.Request{Command: request.Manifests, Namespace: "shop", Name: "f", Local: manifestFile(t, "# nothing")}, "",
			[]string{"manifests/shop/f: refused empty-manifest"}},
		{"a dead manager", request.Request{Command: request.Managers, Settings: config.Config{DeadManagers: []string{"node-fetch"}}}, "",
			[]string{"cluster//cluster: dead-manager-field Deployment/web containers[name=debug] survives"}},
		{"no GitOps", request.Request{Command: request.GitOps}, "", []string{": refused no-target"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := slices.DeleteFunc(lines(auditDump(t, c.request, shop)), func(line string) bool { return !strings.Contains(line, c.about) })
			testworld.New(t).Expect(c.want, got)
		})
	}
}

func TestTraceFindsTheReleaseOfAnObjectAndOfAHook(t *testing.T) {
	for name, want := range map[string][]string{
		"deployment/web": {"helm/shop/shop"}, "configmap/on-install": {"helm/shop/shop"}, "secret/stripe-hotfix": nil,
	} {
		r := auditDump(t, request.Request{Command: request.Trace, Namespace: "shop", Name: name}, shop)
		testworld.New(t).Expect(want, r.Trace.DeliveredBy)
	}
}

func TestPruneTellsAMoveFromARemoval(t *testing.T) {
	w := testworld.New(t)
	w.Write("flux", "Kustomization/old", `spec: {prune: true,
		targetNamespace: shop}, status: {inventory: {entries: [{id: shop_stays__ConfigMap}, {id: shop_moves__Secret}]}}`)

	for _, name := range []string{"ConfigMap/stays", "Secret/moves"} {
		w.Apply("kustomize-controller", name,
			"metadata: {labels: {kustomize.toolkit.fluxcd.io/name: old, kustomize.toolkit.fluxcd.io/namespace: shop}}")
	}

	r := auditDump(t, request.Request{
		Command: request.Prune, Namespace: "shop", Name: "ks/old",
		Local: manifestFile(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: stays}}"),
		Moves: []request.Output{
			{Name: "ks/new", Local: manifestFile(t, "{apiVersion: v1, kind: Secret, metadata: {name: moves, namespace: shop}}")},
		},
	}, w.Dump())

	w.Expect([]string{"kustomization/shop/old: prune-hazard Secret/moves high"}, lines(r))

	if !strings.Contains(strings.Join(r.Steps, " "), "Kustomization/new") {
		t.Errorf("the steps do not name the new owner: %v", r.Steps)
	}
}

func TestMain(m *testing.M) {
	// An engine starts this program again to run templates.
	if slices.Contains(os.Args, render.WorkerCommand) {
		_ = render.ServeTemplates(os.Stdin, os.Stdout)
		return
	}

	os.Exit(m.Run())
}
