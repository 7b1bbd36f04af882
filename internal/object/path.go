package object

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Path leads to a field, in the terms of managedFields.
type Path []fieldpath.PathElement

// NewPath makes a path of field names.
func NewPath(fields ...string) Path {
	var p Path
	for _, f := range fields {
		p = p.Field(f)
	}
	return p
}

// Field is the path to a field or map key below p.
func (p Path) Field(name string) Path { return p.with(fieldpath.PathElement{FieldName: &name}) }

// Item is the path to the item with those keys in the list at p.
func (p Path) Item(keys Tree) Path {
	fields := make(value.FieldList, 0, len(keys))
	for name, v := range keys {
		fields = append(fields, value.Field{Name: name, Value: value.NewValueInterface(v)})
	}
	fields.Sort()
	return p.with(fieldpath.PathElement{Key: &fields})
}

// Member is the path to a member of the set at p.
func (p Path) Member(v any) Path {
	member := value.NewValueInterface(v)
	return p.with(fieldpath.PathElement{Value: &member})
}

func (p Path) with(e fieldpath.PathElement) Path { return append(slices.Clip(p), e) }

// FieldAt is the field name at index i, counted from the end if negative. It is "" for a list item.
func (p Path) FieldAt(i int) string {
	if i < 0 {
		i += len(p)
	}
	if i < 0 || i >= len(p) || p[i].FieldName == nil {
		return ""
	}
	return *p[i].FieldName
}

// KeyAt is the first key of the list item at index i, or "".
func (p Path) KeyAt(i int) string {
	if i < 0 || i >= len(p) || p[i].Key == nil || len(*p[i].Key) == 0 {
		return ""
	}
	return keyText((*p[i].Key)[0].Value)
}

// HasPrefix reports whether p is at or below the other path.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && fieldpath.Path(p[:len(prefix)]).Equals(fieldpath.Path(prefix))
}

// String spells the path as reports do. It stops at a member of a set, which is a value.
func (p Path) String() string {
	var b strings.Builder
	for _, e := range p {
		switch {
		case e.FieldName != nil && plainField(*e.FieldName):
			if b.Len() > 0 {
				b.WriteByte('.')
			}
			b.WriteString(*e.FieldName)
		case e.FieldName != nil:
			b.WriteString("[" + strconv.Quote(*e.FieldName) + "]")
		case e.Key != nil:
			keys := make([]string, len(*e.Key))
			for i, k := range *e.Key {
				keys[i] = quoteOdd(k.Name) + "=" + quoteOdd(keyText(k.Value))
			}
			b.WriteString("[" + strings.Join(keys, ",") + "]")
		default:
			return b.String()
		}
	}
	return b.String()
}

func keyText(v value.Value) string {
	switch {
	case v.IsFloat():
		return strconv.FormatFloat(v.AsFloat(), 'f', -1, 64)
	case v.IsMap(), v.IsList():
		return "…"
	case v.IsNull():
		return ""
	}
	return fmt.Sprint(v.Unstructured())
}

func plainField(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	})
}

func quoteOdd(s string) string {
	if strings.ContainsAny(s, `[],="\`) || strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// Find gives the value at the path, and the same path as the steps of a JSON pointer.
func (p Path) Find(v any) (found any, steps []string, ok bool) {
	for _, e := range p {
		if e.FieldName != nil {
			m, _ := v.(Tree)
			if v, ok = m[*e.FieldName]; !ok {
				return nil, nil, false
			}
			steps = append(steps, *e.FieldName)
			continue
		}
		list, _ := v.([]any)
		i := slices.IndexFunc(list, func(item any) bool { return Selects(e, item) })
		if i < 0 {
			return nil, nil, false
		}
		v, steps = list[i], append(steps, strconv.Itoa(i))
	}
	return v, steps, true
}

// Selects reports whether a path element names that list item.
func Selects(e fieldpath.PathElement, item any) bool {
	if e.Value != nil {
		return value.Equals(*e.Value, value.NewValueInterface(item))
	}
	return e.Key != nil && !slices.ContainsFunc(*e.Key, func(k value.Field) bool {
		have := Get(item, k.Name)
		if have == nil {
			have = "" // An empty key is not stored.
		}
		return !value.Equals(k.Value, value.NewValueInterface(have))
	})
}

// Pointer spells steps as a JSON pointer.
func Pointer(steps []string) string {
	var b strings.Builder
	for _, s := range steps {
		b.WriteString("/" + pointerEscaper.Replace(s))
	}
	return b.String()
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")
