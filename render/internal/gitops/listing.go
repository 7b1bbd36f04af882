package gitops

import (
	"slices"
	"sync"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

// listing finds the targets that list an object. A hub's inventories have hundreds of thousands of
// entries, so it points at them in order, which takes a tenth of what a map would.
type listing struct {
	// rows are all there before the first search.
	rows   []row
	sorted sync.Once
}

type row struct {
	*Entry
	of *source.Deliverer
}

func (l *listing) find(ref object.Ref) (found []*source.Deliverer) {
	l.sorted.Do(func() { slices.SortFunc(l.rows, func(a, b row) int { return object.CompareRefs(a.Ref(), b.Ref()) }) })

	i, _ := slices.BinarySearchFunc(l.rows, ref, func(r row, ref object.Ref) int { return object.CompareRefs(r.Ref(), ref) })
	for ; i < len(l.rows) && l.rows[i].Ref() == ref; i++ {
		found = append(found, l.rows[i].of)
	}

	return found
}
