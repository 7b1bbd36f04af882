// Package cluster reads a cluster, from its API server or from dumps. It only ever lists:
// RBAC's get on * would also grant pods/exec, and an object is missing only after a list succeeded.
package cluster

import (
	"context"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

// ListRequest asks for objects of one resource. Empty fields do not narrow it.
type ListRequest struct {
	discovery.Resource
	Namespace, Name string
	// Labels is a label selector.
	Labels string
	// Among is a label selector that the named object is expected to match. It only helps a reader to fetch many
	// objects at once.
	Among string
}

// Reader reads a cluster. It gives one error for each request: a refusal, or nil if the request succeeded. It never
// calls visit from two goroutines at once, and never twice for one object of one request.
type Reader interface {
	Discover(ctx context.Context) (*discovery.Catalog, error)
	Metadata(ctx context.Context, requests []ListRequest, visit func(index int, m *object.Meta)) []error
	Objects(ctx context.Context, requests []ListRequest, visit func(index int, o *object.Object)) []error
	// Version is the server's version, which is empty where it is not known.
	Version(ctx context.Context) (version.Info, error)
	// Schema is the cluster's own schema of a kind, or nil if it has none.
	Schema(ctx context.Context, gvk kschema.GroupVersionKind) (*schema.Node, error)
}

// crdSchema reads a kind's schema from its definition.
func crdSchema(ctx context.Context, r Reader, kinds *discovery.Catalog, gvk kschema.GroupVersionKind, name string) (*schema.Node, error) {
	crds, served := kinds.Find(object.CRD)
	if !served {
		return nil, nil
	}
	var node *schema.Node
	errs := r.Objects(ctx, []ListRequest{{Resource: crds, Name: name}}, func(_ int, crd *object.Object) {
		if object.String(crd.Tree, "spec", "group") == gvk.Group && object.String(crd.Tree, "spec", "names", "kind") == gvk.Kind {
			node = schema.FromCRD(crd.Tree, gvk.Version)
		}
	})

	return node, errs[0]
}
