package cluster

import (
	"bytes"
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

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/report"
)

const (
	// A page is held whole, so one of whole objects has fewer.
	metadataPerPage, objectsPerPage = 500, 200

	maxRestarts = 2

	asObjects  = "application/json"
	asMetadata = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," +
		"application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// errNotAList keeps a 200 from some proxy from being read as a list with no items.
var errNotAList = errors.New("the reply is not a list")

// pager decodes one page, hands on each item, and gives the token of the next.
type pager[T any] func(r catalog.Resource, data []byte, contentType string, visit func(T)) (next string, err error)

// Metadata lists objects as metadata, paged and in parallel.
func (a *API) Metadata(ctx context.Context, queries []Query, visit func(query int, m *object.Meta)) []error {
	return listAll(ctx, a, queries, asMetadata, metadataPage, func(m *object.Meta) object.Ref { return m.Ref }, visit)
}

// Objects lists whole objects, paged and in parallel.
func (a *API) Objects(ctx context.Context, queries []Query, visit func(query int, o *object.Object)) []error {
	return listAll(ctx, a, queries, asObjects, objectPage, func(o *object.Object) object.Ref { return o.Ref }, visit)
}

func listAll[T any](ctx context.Context, a *API, queries []Query, accept string, decode pager[T], ref func(T) object.Ref, visit func(int, T)) []error {
	errs := make([]error, len(queries))

	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(cap(a.transport.slots))

	for i, q := range queries {
		// A list that expires starts again, and must not repeat what it has given.
		given := map[[2]string]bool{}

		give := func(item T) {
			mu.Lock()
			defer mu.Unlock()

			if key := [2]string{ref(item).Namespace, ref(item).Name}; !given[key] && (q.Name == "" || q.Name == key[1]) {
				given[key] = true
				visit(i, item)
			}
		}

		group.Go(func() error {
			errs[i] = refusal.Guard(func() error {
				return a.pages(ctx, q, accept, func(data []byte, contentType string) (string, error) {
					return decode(q.Resource, data, contentType, give)
				})
			})

			return nil
		})
	}

	_ = group.Wait()

	return errs
}

// pages hands each page of a list to read, which gives the token of the next.
func (a *API) pages(ctx context.Context, q Query, accept string, read func(data []byte, contentType string) (next string, err error)) error {
	path := groupPath(q.GroupVersionKind)
	if !q.Namespaced {
		q.Namespace = ""
	} else if q.Namespace != "" {
		path = append(path, "namespaces", url.PathEscape(q.Namespace))
	}

	query := url.Values{"limit": {strconv.Itoa(metadataPerPage)}}
	if accept == asObjects {
		query.Set("limit", strconv.Itoa(objectsPerPage))
	}

	if q.Name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", q.Name).String())
	}

	if q.Labels != "" {
		query.Set("labelSelector", q.Labels)
	}

	for restarts := 0; ; {
		data, contentType, err := a.get(ctx, accept, query, append(path, q.Plural)...)

		mayHaveVanished := statusOf(err) == http.StatusNotFound && !shape.IsBuiltinGroup(q.Group)
		if mayHaveVanished && a.hasVanished(ctx, q.GroupKind()) {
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
			return a.listError(ctx, q, err)
		}

		if next == "" {
			return nil
		}

		query.Set("continue", next)
	}
}

func (a *API) listError(ctx context.Context, q Query, err error) error {
	e := a.explain(ctx, "list "+q.KindName(), err)
	if e.Reason == report.ReasonInterrupted || statusOf(err) == http.StatusUnauthorized || refusal.PluginFailed(err) {
		// It is the same for every kind, so it is said once.
		return a.explain(ctx, "read the cluster", err)
	}

	if statusOf(err) == http.StatusForbidden {
		where := "a ClusterRole"
		if q.Namespace != "" {
			where = "a Role in " + q.Namespace
		}
		e.Rule = &report.Rule{Group: q.Group, Resource: q.Plural, Namespace: q.Namespace}
		e.Advice = fmt.Sprintf("Cannot list %s: add {apiGroups: [%q], resources: [%q], verbs: [\"list\"]} to %s, or narrow the audit with --kinds standard or --exclude-kind.",
			q.KindName(), q.Group, q.Plural, where)
	}

	return e.For(q.KindName())
}

func metadataPage(r catalog.Resource, data []byte, contentType string, visit func(*object.Meta)) (string, error) {
	var page metav1.PartialObjectMetadataList

	var err error
	if strings.HasPrefix(contentType, runtime.ContentTypeProtobuf) {
		var envelope runtime.Unknown
		if err = envelope.Unmarshal(bytes.TrimPrefix(data, []byte("k8s\x00"))); err == nil && len(envelope.Raw) > 0 {
			err = page.Unmarshal(envelope.Raw)
			page.Kind = envelope.Kind
		}
	} else {
		err = json.Unmarshal(data, &page)
	}

	if err != nil || !strings.HasSuffix(page.Kind, "List") {
		return "", errNotAList
	}

	for i := range page.Items {
		visit(object.NewMeta(r.GroupKind(), &page.Items[i].ObjectMeta))
	}

	return page.Continue, nil
}

// objectPage decodes one object at a time, since a tree is ten times the size of its JSON.
func objectPage(r catalog.Resource, data []byte, _ string, visit func(*object.Object)) (string, error) {
	return eachItem(data, func(item json.RawMessage) error {
		o, err := object.Decode(r.GroupVersionKind, item)
		if err == nil {
			visit(o)
		}

		return err
	})
}

func eachItem(data []byte, visit func(json.RawMessage) error) (next string, _ error) {
	var page struct {
		Kind     string            `json:"kind"`
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if json.Unmarshal(data, &page) != nil || !strings.HasSuffix(page.Kind, "List") {
		return "", errNotAList
	}

	for _, item := range page.Items {
		if err := visit(item); err != nil {
			return "", err
		}
	}

	return page.Metadata.Continue, nil
}
