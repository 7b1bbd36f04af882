package lookup

import (
	"context"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// MaxPasses bounds a replay. A pass follows one link of a chain, such as an owner or a dependency, and most replays take three.
const MaxPasses = 64

// Queries are the reads that a pass lacked.
type Queries []Query

// None reports whether the pass lacked nothing.
func (n Queries) None() bool { return len(n) == 0 }

// Replay runs a pass of pure code until the pass lacks nothing, and gives the result of that last pass. Between two
// passes, fetch reads what the pass lacked. With an error there is no result, because a pass that lacked something may
// be wrong.
func Replay[Result any, Lacking interface{ None() bool }](
	ctx context.Context, pass func() (Result, Lacking), fetch func(Lacking),
) (Result, error) {
	var void Result

	for passes := 1; ; passes++ {
		result, lacking := pass()

		switch {
		case lacking.None():
			return result, nil
		case ctx.Err() != nil:
			return void, refusal.From(ctx.Err())
		case passes == MaxPasses:
			const advice = "The audit still lacked objects after %d rounds of reads. " +
				"A chain of owners, dependencies or template lookups is too long to follow."

			return void, refusal.New(report.ReasonLimit, advice, MaxPasses)
		}

		fetch(lacking)
	}
}
