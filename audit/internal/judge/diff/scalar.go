package diff

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

// blank reports whether a value is stored as, or means the same as, no value.
func blank(n *schema.Node, v any) bool {
	switch v := v.(type) {
	case nil:
		return true
	case []any:
		return len(v) == 0
	case object.Tree:
		if !n.Hollow {
			return len(v) == 0 && (n.Form == schema.Map || !n.KeepsZero)
		}

		for name, item := range v {
			if field, _ := n.Field(name); !blank(field, item) {
				return false
			}
		}

		return true
	}

	return !n.KeepsZero && isZero(v)
}

func isZero(v any) bool {
	return v == "" || v == false || v == int64(0) || v == float64(0)
}

// isDictionary reports whether an object with no schema looks like labels: entries, not one setting.
func isDictionary(t object.Tree) bool {
	for _, v := range t {
		switch v.(type) {
		case object.Tree, []any:
			return false
		}
	}

	return len(t) > 0
}

func sameScalar(at place, want, got any) bool {
	if value.Equals(value.NewValueInterface(plain(want)), value.NewValueInterface(plain(got))) {
		return true
	}
	a, _ := want.(string)

	b, _ := got.(string)
	switch at.node.Form {
	case schema.Quantity:
		return sameQuantity(want, got)
	case schema.Bytes:
		x, errX := base64.StdEncoding.DecodeString(a)
		y, errY := base64.StdEncoding.DecodeString(b)

		return errX == nil && errY == nil && bytes.Equal(x, y)
	default:
		return at.node.Custom && respelledDuration(at.path, a, b)
	}
}

// plain replaces a map or a list with an empty one, so that it can be compared with a scalar. The two are never equal.
func plain(v any) any {
	switch v.(type) {
	case object.Tree:
		return object.Tree{}
	case []any:
		return []any{}
	}

	return v
}

// ParseQuantity reads a quantity, which YAML may have given as a number.
func ParseQuantity(v any) (resource.Quantity, bool) {
	text := strings.TrimSpace(fmt.Sprint(v))
	// Comparing 1e999999999 with anything would take hours.
	if i := strings.IndexAny(text, "eE"); len(text) > 64 || i >= 0 && len(text)-i > 4 {
		return resource.Quantity{}, false
	}
	q, err := resource.ParseQuantity(text)

	return q, err == nil
}

func sameQuantity(want, got any) bool {
	a, okA := ParseQuantity(want)

	b, okB := ParseQuantity(got)
	if !okA || !okB {
		return false
	}
	same := a.Cmp(b) == 0
	a.RoundUp(resource.Milli) // The server rounds resource lists in the same way.

	return same || a.Cmp(b) == 0
}

// Below these fields, a string is text that an application reads, even if it looks like a duration.
var verbatim = []string{"env", "data", "args", "command", "labels", "annotations", "values"}

// respelledDuration reports whether a controller wrote a duration back as Go spells it.
func respelledDuration(path object.Path, want, got string) bool {
	d, err := time.ParseDuration(want)
	if err != nil || d.String() != got {
		return false
	}

	for i := range path {
		if slices.Contains(verbatim, path.FieldAt(i)) {
			return false
		}
	}

	return true
}
