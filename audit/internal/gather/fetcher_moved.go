package gather

import (
	"cmp"
	"context"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
)

// A hub can have thousands of Applications, and few of them change during a run. So a long list is read
// again as metadata, and only the objects whose resourceVersion has moved are read again whole.

const (
	// longList is the length above which a list counts as long. A shorter list is simply read again, which takes one
	// request.
	longList = 200
	// If more than one in movedShare objects have moved, one list is cheaper than reading each of them.
	movedShare = 4
)

// earlierList gives the sorted objects that answered a query before the cache was emptied. It gives nil unless the list
// was long.
func (f *fetcher) earlierList(query lookup.Query) []*object.Object {
	exact, whole := keysOf(query)
	if list := f.earlier[exact]; list != nil {
		return list
	}

	return f.earlier[whole]
}

// readMoved answers a batch of one query for which there is an earlier list.
func (f *fetcher) readMoved(ctx context.Context, batch []*fetch) []error {
	r := batch[0]
	list := f.listRequests(batch)[0]
	earlier := f.earlierList(r.query)

	var moved []cluster.ListRequest

	errs := f.reader.Metadata(ctx, []cluster.ListRequest{list}, func(_ int, m *object.Meta) {
		i, found := slices.BinarySearchFunc(earlier, m.Ref, func(o *object.Object, ref object.Ref) int { return object.CompareRefs(o.Ref, ref) })

		if found && m.ResourceVersion != "" && earlier[i].ResourceVersion == m.ResourceVersion && earlier[i].UID == m.UID {
			r.keep(earlier[i])
		} else {
			moved = append(moved, cluster.ListRequest{Resource: list.Resource, Namespace: m.Namespace, Name: m.Name})
		}
	})

	switch {
	case errs[0] != nil:
		return errs
	case len(moved) > len(earlier)/movedShare:
		r.answer.Objects = nil
		return f.readObjects(ctx, batch)
	}

	errs = f.reader.Objects(ctx, moved, func(_ int, o *object.Object) { r.keep(o) })
	r.sort()

	return []error{cmp.Or(errs...)}
}
