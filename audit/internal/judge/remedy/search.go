package remedy

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/upgrade"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// Search looks for the keys of a release's values that declare its edits. Its caller renders each
// trial. A key is kept only if the edit's finding goes and nothing else changes.
type Search struct {
	valuesKeys source.ValuesKeys
	objects    map[object.Ref]*Object
	// Questions are the edits, in order.
	Questions []*Question

	// values and rendered reflect the keys that have been accepted so far.
	values   values
	rendered map[object.Ref]source.Object
	adopted  []finding.Adoption
}

// Question is one edit for which a key is sought.
type Question struct {
	Edit
	of *Object
	// withheld means that the edit's value must not be put in the values.
	withheld, answered bool
	whyNot             string
}

// Open reports whether a key is still to be looked for.
func (q *Question) Open() bool { return !q.answered && q.whyNot == "" }

// NewSearch starts a search. It leaves out the edits that are exempt.
func NewSearch(objects []*Object, valuesKeys source.ValuesKeys) *Search {
	s := &Search{valuesKeys: valuesKeys, objects: map[object.Ref]*Object{}, values: values{all: valuesKeys.Values}}

	for _, o := range objects {
		s.objects[o.Declared.Ref] = o

		for _, e := range o.Edits {
			if o.Live != nil && !e.Exempt {
				s.Questions = append(s.Questions, o.question(e))
			}
		}
	}

	return s
}

func (o *Object) question(e Edit) *Question {
	q := &Question{Edit: e, of: o}
	path := e.Finding.Path
	holdsCredential := func(at object.Path) bool { return at.HasPrefix(path) || path.HasPrefix(at) }

	switch {
	case o.Live.GroupKind() == object.Secret && (path.Root() != "metadata" || path.Last() == object.LastApplied):
		q.withheld = true
		q.whyNot = "the data of a Secret is never put in a values file"
	case slices.ContainsFunc(o.Credentials, holdsCredential):
		q.withheld = true
		q.whyNot = "it looks like a credential, which belongs in a Secret"
	}

	return q
}

// Begin takes what the chart renders with the release's own values.
func (s *Search) Begin(rendered []source.Object) {
	s.rendered = byRef(rendered)

	for _, q := range s.Questions {
		_, isRendered := s.rendered[q.of.Declared.Ref]

		switch {
		case !q.Open():
		case !isRendered && s.valuesKeys.Partial:
			q.whyNot = needsChart
		case !isRendered || !q.showsIn(q.of.driftFrom(s.rendered[q.of.Declared.Ref].Tree)):
			q.whyNot = "what the chart renders there is random, looked up, or not what was deployed"
		}
	}
}

const needsChart = "a release's record lacks its subcharts, so give the chart with --chart"

// Abandon ends the search because a rendering has failed.
func (s *Search) Abandon(err error) {
	why := "the chart does not render here"

	switch {
	case errors.Is(err, source.ErrOverLimit):
		why = "the chart's templates went past the limit on time or memory"
	case s.valuesKeys.Partial:
		why = needsChart
	}

	for _, q := range s.Questions {
		if q.Open() {
			q.whyNot = why
		}
	}
}

func byRef(objects []source.Object) map[object.Ref]source.Object {
	index := make(map[object.Ref]source.Object, len(objects))
	for _, o := range objects {
		index[o.Ref] = o
	}

	return index
}

// driftFrom compares the live object with another manifest.
func (o *Object) driftFrom(manifest object.Tree) []diff.Difference {
	in := o.Input
	in.Desired = manifest

	return slices.DeleteFunc(diff.Compare(in), func(d diff.Difference) bool { return d.Change == diff.ForeignOwned })
}

func (q *Question) showsIn(drift []diff.Difference) bool {
	return slices.ContainsFunc(q.Differences, func(d diff.Difference) bool { return slices.ContainsFunc(drift, d.Overlaps) })
}

// GoneIn reports whether a rendering declares the edit.
func (q *Question) GoneIn(rendered []source.Object) bool {
	i := slices.IndexFunc(rendered, func(o source.Object) bool { return o.Ref == q.of.Declared.Ref })
	return i >= 0 && !q.showsIn(q.of.driftFrom(rendered[i].Tree))
}

// Accept keeps a trial's key if the rendering changed only by the edits that the key declares.
func (s *Search) Accept(q *Question, t Trial, rendered []source.Object) bool {
	if len(rendered) != len(s.rendered) || !q.GoneIn(rendered) || slices.ContainsFunc(rendered, s.changesMore) {
		return false
	}

	declared := slices.DeleteFunc(slices.Clone(s.Questions), func(other *Question) bool {
		return other == q || !other.Open() && !other.withheld || !other.GoneIn(rendered)
	})
	if slices.ContainsFunc(declared, func(other *Question) bool { return other.withheld }) {
		return false
	}

	s.values = t.values
	s.rendered = byRef(rendered)

	for _, answered := range append([]*Question{q}, declared...) {
		answered.answered = true
		s.adopted = append(s.adopted, finding.Adoption{
			Finding: answered.Finding, Version: answered.of.Live.Version, State: answered.of.Live.State(), Key: object.NewPath(t.key...),
		})
	}

	s.adopted[len(s.adopted)-len(declared)-1].Assignments = t.assignments

	return true
}

// changesMore reports whether a rendered object has changed in any way other than becoming more like the live object.
func (s *Search) changesMore(next source.Object) bool {
	before := s.rendered[next.Ref]
	o := s.objects[next.Ref]

	switch {
	case reflect.DeepEqual(before.Tree, next.Tree):
		return false
	case before.Tree == nil || o == nil || o.Live == nil || o.malformed(next) && !o.malformed(before):
		return true
	}

	was := o.driftFrom(before.Tree)

	return slices.ContainsFunc(o.driftFrom(next.Tree), func(d diff.Difference) bool {
		return !slices.ContainsFunc(was, func(old diff.Difference) bool {
			return old.Change == d.Change && old.Path.Equal(d.Path) && old.Member == d.Member && reflect.DeepEqual(old.Desired, d.Desired)
		})
	})
}

// malformed reports faults that a comparison overlooks but that the server may refuse, such as a variable that is
// declared twice.
func (o *Object) malformed(declared source.Object) bool {
	known := object.MapLeaves(declared.Tree, func(v any) any {
		if v == (object.Opaque{}) {
			return nil
		}

		return v
	})

	write := upgrade.Write{Input: diff.Input{Desired: object.Map(known), Schema: o.Schema}, GVK: declared.GVK(), Method: source.Apply}

	return len(write.Malformed()) > 0
}

// Adoptions gives the edits that have a key, in the order in which to assign them. The edits without a key follow.
func (s *Search) Adoptions() []finding.Adoption {
	all := slices.Clone(s.adopted)

	for _, q := range s.Questions {
		if !q.answered {
			all = append(all, finding.Adoption{
				Finding: q.Finding, WhyNot: cmp.Or(q.whyNot, "none of those that were tried declares it and changes nothing else"),
			})
		}
	}

	return all
}
