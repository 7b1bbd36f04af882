package gather

import (
	"cmp"
	"context"
	"sync"

	"github.com/rs/zerolog"

	"github.com/driftaudit/driftaudit/internal/model/lookup"
)

// replay is lookup.Replay, with its passes counted.
func replay[Result any, Lacking interface{ None() bool }](
	ctx context.Context, r *run, pass func() (Result, Lacking), fetch func(Lacking),
) (Result, error) {
	passes := 1
	result, err := lookup.Replay(ctx, pass, func(lacking Lacking) {
		passes++

		fetch(lacking)
	})

	r.audit.passes.add(passes)

	return result, err
}

// askWithGaps replays code that only looks things up, such as a deployer's code. It gives what the last pass returned,
// and what that pass could not read. The answers stay in the cache.
func askWithGaps[Result any](
	ctx context.Context, r *run, cache lookup.Cache, pass func(*lookup.Lookup) (Result, error),
) (Result, lookup.Gaps, error) {
	type outcome struct {
		result Result
		gaps   lookup.Gaps
		err    error
	}

	last, err := replay(ctx, r, func() (outcome, lookup.Queries) {
		look := &lookup.Lookup{Cache: cache}
		result, err := pass(look)

		return outcome{result, look.Gaps, err}, look.Unanswered
	}, func(queries lookup.Queries) { r.fetcher.fill(ctx, cache, queries) })

	return last.result, last.gaps, cmp.Or(err, last.err)
}

// ask is askWithGaps, but it records the gaps as refusals of a target. An empty target means the whole run.
func ask[Result any](
	ctx context.Context, r *run, target string, cache lookup.Cache, pass func(*lookup.Lookup) (Result, error),
) (Result, error) {
	result, gaps, err := askWithGaps(ctx, r, cache, pass)
	r.results.addGaps(target, gaps)

	return result, err
}

// passCounter counts the passes of an audit's replays. It is safe for several goroutines.
type passCounter struct {
	mu             sync.Mutex
	total, longest int
}

func (c *passCounter) add(passes int) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.total += passes
	c.longest = max(c.longest, passes)
}

func (c *passCounter) log(log zerolog.Logger) {
	c.mu.Lock()
	defer c.mu.Unlock()

	log.Debug().Int("passes", c.total).Int("longest", c.longest).Msg("replays")
}
