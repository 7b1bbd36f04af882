package remedy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// What speaks for a key.
const (
	byWord    = 2
	byName    = 4
	byContent = 5
)

// otherWords are what charts also call a field.
var otherWords = map[string][]string{"containers": {"sidecar"}, "data": {"config", "env", "setting"}, "env": {"var"}}

// likelihood says how much a key looks as if it fed a block of the object. It is 0 if not at all.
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

// nearness counts the parts of a key that the object's or the container's name has too.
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

// shows reports whether some of a value has ended up in a declared block.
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

// same overlooks the types of numbers, which a chart's values and its output do not share.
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
