package judge

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Primary names the Deployment and container that a target's details describe. Empty means the first.
type Primary struct{ Deployment, Container string }

func (p Primary) is(c *comparison) bool {
	isFirst := p.Deployment == "" && !c.declared.Hook
	return c.declared.GroupKind() == object.Deployment && (c.declared.Name == p.Deployment || isFirst)
}

// in reports whether a Deployment has the container, if one was named.
func (p Primary) in(deployment object.Tree) bool {
	containers := object.Containers(object.Deployment, deployment)
	return p.Container == "" || slices.ContainsFunc(containers, func(c object.Container) bool { return c.Name == p.Container })
}

func noWorkload(format string, names ...any) error {
	return refusal.New(report.ReasonNoWorkload, format, names...)
}

// describePrimary picks the primary workload. One that the user named must be there.
func (t *targetAudit) describePrimary(comparisons []*comparison) error {
	primary := t.snapshot.Primary
	named := primary != Primary{}

	i := slices.IndexFunc(comparisons, func(c *comparison) bool { return c.known && primary.is(c) })

	switch {
	case i >= 0:
		return t.describeDeployment(comparisons[i], named)
	case !named:
		return nil
	case !slices.ContainsFunc(comparisons, primary.is):
		return noWorkload("The manifest has no Deployment %s. Check --deployment.", primary.Deployment)
	case t.Excludes(object.Deployment):
		return noWorkload("--deployment or --container names a workload, but --exclude-kind leaves Deployments out. Drop one of these flags.")
	}

	// The Deployment could not be read, and that is already a refusal.
	return nil
}

func (t *targetAudit) describeDeployment(c *comparison, named bool) error {
	primary := t.snapshot.Primary
	declared := c.declared.Tree

	var live object.Tree
	if c.Live != nil {
		live = c.Live.Tree
	}

	container := primary.Container
	if containers := object.Containers(object.Deployment, declared); container == "" && len(containers) > 0 {
		container = containers[0].Name
	}

	t.result.Target.Deployment = c.declared.Name
	t.result.Target.Container = container
	t.result.Details.ManifestImage = imageOf(declared, container)
	t.result.Details.RunningImage = imageOf(live, container)

	if !c.Guessed {
		t.result.Details.Settings = settingsOf(declared, live)
	}

	switch {
	case !primary.in(declared):
		return noWorkload("Deployment %s declares no container %s. Check --container.", c.declared.Name, primary.Container)
	case named && live == nil:
		return noWorkload("Deployment %s is declared, and is not on the cluster.", c.declared.Name)
	case !primary.in(live):
		return noWorkload("Deployment %s has no container %s on the cluster.", c.declared.Name, primary.Container)
	}

	return nil
}
