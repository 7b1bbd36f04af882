package gather

import (
	"context"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// addOwners gives each finding and note its owner, if the user asked for owners. Findings from another cluster got
// their owners in that cluster.
func addOwners(ctx context.Context, r *run) {
	if r.request.OwnerLabel == "" {
		return
	}

	res := r.results.result
	elsewhere := res.Elsewhere()

	var findings []*report.Finding

	for _, list := range [][]report.Finding{res.Findings, res.Notes} {
		for i := range list {
			if !elsewhere[list[i].Target] {
				findings = append(findings, &list[i])
			}
		}
	}

	gaps, err := setOwners(ctx, r, findings, res.TargetLabels)
	r.results.addGaps("", gaps)
	r.results.refuse("", err)
}

// setOwners reads the owners of all the findings in one batch. labels are those of the findings' targets, by id.
func setOwners(ctx context.Context, r *run, findings []*report.Finding, labels map[string]map[string]string) (lookup.Gaps, error) {
	if r.request.OwnerLabel == "" {
		return lookup.Gaps{}, nil
	}

	owners, gaps, err := askWithGaps(ctx, r, r.fetcher.newCache(), func(look *lookup.Lookup) ([]string, error) {
		owners := make([]string, len(findings))
		for i, f := range findings {
			owners[i] = judge.Owner(look, r.request.OwnerLabel, r.request.Namespace, *f, labels[f.Target])
		}

		return owners, nil
	})

	for i, owner := range owners {
		findings[i].Owner = owner
	}

	return gaps, err
}

// findLabels lists the releases and the GitOps targets, for their labels alone.
//
//nolint:unparam // Every command's first stage has this signature.
func findLabels(ctx context.Context, r *run) error {
	for _, family := range []source.Family{source.Releases, source.GitOps} {
		found := findTargets(ctx, r, selectionOf(r, family))
		if !refusal.Is(found.err, report.ReasonNoRelease) {
			r.results.refuse("", found.err)
		}

		r.results.fileTargets(found.targets)
	}

	return nil
}
