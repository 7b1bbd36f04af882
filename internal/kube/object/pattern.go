package object

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// Pattern matches paths, and is spelt as a path is. Exemptions, writers' rules and our own tables all use it.
//
// A * matches any text. Outside brackets it may also pass over whole elements of the path, but
// it never ends inside an element's brackets. So "*.resources" does not match env[name=spring.resources].
type Pattern struct{ steps []step }

// ParsePattern reads a pattern.
func ParsePattern(text string) (Pattern, bool) {
	steps, ok := parseSteps(text, withWildcards)
	return Pattern{steps}, ok && len(steps) > 0
}

// Covers reports whether the pattern matches the path or a path above it.
func (p Pattern) Covers(path Path) bool { return covers(p.steps, path.Named()) }

func covers(steps []step, path Path) bool {
	if len(steps) == 0 {
		return true
	}

	first := steps[0]
	rest := steps[1:]

	switch {
	case first.isAnyDepth():
		return covers(rest, path) || len(path) > 0 && covers(steps, path[1:])
	case len(path) == 0:
		return false
	case first.matches(path[0]) && covers(rest, path[1:]):
		return true
	}

	return !first.quoted && coversFromWithinName(first.field, rest, path)
}

// coversFromWithinName tries each * of a name as one that starts in the path's first element, and ends in a later element.
func coversFromWithinName(name string, rest []step, path Path) bool {
	for i := range len(name) {
		if name[i] != '*' {
			continue
		}

		head := step{field: name[:i+1]}
		tail := step{field: name[i:]}
		if !head.isAnyDepth() && !head.matches(path[0]) {
			continue
		}

		for below := path[1:]; len(below) > 0; below = below[1:] {
			if (tail.isAnyDepth() || plainField(below.Root())) && covers(append([]step{tail}, rest...), below) {
				return true
			}
		}
	}

	return false
}

func (s step) isAnyDepth() bool { return s.field == "*" && !s.quoted }

func (s step) matches(e fieldpath.PathElement) bool {
	switch {
	case s.brackets != "":
		return wildcard.Match(s.brackets, Path{e}.String())
	case !s.isItem:
		return e.FieldName != nil && wildcard.Match(s.field, *e.FieldName)
	case e.Key == nil:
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
