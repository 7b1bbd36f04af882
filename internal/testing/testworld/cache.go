package testworld

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// served lists the world's kinds by API version. One that starts with "." has no namespace.
var served = map[string]string{
	"v1":                              "ConfigMap Secret Service ServiceAccount Pod PersistentVolumeClaim Endpoints .Namespace",
	"apps/v1":                         "Deployment StatefulSet ReplicaSet",
	"batch/v1":                        "Job",
	"autoscaling/v2":                  "HorizontalPodAutoscaler",
	"rbac.authorization.k8s.io/v1":    "Role RoleBinding .ClusterRole .ClusterRoleBinding",
	"admissionregistration.k8s.io/v1": ".ValidatingWebhookConfiguration .MutatingWebhookConfiguration",
	"apiextensions.k8s.io/v1":         ".CustomResourceDefinition",
	"cert-manager.io/v1":              "Certificate",
	"kustomize.toolkit.fluxcd.io/v1":  "Kustomization",
	"helm.toolkit.fluxcd.io/v2":       "HelmRelease",
	"source.toolkit.fluxcd.io/v1":     "GitRepository HelmChart",
	"argoproj.io/v1alpha1":            "Application AppProject",
	"example.com/v1":                  "Widget Bundle",
}

var kinds = func() map[string]discovery.Resource {
	all := map[string]discovery.Resource{}

	for apiVersion, names := range served {
		for name := range strings.FieldsSeq(names) {
			kind, clusterScoped := strings.CutPrefix(name, ".")
			gvk := kschema.FromAPIVersionAndKind(apiVersion, kind)
			plural, _ := meta.UnsafeGuessKindToResource(gvk)
			all[kind] = discovery.Resource{GroupVersionKind: gvk, Plural: plural.Resource, Namespaced: !clusterScoped}
		}
	}

	return all
}()

// Cache is the world's cache before anything has been read.
func (w *World) Cache() lookup.Cache {
	cache := lookup.Cache{Catalog: &discovery.Catalog{}, Excluded: w.Excluded, Now: w.Now, Answers: map[lookup.Query]lookup.Answer{}}

	for _, r := range kinds {
		if !slices.Contains(w.Unserved, r.GroupKind()) {
			cache.Catalog.Add(r)
		}
	}

	cache.Catalog.Sort()

	return cache
}

// Fill adds the answer to each query. No kind has a schema.
func (w *World) Fill(cache lookup.Cache, queries []lookup.Query) {
	for _, query := range queries {
		cache.Answers[query] = w.answer(query)
	}
}

func (w *World) answer(query lookup.Query) lookup.Answer {
	objects, err := w.List(query.Ref, query.Labels)
	answer := lookup.Answer{Objects: objects, Refusal: refusal.From(err)}

	for _, o := range objects {
		answer.Metadata = append(answer.Metadata, o.Slim())
	}

	return answer
}

// List gives the objects of a kind that match a label selector. An empty namespace or name does not narrow the list.
func (w *World) List(which object.Ref, labelSelector string) ([]*object.Object, error) {
	if slices.Contains(w.Denied, which.GroupKind()) {
		denied := refusal.New(report.ReasonForbidden, "Cannot list %s.", which.GroupKind())
		denied.Rule = &report.Rule{Group: which.Group}

		return nil, denied
	}

	selector, err := labels.Parse(labelSelector)
	w.must(err)

	var found []*object.Object

	for _, ref := range slices.SortedFunc(maps.Keys(w.objects), object.CompareRefs) {
		wanted := object.NewRef(which.GroupKind(), cmp.Or(which.Namespace, ref.Namespace), cmp.Or(which.Name, ref.Name))
		if ref == wanted && selector.Matches(labels.Set(w.objects[ref].GetLabels())) {
			found = append(found, w.decode(ref))
		}
	}

	return found, nil
}

// Ask runs pure code on the world until it lacks nothing, and gives what its last pass could not read.
func (w *World) Ask(pass func(*lookup.Lookup)) lookup.Gaps {
	cache := w.Cache()

	gaps, err := lookup.Replay(w.t.Context(), func() (lookup.Gaps, lookup.Queries) {
		look := &lookup.Lookup{Cache: cache}
		pass(look)

		return look.Gaps, look.Unanswered
	}, func(queries lookup.Queries) { w.Fill(cache, queries) })
	w.must(err)

	return gaps
}

// Dump saves the world as kubectl get would, and gives the file's path.
func (w *World) Dump() string {
	items := []any{}
	for _, o := range w.All() {
		items = append(items, w.objects[o.Ref].Object)
	}

	path := filepath.Join(w.t.TempDir(), "dump.json")
	w.must(os.WriteFile(path, w.toJSON(object.Tree{"apiVersion": "v1", "kind": "List", "items": items}), 0o600))

	return path
}
