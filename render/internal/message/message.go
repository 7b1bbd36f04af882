// Package message classifies the error texts of Helm, Flux, Argo CD and the API server. Those texts quote values. So
// the result holds only our own sentence, and the names that stand in fixed places before any value.
package message

import (
	"cmp"
	"regexp"
	"sync"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/report"
)

// Diagnosis is what a message means.
type Diagnosis struct {
	Cause report.Cause
	// Says is a clause in our words, such as "the API server refuses a change to an immutable field".
	Says string
	// Path is the field at fault, and Name the policy, constraint, webhook or quota, where the message names one.
	Path object.Path
	Name string
}

// maxLength is the most that a condition's message can hold.
const maxLength = 32768

// Classify says what a message means, if it is one that we know.
func Classify(text string) (Diagnosis, bool) {
	text = text[:min(len(text), maxLength)]

	if d, ok := earliest(compiledRules(), text); ok {
		return d, true
	}

	return earliest(compiledWrappers(), text)
}

type compiledRule struct {
	rule
	*regexp.Regexp
}

// The rules are compiled when first needed, since most runs meet no message.
var (
	compiledRules    = sync.OnceValue(func() []compiledRule { return compile(rules) })
	compiledWrappers = sync.OnceValue(func() []compiledRule { return compile(wrappers) })
)

func compile(rules []rule) []compiledRule {
	compiled := make([]compiledRule, len(rules))
	for i, r := range rules {
		compiled[i] = compiledRule{r, regexp.MustCompile(r.pattern)}
	}

	return compiled
}

// earliest applies the rule that matches first in the text.
func earliest(rules []compiledRule, text string) (Diagnosis, bool) {
	var best compiledRule
	var bestMatch []int

	for _, r := range rules {
		match := r.FindStringSubmatchIndex(text)
		if match != nil && (bestMatch == nil || match[0] < bestMatch[0]) {
			best = r
			bestMatch = match
		}
	}

	if bestMatch == nil {
		return Diagnosis{}, false
	}

	expand := func(template string) string { return string(best.ExpandString(nil, template, text, bestMatch)) }

	return Diagnosis{
		Cause: best.cause,
		Says:  expand(best.says),
		Path:  object.ParsePath(expand("${path}")),
		Name:  cmp.Or(expand("${rule}"), expand("${policy}${webhook}${quota}")),
	}, true
}
