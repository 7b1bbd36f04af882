package gather

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/render"
)

// renderAll renders each target of an engine's recording from the fixture repository.
func renderAll(t *testing.T, engine string, check func(r *run, name string, rendered []source.Object)) {
	checkout := t.TempDir()
	testworld.Repository(t, "../../../fixtures/repository", checkout)

	a := NewAudit(request.Request{Command: request.GitOps, AllNamespaces: true, Checkouts: []source.Checkout{{Dir: checkout}}})
	defer a.Close()

	dump := &cluster.Dump{Files: []string{"../../../fixtures/engines/" + engine + "/repository.json"}}

	r, err := a.start(t.Context(), dump, newCollector("", a.Request.Now))
	if err != nil {
		t.Fatal(err)
	}

	targets := place(t.Context(), r, findTargets(t.Context(), r, selectionOf(r, source.GitOps)).targets).local
	if len(targets) < 3 {
		t.Fatalf("only %d targets", len(targets))
	}

	for _, target := range targets {
		if name := target.identity().Name; name != "jsonnet" {
			check(r, name, startTargetAudit(t.Context(), newIndexer(r, source.Reach{}), target).snapshot.Desired.Objects)
		}
	}
}

// sameObjects compares two renderings, but for the deployer's own marks and what differs each time.
func sameObjects(t *testing.T, name string, theirs []object.Tree, ours []source.Object) {
	t.Helper()

	normal := func(tree object.Tree) object.Tree {
		u := &unstructured.Unstructured{Object: object.Map(object.MapLeaves(tree, func(v any) any { return v }))}
		isMark := func(key, _ string) bool {
			return strings.HasPrefix(key, "kustomize.toolkit.fluxcd.io/") || strings.HasPrefix(key, "argocd.argoproj.io/")
		}

		labels := u.GetLabels()
		annotations := u.GetAnnotations()
		maps.DeleteFunc(labels, isMark)
		maps.DeleteFunc(annotations, isMark)

		u.Object["metadata"] = []any{u.GetName(), labels, annotations}

		return u.Object
	}

	want := map[string]object.Tree{}
	got := map[string]object.Tree{}
	for _, tree := range theirs {
		want[object.String(tree, "kind")+"/"+object.String(tree, "metadata", "name")] = normal(tree)
	}

	for _, o := range ours {
		got[o.String()] = normal(o.Tree)
	}

	if volatile := want["ConfigMap/volatile"]; volatile != nil {
		volatile["data"] = object.Tree{"random": object.Opaque{}, "year": object.Opaque{}}
	}

	if d := cmp.Diff(want, got, cmpopts.EquateEmpty()); d != "" || len(want) == 0 {
		t.Errorf("%s (-theirs +ours):\n%s", name, d)
	}
}

func TestRenderingEqualsFluxBuild(t *testing.T) {
	renderAll(t, "kustomization", func(_ *run, name string, rendered []source.Object) {
		built, err := render.Output(nil, nil, source.Local{Files: []string{"../../../fixtures/engines/kustomization/built-" + name + ".yaml"}})
		if err != nil {
			t.Fatal(err)
		}

		var theirs []object.Tree
		for _, o := range built.Objects {
			theirs = append(theirs, o.Tree)
		}

		sameObjects(t, name, theirs, rendered)
	})
}

// Argo CD keeps what it rendered in each object's last-applied annotation.
func TestRenderingEqualsArgoCDs(t *testing.T) {
	renderAll(t, "application", func(r *run, name string, rendered []source.Object) {
		var theirs []object.Tree

		for _, kind := range []object.Kind{object.ConfigMap, object.Deployment} {
			live, err := ask(t.Context(), r, "", r.fetcher.newCache(), func(look *lookup.Lookup) ([]*object.Object, error) {
				return look.List(object.NewRef(kind, name, ""))
			})
			if err != nil {
				t.Fatal(err)
			}

			for _, o := range live {
				if applied := o.Annotations[object.LastApplied]; applied != "" {
					theirs = append(theirs, testworld.New(t).Tree(applied))
				}
			}
		}

		sameObjects(t, name, theirs, rendered)
	})
}
