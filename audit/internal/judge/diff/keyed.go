package diff

import (
	"reflect"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

func keysOf(item *schema.Node, keys []string, v any) object.Tree {
	values := make(object.Tree, len(keys))
	for _, key := range keys {
		values[key] = keyOf(item, key, v)
	}

	return values
}

// keyOf is one key of a list's item, which may be left to its default.
func keyOf(item *schema.Node, key string, v any) any {
	value := object.Get(v, key)
	if field, _ := item.Field(key); value == nil || value == "" {
		value = field.Default.For("", nil)
	}

	if value == nil {
		return ""
	}

	return value
}

// namesakes are the declared and the live items that have the same keys.
type namesakes struct {
	path      object.Path
	want, got []any
}

func (n *namesakes) onBothSides() bool { return len(n.want) > 0 && len(n.got) > 0 }

// pairing sorts the items of two keyed lists by their keys.
type pairing struct {
	at     place
	keys   []string
	byKeys map[string]*namesakes
	all    []*namesakes
}

func (p *pairing) namesakesOf(item any) *namesakes {
	path := p.at.path.Item(keysOf(p.at.node.Item(), p.keys, item))
	id := path[len(path)-1].String()

	if p.byKeys[id] == nil {
		p.byKeys[id] = &namesakes{path: path}
		p.all = append(p.all, p.byKeys[id])
	}

	return p.byKeys[id]
}

// add takes in one list, and gives the order in which its keys first appear.
func (p *pairing) add(list []any, side func(*namesakes) *[]any) (order []*namesakes) {
	for _, item := range list {
		n := p.namesakesOf(item)
		items := side(n)

		switch {
		case len(*items) == 0:
			*items = []any{item}
			order = append(order, n)
		case p.at.path.Last() == "env":
			// If two variables have the same name, the last one counts.
			*items = []any{item}
		case !slices.ContainsFunc(*items, func(other any) bool { return reflect.DeepEqual(other, item) }):
			*items = append(*items, item)
		}
	}

	return order
}

func (w *walker) keyed(at place, keys []string, want, got []any) {
	if slices.ContainsFunc(want, hasUnknownKey(keys)) {
		if !w.UnknownByOwnership {
			return
		}

		want = w.withKeysByOwnership(at, keys, want, got)
	}

	p := &pairing{at: at, keys: keys, byKeys: map[string]*namesakes{}}
	wantOrder := p.add(want, func(n *namesakes) *[]any { return &n.want })
	gotOrder := p.add(got, func(n *namesakes) *[]any { return &n.got })

	for _, n := range p.all {
		item := at.item(n.path, len(n.want) > 0)

		if repeated := len(n.want) > 1 || len(n.got) > 1; repeated && n.onBothSides() {
			w.emitWhole(item, w.pairwise(item, n.want, n.got), n.want, n.got)
		} else {
			w.walk(item, firstOf(n.want), firstOf(n.got))
		}
	}

	oneSided := func(n *namesakes) bool { return !n.onBothSides() }
	if w.orderMatters(at, want) && !slices.Equal(slices.DeleteFunc(wantOrder, oneSided), slices.DeleteFunc(gotOrder, oneSided)) {
		w.emit(Changed, at, Difference{Desired: want, Live: got, Reordered: true})
	}
}

// orderMatters reports whether a keyed list means something else in another order.
func (w *walker) orderMatters(at place, want []any) bool {
	switch at.path.Last() {
	case "initContainers":
		return true
	case "webhooks":
		return w.Live.Kind == "MutatingWebhookConfiguration"
	case "env": // A variable can refer only to the variables before it.
		return slices.ContainsFunc(want, func(item any) bool { return strings.Contains(object.String(item, "value"), "$(") })
	}

	return false
}
