package gather

import (
	"context"
	"slices"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/audit/internal/judge/dead"
	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// sweepManagers sweeps for the fields that only dead managers own.
func sweepManagers(ctx context.Context, r *run) error {
	s := &managerSweep{run: r, tally: dead.Tally{}, candidates: candidates{}}

	// The deployers are asked first, so that the sweep can judge each object as it streams past, and need not keep it.
	if err := s.askDeployers(ctx, r); err != nil {
		return err
	}

	if err := s.findCandidates(ctx); err != nil {
		return err
	}

	// A deployer may have been installed since it was asked. We call it gone only if it was absent between two reads of
	// the object.
	if s.restsOnDeployers && r.mayChange() {
		if err := s.askDeployers(ctx, r.withEmptyCache()); err != nil {
			return err
		}
	}

	s.file(s.examineCandidates(ctx))

	return nil
}

// managerSweep is one search for dead managers.
type managerSweep struct {
	run     *run
	indexer *indexer
	tally   dead.Tally
	// candidates are the objects whose metadata shows that they may have fields which only dead managers own.
	candidates candidates
	// restsOnDeployers means that some candidate's manager was judged dead from what was read, and not only because the
	// user named it.
	restsOnDeployers bool
}

func (s *managerSweep) askDeployers(ctx context.Context, r *run) error {
	s.indexer = newIndexer(r, source.Reach{Thorough: true})
	return s.indexer.buildIndexes(ctx, everyDeployer)
}

func (s *managerSweep) managers(m *object.Meta) dead.LivenessByManager {
	return dead.Case{Meta: m, Hints: s.indexer.livenessHints(m), Rules: s.run.rules}.Liveness()
}

// findCandidates lists every kind as metadata. It counts the objects that are no candidates.
func (s *managerSweep) findCandidates(ctx context.Context) error {
	results := s.run.results
	requests := planSweep(s.run, sweepPlan{namespace: s.run.request.Namespace, leaveOut: views})

	_, errs := listMetadata(ctx, s.run, requests, func(m *object.Meta) {
		managers := s.managers(m)
		isCandidate, err := dead.Candidate(m, managers)
		results.refuse("", err)
		s.candidates.add(m, isCandidate)

		isInferred := func(e object.Entry) bool { return managers.IsDead(e) && !managers[e.Manager].Named }

		if !isCandidate {
			s.tally.Count(m, managers)
		} else if slices.ContainsFunc(m.Entries, isInferred) {
			s.restsOnDeployers = true
		}
	})
	results.refuse("", errs...)

	if coverage := results.result.Coverage; coverage.ObjectsWithManagedFields == 0 && !results.hasRefusals() {
		const advice = "None of the %d objects in scope has managedFields, so it is not known who owns their fields. Check the namespace. " +
			"If this is a dump, make it again with --show-managed-fields."

		return refusal.New(report.ReasonNoManagedFields, advice, coverage.Objects)
	}

	return nil
}

// examineCandidates reads each candidate whole and counts it. It returns the candidates that do have fields which only
// dead managers own.
func (s *managerSweep) examineCandidates(ctx context.Context) []finding.DeadObject {
	r := s.run
	requests := s.candidates.listRequests(r.kinds(), r.request.Namespace)
	schemas := newKindSchemas(ctx, r, requests)

	var found []finding.DeadObject

	errs := r.fetcher.reader.Objects(ctx, requests, func(_ int, live *object.Object) {
		if !s.candidates.has(live.Meta) {
			return
		}

		managers := s.managers(live.Meta)
		s.tally.Count(live.Meta, managers)

		node, err := schemas.of(ctx, live.GVK())
		if r.results.refuse("", err) {
			return
		}

		examined, err := dead.Examine(live, node, managers, r.rules)
		if !r.results.refuse("", err) && len(examined.Fields) > 0 {
			release := s.goneRelease(live.Meta)
			examined.Release = release.Name
			examined.ReleaseNamespace = release.Namespace
			found = append(found, examined)
		}
	})
	r.results.refuse("", errs...)
	slices.SortFunc(found, func(a, b finding.DeadObject) int { return object.CompareRefs(a.Ref, b.Ref) })

	return found
}

// goneRelease gives the release that an object is stamped with, if that release has no record. An install of the same
// name would take the object over without writing to it, so a script has to look for the record again.
func (s *managerSweep) goneRelease(m *object.Meta) source.ReleaseID {
	for _, profile := range s.run.rules.Profiles {
		release, stamped := profile.Release.On(m)

		for name, hint := range s.indexer.livenessHints(m) {
			if stamped && wildcard.Any(profile.Managers, name) && hint.Alone.Status != source.Living {
				return release
			}
		}
	}

	return source.ReleaseID{}
}

func (s *managerSweep) file(objects []finding.DeadObject) {
	var findings []finding.Draft

	for _, o := range objects {
		s.tally.CountFields(o)

		for _, field := range o.Fields {
			findings = append(findings, field.Finding)
		}
	}

	results := s.run.results
	results.file(judge.ScopeTarget(s.run.request.Namespace), append(findings, s.tally.Notes(s.run.rules.Dead)...))
	results.result.Managers = s.tally.Table()
	results.result.DeadObjects = objects
}

// kindSchemas looks up how the server stores the kinds of the objects that a list streams past.
type kindSchemas struct {
	run   *run
	cache lookup.Cache
	known map[kschema.GroupVersionKind]*schema.Node
}

// newKindSchemas reads the schemas for some lists in one batch, so that no list has to wait for one.
func newKindSchemas(ctx context.Context, r *run, requests []cluster.ListRequest) *kindSchemas {
	s := &kindSchemas{run: r, cache: r.fetcher.newCache(), known: map[kschema.GroupVersionKind]*schema.Node{}}

	look := &lookup.Lookup{Cache: s.cache}
	for _, req := range requests {
		_, _ = look.Schema(req.GroupVersionKind)
	}

	r.fetcher.fill(ctx, s.cache, look.Unanswered)

	return s
}

// of gives the schema of a kind. It may still have to read one, because a dump can hold one kind in several versions.
func (s *kindSchemas) of(ctx context.Context, gvk kschema.GroupVersionKind) (_ *schema.Node, err error) {
	if s.known[gvk] == nil {
		s.known[gvk], err = ask(ctx, s.run, "", s.cache, func(look *lookup.Lookup) (*schema.Node, error) { return look.Schema(gvk) })
	}

	return s.known[gvk], err
}
