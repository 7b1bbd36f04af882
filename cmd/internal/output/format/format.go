// Package format writes a result, in one file for each format.
package format

import (
	"io"
	"maps"
	"slices"

	"github.com/driftaudit/driftaudit/internal/result"
)

// Options are what a format may need to know about where it goes.
type Options struct {
	Color bool
	// Width is the number of columns to fit, or 0 for any.
	Width int
}

// Writer writes a finished result.
type Writer func(io.Writer, *result.Result, Options) error

var writers = map[string]Writer{
	"text": writeText, "hosting": writeHosting, "json": writeJSON, "yaml": writeYAML, "markdown": writeMarkdown, "html": writeHTML,
	"junit": writeJUnit, "openreports": writeOpenReports, "prometheus": writePrometheus,
}

// Lookup finds a format by name.
func Lookup(name string) (Writer, bool) {
	w, ok := writers[name]
	return w, ok
}

// Names lists the formats.
func Names() []string { return slices.Sorted(maps.Keys(writers)) }
