package gather

import (
	"context"
	"strings"
	"sync"
	"testing"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

// changingReader reads a world that a test may change between two reads.
type changingReader struct {
	world *testworld.World

	mu sync.Mutex
	// reads describes each read so far, as "objects Secret/name" or "metadata ConfigMap/". A list has no name.
	reads []string
	// batches holds the number of queries in each call for whole objects.
	batches []int
	// changes are made once their read has been answered, one change for each such read.
	changes map[string][]func()
}

func newChangingReader(t *testing.T) *changingReader {
	return &changingReader{world: testworld.New(t), changes: map[string][]func(){}}
}

// after plans changes to the world: the first change follows the first such read, and so on.
func (c *changingReader) after(read string, changes ...func()) { c.changes[read] = changes }

// count gives the number of reads whose description starts with the prefix.
func (c *changingReader) count(prefix string) (n int) {
	for _, read := range c.reads {
		if strings.HasPrefix(read+" ", prefix) {
			n++
		}
	}

	return n
}

func (c *changingReader) audit(t *testing.T, req request.Request) *result.Result {
	req.ReleaseStorage = object.Secret
	req.Now = c.world.Now

	a := NewAudit(req)
	a.Reader = c

	return a.Run(t.Context())
}

func (c *changingReader) Discover(context.Context) (*discovery.Catalog, error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	kinds := c.world.Cache().Catalog
	c.answered("discovery")

	return kinds, nil
}

func (c *changingReader) answered(read string) {
	c.reads = append(c.reads, read)

	if changes := c.changes[read]; len(changes) > 0 {
		c.changes[read] = changes[1:]
		changes[0]()
	}
}

func (c *changingReader) list(how string, requests []cluster.ListRequest, visit func(int, *object.Object)) []error {
	errs := make([]error, len(requests))

	for i, req := range requests {
		c.mu.Lock()
		objects, err := c.world.List(object.NewRef(req.GroupKind(), req.Namespace, req.Name), req.Labels)
		c.answered(strings.TrimSpace(how + " " + req.Kind + "/" + req.Name + " " + req.Labels))
		c.mu.Unlock()

		errs[i] = err

		for _, o := range objects {
			visit(i, o)
		}
	}

	return errs
}

func (c *changingReader) Metadata(_ context.Context, requests []cluster.ListRequest, visit func(int, *object.Meta)) []error {
	return c.list("metadata", requests, func(i int, o *object.Object) { visit(i, o.Meta) })
}

func (c *changingReader) Objects(_ context.Context, requests []cluster.ListRequest, visit func(int, *object.Object)) []error {
	if len(requests) > 0 {
		c.mu.Lock()
		c.batches = append(c.batches, len(requests))
		c.mu.Unlock()
	}

	return c.list("objects", requests, visit)
}

func (*changingReader) Version(context.Context) (version.Info, error) { return version.Info{}, nil }

func (*changingReader) Schema(context.Context, kschema.GroupVersionKind) (*schema.Node, error) {
	return nil, nil
}
