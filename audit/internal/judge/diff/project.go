package diff

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

type projector struct{ all, owned object.Ownership }

func (p projector) project(n *schema.Node, path object.Path, live any) any {
	split := slices.ContainsFunc(p.all, func(h object.OwnedSet) bool { return h.Below(path) != nil })
	switch live := live.(type) {
	case object.Tree:
		if n.Atomic || n.Form == schema.Unknown && !split {
			return live
		}

		out := object.Tree{}
		for name, v := range live {
			if field, _ := n.Field(name); len(p.owned.Owners(path.Field(name))) > 0 {
				out[name] = p.project(field, path.Field(name), v)
			}
		}

		return out
	case []any:
		keys := listKeys(n, path, p.all)
		if keys == nil && !n.Set {
			return live
		}

		out := []any{}
		for _, item := range live {
			at := path.Member(item)
			if keys != nil {
				at = path.Item(keysOf(n.Item(), keys, item))
			}

			if len(p.owned.Owners(at)) > 0 {
				projected := p.project(n.Item(), at, item)
				for _, key := range keys {
					projected = object.With(object.Map(projected), object.Get(item, key), key)
				}
				out = append(out, projected)
			}
		}

		return out
	}

	return live
}
