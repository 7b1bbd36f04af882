package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
)

// MinForBulkList is how many objects of a kind must be asked for by name before one list is cheaper.
const MinForBulkList = 4

// A bulk list also brings objects that nobody will ask for. These constants limit how many it brings.
const (
	maxBulkPerTarget = 20
	maxBulkBytes     = 48 << 20
)

// bulk answers requests for single objects from one list of their kind. It only saves requests. An object that the list
// could not give is still asked for by name.
type bulk struct {
	*API
	namespace string
	most      int
	bytes     atomic.Int64

	mu      sync.Mutex
	shelves map[shelfKey]*shelf
}

type shelfKey struct {
	kind  kschema.GroupVersionKind
	among string
}

// shelf holds the objects of one list, as JSON.
type shelf struct {
	asked   int
	fill    sync.Once
	objects map[[2]string]json.RawMessage
	// whole means that the list was complete, so an object that is not on the shelf does not exist.
	whole bool
}

// InBulk gives a reader for an audit of the given number of targets. Their objects are mostly in one namespace, or
// anywhere if the namespace is empty. The reader does not see changes to a kind after it has listed that kind.
func (a *API) InBulk(namespace string, targets int) Reader {
	return &bulk{API: a, namespace: namespace, most: targets * maxBulkPerTarget, shelves: map[shelfKey]*shelf{}}
}

// shelvesFor gives the shelf of each request, or nil for a request that is sent by itself.
func (b *bulk) shelvesFor(requests []ListRequest) []*shelf {
	b.mu.Lock()
	defer b.mu.Unlock()

	shelves := make([]*shelf, len(requests))

	for i, req := range requests {
		isOneObject := req.Name != "" && req.Labels == "" && req.Namespaced == (req.Namespace != "")
		if key := (shelfKey{req.GroupVersionKind, req.Among}); isOneObject && (b.namespace == "" || req.Namespace == b.namespace) {
			b.shelves[key] = cmp.Or(b.shelves[key], &shelf{})
			shelves[i] = b.shelves[key]
			shelves[i].asked++
		}
	}

	for i, s := range shelves {
		if s != nil && s.asked < MinForBulkList {
			shelves[i] = nil
		}
	}

	return shelves
}

// Objects lists whole objects.
func (b *bulk) Objects(ctx context.Context, requests []ListRequest, visit func(index int, o *object.Object)) []error {
	errs := make([]error, len(requests))

	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(cap(b.transport.slots))

	for i, s := range b.shelvesFor(requests) {
		give := func(_ int, o *object.Object) {
			mu.Lock()
			defer mu.Unlock()

			visit(i, o)
		}

		group.Go(func() error {
			errs[i] = refusal.Guard(func() error { return b.answer(ctx, requests[i], s, give) })
			return nil
		})
	}

	_ = group.Wait()

	return errs
}

func (b *bulk) answer(ctx context.Context, req ListRequest, s *shelf, give func(int, *object.Object)) error {
	if s != nil {
		s.fill.Do(func() { b.fill(ctx, req, s) })

		data, isThere := s.objects[[2]string{req.Namespace, req.Name}]
		if !isThere && s.whole {
			return nil
		}

		if o, err := object.Decode(req.GroupVersionKind, data); err == nil {
			give(0, o)
			return nil
		}
	}

	return b.API.Objects(ctx, []ListRequest{req}, give)[0]
}

func (b *bulk) fill(ctx context.Context, req ListRequest, s *shelf) {
	s.objects = map[[2]string]json.RawMessage{}
	whole := ListRequest{Resource: req.Resource, Namespace: b.namespace, Labels: req.Among}
	ended := false

	err := b.pages(ctx, whole, asObjects, func(data []byte, _ string) (string, error) {
		items, next, err := splitItems(data)

		for _, item := range items {
			var head struct {
				Metadata struct{ Namespace, Name string }
			}
			if err := json.Unmarshal(item, &head); err != nil {
				return "", err
			}

			s.objects[[2]string{head.Metadata.Namespace, head.Metadata.Name}] = item
		}

		ended = next == ""
		if isFull := b.bytes.Add(int64(len(data))) > maxBulkBytes || len(s.objects) >= b.most; isFull {
			next = ""
		}

		return next, err
	})

	s.whole = err == nil && ended && req.Among == ""
}
