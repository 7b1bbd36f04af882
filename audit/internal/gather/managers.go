package gather

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/audit/internal/judge/dead"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/finding"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// sweepManagers sweeps for the fields that only dead managers own.
func (r *run) sweepManagers(ctx context.Context) error {
	// The evidence comes first, so that the sweep can let go of each object as it passes.
	surveyor := r.newSurveyor(source.Reach{Thorough: true})
	surveyor.survey(ctx, everyDeployer)

	tally, wanted, restsOnSurvey := dead.Tally{}, candidates{}, false

	_, errs := r.list(ctx, r.plan(scope{namespace: r.Namespace, leaveOut: views}), func(m *object.Meta) {
		standings := surveyor.standings(m)

		isCandidate, err := dead.Candidate(m, standings)
		r.ledger.refuse("", err)
		wanted.add(m, isCandidate)

		if !isCandidate {
			tally.Count(m, standings)
		}

		isInferred := func(e object.Entry) bool { return standings.IsDead(e) && !standings[e.Manager].Named }
		restsOnSurvey = restsOnSurvey || isCandidate && slices.ContainsFunc(m.Entries, isInferred)
	})
	r.ledger.refuse("", errs...)

	if coverage := r.ledger.result.Coverage; coverage.ObjectsWithManagedFields == 0 && !r.ledger.hasRefusals() {
		const advice = "None of the %d objects in scope has managedFields, so ownership cannot be judged; " +
			"check the namespace, and dump with --show-managed-fields."

		return refusal.New(report.ReasonNoManagedFields, advice, coverage.Objects)
	}

	// A deployer may have come since its survey. One that was not there between two sightings of an object is gone.
	if restsOnSurvey && r.mayChange() {
		surveyor = r.afresh().newSurveyor(source.Reach{Thorough: true})
		surveyor.survey(ctx, everyDeployer)
	}

	objects := surveyor.examine(ctx, wanted, tally)

	var findings []finding.Draft

	for _, o := range objects {
		tally.CountFields(o)

		for _, field := range o.Fields {
			findings = append(findings, field.Draft)
		}
	}

	r.ledger.file(judge.ScopeTarget(r.Namespace), append(findings, tally.Notes(r.Rules.Dead)...))
	r.ledger.result.Managers, r.ledger.result.DeadObjects = tally.Table(), objects

	return nil
}

func (s *surveyor) standings(m *object.Meta) dead.Standings {
	return dead.Case{Meta: m, Holds: s.holds(m), Rules: s.Rules}.Standings()
}

// examine fetches and counts the candidates, and keeps those that do have such fields.
func (s *surveyor) examine(ctx context.Context, wanted candidates, tally dead.Tally) []finding.DeadObject {
	facts := s.fetcher.newFacts()
	queries := wanted.queries(facts.Catalog, s.Namespace)

	// The schemas come in one batch, and not one by one while a list waits.
	s.fetcher.ask(ctx, facts, func(q *evidence.Inquiry) {
		for _, query := range queries {
			_, _ = q.Shape(query.GroupVersionKind)
		}
	})

	shapeOf := func(gvk schema.GroupVersionKind) (node *shape.Node, err error) {
		s.fetcher.ask(ctx, facts, func(q *evidence.Inquiry) { node, err = q.Shape(gvk) })
		return node, err
	}

	var found []finding.DeadObject

	errs := s.Reader.Objects(ctx, queries, func(_ int, live *object.Object) {
		if !wanted.has(live.Meta) {
			return
		}

		standings := s.standings(live.Meta)
		tally.Count(live.Meta, standings)

		node, err := shapeOf(live.GVK())
		if s.ledger.refuse("", err) {
			return
		}

		examined, err := dead.Examine(live, node, standings, s.Rules)
		if !s.ledger.refuse("", err) && len(examined.Fields) > 0 {
			found = append(found, examined)
		}
	})
	s.ledger.refuse("", errs...)

	slices.SortFunc(found, func(a, b finding.DeadObject) int { return object.CompareRefs(a.Ref, b.Ref) })

	return found
}
