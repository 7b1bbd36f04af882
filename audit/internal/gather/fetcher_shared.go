package gather

import (
	"cmp"
	"slices"
	"sync"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
)

// sharedReads holds the reads that several targets may need, both the running ones and the finished ones.
type sharedReads struct {
	mu    sync.Mutex
	reads map[lookup.Query]*fetch
}

func newSharedReads() *sharedReads { return &sharedReads{reads: map[lookup.Query]*fetch{}} }

// keysOf gives two keys for a query: that of the exact read, and that of reading the same objects whole. Whole objects
// can also answer a query for digests.
func keysOf(query lookup.Query) (exact, whole lookup.Query) {
	exact = query
	exact.Optional = false
	exact.OnHub = false

	whole = exact
	whole.Digest = false

	return exact, whole
}

// assign gives the read that answers each query. own holds the reads that nobody else has started, and the caller must
// make them.
func (s *sharedReads) assign(queries lookup.Queries) (all map[lookup.Query]*fetch, own []*fetch) {
	s.mu.Lock()
	defer s.mu.Unlock()

	all = make(map[lookup.Query]*fetch, len(queries))

	for _, query := range queries {
		exact, whole := keysOf(query)

		if all[query] = cmp.Or(all[query], s.reads[exact], s.reads[whole]); all[query] != nil {
			continue
		}

		all[query] = &fetch{query: query, done: make(chan struct{})}
		own = append(own, all[query])

		if !query.Private {
			s.reads[exact] = all[query]
		}
	}

	return all, own
}

// widened turns a query for digests into a query for whole objects, if those objects have been read whole.
func (s *sharedReads) widened(queries lookup.Queries) lookup.Queries {
	s.mu.Lock()
	defer s.mu.Unlock()

	wider := slices.Clone(queries)

	for i, query := range queries {
		if _, whole := keysOf(query); s.reads[whole] != nil {
			wider[i].Digest = false
		}
	}

	return wider
}

// longLists gives the long lists of objects that have been read in full.
func (s *sharedReads) longLists() map[lookup.Query][]*object.Object {
	s.mu.Lock()
	defer s.mu.Unlock()

	lists := map[lookup.Query][]*object.Object{}

	for key, r := range s.reads {
		select {
		case <-r.done:
			if r.answer.Refusal == nil && len(r.answer.Objects) > longList {
				lists[key] = r.answer.Objects
			}
		default:
		}
	}

	return lists
}
