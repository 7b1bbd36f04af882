package run

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// describePrimary picks the workload of the hosting view. One that the user named must be there.
func (s *session) describePrimary(j *job, pairs []*pair, a *audited) error {
	isPrimary := func(o source.Object) bool {
		return o.GroupKind() == object.Deployment && (o.Name == s.Deployment || s.Deployment == "" && !o.Hook)
	}
	absent := func(format string, names ...any) error { return refusal.New(report.ReasonNoWorkload, format, names...) }
	named := s.Deployment != "" || s.Container != ""
	i := slices.IndexFunc(pairs, func(p *pair) bool { return isPrimary(p.declared) })
	switch {
	case i >= 0:
	case !named:
		return nil
	case !slices.ContainsFunc(j.objects, isPrimary):
		return absent("The manifest has no Deployment %s.", s.Deployment)
	case s.excluded(object.Deployment):
		return absent("A workload was named, but Deployments are excluded.")
	default:
		return nil // It could not be read, which is already a refusal.
	}
	p := pairs[i]
	var live object.Tree
	if p.live != nil {
		live = p.live.Tree
	}
	a.target.Deployment, a.target.Container = p.declared.Name, s.Container
	if containers := object.Containers(object.Deployment, p.declared.Tree); s.Container == "" && len(containers) > 0 {
		a.target.Container = containers[0].Name
	}
	a.view.ManifestImage, a.view.RunningImage = imageOf(p.declared.Tree, a.target.Container), imageOf(live, a.target.Container)
	if !p.guessed {
		a.view.Settings = settingsOf(p.declared.Tree, live)
	}
	has := func(t object.Tree) bool {
		return s.Container == "" || slices.ContainsFunc(object.Containers(object.Deployment, t), func(c object.Container) bool { return c.Name == s.Container })
	}
	switch {
	case !has(p.declared.Tree):
		return absent("Deployment %s declares no container %s.", p.declared.Name, s.Container)
	case named && live == nil:
		return absent("Deployment %s is declared, and is not on the cluster.", p.declared.Name)
	case !has(live):
		return absent("Deployment %s has no container %s on the cluster.", p.declared.Name, s.Container)
	}
	return nil
}
