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

// surveyor puts the judge's questions to the deployers. A deployer surveys the cluster only when it
// is first asked, so a cluster pays for the deployers that it uses. What fails concerns the whole run.
type surveyor struct {
	*run
	reach source.Reach

	mu sync.Mutex
	// surveys go with the run's deployers and profiles, and are nil until made.
	surveys []source.Survey
	// asked is what they have read.
	asked []evidence.Need
}

func (r *run) newSurveyor(reach source.Reach) *surveyor {
	reach.Namespace = r.Namespace
	return &surveyor{run: r, reach: reach, surveys: make([]source.Survey, len(r.Deployers))}
}

// survey has the wanted deployers survey the cluster, unless they have already.
func (s *surveyor) survey(ctx context.Context, wanted func(source.Profile) bool) {
	var missing []int

	for i, profile := range s.Rules.Profiles {
		if s.surveys[i] == nil && wanted(profile) {
			missing = append(missing, i)
		}
	}

	facts := s.fetcher.newFacts()

	s.ledger.addGaps("", s.fetcher.ask(ctx, facts, func(q *evidence.Inquiry) {
		for _, i := range missing {
			s.surveys[i] = s.Deployers[i].Survey(q, s.reach)
		}
	}))

	s.asked = slices.AppendSeq(s.asked, maps.Keys(facts.Answers))
}

func everyDeployer(source.Profile) bool { return true }

// supply adds to the evidence what a judgement lacked, but for revisions.
func (s *surveyor) supply(ctx context.Context, e *judge.Evidence, needs judge.Needs) {
	var reads sync.WaitGroup

	reads.Go(func() { s.fetcher.fill(ctx, e.Facts, needs.Reads) })
	defer reads.Wait()

	if needs.Inventories {
		e.Inventories = s.inventories(ctx)
	}

	if len(needs.Claims) > 0 {
		s.addClaims(ctx, e.Claims, needs.Claims)
	}
}

func (s *surveyor) newEvidence() judge.Evidence {
	return judge.Evidence{Facts: s.fetcher.newFacts(), Claims: map[object.Ref]judge.Claims{}}
}

func (s *surveyor) inventories(ctx context.Context) judge.Inventories {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.survey(ctx, everyDeployer)

	all := make(judge.Inventories, len(s.surveys))
	for i, survey := range s.surveys {
		all[i] = survey.Inventory()
	}

	return all
}

func (s *surveyor) addClaims(ctx context.Context, claims map[object.Ref]judge.Claims, objects []*object.Meta) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.survey(ctx, func(p source.Profile) bool { return slices.ContainsFunc(objects, p.Touches) })

	s.ledger.addGaps("", s.fetcher.ask(ctx, s.fetcher.newFacts(), func(q *evidence.Inquiry) {
		var common commonClaims

		for _, m := range objects {
			claims[m.Ref] = common.share(judge.Claims{Holds: s.holds(m), Ties: s.ties(q, m)})
		}
	}))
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

// holds takes each deployer's word on its own entries. Those deployers must have surveyed.
func (s *surveyor) holds(m *object.Meta) dead.Holds {
	var holds dead.Holds

	for _, e := range m.Entries {
		i := slices.IndexFunc(s.Rules.Profiles, func(p source.Profile) bool { return p.Managers.Has(e) })
		if i < 0 {
			continue
		}

		if holds == nil {
			holds = dead.Holds{}
		}

		holds[e.Name] = s.surveys[i].Hold(m, e)
	}

	return holds
}

func (s *surveyor) ties(q *evidence.Inquiry, m *object.Meta) []judge.Tie {
	var ties []judge.Tie

	for i, profile := range s.Rules.Profiles {
		if profile.Touches(m) {
			ties = append(ties, judge.Tie{Tie: s.surveys[i].Tie(q, m), Managers: profile.Managers})
		}
	}

	return ties
}
