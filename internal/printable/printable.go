// Package printable keeps names from a cluster from being taken for anything but text.
package printable

import (
	"strconv"
	"strings"
	"unicode"
)

// Line escapes what could end a line, move a terminal's cursor or reorder its text. It also breaks
// up "::", which starts both a hosting line and a workflow command in a CI log.
func Line(s string) string {
	isOdd := func(r rune) bool { return r < ' ' || r > '~' }
	if !strings.ContainsFunc(s, isOdd) && !strings.Contains(s, "::") {
		return s
	}

	var b strings.Builder

	var last rune
	for _, r := range s {
		switch {
		case r == ':' && last == ':':
			b.WriteString(`\:`)
		case unicode.IsPrint(r):
			b.WriteRune(r)
		default:
			quoted := strconv.QuoteRuneToASCII(r)
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		last = r
	}

	return b.String()
}

// JSON escapes "::" in a JSON document. In valid JSON, "::" can only appear inside a string.
func JSON(data []byte) []byte { return []byte(strings.ReplaceAll(string(data), "::", `:\u003a`)) }

// Clip shortens a string to at most that many characters.
func Clip(s string, most int) string {
	if runes := []rune(s); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}

	return s
}
