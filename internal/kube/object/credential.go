package object

import (
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

var (
	// A word ends where letters end, or where a capital starts the next word.
	secretWord = regexp.MustCompile(`(?i:token|secret|key|password)(?:$|[^A-Za-z]|[A-Z][a-z])|(?i:toke|secre|ke|passwor)[ntyd][A-Z]`)
	// Many things have keys that open nothing.
	otherKey   = regexp.MustCompile(`(?i)(?:label|annotation|selector|topology|taint|toleration|cache|sort|partition)[_.-]?key`)
	pointsAway = regexp.MustCompile(`(?i)(?:name|path|file|dir|url|ttl)$`)
)

// NamedLikeCredential reports whether a variable, a key or a field has the name of one.
func NamedLikeCredential(name string) bool {
	return secretWord.MatchString(otherKey.ReplaceAllString(name, "_")) && !pointsAway.MatchString(name)
}

// keyIsValue reports whether a field by which a list is keyed holds a value, and no name. One that is called just key names an entry.
func keyIsValue(field string) bool {
	return field != "name" && field != "key" && (strings.EqualFold(field, "value") || NamedLikeCredential(field))
}

// HoldsValue reports whether part of the path cannot be written: a member of a set, or a key that is a value.
func (p Path) HoldsValue() bool {
	return slices.ContainsFunc(p, func(e fieldpath.PathElement) bool {
		if e.Key == nil {
			return e.FieldName == nil
		}

		return slices.ContainsFunc(*e.Key, func(key value.Field) bool { return keyIsValue(key.Name) })
	})
}
