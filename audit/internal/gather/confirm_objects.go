package gather

import (
	"cmp"
	"context"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/report"
)

// forgetInputs makes the scope read its inputs again. It returns the queries that the deployers will repeat. It also
// frees the first inventories, so that a hub's inventories are never in memory twice.
func (c *confirmation) forgetInputs() (sources lookup.Queries) {
	sources = slices.Concat(c.recordLists(), c.scope.indexer.read)
	c.scope.readBy(c.run, c.scope.indexer.reach)

	return sources
}

// recordLists are the queries for the deployers' records, wherever the sweep has seen such records.
func (c *confirmation) recordLists() (queries lookup.Queries) {
	for _, p := range c.run.rules.Profiles {
		for swept := range c.scope.swept.Metadata.Swept {
			if p.Records.Label != "" && swept.GroupKind() == p.Records.Kind {
				queries = append(queries, lookup.Query{Read: lookup.Metadata, Ref: swept, Labels: p.Records.Selector()})
			}
		}
	}

	return queries
}

// readRecords replaces the deployers' records that the sweep met with those that are there now.
func (c *confirmation) readRecords(ctx context.Context) {
	lists := c.recordLists()
	cache := c.run.fetcher.newCache()
	c.run.fetcher.fill(ctx, cache, lists)

	reach := &c.scope.indexer.reach

	for _, list := range lists {
		answer := cache.Answers[list]
		if answer.Refusal != nil {
			c.run.results.refuse("", answer.Refusal)
			continue
		}

		wasListed := func(m *object.Meta) bool {
			return m.GroupKind() == list.GroupKind() && (list.Namespace == "" || list.Namespace == m.Namespace)
		}
		reach.Records = append(slices.DeleteFunc(slices.Clone(reach.Records), wasListed), answer.Metadata...)
	}
}

// readReported reads again each object that is called unmanaged or left behind. An object that has gone, come or been
// replaced loses its findings. An object that was only written to is judged once more.
func (c *confirmation) readReported(ctx context.Context) {
	// The UID is empty for a Secret that is reported because it is absent.
	uids := map[object.Ref]string{}

	for f := range c.scope.result.Findings {
		if f.Type == report.ObjectUnmanaged || f.Type == report.SecretUnmanaged || f.Type == report.PruneHazard {
			uids[object.RefOf(f.Object)] = f.Object.UID
		}
	}

	now, err := c.readMetadata(ctx, uids)
	if err != nil {
		return
	}

	metadata := &c.scope.swept.Metadata
	withdrawn := map[object.Ref]bool{}
	written := map[object.Ref]bool{}

	for ref, uid := range uids {
		switch was, is := metadata.Undecided[ref], now[ref]; {
		case is == nil && uid == "":
		case is == nil, is.UID != uid, was != nil && is.Deleting != was.Deleting:
			withdrawn[ref] = true
		case was != nil && is.ResourceVersion != was.ResourceVersion:
			written[ref] = true

			metadata.Remove(ref)
			metadata.Add(is, false, c.run.rules)
			delete(c.scope.swept.Views, ref)
		}
	}

	c.scope.result.Forget(withdrawn)
	c.scope.judgeAgain(ctx, written)
}

// fewEnoughByName is how many objects of a kind are read one by one. More are listed again, as the sweep listed them.
const fewEnoughByName = 8

// readMetadata gives the metadata of those of the objects that exist now. It records any error as a refusal.
func (c *confirmation) readMetadata(ctx context.Context, wanted map[object.Ref]string) (map[object.Ref]*object.Meta, error) {
	ofKind := map[object.Kind]int{}
	for ref := range wanted {
		ofKind[ref.GroupKind()]++
	}

	lists := map[object.Ref]bool{}

	for ref := range wanted {
		switch everywhere := object.NewRef(ref.GroupKind(), "", ""); {
		case ofKind[ref.GroupKind()] <= fewEnoughByName:
			lists[ref] = true
		case c.scope.swept.Metadata.Swept[everywhere]:
			lists[everywhere] = true
		default:
			lists[groupOf(ref)] = true
		}
	}

	var requests []cluster.ListRequest

	for list := range lists {
		resource, _ := c.run.kinds().Find(list.GroupKind())
		requests = append(requests, cluster.ListRequest{Resource: resource, Namespace: list.Namespace, Name: list.Name})
	}

	now := map[object.Ref]*object.Meta{}
	errs := c.run.fetcher.reader.Metadata(ctx, requests, func(_ int, m *object.Meta) {
		if _, isWanted := wanted[m.Ref]; isWanted {
			now[m.Ref] = m
		}
	})
	c.run.results.refuse("", errs...)

	return now, cmp.Or(errs...)
}
