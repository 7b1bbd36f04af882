// Package run drives an audit: it reads, hands what it read to the pure packages below
// internal/audit, and gathers their findings into a result.
package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/audit/unmanaged"
	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// Options are those that audits share.
type Options struct {
	Reader cluster.Reader
	// Namespace is empty for all of them.
	Namespace     string
	StandardKinds bool
	Exclude, Dead []string
	// Storage is the kind in which Helm keeps its records.
	Storage               object.Kind
	ExpectRevision        string
	Deployment, Container string
	Now                   time.Time
	// Progress is told the number of objects seen so far.
	Progress func(objects int)
}

// session is one run. Its methods may be called from several goroutines.
type session struct {
	Options
	ctx     context.Context
	catalog *catalog.Catalog
	cache   sync.Map

	mu       sync.Mutex
	result   *result.Result
	issued   *unmanaged.Issued
	compared map[object.Ref]bool
	swept    map[object.Ref]bool
}

// start discovers the cluster and runs the body. Whatever goes wrong ends as a refusal.
// sole is the run's one target, if it is known beforehand.
func start(ctx context.Context, o Options, command string, sole *report.Target, body func(*session) error) *result.Result {
	s := &session{
		Options: o, ctx: ctx, result: result.New(command, o.Now), issued: unmanaged.NewIssued(),
		compared: map[object.Ref]bool{}, swept: map[object.Ref]bool{},
	}
	if s.result.Framed = sole == nil; s.result.Framed || command == "managers" {
		s.result.Coverage.Scope = cmp.Or(o.Namespace, "*")
	}
	s.refuse("", refusal.Guard(func() (err error) {
		if s.catalog, err = o.Reader.Discover(ctx); err != nil {
			return err
		}
		s.result.Coverage.FromDump = s.catalog.Dump
		return body(s)
	}))
	s.refuse("", ctx.Err())
	if sole != nil {
		s.result.File(*sole, audit.Sheet{})
		for i := range s.result.Refusals {
			s.result.Refusals[i].Target = sole.ID()
		}
	}
	s.countCompared()
	s.result.Finish()
	s.result.Coverage.Kinds = len(s.result.Coverage.Audited)
	return s.result
}

// countCompared adds to the coverage the objects that were compared and lay outside the sweep.
func (s *session) countCompared() {
	c := &s.result.Coverage
	for ref, tracked := range s.compared {
		if s.wasSwept(ref) {
			continue
		}
		if c.Objects++; tracked {
			c.ObjectsWithManagedFields++
		}
	}
}

func (s *session) wasSwept(ref object.Ref) bool {
	return s.swept[object.NewRef(ref.GroupKind(), "", "")] || s.swept[object.NewRef(ref.GroupKind(), ref.Namespace, "")]
}

func (s *session) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// errFiled ends a run whose refusals are already recorded.
var errFiled = errors.New("refused")

// refuse records the errors that are not nil, and reports whether there was one.
func (s *session) refuse(target string, errs ...error) (refused bool) {
	s.locked(func() {
		for _, err := range errs {
			if refused = refused || err != nil; err != nil && !errors.Is(err, errFiled) {
				s.result.Refuse(target, err)
			}
		}
	})
	return refused
}

func (s *session) skip(kind, reason, target string) {
	s.locked(func() {
		s.result.Coverage.Skipped = append(s.result.Coverage.Skipped, report.Skipped{Kind: kind, Reason: reason, Target: target})
	})
}

func (s *session) file(target report.Target, sheet audit.Sheet) {
	s.locked(func() { s.result.File(target, sheet) })
}

// excluded reports whether the user left a kind out.
func (s *session) excluded(kind object.Kind) bool {
	r, ok := s.catalog.Find(kind)
	if !ok {
		plural, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
		r = catalog.Resource{GroupVersionKind: kind.WithVersion(""), Plural: plural.Resource}
	}
	return slices.ContainsFunc(s.Exclude, r.Is)
}

// once works a value out for the first caller with that key, and gives the same to the rest.
func once[K comparable, V any](s *session, key K, f func() (V, error)) (V, error) {
	get, _ := s.cache.LoadOrStore(key, sync.OnceValues(f))
	return get.(func() (V, error))()
}

// atOnce is how many targets are audited, and so held in memory, at one time.
const atOnce = 4

// forEach runs f on several items at a time, and files what fails under each item's target.
func forEach[T any](s *session, items []T, target func(T) string, f func(T) error) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error {
			s.refuse(target(item), refusal.Guard(func() error { return f(item) }))
			return nil
		})
	}
	_ = group.Wait()
}

// background starts f, and gives a function that waits for it.
func (s *session) background(f func()) (wait func()) {
	var group sync.WaitGroup
	group.Go(func() {
		s.refuse("", refusal.Guard(func() error {
			f()
			return nil
		}))
	})
	return group.Wait
}
