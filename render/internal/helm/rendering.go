package helm

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/version"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/evidence"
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

	// cluster answers lookup. Without one, that finds nothing.
	cluster *evidence.Inquiry
	// defaults, if set, replace the chart's own values.
	defaults object.Tree
	// validate, if set, holds the values against the chart's schema.
	validate func(*chart.Chart, object.Tree) error
}

// errSchema is for values that the chart's schema refuses.
var errSchema = errors.New("the values do not fit the schema")

// output is what a chart renders, in the order in which Helm applies it.
type output struct {
	objects []source.Object
	hooks   []hook
}

func (r rendering) run() (output, error) {
	files, err := r.files()
	if err != nil {
		return output{}, err
	}

	return sortOutput(r.name, files)
}

// files gives the text that each template renders.
func (r rendering) files() (map[string]string, error) {
	files, err := r.templates()

	switch {
	case r.cluster != nil && r.cluster.Pending() != nil:
		return nil, evidence.ErrPending
	case errors.Is(err, errSchema):
		return nil, err
	case err != nil:
		return nil, doesNotRender(r.name, err)
	}

	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })

	return files, nil
}

func doesNotRender(name string, err error) error {
	const advice = "The chart %s does not render%s; helm template gives the reason, which may quote values."
	return refusal.New(report.ReasonUnreadable, advice, name, templateAt(err))
}

func (r rendering) templates() (map[string]string, error) {
	c, user := copyOf(r.chart), overlay(nil, r.values)
	if r.defaults != nil {
		c.Values = overlay(nil, r.defaults)
	}

	if err := chartutil.ProcessDependenciesWithMerge(c, user); err != nil {
		return nil, err
	}

	const skipSchema = true

	values, err := chartutil.ToRenderValuesWithSchemaValidation(c, user, r.release, r.capabilities, skipSchema)
	if err != nil {
		return nil, err
	}

	if coalesced, _ := values["Values"].(chartutil.Values); r.validate != nil && r.validate(c, coalesced) != nil {
		return nil, errSchema
	}

	if r.cluster == nil {
		return engine.Render(c, values)
	}

	return engine.RenderWithClientProvider(c, values, lookup{q: r.cluster})
}

// sortOutput tells the hooks from the other objects.
func sortOutput(name string, files map[string]string) (out output, err error) {
	storedHooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return out, doesNotRender(name, err)
	}

	for _, m := range manifests {
		objects, err := manifest.Parse("The output of "+m.Name, m.Content)
		if err != nil {
			return out, err
		}

		out.objects = append(out.objects, objects...)
	}

	out.hooks, err = parseHooks("A hook of "+name, storedHooks, release.Info{})

	return out, err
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

	if out, err := earlier.run(); err == nil || errors.Is(err, evidence.ErrPending) {
		return out, err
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
func capabilitiesOf(kinds *catalog.Catalog, server version.Info) *chartutil.Capabilities {
	capabilities := chartutil.DefaultCapabilities.Copy()

	if !kinds.Dump {
		capabilities.KubeVersion = chartutil.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor}
		capabilities.APIVersions = kinds.APIs

		return capabilities
	}

	capabilities.APIVersions = slices.Clone(capabilities.APIVersions)

	for _, r := range kinds.Resources {
		for _, v := range r.Versions {
			groupVersion := r.In(v).GroupVersion().String()
			capabilities.APIVersions = append(capabilities.APIVersions, groupVersion, groupVersion+"/"+r.Kind)
		}
	}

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
