package gather

import (
	"fmt"
	"slices"
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

func (c *changingReader) start(t *testing.T) *run {
	r, err := NewAudit(request.Request{}).start(t.Context(), c, newCollector("", c.world.Now))
	if err != nil {
		t.Fatal(err)
	}

	return r
}

func TestNeedsAreReadInOneBatchAndSharedOnesOnce(t *testing.T) {
	reader := newChangingReader(t)
	r := reader.start(t)

	for range 2 {
		_, _ = ask(t.Context(), r, "", r.fetcher.newCache(), func(look *lookup.Lookup) (none struct{}, _ error) {
			for range 2 {
				_, _ = look.Object(reader.world.Ref("Secret/web"), "")
				_, _ = look.List(reader.world.Ref("Service/"))
			}

			return none, nil
		})
	}

	if want := []int{2, 1}; !slices.Equal(reader.batches, want) {
		t.Errorf("got batches of %v, want %v", reader.batches, want)
	}
}

func TestOnlyTheApplicationsThatMovedAreReadAgain(t *testing.T) {
	const many = longList + 1

	// write gives some Applications another project. One that does not exist is created.
	write := func(w *testworld.World, project string, from, to int) {
		for i := from; i < to; i++ {
			w.Write("argocd", fmt.Sprintf("Application/a%03d", i), "spec: {project: "+project+"}")
		}
	}

	for name, c := range map[string]struct {
		applications int
		change       func(w *testworld.World)
		// lists and byName count the second reads of whole objects.
		lists, byName int
	}{
		"none has moved":             {many, func(*testworld.World) {}, 0, 0},
		"one has moved":              {many, func(w *testworld.World) { write(w, "new", 7, 8) }, 0, 1},
		"one has come, one has gone": {many, func(w *testworld.World) { write(w, "new", many, many+1); w.Delete("Application/a000") }, 0, 1},
		"most have moved":            {many, func(w *testworld.World) { write(w, "new", 0, many/2) }, 1, 0},
		"there are few":              {3, func(w *testworld.World) { write(w, "new", 0, 1) }, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			reader := newChangingReader(t)
			write(reader.world, "old", 0, c.applications)

			projects := func(r *run) (all []string) {
				digests, err := ask(t.Context(), r, "", r.fetcher.newCache(), func(look *lookup.Lookup) ([]*object.Object, error) {
					return look.Digests(reader.world.Ref("Application//"))
				})
				for _, o := range digests {
					all = append(all, fmt.Sprint(o.Name, o.Spec("project"), err))
				}

				return all
			}

			first := reader.start(t)
			projects(first)
			c.change(reader.world)

			reader.reads = nil
			got := projects(first.withEmptyCache())
			lists := reader.count("objects Application/ ")
			byName := reader.count("objects Application/a")

			if want := projects(reader.start(t)); !slices.Equal(got, want) || len(want) < 3 || lists != c.lists || byName != c.byName {
				t.Errorf("in %d lists and %d reads by name, got %v, want %v", lists, byName, got, want)
			}
		})
	}
}

func TestObjectsThatWereReadWholeAreReadAgainOnce(t *testing.T) {
	reader := newChangingReader(t)
	reader.world.Write("argocd", "Application/a", "spec: {project: a}")

	whole := lookup.Query{Read: lookup.Objects, Ref: reader.world.Ref("Application//")}
	digests := whole
	digests.Digest = true

	first := reader.start(t).fetcher
	first.fill(t.Context(), first.newCache(), lookup.Queries{whole, digests})

	reader.reads = nil
	again := first.withEmptyCache()
	again.fill(t.Context(), again.newCache(), first.shared.widened(lookup.Queries{digests}))
	again.fill(t.Context(), again.newCache(), lookup.Queries{whole, digests})

	if reads := reader.count("objects Application/ "); reads != 1 {
		t.Errorf("the Applications were read again %d times", reads)
	}
}
