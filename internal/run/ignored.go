package run

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
)

// ignoredBy honours a target's ignore rules as its controller does: it takes the ignored paths
// out of both sides, and sees which differences are left.
func (s *session) ignoredBy(t *gitops.Target, j *job) func(*pair, diff.Difference) string {
	var current *pair
	var rules []gitops.Ignore
	var left [][]diff.Difference
	return func(p *pair, d diff.Difference) string {
		if p != current {
			current, rules, left = p, t.Ignores(p.live, p.declared.Tree, s.argoSettings(t)), nil
			for _, rule := range rules {
				in := j.input(p, p.declared)
				in.Live = &object.Object{Meta: p.live.Meta, Version: p.live.Version, Tree: rule.Without(p.live.Tree)}
				if in.Desired = rule.Without(in.Desired); p.guessed {
					in.Desired = diff.Project(in.Live.Tree, p.own, p.node, j.deployer.Has)
				}
				left = append(left, diff.Compare(in))
			}
		}
		for i, rule := range rules {
			if rule.All || d.Change != diff.Missing && actor.Group(rule.Managers).Any(d.Owners) || !slices.ContainsFunc(left[i], d.Overlaps) {
				return "ignored by " + rule.Why
			}
		}
		return ""
	}
}

// argoSettings is the data of argocd-cm, if it can be read.
func (s *session) argoSettings(t *gitops.Target) object.Tree {
	ref := object.NewRef(object.ConfigMap, cmp.Or(object.String(t.Status("controllerNamespace")), t.Namespace), "argocd-cm")
	if _, served := s.catalog.Find(object.ConfigMap); !t.IsArgo() || !served || !s.catalog.Covers(ref.Namespace) {
		return nil
	}
	type key object.Ref
	settings, err := once(s, key(ref), func() (*object.Object, error) {
		o, _, err := optional(s, object.ConfigMap, func() (*object.Object, error) { return s.get(ref) })
		return o, err
	})
	if s.refuse(t.ID(), err) || settings == nil {
		return nil
	}
	return object.Map(settings.Tree, "data")
}
