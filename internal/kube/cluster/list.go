package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

const (
	// A page is held in memory at once, so a page of whole objects has fewer items.
	metadataPerPage, objectsPerPage = 500, 200

	maxRestarts = 2

	asObjects  = "application/json"
	asMetadata = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," +
		"application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// errNotAList keeps a 200 from some proxy from being read as a list with no items.
var errNotAList = errors.New("the reply is not a list")

// page is one page of a list. Its items have not been decoded yet.
type page[T any] struct {
	// next is the token of the next page. It is empty on the last page.
	next string
	// each decodes the items, and hands them on one at a time.
	each func(visit func(T)) error
}

// listFormat is one way to list objects: whole, or as metadata.
type listFormat[T any] struct {
	accept string
	open   func(r discovery.Resource, data []byte, contentType string) (page[T], error)
	ref    func(T) object.Ref
}

var (
	metadataFormat = listFormat[*object.Meta]{asMetadata, metadataPage, func(m *object.Meta) object.Ref { return m.Ref }}
	objectFormat   = listFormat[*object.Object]{asObjects, objectPage, func(o *object.Object) object.Ref { return o.Ref }}
)

// Metadata lists objects as metadata, paged and in parallel.
func (a *API) Metadata(ctx context.Context, requests []ListRequest, visit func(index int, m *object.Meta)) []error {
	return listAll(ctx, a, requests, metadataFormat, visit)
}

// Objects lists whole objects, paged and in parallel.
func (a *API) Objects(ctx context.Context, requests []ListRequest, visit func(index int, o *object.Object)) []error {
	return listAll(ctx, a, requests, objectFormat, visit)
}

func listAll[T any](ctx context.Context, a *API, requests []ListRequest, format listFormat[T], visit func(int, T)) []error {
	errs := make([]error, len(requests))

	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(cap(a.transport.slots))

	for i, req := range requests {
		// A list that expires starts again from the beginning. It must not give the same object twice.
		given := map[[2]string]bool{}

		give := func(item T) {
			mu.Lock()
			defer mu.Unlock()

			ref := format.ref(item)
			if key := [2]string{ref.Namespace, ref.Name}; !given[key] && (req.Name == "" || req.Name == ref.Name) {
				given[key] = true
				visit(i, item)
			}
		}

		group.Go(func() error {
			errs[i] = list(ctx, a, req, format, give)
			return nil
		})
	}

	_ = group.Wait()

	return errs
}

// list makes one list. It decodes each page while the server prepares the next, since both take about as long.
func list[T any](ctx context.Context, a *API, req ListRequest, format listFormat[T], visit func(T)) error {
	var decoding errgroup.Group

	decode := func(p page[T]) error {
		if err := p.each(visit); err != nil {
			return a.listError(ctx, req, err)
		}

		return nil
	}

	err := refusal.Guard(func() error {
		return a.pages(ctx, req, format.accept, func(data []byte, contentType string) (string, error) {
			p, err := format.open(req.Resource, data, contentType)
			if err = cmp.Or(decoding.Wait(), err); err == nil {
				decoding.Go(func() error { return refusal.Guard(func() error { return decode(p) }) })
			}

			return p.next, err
		})
	})

	return cmp.Or(decoding.Wait(), err)
}

// pages hands each page of a list to read. read gives the token of the next page.
func (a *API) pages(
	ctx context.Context, req ListRequest, accept string, read func(data []byte, contentType string) (next string, err error),
) error {
	path := groupPath(req.GroupVersionKind)
	if !req.Namespaced {
		req.Namespace = ""
	} else if req.Namespace != "" {
		path = append(path, "namespaces", url.PathEscape(req.Namespace))
	}

	query := url.Values{"limit": {strconv.Itoa(metadataPerPage)}}
	if accept == asObjects {
		query.Set("limit", strconv.Itoa(objectsPerPage))
	}

	if req.Name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", req.Name).String())
	}

	if req.Labels != "" {
		query.Set("labelSelector", req.Labels)
	}

	for restarts := 0; ; {
		data, contentType, err := a.get(ctx, accept, query, append(path, req.Plural)...)

		mayHaveVanished := statusOf(err) == http.StatusNotFound && !schema.IsBuiltinGroup(req.Group)
		if mayHaveVanished && a.hasVanished(ctx, req.GroupKind()) {
			return nil
		}

		if (mayHaveVanished || statusOf(err) == http.StatusGone) && restarts < maxRestarts {
			restarts++
			query.Del("continue")

			continue
		}

		next := ""
		if err == nil {
			next, err = read(data, contentType)
		}

		if err != nil {
			return a.listError(ctx, req, err)
		}

		if next == "" {
			return nil
		}

		query.Set("continue", next)
	}
}

func (a *API) listError(ctx context.Context, req ListRequest, err error) error {
	e := a.explain(ctx, "list "+req.KindName(), err)
	if e.Reason == report.ReasonInterrupted || statusOf(err) == http.StatusUnauthorized || refusal.PluginFailed(err) {
		// This failure is the same for every kind, so the refusal names no kind and is reported once.
		return a.explain(ctx, "read the cluster", err)
	}

	if statusOf(err) == http.StatusForbidden {
		where := "a ClusterRole"
		if req.Namespace != "" {
			where = "a Role in " + req.Namespace
		}
		e.Rule = &report.Rule{Group: req.Group, Resource: req.Plural, Namespace: req.Namespace}
		e.Advice = fmt.Sprintf(`Cannot list %s. Add {apiGroups: [%q], resources: [%q], verbs: ["list"]} to %s. `+
			"Or leave the kind out with --exclude-kind. An audit also takes --kinds standard.",
			req.KindName(), req.Group, req.Plural, where)
	}

	return e.For(req.KindName())
}

func metadataPage(r discovery.Resource, data []byte, contentType string) (page[*object.Meta], error) {
	var list metav1.PartialObjectMetadataList

	var err error
	if strings.HasPrefix(contentType, runtime.ContentTypeProtobuf) {
		var envelope runtime.Unknown
		if err = envelope.Unmarshal(bytes.TrimPrefix(data, []byte("k8s\x00"))); err == nil && len(envelope.Raw) > 0 {
			err = list.Unmarshal(envelope.Raw)
			list.Kind = envelope.Kind
		}
	} else {
		err = json.Unmarshal(data, &list)
	}

	if err != nil || !strings.HasSuffix(list.Kind, "List") {
		return page[*object.Meta]{}, errNotAList
	}

	return page[*object.Meta]{list.Continue, func(visit func(*object.Meta)) error {
		for i := range list.Items {
			visit(object.NewMeta(r.GroupKind(), &list.Items[i].ObjectMeta))
		}

		return nil
	}}, nil
}

// objectPage decodes one object at a time, since a tree is ten times the size of its JSON.
func objectPage(r discovery.Resource, data []byte, _ string) (page[*object.Object], error) {
	items, next, err := splitItems(data)

	return page[*object.Object]{next, func(visit func(*object.Object)) error {
		for i, item := range items {
			o, err := object.Decode(r.GroupVersionKind, item)
			if err != nil {
				return err
			}

			items[i] = nil

			visit(o)
		}

		return nil
	}}, err
}

func splitItems(data []byte) (items []json.RawMessage, next string, _ error) {
	var list struct {
		Kind     string            `json:"kind"`
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if json.Unmarshal(data, &list) != nil || !strings.HasSuffix(list.Kind, "List") {
		return nil, "", errNotAList
	}

	return list.Items, list.Metadata.Continue, nil
}
