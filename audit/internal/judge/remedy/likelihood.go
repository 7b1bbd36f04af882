package remedy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// These scores say how much each sort of match counts in favour of a key.
const (
	byWord    = 2
	byName    = 4
	byContent = 5
)

// otherWords are what charts also call a field.
var otherWords = map[string][]string{"containers": {"sidecar"}, "data": {"config", "env", "setting"}, "env": {"var"}}

// likelihood scores how likely a key is to be the source of a block of the object. The score is 0 if nothing suggests
// it.
func (p *proposer) likelihood(key []string, block side) (score int) {
	name := plain(key[len(key)-1])
	field := block.path.Last()
	if field == "value" {
		field = block.path.Parent().Key()
	}

	words := append([]string{singular(lastWord.FindString(field))}, otherWords[field]...)

	switch {
	case singular(field) != "" && strings.Contains(name, singular(field)):
		score = byName
	case slices.ContainsFunc(words, func(word string) bool { return word != "" && strings.Contains(name, word) }):
		score = byWord
	}

	if shows(object.Get(p.values, key...), block.declared) {
		score += byContent
	}

	return score
}

// nearness counts the parts of a key that also appear in the name of the object or of the container.
func (p *proposer) nearness(key []string) (score int) {
	names := plain(p.of.Live.Name + p.of.Live.Kind + p.Finding.Path.Container().Key())

	for _, part := range key[:len(key)-1] {
		if strings.Contains(names, plain(part)) {
			score++
		} else {
			score--
		}
	}

	return score
}

// shows reports whether part of a value appears in a declared block.
func shows(value, declared any) bool {
	for name, entry := range object.Map(value) {
		isNamed := func(item any) bool { return object.String(item, "name") == name }

		if shows(entry, object.Get(declared, name)) || slices.ContainsFunc(object.List(declared), isNamed) {
			return true
		}
	}

	switch value := value.(type) {
	case nil, object.Tree:
		return false
	case []any:
		return slices.ContainsFunc(value, func(member any) bool { return hasMember(object.List(declared), member) })
	}

	return value != "" && same(value, declared)
}

// same compares two values, and ignores the types of numbers. A chart's values and its output use different types.
func same(a, b any) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

func hasMember(list []any, member any) bool {
	return slices.ContainsFunc(list, func(other any) bool { return same(member, other) })
}

var (
	notPlain = regexp.MustCompile(`[^a-z0-9]`)
	lastWord = regexp.MustCompile(`[A-Z]?[a-z]+$`)
)

func plain(name string) string { return notPlain.ReplaceAllString(strings.ToLower(name), "") }

func singular(name string) string { return strings.TrimSuffix(plain(name), "s") }
