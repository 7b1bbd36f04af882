package helm

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render/internal/manifest"
	"github.com/driftaudit/driftaudit/report"
)

// rendering is one run of a chart's templates.
type rendering struct {
	// name is what an error calls the chart.
	name         string
	chart        *chart.Chart
	values       object.Tree
	release      chartutil.ReleaseOptions
	capabilities *chartutil.Capabilities
}

// output is what a chart renders.
type output struct {
	objects []source.Object
	hooks   []hook
}

func (r rendering) run() (out output, err error) {
	storedHooks, manifests, err := r.templates()
	if err != nil {
		const advice = "The chart %s does not render%s; helm template gives the reason, which may quote values."
		return out, refusal.New(report.ReasonUnreadable, advice, r.name, templateAt(err))
	}

	for _, m := range manifests {
		objects, err := manifest.Parse("The output of "+m.Name, m.Content)
		if err != nil {
			return out, err
		}

		out.objects = append(out.objects, objects...)
	}

	out.hooks, err = parseHooks("A hook of "+r.name, storedHooks, release.Info{})

	return out, err
}

func (r rendering) templates() ([]*release.Hook, []releaseutil.Manifest, error) {
	c, user := copyOf(r.chart), overlay(nil, r.values)
	if err := chartutil.ProcessDependenciesWithMerge(c, user); err != nil {
		return nil, nil, err
	}

	// A values schema can refer to URLs, and checking values is the deploy's job.
	const skipSchema = true

	values, err := chartutil.ToRenderValuesWithSchemaValidation(c, user, r.release, r.capabilities, skipSchema)
	if err != nil {
		return nil, nil, err
	}

	files, err := engine.Render(c, values)
	if err != nil {
		return nil, nil, err
	}

	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })

	return releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
}

// copyOf lets a chart be rendered more than once: Helm renames and removes its dependencies as it goes.
func copyOf(c *chart.Chart) *chart.Chart {
	copied, metadata := *c, *c.Metadata
	copied.Metadata, copied.Values, metadata.Dependencies = &metadata, overlay(nil, c.Values), nil

	for _, d := range c.Metadata.Dependencies {
		metadata.Dependencies = append(metadata.Dependencies, new(*d))
	}

	copied.SetDependencies()

	for _, d := range c.Dependencies() {
		copied.AddDependency(copyOf(d))
	}

	return &copied
}

var (
	templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	callOfNow      = regexp.MustCompile(`([\s({-])now\b`)
)

// atAnotherTime is a copy of a chart for which it is more than a year earlier. Helm has no clock to set.
func atAnotherTime(c *chart.Chart) *chart.Chart {
	copied := copyOf(c)
	copied.Templates = nil

	for _, t := range c.Templates {
		data := templateAction.ReplaceAllFunc(t.Data, func(action []byte) []byte {
			return callOfNow.ReplaceAll(action, []byte(`$1(dateModify "-9601h1m1s" now)`))
		})
		copied.Templates = append(copied.Templates, &chart.File{Name: t.Name, Data: data})
	}

	copied.SetDependencies()

	for _, d := range c.Dependencies() {
		copied.AddDependency(atAnotherTime(d))
	}

	return copied
}

// again renders the chart a second time, to show what is random or depends on the time.
func (r rendering) again() (output, error) {
	earlier := r
	earlier.chart = atAnotherTime(r.chart)

	if out, err := earlier.run(); err == nil {
		return out, nil
	}

	return r.run()
}

// all lists the objects and the hooks.
func (out output) all() []source.Object {
	objects := slices.Clone(out.objects)
	for _, h := range out.hooks {
		objects = append(objects, source.Object{Ref: h.Ref, Version: h.Version, Tree: h.Tree})
	}

	return objects
}

// capabilitiesOf describes the cluster to a chart. For a dump, Helm's defaults fill in what is not known.
func capabilitiesOf(kinds *catalog.Catalog, serverVersion string) *chartutil.Capabilities {
	capabilities := chartutil.DefaultCapabilities.Copy()
	if version, err := chartutil.ParseKubeVersion(serverVersion); err == nil {
		capabilities.KubeVersion, capabilities.APIVersions = *version, nil
	}

	var served chartutil.VersionSet
	for _, r := range kinds.Resources {
		for _, version := range r.Versions {
			groupVersion := r.In(version).GroupVersion().String()
			served = append(served, groupVersion, groupVersion+"/"+r.Kind)
		}
	}

	capabilities.APIVersions = append(served, capabilities.APIVersions...)

	return capabilities
}

var templateInError = regexp.MustCompile(`^(?:template: |(?:parse|execution) error at \(|YAML parse error on )([\w./-]+/templates/[\w./-]+(?::\d+)?)`)

// templateAt takes a template's name and line, and nothing else, from Helm's error.
func templateAt(err error) string {
	if m := templateInError.FindStringSubmatch(err.Error()); m != nil {
		return " at " + strings.Replace(m[1], ":", ", line ", 1)
	}

	return ""
}
