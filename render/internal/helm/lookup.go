package helm

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
)

// lookup answers a template's lookup function by list. What has not been read yet is absent for
// now, so that one pass over the templates asks for as much as it can.
type lookup struct {
	// Helm calls only Namespace, Get and List.
	dynamic.NamespaceableResourceInterface

	q         *evidence.Inquiry
	kind      schema.GroupVersionKind
	namespace string
}

var errNotServed = errors.New("the cluster does not serve that kind")

// GetClientFor narrows it to a kind.
func (l lookup) GetClientFor(apiVersion, kind string) (_ dynamic.NamespaceableResourceInterface, namespaced bool, _ error) {
	l.kind = schema.FromAPIVersionAndKind(apiVersion, kind)

	resource, _ := l.q.Catalog.Find(l.kind.GroupKind())
	if !l.q.Catalog.Dump && !slices.Contains(resource.Versions, l.kind.Version) {
		return nil, false, errNotServed
	}

	return l, resource.Namespaced, nil
}

// Namespace narrows it to a namespace.
func (l lookup) Namespace(name string) dynamic.ResourceInterface {
	l.namespace = name
	return l
}

func (l lookup) find(name string) []unstructured.Unstructured {
	found, err := l.q.ListIn(object.NewRef(l.kind.GroupKind(), l.namespace, name), l.kind.Version)
	l.q.DoWithout(err)

	items := make([]unstructured.Unstructured, len(found))
	for i, o := range found {
		// A copy, since a template can change what it is given.
		items[i].Object = runtime.DeepCopyJSON(o.Tree)
		items[i].SetGroupVersionKind(l.kind)
	}

	return items
}

// Get finds one object.
func (l lookup) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	if items := l.find(name); len(items) > 0 && items[0].GetNamespace() == l.namespace {
		return &items[0], nil
	}

	return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
}

// List finds all.
func (l lookup) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list := &unstructured.UnstructuredList{Items: l.find("")}
	list.SetGroupVersionKind(l.kind.GroupVersion().WithKind(l.kind.Kind + "List"))

	return list, nil
}
