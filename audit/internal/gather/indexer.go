package gather

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/audit/internal/judge/dead"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

// indexer puts the judge's questions to the deployers. A deployer surveys the cluster only when it is
// first asked, so a cluster pays only for the deployers that it uses. A read that fails here refuses the whole run.
type indexer struct {
	run   *run
	reach source.Reach

	mu sync.Mutex
	// surveys are in the order of the deployers and of their profiles. Each is nil until it has been made.
	surveys []source.Survey
	// read is what the surveys have read.
	read evidence.Queries
}

func newIndexer(r *run, reach source.Reach) *indexer {
	reach.Namespace = r.request.Namespace
	return &indexer{run: r, reach: reach, surveys: make([]source.Survey, len(r.audit.deployers))}
}

func everyDeployer(source.Profile) bool { return true }

// survey has the wanted deployers survey the cluster, unless they have already.
func (x *indexer) survey(ctx context.Context, wanted func(source.Profile) bool) error {
	var missing []int

	for i, profile := range x.run.rules.Profiles {
		if x.surveys[i] == nil && wanted(profile) {
			missing = append(missing, i)
		}
	}

	if len(missing) == 0 {
		return nil
	}

	cache := x.run.fetcher.newCache()

	surveys, err := ask(ctx, x.run, "", cache, func(look *evidence.Lookup) ([]source.Survey, error) {
		surveys := slices.Clone(x.surveys)
		for _, i := range missing {
			surveys[i] = x.run.audit.deployers[i].Survey(look, x.reach)
		}

		return surveys, nil
	})
	if err == nil {
		x.surveys = surveys
		x.read = slices.AppendSeq(x.read, maps.Keys(cache.Answers))
	}

	return err
}

func (x *indexer) newInputs() judge.Inputs {
	return judge.Inputs{Cache: x.run.fetcher.newCache(), Claims: map[object.Ref]judge.Claims{}}
}

// supply adds to the evidence what a judgement lacked, apart from revisions.
// What it cannot add stays lacking, so the judgement never gives a result without it.
func (x *indexer) supply(ctx context.Context, e *judge.Inputs, needs judge.Needs) {
	var reads sync.WaitGroup

	reads.Go(func() { x.run.fetcher.fill(ctx, e.Cache, needs.Queries) })

	if needs.Inventories {
		inventories, err := x.inventories(ctx)
		x.run.results.refuse("", err)
		e.Inventories = inventories
	}

	if len(needs.Claims) > 0 {
		x.run.results.refuse("", x.addClaims(ctx, e.Claims, needs.Claims))
	}

	reads.Wait()
}

func (x *indexer) inventories(ctx context.Context) (judge.Inventories, error) {
	x.mu.Lock()
	defer x.mu.Unlock()

	if err := x.survey(ctx, everyDeployer); err != nil {
		return nil, err
	}

	all := make(judge.Inventories, len(x.surveys))
	for i, survey := range x.surveys {
		all[i] = survey.Inventory()
	}

	return all, nil
}

// addClaims asks each deployer that has touched one of the objects what the object is to it.
func (x *indexer) addClaims(ctx context.Context, into map[object.Ref]judge.Claims, objects []*object.Meta) error {
	x.mu.Lock()
	defer x.mu.Unlock()

	if err := x.survey(ctx, func(p source.Profile) bool { return slices.ContainsFunc(objects, p.Touches) }); err != nil {
		return err
	}

	all, err := ask(ctx, x.run, "", x.run.fetcher.newCache(), func(look *evidence.Lookup) ([]judge.Claims, error) {
		var common commonClaims

		all := make([]judge.Claims, len(objects))
		for i, m := range objects {
			all[i] = common.share(judge.Claims{Holds: x.holds(m), Ties: x.ties(look, m)})
		}

		return all, nil
	})

	for i, claims := range all {
		into[objects[i].Ref] = claims
	}

	return err
}

// commonClaims keeps one copy of what is said alike of many objects.
type commonClaims []judge.Claims

func (known *commonClaims) share(c judge.Claims) judge.Claims {
	const most = 32

	for _, other := range *known {
		if !maps.Equal(c.Holds, other.Holds) {
			continue
		}

		if c.Holds = other.Holds; slices.EqualFunc(c.Ties, other.Ties, judge.Tie.Equal) {
			return other
		}
	}

	if len(*known) < most {
		*known = append(*known, c)
	}

	return c
}

// holds asks each deployer whether its own entries on an object are still in use. Those deployers must have surveyed.
func (x *indexer) holds(m *object.Meta) dead.Holds {
	var holds dead.Holds

	for _, e := range m.Entries {
		i := slices.IndexFunc(x.run.rules.Profiles, func(p source.Profile) bool { return p.Managers.Has(e) })
		if i < 0 {
			continue
		}

		if holds == nil {
			holds = dead.Holds{}
		}

		holds[e.Name] = x.surveys[i].Hold(m, e)
	}

	return holds
}

func (x *indexer) ties(look *evidence.Lookup, m *object.Meta) []judge.Tie {
	var ties []judge.Tie

	for i, profile := range x.run.rules.Profiles {
		if profile.Touches(m) {
			ties = append(ties, judge.Tie{Tie: x.surveys[i].Tie(look, m), Managers: profile.Managers})
		}
	}

	return ties
}
