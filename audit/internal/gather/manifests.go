package gather

import (
	"context"
	"errors"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/finding"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render"
	"github.com/driftaudit/driftaudit/report"
)

// manifestsOf gives a target's rendered output, or nil if it is to be audited without. A remark says why a checkout was not used.
func (r *run) manifestsOf(ctx context.Context, t *target) (manifests *source.Manifests, remarks []finding.Draft, err error) {
	switch {
	case !t.Identity().TakesManifests:
		return nil, nil, nil
	case r.Command == request.GitOps && r.Local.Given():
		if manifests, err = r.outputOf(ctx, t, r.Local); err == nil && len(manifests.Objects) == 0 {
			err = source.NoManifests()
		}

		return manifests, nil, err
	case r.checkouts == nil:
		return nil, nil, nil
	}

	r.ledger.addGaps(t.id(), r.fetcher.ask(ctx, r.fetcher.newFacts(), func(q *evidence.Inquiry) {
		manifests, err = r.checkouts.Render(q, t.Target)
	}))

	if why, unrenderable := errors.AsType[source.Unrenderable](err); unrenderable {
		advice := "It is audited without manifests, since " + string(why) + "."
		return nil, []finding.Draft{finding.About(t.Identity().Resource, report.NotCompared, advice)}, nil
	}

	// What can be found without the manifests is still worth having.
	if r.ledger.refuse(t.id(), err) {
		return nil, nil, nil
	}

	return manifests, nil, nil
}

// outputOf reads or builds what the user gave as a target's output.
func (r *run) outputOf(ctx context.Context, t *target, local source.Local) (manifests *source.Manifests, err error) {
	r.ledger.addGaps(t.id(), r.fetcher.ask(ctx, r.fetcher.newFacts(), func(q *evidence.Inquiry) {
		manifests, err = render.Output(q, t.Target, local)
	}))

	return manifests, err
}

// expectCheckouts tells the checkouts which targets they are for.
func (r *run) expectCheckouts(ctx context.Context, targets []*target) {
	if r.checkouts == nil {
		return
	}

	all := make([]source.Target, len(targets))
	for i, t := range targets {
		all[i] = t.Target
	}

	// A source that cannot be read is refused for its own target, when that is rendered.
	r.fetcher.ask(ctx, r.fetcher.newFacts(), func(q *evidence.Inquiry) { r.checkouts.Expect(q, all) })
}
