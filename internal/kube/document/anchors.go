package document

import (
	"bytes"
	"maps"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// anchors keeps the items of a list that define a YAML anchor, so that a later item can be parsed together with them.
type anchors struct {
	items []anchoredItem
	// latest holds, for each anchor, the index of the last item that defines it.
	latest map[string]int
	size   int
}

type anchoredItem struct {
	text []byte
	// needs are the indexes of the items whose anchors this item refers to, directly or not.
	needs []int
}

// These also match inside a string. That costs only time, since the parser decides what is an anchor or an alias.
var (
	mayBeAnchor = regexp.MustCompile(`[\s\[{,:]&[\w-]`)
	mayBeAlias  = regexp.MustCompile(`\*([\w-]+)`)
)

// complete puts the earlier items that an item may refer to in front of that item. It also remembers the item, if the
// item defines an anchor.
func (a *anchors) complete(item []byte) []byte {
	needs := a.neededBy(item)

	var whole []byte
	for _, i := range needs {
		whole = append(whole, a.items[i].text...)
	}

	whole = append(whole, item...)

	if bytes.IndexByte(item, '&') >= 0 && mayBeAnchor.Match(item) {
		a.keep(anchoredItem{item, needs}, anchorsInLastItem(whole))
	}

	return whole
}

func (a *anchors) neededBy(item []byte) []int {
	if len(a.items) == 0 {
		return nil
	}

	needed := map[int]bool{}

	for _, match := range mayBeAlias.FindAllSubmatch(item, -1) {
		if i, isDefined := a.latest[string(match[1])]; isDefined && !needed[i] {
			needed[i] = true

			for _, indirect := range a.items[i].needs {
				needed[indirect] = true
			}
		}
	}

	return slices.Sorted(maps.Keys(needed))
}

func (a *anchors) keep(item anchoredItem, names []string) {
	if len(names) == 0 {
		return
	}

	if a.latest == nil {
		a.latest = map[string]int{}
	}

	for _, name := range names {
		a.latest[name] = len(a.items)
	}

	a.items = append(a.items, item)
	a.size += len(item.text)
}

// anchorsInLastItem gives nothing for a list that does not parse. That list is refused when it is read.
func anchorsInLastItem(list []byte) []string {
	var items []yaml.Node
	if yaml.Unmarshal(list, &items) != nil || len(items) == 0 {
		return nil
	}

	return anchorsIn(&items[len(items)-1])
}

func anchorsIn(node *yaml.Node) (names []string) {
	if node.Anchor != "" {
		names = append(names, node.Anchor)
	}

	for _, child := range node.Content {
		names = append(names, anchorsIn(child)...)
	}

	return names
}
