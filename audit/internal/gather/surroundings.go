package gather

import (
	"context"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// judgeSurroundings has the swept objects judged, and adds the findings to the targets that they belong to.
func (r *run) judgeSurroundings(ctx context.Context, targets []*target, sweep *sweep, extent judge.Extent) {
	reach := source.Reach{Swept: sweep.listing.Swept, Records: sweep.records, Audited: map[source.ReleaseID]source.Audited{}}
	estate := judge.Estate{Targets: resultsOf(targets), Listing: sweep.listing, Extent: extent, Namespace: r.Namespace, Unmanaged: r.Unmanaged, ByName: r.Name != ""}

	for _, t := range targets {
		release := t.result.Identity.Release
		if _, taken := reach.Audited[release]; !taken {
			reach.Audited[release] = source.Audited{Target: t.id(), Measured: t.result.Measured}
		}
	}

	surveyor := r.newSurveyor(reach)
	estate.Evidence = surveyor.newEvidence()

	result, needs := judge.Surroundings(estate, r.Rules)
	for !needs.None() {
		surveyor.supply(ctx, &estate.Evidence, needs)
		result, needs = judge.Surroundings(estate, r.Rules)
	}

	for _, t := range targets {
		t.result.Findings = append(t.result.Findings, result.Findings[t.id()]...)
	}

	for _, scope := range result.Scopes {
		r.ledger.file(scope, result.Findings[scope.ID()])
	}

	r.ledger.addGaps("", result.Gaps)

	coverage := &r.ledger.result.Coverage
	for manager, objects := range result.Counted {
		coverage.Unattributed += objects
		coverage.Creators = append(coverage.Creators, report.Creator{Manager: manager, Objects: objects})
	}
}

func (r *run) fileAll(targets []*target) {
	for _, t := range targets {
		r.ledger.fileTarget(&t.result)
	}
}

func resultsOf(targets []*target) []*judge.TargetResult {
	results := make([]*judge.TargetResult, len(targets))
	for i, t := range targets {
		results[i] = &t.result
	}

	return results
}
