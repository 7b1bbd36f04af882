package gather

import (
	"cmp"
	"sync"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
)

// sharedReads holds the reads that several targets may need, whether they have ended or not.
type sharedReads struct {
	mu    sync.Mutex
	reads map[evidence.Need]*fetch
}

func newSharedReads() *sharedReads { return &sharedReads{reads: map[evidence.Need]*fetch{}} }

// keysOf gives the key of the read for a need, and the key of the read of the same objects whole. Whole objects will do for their digests.
func keysOf(need evidence.Need) (exact, whole evidence.Need) {
	exact = need
	exact.Optional = false
	exact.OnHub = false

	whole = exact
	whole.Digest = false

	return exact, whole
}

// assign gives the read that answers each need. own are the reads that nobody else has started, which the caller must make.
func (s *sharedReads) assign(needs evidence.Needs) (all map[evidence.Need]*fetch, own []*fetch) {
	s.mu.Lock()
	defer s.mu.Unlock()

	all = make(map[evidence.Need]*fetch, len(needs))

	for _, need := range needs {
		exact, whole := keysOf(need)

		if all[need] = cmp.Or(all[need], s.reads[exact], s.reads[whole]); all[need] != nil {
			continue
		}

		all[need] = &fetch{need: need, done: make(chan struct{})}
		own = append(own, all[need])

		if !need.Private {
			s.reads[exact] = all[need]
		}
	}

	return all, own
}

// longLists gives the lists of objects that have been read in full, and that are long.
func (s *sharedReads) longLists() map[evidence.Need][]*object.Object {
	s.mu.Lock()
	defer s.mu.Unlock()

	lists := map[evidence.Need][]*object.Object{}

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
