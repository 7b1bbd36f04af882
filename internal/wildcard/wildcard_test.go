package wildcard

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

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
