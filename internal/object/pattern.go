package object

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// Pattern matches paths, element by element. It is spelt as a path is. Within a name, * matches
// any text; [*] is any item of a list; and * alone is any number of elements.
type Pattern struct{ steps []step }

// ParsePattern reads a pattern.
func ParsePattern(text string) (Pattern, bool) {
	steps, ok := parseSteps(text)
	return Pattern{steps}, ok && len(steps) > 0
}

// Covers reports whether the pattern matches the path or a path above it.
func (p Pattern) Covers(path Path) bool { return covers(p.steps, path.Named()) }

func covers(steps []step, path Path) bool {
	if len(steps) == 0 {
		return true
	}

	anyDepth := steps[0].field == "*" && !steps[0].quoted
	if anyDepth {
		return covers(steps[1:], path) || len(path) > 0 && covers(steps, path[1:])
	}

	return len(path) > 0 && steps[0].matches(path[0]) && covers(steps[1:], path[1:])
}

func (s step) matches(e fieldpath.PathElement) bool {
	if !s.isItem {
		return e.FieldName != nil && wildcard.Match(s.field, *e.FieldName)
	}

	if e.Key == nil {
		return false
	}

	for name, pattern := range s.keys {
		fits := func(k value.Field) bool { return k.Name == name && wildcard.Match(pattern, keyText(k.Value)) }
		if !slices.ContainsFunc(*e.Key, fits) {
			return false
		}
	}

	return true
}

// Patterns is a list of alternatives.
type Patterns []Pattern

// MustPatterns reads patterns that are written in our own source.
func MustPatterns(texts ...string) Patterns {
	patterns := make(Patterns, len(texts))

	for i, text := range texts {
		var ok bool
		if patterns[i], ok = ParsePattern(text); !ok {
			panic("not a path pattern: " + text)
		}
	}

	return patterns
}

// Cover reports whether one of the patterns covers the path.
func (all Patterns) Cover(path Path) bool {
	return slices.ContainsFunc(all, func(p Pattern) bool { return p.Covers(path) })
}
