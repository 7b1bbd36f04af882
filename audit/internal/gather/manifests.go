package gather

import (
	"context"
	"errors"

	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/render"
	"github.com/driftaudit/driftaudit/report"
)

// manifestsOf gives a target's rendered output, or nil if the target is audited without manifests. A remark says why a
// checkout was not used.
func manifestsOf(ctx context.Context, r *run, t *target) (manifests *source.Manifests, remarks []finding.Draft, err error) {
	switch {
	case !t.identity().TakesManifests:
		return nil, nil, nil
	case r.request.Command == request.GitOps && r.request.Local.Given():
		if manifests, err = outputOf(ctx, r, t, r.request.Local); err == nil && len(manifests.Objects) == 0 {
			err = source.NoManifests()
		}

		return manifests, nil, err
	case r.audit.checkouts == nil:
		return nil, nil, nil
	}

	manifests, err = ask(ctx, r, t.id(), r.fetcher.newCache(), func(look *lookup.Lookup) (*source.Manifests, error) {
		return r.audit.checkouts.Render(look, t.source)
	})
	conceal(r, manifests)

	if why, unrenderable := errors.AsType[source.Unrenderable](err); unrenderable {
		advice := "This target is audited without its manifests, since " + string(why) + "."
		return nil, []finding.Draft{finding.About(t.identity().Resource, report.NotCompared, advice)}, nil
	}

	// The target is refused, but what can be found without its manifests is still worth having.
	if r.results.refuse(t.id(), err) {
		return nil, nil, nil
	}

	return manifests, nil, nil
}

// outputOf reads or builds what the user gave as a target's output.
func outputOf(ctx context.Context, r *run, t *target, local source.Local) (*source.Manifests, error) {
	manifests, err := ask(ctx, r, t.id(), r.fetcher.newCache(), func(look *lookup.Lookup) (*source.Manifests, error) {
		return render.Output(look, t.source, local)
	})
	conceal(r, manifests)

	return manifests, err
}

// conceal tells the collector which texts of some manifests were built from variables. manifests may be nil.
func conceal(r *run, manifests *source.Manifests) {
	if manifests == nil {
		return
	}

	for _, c := range manifests.Concealed {
		c.In = r.kinds().Place(c.In, "default")
		r.results.concealed.add(c)
	}
}

// expectCheckouts tells the checkouts which targets they are for.
func expectCheckouts(ctx context.Context, r *run, targets []*target) {
	if r.audit.checkouts == nil {
		return
	}

	all := make([]source.Target, len(targets))
	for i, t := range targets {
		all[i] = t.source
	}

	// A source that cannot be read is refused later, when its own target is rendered.
	_, _, err := askWithGaps(ctx, r, r.fetcher.newCache(), func(look *lookup.Lookup) (struct{}, error) {
		r.audit.checkouts.Expect(look, all)
		return struct{}{}, nil
	})
	r.results.refuse("", err)
}
