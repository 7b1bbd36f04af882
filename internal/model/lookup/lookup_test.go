package lookup_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/report"
)

func TestALookupIsPendingUntilItsQueryIsAnswered(t *testing.T) {
	w := testworld.New(t)
	w.Write("someone", "ConfigMap/c", "data: {a: b}")

	cache := w.Cache()
	first := &lookup.Lookup{Cache: cache}

	if _, err := first.Object(w.Ref("ConfigMap/c"), ""); !errors.Is(err, lookup.ErrPending) || !first.Refuse(err) || len(first.Refusals) > 0 {
		t.Fatalf("the first pass got %v, and the refusals %v", err, first.Refusals)
	}

	w.Fill(cache, first.Unanswered)

	second := &lookup.Lookup{Cache: cache}
	if o, err := second.Object(w.Ref("ConfigMap/c"), ""); o == nil || err != nil || len(second.Unanswered) > 0 {
		t.Errorf("the second pass got %v, %v, and still needs %v", o, err, second.Unanswered)
	}
}

func TestAnObjectIsAbsentOnlyIfThatIsCertain(t *testing.T) {
	widget := object.Kind{Group: "example.com", Kind: "Widget"}

	for name, c := range map[string]struct {
		unserved, denied bool
		alter            func(*lookup.Cache)
		want             string
	}{
		"the list succeeded":           {want: "absent"},
		"the kind is not served":       {unserved: true, want: "absent, skipped as not-served"},
		"the list is forbidden":        {denied: true, want: "forbidden"},
		"the dump lacks the kind":      {unserved: true, alter: func(f *lookup.Cache) { f.Catalog.Dump = true }, want: "unreadable"},
		"the dump lacks the namespace": {alter: func(f *lookup.Cache) { f.Catalog.Dump = true }, want: "unreadable"},
		"the API group is broken": {
			unserved: true, alter: func(f *lookup.Cache) { f.Catalog.Broken = []string{widget.Group} }, want: "unreadable",
		},
		"the kind cannot be listed": {
			unserved: true, alter: func(f *lookup.Cache) { f.Catalog.Unlistable = map[object.Kind]bool{widget: true} }, want: "unreadable",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := testworld.New(t)
			if c.unserved {
				w.Unserved = []object.Kind{widget}
			}

			if c.denied {
				w.Denied = []object.Kind{widget}
			}

			var got []string

			gaps := w.Ask(func(look *lookup.Lookup) {
				if c.alter != nil {
					c.alter(&look.Cache)
				}

				got = []string{"absent"}
				if _, err := look.Object(w.Ref("Widget/w"), ""); err != nil {
					got = []string{string(refusal.Of(err).Reason)}
				}
			})

			for _, skipped := range gaps.Skipped {
				got = append(got, fmt.Sprint("skipped as ", skipped.Reason))
			}

			w.Expect([]string{c.want}, []string{strings.Join(got, ", ")})
		})
	}
}

func TestALookupInTheHubIsRecordedWithTheAuditedCluster(t *testing.T) {
	w := testworld.New(t)
	cache := w.Cache()
	cache.Hub = &lookup.Hub{Catalog: w.Cache().Catalog, Destinations: []string{"production"}}

	look := &lookup.Lookup{Cache: cache}
	home := look.Home()

	if _, err := home.Object(w.Ref("Application/a"), ""); err == nil || len(look.Unanswered) != 1 || !look.Unanswered[0].OnHub {
		t.Errorf("got %v, and the needs %+v", err, look.Unanswered)
	}

	for _, c := range []struct {
		holder      *lookup.Lookup
		destination []string
		want        bool
	}{{home, []string{"production"}, true}, {home, []string{"staging"}, false}, {home, nil, false}, {look, nil, true}} {
		if got := c.holder.Reaches(c.destination); got != c.want {
			t.Errorf("a target for %v, held by the hub: %v, reaches the audited cluster: %v", c.destination, c.holder == home, got)
		}
	}
}

// outcomeOf names the outcome of a lookup, and what a caller that can do without the answer then records.
func outcomeOf(w *testworld.World, alter func(*lookup.Cache), lookUp func(*lookup.Lookup) (int, error)) (outcome string) {
	gaps := w.Ask(func(look *lookup.Lookup) {
		alter(&look.Cache)

		found, err := lookUp(look)
		if outcome = fmt.Sprint(found, " found"); look.DoWithout(err) {
			outcome = "cannot be seen"
		}
	})

	for _, refused := range gaps.Refusals {
		outcome += ", refused as " + string(refused.Reason)
	}

	for _, skipped := range gaps.Skipped {
		outcome += ", skipped as " + skipped.Reason
	}

	return outcome
}

func count[T any](objects []T, err error) (int, error) { return len(objects), err }

func TestAKindThatCannotBeSeenIsNeverEmpty(t *testing.T) {
	const (
		found, none, unseen = "1 found", "0 found", "cannot be seen"
		refused             = unseen + ", refused as forbidden"
		skipped             = unseen + ", skipped as " + report.SkipNotPermitted
	)

	widgets := object.Kind{Group: "example.com", Kind: "Widget"}
	all := object.NewRef(widgets, "shop", "")
	one := object.NewRef(widgets, "shop", "w")

	lookups := []func(look *lookup.Lookup) (int, error){
		func(look *lookup.Lookup) (int, error) { return count(look.List(all)) },
		func(look *lookup.Lookup) (int, error) { return count(look.Optional(all)) },
		func(look *lookup.Lookup) (int, error) { return count(look.Optional(one)) },
		func(look *lookup.Lookup) (int, error) { return count(look.Digests(all)) },
		func(look *lookup.Lookup) (int, error) { return count(look.Metadata(widgets, "shop", "")) },
		func(look *lookup.Lookup) (int, error) { return count(look.Labelled(widgets, "shop", "team")) },
	}

	for name, c := range map[string]struct {
		unserved, denied, excluded, dump, broken bool
		// want has one outcome for each lookup, or one outcome for all.
		want []string
	}{
		"readable":                      {want: []string{found}},
		"not served":                    {unserved: true, want: []string{none}},
		"not in the dump":               {unserved: true, dump: true, want: []string{unseen}},
		"of a namespace the dump lacks": {dump: true, want: []string{unseen}},
		"of a broken API group":         {unserved: true, broken: true, want: []string{unseen}},
		"forbidden":                     {denied: true, want: []string{refused, skipped, skipped, skipped, refused, skipped}},
		"excluded":                      {excluded: true, want: []string{unseen, unseen, found, unseen, found, found}},
	} {
		for i, lookUp := range lookups {
			w := testworld.New(t)
			w.Write("someone", "Widget/w", "metadata: {labels: {team: a}}")

			if c.unserved {
				w.Unserved = []object.Kind{widgets}
			}

			if c.denied {
				w.Denied = []object.Kind{widgets}
			}

			alter := func(f *lookup.Cache) {
				if f.Catalog.Dump = c.dump; c.excluded {
					f.Excluded = []string{"widgets"}
				}

				if c.broken {
					f.Catalog.Broken = []string{widgets.Group}
				}
			}

			if got, want := outcomeOf(w, alter, lookUp), c.want[i%len(c.want)]; got != want {
				t.Errorf("lookup %d of a kind that is %s: got %q, want %q", i, name, got, want)
			}
		}
	}
}
