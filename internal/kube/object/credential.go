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
	// Many words with "key" in them are no credentials, such as labelKey.
	otherKey   = regexp.MustCompile(`(?i)(?:label|annotation|selector|topology|taint|toleration|cache|sort|partition)[_.-]?key`)
	pointsAway = regexp.MustCompile(`(?i)(?:name|path|file|dir|url|ttl)$`)
)

// NamedLikeCredential reports whether the name of a variable, a key or a field suggests a credential.
func NamedLikeCredential(name string) bool {
	return secretWord.MatchString(otherKey.ReplaceAllString(name, "_")) && !pointsAway.MatchString(name)
}

// keyIsValue reports whether a list's key field holds a value rather than a name. A field that is just called "key"
// holds a name.
func keyIsValue(field string) bool {
	return field != "name" && field != "key" && (strings.EqualFold(field, "value") || NamedLikeCredential(field))
}

// HoldsValue reports whether part of the path must not be printed. That part is a member of a set, or a list key that
// holds a value.
func (p Path) HoldsValue() bool {
	return slices.ContainsFunc(p, func(e fieldpath.PathElement) bool {
		if e.Key == nil {
			return e.FieldName == nil
		}

		return slices.ContainsFunc(*e.Key, func(key value.Field) bool { return keyIsValue(key.Name) })
	})
}
