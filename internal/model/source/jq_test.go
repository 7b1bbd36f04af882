package source

import (
	"reflect"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

func TestOnlyPlainPathsAreRun(t *testing.T) {
	tree := object.Tree{
		"data": object.Tree{"a": "x", "b/c": "x"}, "list": []any{object.Tree{"name": "one", "n": int64(1)}, object.Tree{"name": "two"}},
	}

	for expression, isRun := range map[string]bool{
		`.data.a`: true, `.data["b/c"]`: true, `.data."b/c"`: true, `.list[]?.name`: true, `.list[-1]`: true, `.data.a, .list[0].n`: true,
		`.list[] | select(.name == "one" and .n > 0) | .n`: true, `.list[] | select(.name | test("^t") | not)`: true,
		`(.list[] | select(has("n"))).name`: true,

		`.data[("x"*1000000000)]`: false, `repeat(.)`: false, `def f: f; f`: false,
		`..`: false, `.data[range(1e12)]`: false, `.data.a = 1`: false,
		`(.,.) | (.,.) | .data`: false, `select(.list[] == .list[])`: false, `.data["\(repeat(1))"]`: false, `. as $x | .data`: false,
		`.list[0:1e9]`: false, `select("x" * 1e9)`: false, `.data[`: false, `.data) | (.`: false, strings.Repeat(".a", 2000): false,
	} {
		rule := Ignore{Expressions: []string{expression}}

		if removes := !reflect.DeepEqual(tree, rule.Without(tree)); removes != isRun || rule.HasUnusedExpression() == isRun {
			t.Errorf("%.40s: it removes something: %v; it is called unused: %v", expression, removes, rule.HasUnusedExpression())
		}
	}
}
