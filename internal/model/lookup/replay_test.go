package lookup

import (
	"context"
	"testing"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

func TestReplay(t *testing.T) {
	for name, c := range map[string]struct {
		// needed is the number of fetches after which a pass lacks nothing. The run is stopped during the fetch stopAt.
		needed, stopAt  int
		fetches, result int
		refusal         report.Reason
	}{
		"a pass that lacks nothing is the only one":       {needed: 0, fetches: 0, result: 1},
		"the result is that of the last pass":             {needed: 2, fetches: 2, result: 3},
		"the last pass that is allowed counts":            {needed: MaxPasses - 1, fetches: MaxPasses - 1, result: MaxPasses},
		"a pass that always lacks something is refused":   {needed: 1000, fetches: MaxPasses - 1, refusal: report.ReasonLimit},
		"a stopped run fetches no more":                   {needed: 5, stopAt: 2, fetches: 2, refusal: report.ReasonInterrupted},
		"a stopped run keeps a result that lacks nothing": {needed: 2, stopAt: 2, fetches: 2, result: 3},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()

			fetches := 0
			pass := func() (int, Queries) { return fetches + 1, make(Queries, max(c.needed-fetches, 0)) }

			result, err := Replay(ctx, pass, func(Queries) {
				if fetches++; fetches == c.stopAt {
					stop()
				}
			})

			if result != c.result || fetches != c.fetches || (err == nil) != (c.refusal == "") || err != nil && !refusal.Is(err, c.refusal) {
				t.Errorf("got %d and %v, after %d fetches", result, err, fetches)
			}
		})
	}
}
