package gather

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render"
)

// fetcher answers queries, a batch at a time. A query that several targets make is read once.
type fetcher struct {
	reader cluster.Reader
	// blank is the cache before anything has been read.
	blank lookup.Cache
	// hub answers the queries for the hub, if the cluster has a hub.
	hub *fetcher
	// notRecords holds a label selector for each kind in which releases are recorded. The selector leaves the records
	// out of a bulk read.
	notRecords map[object.Kind]string
	shared     *sharedReads
	// earlier holds the long lists that the run read before its cache was emptied. It is never written.
	earlier map[lookup.Query][]*object.Object
}

// fetch is one read. Its answer is there once done is closed.
type fetch struct {
	query  lookup.Query
	answer lookup.Answer
	done   chan struct{}
}

func newFetcher(reader cluster.Reader, blank lookup.Cache, profiles []source.Profile) *fetcher {
	f := &fetcher{reader: reader, blank: blank, notRecords: map[object.Kind]string{}, shared: newSharedReads()}

	for _, p := range profiles {
		if p.Records.Label != "" {
			f.notRecords[p.Records.Kind] = p.Records.Label + "!=" + p.Records.Value
		}
	}

	return f
}

// withEmptyCache returns a copy of the fetcher that asks the cluster again for every answer.
func (f *fetcher) withEmptyCache() *fetcher {
	fresh := *f
	fresh.shared = newSharedReads()
	fresh.earlier = f.shared.longLists()

	if f.hub != nil {
		fresh.hub = f.hub.withEmptyCache()
	}

	return &fresh
}

// newCache starts an empty cache. The answers that only this cache holds are freed together with it.
func (f *fetcher) newCache() lookup.Cache {
	cache := f.blank
	cache.Answers = map[lookup.Query]lookup.Answer{}

	return cache
}

// fill adds the answer to each query to the cache.
func (f *fetcher) fill(ctx context.Context, cache lookup.Cache, queries lookup.Queries) {
	var here, onHub lookup.Queries

	for _, query := range queries {
		if query.OnHub {
			onHub = append(onHub, query)
		} else {
			here = append(here, query)
		}
	}

	f.answer(ctx, cache, here)

	if f.hub != nil {
		f.hub.answer(ctx, cache, onHub)
	}
}

// answer is fill for queries that are all for this cluster.
func (f *fetcher) answer(ctx context.Context, cache lookup.Cache, queries lookup.Queries) {
	all, own := f.shared.assign(queries)
	f.read(ctx, own)

	// A forbidden optional read is tried twice, so that a temporary 403 cannot change the report.
	denied := slices.DeleteFunc(slices.Clone(own), func(r *fetch) bool {
		return !r.query.Optional || r.answer.Refusal == nil || r.answer.Refusal.Rule == nil
	})
	f.read(ctx, denied)

	for _, r := range own {
		close(r.done)
	}

	for query, r := range all {
		<-r.done
		cache.Answers[query] = r.answer
	}
}

// read makes the reads side by side. Lists of one sort go to the reader together, so that a dump is unpacked once for all of them.
func (f *fetcher) read(ctx context.Context, fetches []*fetch) {
	var group sync.WaitGroup

	start := func(batch []*fetch, read func(context.Context, []*fetch) []error) {
		group.Go(func() {
			var errs []error

			crash := refusal.Guard(func() error {
				errs = read(ctx, batch)
				return nil
			})
			if crash != nil {
				errs = slices.Repeat([]error{crash}, len(batch))
			}

			for i, r := range batch {
				r.answer.Refusal = refusal.From(errs[i])
			}
		})
	}

	var objects, metadata []*fetch

	for _, r := range fetches {
		r.answer = lookup.Answer{}

		switch {
		case f.earlierList(r.query) != nil:
			start([]*fetch{r}, f.readMoved)
		case r.query.Read == lookup.Objects:
			objects = append(objects, r)
		case r.query.Read == lookup.Metadata:
			metadata = append(metadata, r)
		case r.query.Read == lookup.Schema:
			start([]*fetch{r}, f.readSchema)
		default:
			start([]*fetch{r}, f.readVersion)
		}
	}

	start(objects, f.readObjects)
	start(metadata, f.readMetadata)
	group.Wait()
}

func (f *fetcher) listRequests(batch []*fetch) []cluster.ListRequest {
	requests := make([]cluster.ListRequest, len(batch))

	for i, r := range batch {
		resource, _ := f.blank.Catalog.Find(r.query.GroupKind())
		requests[i] = cluster.ListRequest{
			Resource: resource.In(r.query.Version), Namespace: r.query.Namespace, Name: r.query.Name,
			Labels: r.query.Labels, Among: cmp.Or(r.query.Among, f.notRecords[r.query.GroupKind()]),
		}
	}

	return requests
}

// keep adds an object to the answer. If the query asks for digests, it adds only the object's digest.
func (r *fetch) keep(o *object.Object) {
	if r.query.Digest {
		o = render.Digest(o)
	}

	r.answer.Objects = append(r.answer.Objects, o)
}

func (r *fetch) sort() {
	slices.SortFunc(r.answer.Objects, func(a, b *object.Object) int { return object.CompareRefs(a.Ref, b.Ref) })
	slices.SortFunc(r.answer.Metadata, func(a, b *object.Meta) int { return object.CompareRefs(a.Ref, b.Ref) })
}

func (f *fetcher) readObjects(ctx context.Context, batch []*fetch) []error {
	errs := f.reader.Objects(ctx, f.listRequests(batch), func(i int, o *object.Object) { batch[i].keep(o) })

	for _, r := range batch {
		r.sort()
	}

	return errs
}

func (f *fetcher) readMetadata(ctx context.Context, batch []*fetch) []error {
	errs := f.reader.Metadata(ctx, f.listRequests(batch), func(i int, m *object.Meta) {
		batch[i].answer.Metadata = append(batch[i].answer.Metadata, m.Slim())
	})

	for _, r := range batch {
		r.sort()
	}

	return errs
}

func (f *fetcher) readSchema(ctx context.Context, batch []*fetch) []error {
	r := batch[0]
	node, err := f.reader.Schema(ctx, r.query.GroupKind().WithVersion(r.query.Version))
	r.answer.Schema = node

	return []error{err}
}

func (f *fetcher) readVersion(ctx context.Context, batch []*fetch) []error {
	version, err := f.reader.Version(ctx)
	batch[0].answer.Version = version

	return []error{err}
}
