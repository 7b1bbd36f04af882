package source

import (
	"slices"

	"github.com/itchyny/gojq"
)

// Anyone who may write an Application can write its jq expressions, and jq can loop and allocate without end. So only
// expressions that are plain paths are run. A path costs at most its length times the size of the object.

const longestExpression = 2048

// tests are the functions that give one small answer for each input.
var tests = []string{"not", "has", "startswith", "endswith", "contains", "test", "length", "type"}

var comparisons = []gojq.Operator{gojq.OpEq, gojq.OpNe, gojq.OpLt, gojq.OpLe, gojq.OpGt, gojq.OpGe, gojq.OpAnd, gojq.OpOr, gojq.OpAlt}

// HasUnusedExpression reports whether one of the expressions is more than a path, and so is not run.
func (g Ignore) HasUnusedExpression() bool {
	return slices.ContainsFunc(g.Expressions, func(expression string) bool {
		_, isPlain := plainPath(expression)
		return !isPlain
	})
}

func plainPath(expression string) (query *gojq.Query, isPlain bool) {
	if len(expression) > longestExpression {
		return nil, false
	}

	query, err := gojq.Parse(expression)

	return query, err == nil && arePaths(query)
}

// arePaths allows commas only at the top level. There a comma adds one path, while a nested comma would multiply them.
func arePaths(q *gojq.Query) bool {
	if q.Op == gojq.OpComma && definesNothing(q) {
		return arePaths(q.Left) && arePaths(q.Right)
	}

	return isPlain(q, false)
}

func definesNothing(q *gojq.Query) bool {
	return q.Meta == nil && len(q.Imports)+len(q.FuncDefs)+len(q.Patterns) == 0
}

// isPlain reports whether a query is a path or, inside select, a condition. A condition may not use [], so that it
// gives one answer.
func isPlain(q *gojq.Query, isCondition bool) bool {
	switch {
	case !definesNothing(q):
		return false
	case q.Term != nil:
		return isPlainTerm(q.Term, isCondition)
	case q.Op == gojq.OpPipe, isCondition && slices.Contains(comparisons, q.Op):
		return isPlain(q.Left, isCondition) && isPlain(q.Right, isCondition)
	}

	return false
}

func isPlainTerm(t *gojq.Term, isCondition bool) bool {
	for _, suffix := range t.SuffixList {
		if suffix.Iter && isCondition || suffix.Index != nil && !isLiteralIndex(suffix.Index) {
			return false
		}
	}

	switch t.Type {
	case gojq.TermTypeIdentity:
		return true
	case gojq.TermTypeIndex:
		return isLiteralIndex(t.Index)
	case gojq.TermTypeQuery:
		return isPlain(t.Query, isCondition)
	case gojq.TermTypeFunc:
		isAllowed := t.Func.Name == "select" || isCondition && slices.Contains(tests, t.Func.Name)
		return isAllowed && !slices.ContainsFunc(t.Func.Args, func(arg *gojq.Query) bool { return !isPlain(arg, true) })
	default:
		return isCondition && isLiteral(t)
	}
}

func isLiteralIndex(i *gojq.Index) bool {
	if i.Start != nil {
		return !i.IsSlice && definesNothing(i.Start) && i.Start.Term != nil && isLiteral(i.Start.Term)
	}

	return !i.IsSlice && (i.Str == nil || len(i.Str.Queries) == 0)
}

func isLiteral(t *gojq.Term) bool {
	isText := t.Type == gojq.TermTypeString && len(t.Str.Queries) == 0
	isNegative := t.Type == gojq.TermTypeUnary && isLiteral(t.Unary.Term)
	isConstant := slices.Contains([]gojq.TermType{gojq.TermTypeNumber, gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse}, t.Type)

	return len(t.SuffixList) == 0 && (isText || isNegative || isConstant)
}
