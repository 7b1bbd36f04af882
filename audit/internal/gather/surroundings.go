package gather

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/finding"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// surroundings is the judgement on a sweep's objects, and the evidence that it rests on.
type surroundings struct {
	*surveyor
	estate judge.Estate
	result judge.EstateResult
}

func (r *run) newSurroundings(sweep *sweep, extent judge.Extent) *surroundings {
	s := &surroundings{surveyor: r.newSurveyor(source.Reach{Swept: sweep.listing.Swept, Records: sweep.records})}
	s.estate = judge.Estate{
		Evidence: s.newEvidence(), Listing: sweep.listing, Extent: extent, Namespace: r.Namespace, Unmanaged: r.Unmanaged, ByName: r.Name != "",
	}

	return s
}

func (s *surroundings) judge(ctx context.Context, targets []*target) {
	// What lies around a release that is not known cannot be told from its own objects.
	if isSoleRelease := s.Command == request.Release && s.Name != ""; isSoleRelease && !targets[0].result.Measured {
		return
	}

	s.estate.Targets = resultsOf(slices.SortedFunc(slices.Values(targets), func(a, b *target) int { return cmp.Compare(a.id(), b.id()) }))
	s.reach.Audited = map[source.ReleaseID]source.Audited{}

	for _, t := range s.estate.Targets {
		if _, taken := s.reach.Audited[t.Identity.Release]; !taken {
			s.reach.Audited[t.Identity.Release] = source.Audited{Target: t.Target.ID(), Measured: t.Measured}
		}
	}

	result, err := evidence.Replay(ctx,
		func() (judge.EstateResult, judge.Needs) { return judge.Surroundings(s.estate, s.Rules) },
		func(needs judge.Needs) { s.supply(ctx, &s.estate.Evidence, needs) })
	s.ledger.refuse("", err)
	s.result = result
}

func (s *surroundings) accuses() bool {
	for _, drafts := range s.result.Findings {
		if slices.ContainsFunc(drafts, isFinding) {
			return true
		}
	}

	return false
}

// recordLists are the reads that give the deployers' records wherever the sweep has seen them.
func (s *surroundings) recordLists() (needs []evidence.Need) {
	for _, p := range s.Rules.Profiles {
		for swept := range s.reach.Swept {
			if p.Records.Label != "" && swept.GroupKind() == p.Records.Kind {
				needs = append(needs, evidence.Need{Read: evidence.Metadata, Ref: swept, Labels: p.Records.Label + "=" + p.Records.Value})
			}
		}
	}

	return needs
}

// evidenceRead is what the judgement rested on, but for the objects themselves, which must be read after their sources.
func (s *surroundings) evidenceRead() []evidence.Need {
	needs := slices.Concat(s.recordLists(), s.asked, slices.Collect(maps.Keys(s.estate.Answers)))
	return slices.DeleteFunc(needs, func(n evidence.Need) bool { return n.Private })
}

// confirm judges by fresh records, and then takes back what it says of objects that have since gone, come or been replaced.
func (s *surroundings) confirm(ctx context.Context, targets []*target) {
	records := s.recordLists()
	s.fetcher.fill(ctx, s.estate.Facts, records)

	for _, need := range records {
		if answer := s.estate.Answers[need]; answer.Refusal != nil {
			s.ledger.refuse("", answer.Refusal)
		} else {
			isListed := func(m *object.Meta) bool {
				return m.GroupKind() == need.GroupKind() && cmp.Or(need.Namespace, m.Namespace) == m.Namespace
			}
			s.reach.Records = append(slices.DeleteFunc(slices.Clone(s.reach.Records), isListed), answer.Metadata...)
		}
	}

	s.judge(ctx, targets)

	accused := s.accused()
	now, read := s.readNow(ctx, accused)
	unconfirmed, differs := map[object.Ref]bool{}, false

	for ref, uid := range accused {
		was, is := s.estate.Listing.Undecided[ref], now[ref]

		switch {
		case !read, is == nil && uid == "":
		case is == nil, is.UID != uid, was != nil && is.Deleting != was.Deleting:
			unconfirmed[ref], differs = true, true
			s.estate.Listing.Remove(ref)
		case was != nil && is.ResourceVersion != was.ResourceVersion:
			differs = true
			s.estate.Listing.Remove(ref)
			s.estate.Listing.Add(is, false, s.Rules)
			delete(s.estate.Claims, ref)
		}
	}

	if differs {
		s.judge(ctx, targets)
	}

	for id, drafts := range s.result.Findings {
		s.result.Findings[id] = slices.DeleteFunc(drafts, func(d finding.Draft) bool { return unconfirmed[object.RefOf(d.Object)] })
	}
}

// accused holds each object that is called unmanaged or left behind, with its UID. That is empty for a Secret that is absent.
func (s *surroundings) accused() map[object.Ref]string {
	uids := map[object.Ref]string{}

	for _, drafts := range s.result.Findings {
		for _, d := range drafts {
			if d.Type == report.ObjectUnmanaged || d.Type == report.SecretUnmanaged || d.Type == report.PruneHazard {
				uids[object.RefOf(d.Object)] = d.Object.UID
			}
		}
	}

	return uids
}

// fewEnoughByName is how many objects of a kind are read one by one, and not by listing them again as the sweep did.
const fewEnoughByName = 8

func (s *surroundings) readNow(ctx context.Context, accused map[object.Ref]string) (now map[object.Ref]*object.Meta, read bool) {
	ofKind := map[object.Kind]int{}
	for ref := range accused {
		ofKind[ref.GroupKind()]++
	}

	scopes := map[object.Ref]bool{}

	for ref := range accused {
		switch everywhere := object.NewRef(ref.GroupKind(), "", ""); {
		case ofKind[ref.GroupKind()] <= fewEnoughByName:
			scopes[ref] = true
		case s.estate.Listing.Swept[everywhere]:
			scopes[everywhere] = true
		default:
			scopes[groupOf(ref)] = true
		}
	}

	var queries []cluster.Query

	for scope := range scopes {
		resource, _ := s.estate.Catalog.Find(scope.GroupKind())
		queries = append(queries, cluster.Query{Resource: resource, Namespace: scope.Namespace, Name: scope.Name})
	}

	now = map[object.Ref]*object.Meta{}
	errs := s.Reader.Metadata(ctx, queries, func(_ int, m *object.Meta) {
		if _, isAccused := accused[m.Ref]; isAccused {
			now[m.Ref] = m
		}
	})

	return now, !s.ledger.refuse("", errs...)
}

// file adds the findings to the targets that they belong to, and files those.
func (s *surroundings) file(targets []*target) {
	for _, t := range targets {
		t.result.Findings = append(t.result.Findings, s.result.Findings[t.id()]...)
	}

	for _, scope := range s.result.Scopes {
		s.ledger.file(scope, s.result.Findings[scope.ID()])
	}

	s.ledger.addGaps("", s.result.Gaps)

	coverage := &s.ledger.result.Coverage
	for manager, objects := range s.result.Counted {
		coverage.Unattributed += objects
		coverage.Creators = append(coverage.Creators, report.Creator{Manager: manager, Objects: objects})
	}

	if s.Command == request.Release && (s.GitOps || s.Local.Given()) {
		judge.ReportOnce(resultsOf(targets))
	}

	s.fileAll(targets)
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
