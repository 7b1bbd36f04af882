package run

import (
	"maps"
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/audit/fields"
	"github.com/driftaudit/driftaudit/internal/audit/workload"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/internal/source"
)

// explain compares one object, and reads what else its differences turn out to need.
func (s *session) explain(j *job, p *pair) (_ audit.Sheet, err error) {
	in := fields.Input{
		Input: j.input(p, p.declared), Method: p.declared.Method, Guessed: p.guessed, Stamps: j.stamps,
		Standing: s.standings(p.live.Meta, j.deployer),
		Ignored:  func(diff.Difference) string { return "" }, Origin: func(diff.Difference) string { return "" },
	}
	in.Differences = diff.Compare(in.Input)
	// Our Go types may be newer than the server, which then dropped what looks removed.
	if !s.catalog.Dump && !p.node.Custom && slices.ContainsFunc(in.Differences, mayBeTooNew) && shape.Versioned(p.live.GVK()) {
		if in.Served, err = s.Reader.Schema(s.ctx, p.live.GVK()); err != nil {
			return audit.Sheet{}, err
		}
		in.Differences = diff.Compare(in.Input)
	}
	var sources []wanted
	for _, d := range in.Differences {
		if d.Path.String() == "spec.replicas" {
			if in.Autoscaled, err = s.autoscaled(p.live.Ref); err != nil {
				return audit.Sheet{}, err
			}
		}
		for _, ref := range workload.ShadowNeeds(in.Input, d) {
			if _, served := s.catalog.Find(ref.GroupKind()); served && !s.excluded(ref.GroupKind()) {
				sources = append(sources, wanted{Ref: ref})
			}
		}
	}
	keys := s.fetch(sources...)
	if len(keys.errs) > 0 {
		return audit.Sheet{}, keys.errs[0]
	}
	in.Shadows = func(d diff.Difference) string {
		return workload.Shadows(in.Input, d, func(ref object.Ref) []string { return keysOf(ref, keys.found[ref], j.objects) })
	}
	if j.origin != nil {
		in.Origin = func(d diff.Difference) string { return j.origin(p, d) }
	}
	if j.ignored != nil {
		in.Ignored = func(d diff.Difference) string { return j.ignored(p, d) }
	}
	return fields.Audit(in), nil
}

// mayBeTooNew holds for a named field of a struct that is gone, or an atomic list that may lack one.
func mayBeTooNew(d diff.Difference) bool {
	_, isList := d.Desired.([]any)
	inMap := slices.Contains([]string{"data", "labels", "annotations"}, d.Path.FieldAt(-2))
	return d.Change == diff.Missing && d.Path.FieldAt(-1) != "" && !inMap || d.Change == diff.Changed && isList
}

// keysOf lists the keys that a ConfigMap or Secret has or is declared with.
func keysOf(ref object.Ref, live *object.Object, declared []source.Object) []string {
	var trees []object.Tree
	if live != nil {
		trees = append(trees, live.Tree)
	}
	if i := slices.IndexFunc(declared, func(o source.Object) bool { return o.Ref == ref }); i >= 0 {
		trees = append(trees, declared[i].Tree)
	}
	var keys []string
	for _, t := range trees {
		for _, field := range []string{"data", "stringData"} {
			keys = slices.AppendSeq(keys, maps.Keys(object.Map(t, field)))
		}
	}
	return keys
}
