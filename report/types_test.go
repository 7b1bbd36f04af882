package report

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strconv"
	"testing"
)

// A constant with no row could not be gated on or exempted, and the manual would lack it.
func TestEveryTypeHasItsRow(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "finding.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}

	constants := 0
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || spec.Type.(*ast.Ident).Name != "Type" {
			continue
		}

		constants++
		name, _ := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
		if Type(name).Info().Meaning == "" {
			t.Errorf("%s has no row", name)
		}
	}

	if rows := len(Types()); rows != constants {
		t.Errorf("%d rows for %d constants", rows, constants)
	}
}
