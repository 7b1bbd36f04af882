package object

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// String spells the path as reports do. It stops at a member of a set, which is a value.
func (p Path) String() string {
	var b strings.Builder

	for _, e := range p.Named() {
		switch {
		case e.Key != nil:
			b.WriteString(spellKeys(*e.Key))
		case !plainField(*e.FieldName):
			b.WriteString("[" + strconv.Quote(*e.FieldName) + "]")
		case b.Len() > 0:
			b.WriteString("." + *e.FieldName)
		default:
			b.WriteString(*e.FieldName)
		}
	}

	return b.String()
}

func spellKeys(keys value.FieldList) string {
	pairs := make([]string, len(keys))
	for i, k := range keys {
		pairs[i] = quoteOdd(k.Name) + "=" + quoteOdd(shownKey(k))
	}

	return "[" + strings.Join(pairs, ",") + "]"
}

func shownKey(key value.Field) string {
	if keyIsValue(key.Name) {
		return "…"
	}

	return keyText(key.Value)
}

func keyText(v value.Value) string {
	switch {
	case v.IsFloat():
		return strconv.FormatFloat(v.AsFloat(), 'f', -1, 64)
	case v.IsMap(), v.IsList():
		return "…"
	case v.IsNull():
		return ""
	}

	return fmt.Sprint(v.Unstructured())
}

func plainField(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	})
}

func quoteOdd(s string) string {
	unprintable := strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
	if unprintable || strings.ContainsAny(s, `[],="\`) {
		return strconv.Quote(s)
	}

	return s
}

// ParsePath reads a path back from a report. The keys of list items come back as strings.
// A text that is no path, such as one that was cut short, gives nil.
func ParsePath(text string) Path {
	steps, ok := parseSteps(text, literally)
	if !ok {
		return nil
	}

	var p Path
	for _, s := range steps {
		if !s.isItem {
			p = p.Field(s.field)
			continue
		}

		keys := Tree{}
		for name, key := range s.keys {
			keys[name] = key
		}
		p = p.Item(keys)
	}

	return p
}

// step is one element of a written path or pattern.
type step struct {
	field  string
	quoted bool
	isItem bool
	keys   map[string]string
	// brackets is set, and the other fields are not, when a * inside brackets stands for more than part of one key, as
	// in [*example.com*]. That text is matched against the element as a report spells it.
	brackets string
}

// spelling says whether a * in a text has a meaning.
type spelling bool

const (
	literally     spelling = false
	withWildcards spelling = true
)

func parseSteps(text string, how spelling) (steps []step, ok bool) {
	for text != "" {
		var s step

		switch name, hasDot := strings.CutPrefix(text, "."); {
		case text[0] == '[':
			s, text, ok = parseElementInBrackets(text, how)
		case hasDot == (len(steps) > 0), how == withWildcards && text[0] == '*':
			s.field, text = cutAtAny(name, `.[]"`)
			ok = s.field != ""
		default:
			ok = false
		}

		if !ok {
			return nil, false
		}

		steps = append(steps, s)
	}

	return steps, true
}

// parseElementInBrackets reads a text that starts with "[".
func parseElementInBrackets(text string, how spelling) (s step, rest string, ok bool) {
	if s, rest, ok = parseBrackets(text[1:]); ok || how == literally {
		return s, rest, ok
	}

	// A * may also stand for the closing bracket.
	end := strings.Index(text, "]") + 1
	if end == 0 {
		end = len(text)
	}

	return step{brackets: text[:end]}, text[end:], strings.Contains(text[:end], "*")
}

// parseBrackets reads what follows a "[": a quoted map key, or the keys of a list item.
func parseBrackets(text string) (s step, rest string, ok bool) {
	first, rest := parseWord(text)
	if rest, closed := strings.CutPrefix(rest, "]"); closed {
		if text[0] == '"' {
			return step{field: first, quoted: true}, rest, true
		}

		return step{isItem: true}, rest, first == ""
	}

	s = step{isItem: true, keys: map[string]string{}}
	for name := first; ; name, rest = parseWord(rest) {
		if rest, ok = strings.CutPrefix(rest, "="); !ok {
			return s, "", false
		}
		s.keys[name], rest = parseWord(rest)

		if rest, closed := strings.CutPrefix(rest, "]"); closed {
			return s, rest, true
		}

		if rest, ok = strings.CutPrefix(rest, ","); !ok {
			return s, "", false
		}
	}
}

// parseWord reads a name inside brackets, quoted or bare.
func parseWord(text string) (word, rest string) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil && text[0] == '"' {
		word, _ = strconv.Unquote(quoted)
		return word, text[len(quoted):]
	}

	return cutAtAny(text, `[],="`)
}

func cutAtAny(text, stops string) (before, rest string) {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return text[:i], text[i:]
	}

	return text, ""
}
