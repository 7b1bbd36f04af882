package helm

import (
	"cmp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
	"github.com/driftaudit/driftaudit/report"
)

// InRepository is a chart in a checkout, and how a controller runs helm template on it.
type InRepository struct {
	Tree    checkout.Tree
	Dir     string
	Release source.ReleaseID
	Values  *Values
	// KubeVersion and APIVersions, if set, stand for the cluster's.
	KubeVersion string
	APIVersions []string
	WithCRDs    bool
	// Fetch gives the files of a dependency that is not in the repository.
	Fetch func(Remote) (checkout.Tree, error)
}

// Template renders a chart with its hooks. Values that differ from one rendering to the next become unknown.
func (e *Engine) Template(look *lookup.Lookup, in InRepository) ([]source.Object, error) {
	serverVersion, err := look.ServerVersion()
	if err != nil {
		return nil, err
	}

	c, err := in.load(in.Dir, nil)
	if err != nil {
		return nil, err
	}

	// helm template adds what it is told to its defaults.
	capabilities := capabilitiesOf(look.Catalog, serverVersion)
	if plain, err := chartutil.ParseKubeVersion(cmp.Or(in.KubeVersion, serverVersion.GitVersion)); err == nil {
		capabilities.KubeVersion = *plain
	}

	if len(in.APIVersions) > 0 {
		capabilities.APIVersions = in.APIVersions
	}

	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, chartutil.DefaultVersionSet)

	r := rendering{
		engine: e, name: c.Name(), chart: c,
		job: job{Values: in.Values.tree, Capabilities: capabilities, Release: asRevision(in.Release, 1), Helm4: in.Values.Helm4},
	}

	first, err := r.run()
	if err != nil {
		return nil, err
	}

	second, err := r.again()
	if err != nil || !in.WithCRDs {
		return source.Settled(first.all(), second.all()), err
	}

	crds, err := definitionsOf(c, in.Values.tree, chartPlace{})

	return append(crds.Objects, source.Settled(first.all(), second.all())...), err
}

// load loads a chart with its dependencies. above holds the charts that depend on this one, to catch a cycle.
func (in InRepository) load(dir string, above []string) (*chart.Chart, error) {
	if err := in.Tree.CheckBytes(dir); err != nil {
		return nil, err
	}

	c, err := loader.LoadDir(dir)
	if err != nil || slices.Contains(above, dir) {
		return nil, errDoesNotLoad()
	}

	var added []*chart.Chart

	for i, wanted := range c.Metadata.Dependencies {
		if hasDependency(c, wanted.Name) {
			continue
		}

		dependency, err := in.loadDependency(locked(c, i), dir, above)
		if err != nil {
			return nil, err
		}

		// A chart can be a dependency several times, under several aliases.
		if !slices.ContainsFunc(added, func(other *chart.Chart) bool { return isSameChart(other, dependency) }) {
			added = append(added, dependency)
		}
	}

	c.AddDependency(added...)

	return c, nil
}

func errDoesNotLoad() error {
	return refusal.New(report.ReasonUnreadable, "The target's chart does not load. Run helm lint to see the reason, which may quote values.")
}

// locked gives a chart's dependency, with the version that the chart's lock file has for it.
func locked(c *chart.Chart, i int) chart.Dependency {
	wanted := *c.Metadata.Dependencies[i]

	// The lock file lists the dependencies in the same order.
	if c.Lock != nil && i < len(c.Lock.Dependencies) {
		if entry := c.Lock.Dependencies[i]; entry != nil && entry.Name == wanted.Name {
			wanted.Version = entry.Version
		}
	}

	return wanted
}

func (in InRepository) loadDependency(wanted chart.Dependency, dir string, above []string) (*chart.Chart, error) {
	if relative, isLocal := strings.CutPrefix(wanted.Repository, "file://"); isLocal {
		from, err := in.Tree.Path(dir, relative)
		if err != nil {
			return nil, err
		}

		return in.load(from, append(above, dir))
	}

	if wanted.Repository == "" {
		return nil, errDoesNotLoad()
	}

	fetched, err := in.Fetch(Remote{Repository: wanted.Repository, Name: wanted.Name, Version: wanted.Version})
	if err != nil {
		return nil, err
	}

	// A packaged chart holds its own dependencies.
	dependency, err := loader.LoadDir(fetched.Root)
	if err != nil {
		return nil, errDoesNotLoad()
	}

	return dependency, nil
}

func hasDependency(c *chart.Chart, name string) bool {
	return slices.ContainsFunc(c.Dependencies(), func(d *chart.Chart) bool { return d.Name() == name })
}
