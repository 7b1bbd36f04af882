package source

import (
	"context"
	"errors"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
)

// Adopter is a target that was rendered from a chart and values.
type Adopter interface {
	// Renderer gives a renderer for the target's chart and values. If chart is not empty, that local chart replaces the
	// recorded one.
	Renderer(look *lookup.Lookup, chart string) (Renderer, error)
}

// Renderer renders what a deploy would apply if it were given more values.
type Renderer interface {
	ValuesKeys() ValuesKeys
	// Render renders the chart with more values. It gives ErrOverLimit at a limit, and any other error if the chart
	// rejects the values. Set again for a second rendering, which shows what is random or depends on the time.
	Render(ctx context.Context, more object.Tree, again bool) ([]Object, error)
	Close()
}

// ValuesKeys describes what can be set in a chart's values.
type ValuesKeys struct {
	// Values are the release's own values, merged with its chart's defaults.
	Values object.Tree
	// Keys are all the keys that the values or the templates mention.
	Keys [][]string
	// Partial means that the chart lacks its subcharts. Keys then holds no key that would reach a subchart.
	Partial bool
}

// ErrOverLimit is for templates that take too long, or too much memory.
var ErrOverLimit = errors.New("the templates went past a limit")
