package gather

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render"
)

// fetcher answers needs, a batch at a time. What several targets need is read once.
type fetcher struct {
	reader cluster.Reader
	// blank are the facts before anything has been read.
	blank evidence.Facts
	// hub answers the needs that are for the hub, if the cluster has one.
	hub *fetcher

	// notRecords narrows a read in bulk of the kind in which releases are recorded.
	notRecords map[object.Kind]string

	*memory
}

// memory holds the reads that are shared.
type memory struct {
	mu     sync.Mutex
	shared map[evidence.Need]*fetch
}

// fetch is one read. Its answer is there once done is closed.
type fetch struct {
	need   evidence.Need
	answer evidence.Answer
	done   chan struct{}
}

func (a Audit) newFetcher(kinds *catalog.Catalog) *fetcher {
	f := &fetcher{
		reader: a.Reader, blank: evidence.Facts{Catalog: kinds, Excluded: a.Exclude, Now: a.Now},
		notRecords: map[object.Kind]string{}, memory: &memory{shared: map[evidence.Need]*fetch{}},
	}

	for _, p := range a.Rules.Profiles {
		if p.Records.Label != "" {
			f.notRecords[p.Records.Kind] = p.Records.Label + "!=" + p.Records.Value
		}
	}

	return f
}

// afresh is a fetcher that remembers no object, for seeing whether the cluster has changed.
func (f *fetcher) afresh() *fetcher {
	fresh := new(*f)
	fresh.memory = &memory{shared: map[evidence.Need]*fetch{}}

	if f.hub != nil {
		fresh.hub = f.hub.afresh()
	}

	return fresh
}

// forget lets go of all that has been read.
func (f *fetcher) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()

	clear(f.shared)

	if f.hub != nil {
		f.hub.forget()
	}
}

// newFacts starts a set of facts. Its answers are let go with it.
func (f *fetcher) newFacts() evidence.Facts {
	facts := f.blank
	facts.Answers = map[evidence.Need]evidence.Answer{}

	return facts
}

// ask runs pure code until it lacks nothing. Only its last pass counts.
func (f *fetcher) ask(ctx context.Context, facts evidence.Facts, pass func(*evidence.Inquiry)) evidence.Gaps {
	gaps, err := evidence.Replay(ctx, func() (evidence.Gaps, evidence.Needs) {
		q := &evidence.Inquiry{Facts: facts}
		pass(q)

		return q.Gaps, q.Needs
	}, func(needs evidence.Needs) { f.fill(ctx, facts, needs) })
	if err != nil {
		gaps.Refusals = append(gaps.Refusals, refusal.Of(err))
	}

	return gaps
}

// fill adds an answer to the facts for each need.
func (f *fetcher) fill(ctx context.Context, facts evidence.Facts, needs []evidence.Need) {
	onHub := map[bool][]evidence.Need{}
	for _, need := range needs {
		onHub[need.OnHub] = append(onHub[need.OnHub], need)
	}

	f.answer(ctx, facts, onHub[false])

	if f.hub != nil {
		f.hub.answer(ctx, facts, onHub[true])
	}
}

// answer is fill for needs that are all of this cluster.
func (f *fetcher) answer(ctx context.Context, facts evidence.Facts, needs []evidence.Need) {
	all, own := f.claim(needs)
	f.read(ctx, own)

	// Asked twice, so that a passing 403 cannot change the report.
	denied := slices.DeleteFunc(slices.Clone(own), func(r *fetch) bool {
		return !r.need.Optional || r.answer.Refusal == nil || r.answer.Refusal.Rule == nil
	})
	f.read(ctx, denied)

	for _, r := range own {
		close(r.done)
	}

	for need, r := range all {
		<-r.done
		facts.Answers[need] = r.answer
	}
}

// claim gives the read that answers each need, and those of them that nobody else has started.
func (f *fetcher) claim(needs []evidence.Need) (all map[evidence.Need]*fetch, own []*fetch) {
	f.mu.Lock()
	defer f.mu.Unlock()

	all = make(map[evidence.Need]*fetch, len(needs))

	for _, need := range needs {
		key := need
		key.Optional, key.OnHub = false, false

		// Whole objects will do for their digests.
		whole := key
		whole.Digest = false

		all[need] = cmp.Or(all[need], f.shared[key], f.shared[whole])

		if all[need] != nil {
			continue
		}

		all[need] = &fetch{need: need, done: make(chan struct{})}
		own = append(own, all[need])

		if !need.Private {
			f.shared[key] = all[need]
		}
	}

	return all, own
}

// read makes the reads side by side. Lists of one sort go together, since a dump is read once for each call.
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
		r.answer = evidence.Answer{}

		switch r.need.Read {
		case evidence.Objects:
			objects = append(objects, r)
		case evidence.Metadata:
			metadata = append(metadata, r)
		case evidence.Schema:
			start([]*fetch{r}, f.readSchema)
		case evidence.ServerVersion:
			start([]*fetch{r}, f.readVersion)
		}
	}

	start(objects, f.readObjects)
	start(metadata, f.readMetadata)
	group.Wait()
}

func (f *fetcher) queries(batch []*fetch) []cluster.Query {
	queries := make([]cluster.Query, len(batch))

	for i, r := range batch {
		resource, _ := f.blank.Catalog.Find(r.need.GroupKind())
		queries[i] = cluster.Query{Resource: resource.In(r.need.Version), Namespace: r.need.Namespace, Name: r.need.Name, Labels: r.need.Labels}
		queries[i].Among = cmp.Or(r.need.Among, f.notRecords[r.need.GroupKind()])
	}

	return queries
}

func (f *fetcher) readObjects(ctx context.Context, batch []*fetch) []error {
	errs := f.reader.Objects(ctx, f.queries(batch), func(i int, o *object.Object) {
		if batch[i].need.Digest {
			o = render.Digest(o)
		}

		batch[i].answer.Objects = append(batch[i].answer.Objects, o)
	})

	for _, r := range batch {
		slices.SortFunc(r.answer.Objects, func(a, b *object.Object) int { return object.CompareRefs(a.Ref, b.Ref) })
	}

	return errs
}

func (f *fetcher) readMetadata(ctx context.Context, batch []*fetch) []error {
	errs := f.reader.Metadata(ctx, f.queries(batch), func(i int, m *object.Meta) {
		batch[i].answer.Metadata = append(batch[i].answer.Metadata, m.Slim())
	})

	for _, r := range batch {
		slices.SortFunc(r.answer.Metadata, func(a, b *object.Meta) int { return object.CompareRefs(a.Ref, b.Ref) })
	}

	return errs
}

func (f *fetcher) readSchema(ctx context.Context, batch []*fetch) []error {
	r := batch[0]

	node, err := f.reader.Schema(ctx, r.need.GroupKind().WithVersion(r.need.Version))
	r.answer.Schema = node

	return []error{err}
}

func (f *fetcher) readVersion(ctx context.Context, batch []*fetch) []error {
	version, err := f.reader.Version(ctx)
	batch[0].answer.Version = version

	return []error{err}
}
