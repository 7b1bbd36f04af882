package source

import (
	"context"
	"errors"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
)

// Adopter is a target that was rendered from a chart and values.
type Adopter interface {
	// Renderer gives those. chart, unless it is empty, is a local one in place of the recorded one.
	Renderer(look *lookup.Lookup, chart string) (Renderer, error)
}

// Renderer renders what a deploy would apply if it were given more values.
type Renderer interface {
	ValuesKeys() ValuesKeys
	// Render gives ErrOverLimit, or any other error if the chart does not take the values.
	// again is for a second rendering, which shows what is random or depends on the time.
	Render(ctx context.Context, more object.Tree, again bool) ([]Object, error)
	Close()
}

// ValuesKeys are what can be set in a chart.
type ValuesKeys struct {
	// Values are the release's own, with its chart's defaults.
	Values object.Tree
	// Keys are all that the values or the templates mention.
	Keys [][]string
	// Partial means that the chart lacks its subcharts. Keys then has none that would reach those.
	Partial bool
}

// ErrOverLimit is for templates that take too long, or too much memory.
var ErrOverLimit = errors.New("the templates went past a limit")
