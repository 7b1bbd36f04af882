package evidence_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/testworld"
)

func TestALookupIsPendingUntilItsQueryIsAnswered(t *testing.T) {
	w := testworld.New(t)
	w.Write("someone", "ConfigMap/c", "data: {a: b}")

	facts := w.Facts()
	first := &evidence.Inquiry{Facts: facts}

	if _, err := first.Object(w.Ref("ConfigMap/c"), ""); !errors.Is(err, evidence.ErrPending) || !first.Refuse(err) || len(first.Refusals) > 0 {
		t.Fatalf("the first pass got %v, and the refusals %v", err, first.Refusals)
	}

	w.Fill(facts, first.Needs)

	second := &evidence.Inquiry{Facts: facts}
	if o, err := second.Object(w.Ref("ConfigMap/c"), ""); o == nil || err != nil || len(second.Needs) > 0 {
		t.Errorf("the second pass got %v, %v, and still needs %v", o, err, second.Needs)
	}
}

func TestAnObjectIsAbsentOnlyIfThatIsCertain(t *testing.T) {
	widget := object.Kind{Group: "example.com", Kind: "Widget"}

	for name, c := range map[string]struct {
		unserved, denied bool
		alter            func(*evidence.Facts)
		want             string
	}{
		"the list succeeded":           {want: "absent"},
		"the kind is not served":       {unserved: true, want: "absent, skipped as not-served"},
		"the list is forbidden":        {denied: true, want: "forbidden"},
		"the dump lacks the kind":      {unserved: true, alter: func(f *evidence.Facts) { f.Catalog.Dump = true }, want: "unreadable"},
		"the dump lacks the namespace": {alter: func(f *evidence.Facts) { f.Catalog.Dump = true }, want: "unreadable"},
		"the API group is broken": {
			unserved: true, alter: func(f *evidence.Facts) { f.Catalog.Broken = []string{widget.Group} }, want: "unreadable",
		},
		"the kind cannot be listed": {
			unserved: true, alter: func(f *evidence.Facts) { f.Catalog.Unlistable = map[object.Kind]bool{widget: true} }, want: "unreadable",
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

			gaps := w.Ask(func(q *evidence.Inquiry) {
				if c.alter != nil {
					c.alter(&q.Facts)
				}

				got = []string{"absent"}
				if _, err := q.Object(w.Ref("Widget/w"), ""); err != nil {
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
	facts := w.Facts()
	facts.Hub = &evidence.Hub{Catalog: w.Facts().Catalog, Destinations: []string{"production"}}

	q := &evidence.Inquiry{Facts: facts}
	home := q.Home()

	if _, err := home.Object(w.Ref("Application/a"), ""); err == nil || len(q.Needs) != 1 || !q.Needs[0].OnHub {
		t.Errorf("got %v, and the needs %+v", err, q.Needs)
	}

	for _, c := range []struct {
		holder      *evidence.Inquiry
		destination []string
		want        bool
	}{{home, []string{"production"}, true}, {home, []string{"staging"}, false}, {home, nil, false}, {q, nil, true}} {
		if got := c.holder.Reaches(c.destination); got != c.want {
			t.Errorf("a target for %v, held by the hub: %v, reaches the audited cluster: %v", c.destination, c.holder == home, got)
		}
	}
}
