package remedy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
)

// Trial is one way to put an edit under one key.
type Trial struct {
	key         []string
	assignments []finding.Assignment
	values      values
	// likelihood only orders the trials. It decides nothing.
	likelihood int
}

// Values are the values to render with, on top of the release's own.
func (t Trial) Values() object.Tree { return t.values.file() }

// maxTrials bounds the renderings for one edit.
const maxTrials = 60

// Trials lists the ways that are worth trying, the likeliest first.
func (s *Search) Trials(q *Question) []Trial {
	p := &proposer{Question: q, values: s.values.all, stored: q.of.Stored()}

	// A key in the values may stand for the field itself, or for any block or list above it.
	for length := len(q.Finding.Path); length > 0; length-- {
		if anchor := q.Finding.Path[:length]; !anchor.IsListItem() {
			p.propose(anchor, s.valuesKeys.Keys)
		}
	}

	slices.SortStableFunc(p.trials, func(a, b Trial) int { return cmp.Or(b.likelihood-a.likelihood, len(a.key)-len(b.key)) })

	trials := p.trials[:min(len(p.trials), maxTrials)]
	for i, t := range trials {
		trials[i].values = s.values.with(t.assignments, q.of.Live.Tree)
	}

	return trials
}

// proposer makes the trials for one edit.
type proposer struct {
	*Question
	values, stored object.Tree
	trials         []Trial
}

// side is what the live object and the manifest have at a path. at is nil if the live object has nothing.
type side struct {
	path           object.Path
	at             object.Location
	live, declared any
}

func (p *proposer) sideAt(path object.Path) side {
	s := side{path: path}

	if at, _ := diff.Locate(p.of.Schema, path, p.of.Live.Tree); len(at) == len(path) {
		s.at = at
		s.live = at.In(p.of.Live.Tree)
	}

	if at, _ := diff.Locate(p.of.Schema, path, p.stored); len(at) == len(path) {
		s.declared = at.In(p.stored)
	}

	return s
}

func (p *proposer) propose(anchor object.Path, keys [][]string) {
	path := p.Finding.Path
	block := p.sideAt(anchor)
	edited := p.sideAt(path)
	below := path[len(anchor):]

	var item side
	if len(below) > 0 && below[:1].IsListItem() {
		item = p.sideAt(path[:len(anchor)+1])
	}

	for _, key := range keys {
		if !p.canHold(key[:len(key)-1]) {
			continue
		}

		if len(below) == 0 && path.Last() == "image" {
			p.asImage(key, edited)
		}

		switch likelihood := p.likelihood(key, block); {
		case likelihood == 0:
		case item.path != nil:
			p.asItem(key, item, path.Parent().Equal(item.path) || path.Equal(item.path), likelihood)
		default:
			p.asField(key, below, edited, likelihood)
		}
	}
}

// canHold reports whether a key is, or can be made, a map.
func (p *proposer) canHold(key []string) bool {
	for length := range key {
		if v := object.Get(p.values, key[:length+1]...); !isBlank(v) && object.Map(v) == nil {
			return false
		}
	}

	return true
}

func (p *proposer) listAt(key []string) (list []any, canBeList bool) {
	v := object.Get(p.values, key...)
	list, isList := v.([]any)

	return list, isList || isBlank(v)
}

// isBlank is true for both an empty map and an empty list, since charts often give one as the default for the other.
func isBlank(v any) bool { return v == nil || same(v, object.Tree{}) || same(v, []any{}) }

func (p *proposer) add(key []string, likelihood int, assignments ...finding.Assignment) {
	p.trials = append(p.trials, Trial{key: key, assignments: assignments, likelihood: likelihood + p.nearness(key)})
}

func set(key []string, from object.Location, part finding.Part) finding.Assignment {
	return finding.Assignment{Action: finding.Set, Key: key, From: from, Part: part}
}

