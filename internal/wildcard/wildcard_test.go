package wildcard

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		pattern, path string
		want          bool
	}{
		{"spec", "spec.replicas", true}, {"spec.env", "spec.env[name=A]", true}, {"spec.rep", "spec.replicas", false},
		{"*.env[name=A*]", "spec.containers[name=a].env[name=AB].value", true}, {"*.env[name=A]", "spec.env[name=AB]", false},
	} {
		if got := Covers(c.pattern, c.path); got != c.want {
			t.Errorf("Covers(%q, %q) = %v", c.pattern, c.path, got)
		}
	}
}

func FuzzMatchAgreesWithARegexp(f *testing.F) {
	for _, seed := range [][2]string{{"a*a", "a"}, {"*", ""}, {"a*b*c", "abcbc"}, {"[a]", "a"}, {"**x", "x"}, {"", "a"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, s string) {
		re, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		if err == nil && utf8.ValidString(s) && Match(pattern, s) != re.MatchString(s) {
			t.Errorf("Match(%q, %q) = %v", pattern, s, Match(pattern, s))
		}
	})
}
