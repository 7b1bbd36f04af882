package gather

import (
	"context"
	"errors"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/audit/internal/judge/remedy"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/finding"
	"github.com/driftaudit/driftaudit/internal/source"
)

// findRemedies works out the ways to undo or keep a release's edits, and then lets go of its objects.
func (r *run) findRemedies(ctx context.Context, t *target, snapshot *judge.Snapshot) {
	objects := t.result.Remediable
	t.result.Remediable = nil

	remedies := finding.Remedies{Target: t.id(), Release: snapshot.Declaration.Release.Name, Record: snapshot.Declaration.Record}

	for _, o := range objects {
		if len(o.Edits)+len(o.Held) > 0 {
			remedies.Undo = append(remedies.Undo, remedy.Undo(o))
		}
	}

	if r.Adopt && len(remedies.Undo) > 0 {
		remedies.Adoptions = r.adopt(ctx, t, snapshot.Facts, objects)
		t.result.AddValuesKeys(remedies.Adoptions)
	}

	r.ledger.addRemedies(remedies)
}

// adopt looks for the key of the release's values that declares each edit.
func (r *run) adopt(ctx context.Context, t *target, facts evidence.Facts, objects []*remedy.Object) []finding.Adoption {
	var recipe source.Recipe
	var err error

	r.ledger.addGaps(t.id(), r.fetcher.ask(ctx, facts, func(q *evidence.Inquiry) { recipe, err = t.Target.(source.Adopter).Recipe(q, r.AdoptChart) }))

	if r.ledger.refuse(t.id(), err) {
		return nil
	}
	defer recipe.Close()

	r.markExempt(ctx, t, objects)

	search := remedy.NewSearch(objects, recipe.Knobs())

	if err := experiment(ctx, recipe, search); err != nil {
		search.Abandon(err)
	}

	return search.Adoptions()
}

func experiment(ctx context.Context, recipe source.Recipe, search *remedy.Search) error {
	first, err := recipe.Render(ctx, nil, false)
	if err != nil {
		return err
	}

	second, err := recipe.Render(ctx, nil, true)
	if err != nil {
		return err
	}

	search.Begin(source.Settled(first, second))

	for _, question := range search.Questions {
		if err := answer(ctx, recipe, search, question); err != nil {
			return err
		}
	}

	return nil
}

// answer tries one key after another. Values that the chart refuses are only a trial that failed.
func answer(ctx context.Context, recipe source.Recipe, search *remedy.Search, question *remedy.Question) error {
	if !question.Open() {
		return nil
	}

	for _, trial := range search.Trials(question) {
		first, err := recipe.Render(ctx, trial.Values(), false)
		if err == nil && question.GoneIn(first) {
			var second []source.Object

			if second, err = recipe.Render(ctx, trial.Values(), true); err == nil && search.Accept(question, trial, source.Settled(first, second)) {
				return nil
			}
		}

		if errors.Is(err, source.ErrOverLimit) {
			return err
		}
	}

	return nil
}
