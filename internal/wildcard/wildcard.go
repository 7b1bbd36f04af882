// Package wildcard matches names against patterns in which only * is special.
// path.Match does not fit, since brackets and slashes are ordinary characters in a name.
package wildcard

import (
	"slices"
	"strings"
)

// Match reports whether the whole of s matches the pattern.
func Match(pattern, s string) bool {
	if pattern != "" && s != "" && pattern[0] != s[0] && pattern[0] != '*' {
		return false
	}

	head, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == s
	}

	s, ok := strings.CutPrefix(s, head)
	for ok {
		var part string
		if part, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(s, part)
		}
		_, s, ok = strings.Cut(s, part)
	}

	return false
}

// Any reports whether s matches one of the patterns.
func Any(patterns []string, s string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return Match(p, s) })
}