// asField tries the key as a block. The edited field goes below the key, under the field's own path.
func (p *proposer) asField(key []string, below object.Path, edited side, likelihood int) {
	full := slices.Clip(key)

	for i := range below {
		if below.FieldAt(i) == "" {
			return
		}

		full = append(full, below.FieldAt(i))
	}

	if edited.at != nil && p.canHold(full[:len(full)-1]) {
		p.add(key, likelihood, set(full, edited.at, ""))
	}

	// The key may hold only a part of an atomic list, such as the extra arguments.
	if list, canBeList := p.listAt(key); canBeList && len(below) == 0 {
		if assignments := splice(key, list, edited); len(assignments) > 0 {
			p.add(key, likelihood+1, assignments...)
		}
	}
}

// splice drops from a list in the values the members that the live list has lost, and adds the members that it has
// gained.
func splice(key []string, list []any, edited side) (assignments []finding.Assignment) {
	live := object.List(edited.live)
	declared := object.List(edited.declared)
	length := len(list)

	for i, member := range slices.Backward(list) {
		if hasMember(declared, member) && !hasMember(live, member) {
			assignments = append(assignments, finding.Assignment{Action: finding.Drop, Key: key, Index: i})
			length--
		}
	}

	for i, member := range live {
		if !hasMember(declared, member) {
			assignments = append(assignments, finding.Assignment{Action: finding.Put, Key: key, Index: length, From: edited.at.Item(i)})
			length++
		}
	}

	return assignments
}

// asItem tries the key as a list of such items, and as a map of such items by name. isNear means that the edit is to
// the item itself, or to one of its direct fields.
func (p *proposer) asItem(key []string, item side, isNear bool, likelihood int) {
	list, canBeList := p.listAt(key)
	node, _ := p.of.Schema.At(item.path.Parent())
	found, _ := diff.Locate(node, item.path[len(item.path)-1:], list)

	switch {
	case len(found) > 0 && item.at == nil:
		p.add(key, likelihood, finding.Assignment{Action: finding.Drop, Key: key, Index: found[0].Index})
	case len(found) > 0:
		p.add(key, likelihood+byContent, finding.Assignment{Action: finding.Put, Key: key, Index: found[0].Index, From: item.at})
	case canBeList && item.at != nil && item.declared == nil:
		p.add(key, likelihood, finding.Assignment{Action: finding.Put, Key: key, Index: len(list), From: item.at})
	}

	name := object.String(item.live, "name")
	if name == "" || !isNear || !p.canHold(key) {
		return
	}

	entry := append(slices.Clip(key), name)

	if object.Get(item.live, "value") != nil {
		p.add(key, likelihood, set(entry, item.at.Field("value"), ""))
	}

	p.add(key, likelihood-1, set(entry, item.at, finding.Unnamed))

	if object.Get(item.live, "valueFrom") != nil {
		p.add(key, likelihood-1, set(entry, item.at.Field("valueFrom"), ""))
	}
}

// asImage tries the key as one part of an image reference, with or without the other parts beside it.
func (p *proposer) asImage(key []string, image side) {
	name := plain(key[len(key)-1])
	parent := slices.Clip(key[:len(key)-1])
	changed := func(part finding.Part) bool { return partOf(image.live, part) != partOf(image.declared, part) }

	likelihood := byName
	if current := object.String(p.values, key...); current != "" && strings.Contains(object.String(image.declared), current) {
		likelihood += byContent
	}

	if strings.HasSuffix(name, "repository") && changed(finding.Repository) {
		p.add(key, likelihood, set(key, image.at, finding.Repository))
	}

	if !strings.HasSuffix(name, "tag") && !strings.HasSuffix(name, "version") {
		return
	}

	assignments := []finding.Assignment{set(key, image.at, finding.Tag)}

	for _, part := range []finding.Part{finding.Repository, finding.Digest} {
		if changed(part) {
			assignments = append(assignments, set(append(parent, string(part)), image.at, part))
		}
	}

	if len(assignments) > 1 && len(parent) > 0 {
		key = parent
	}

	p.add(key, likelihood, assignments...)
}
