package helm

import (
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/document"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render/internal/manifest"
	"github.com/driftaudit/driftaudit/report"
)

// RenderChart renders a local chart with its hooks, as helm template does: lookup finds nothing.
func RenderChart(q *evidence.Inquiry, local source.Local, id source.ReleaseID) (source.Declaration, error) {
	var d source.Declaration

	serverVersion, err := q.ServerVersion()
	if err != nil {
		return d, err
	}

	c, err := loadChart(local.Chart)
	if err != nil {
		return d, err
	}

	user, err := readValues(local.Values, local.Stdin)
	if err != nil {
		return d, err
	}

	storedHooks, manifests, err := renderChart(c, user, id, capabilitiesOf(q.Catalog, serverVersion))
	if err != nil {
		const advice = "The chart %s does not render%s; helm template gives the reason, which may quote values."
		return d, refusal.New(report.ReasonUnreadable, advice, local.Chart, templateAt(err))
	}

	for _, m := range manifests {
		objects, err := manifest.Parse("The output of "+m.Name, m.Content)
		if err != nil {
			return d, err
		}

		d.Objects = append(d.Objects, objects...)
	}

	hooks, err := parseHooks("A hook of "+local.Chart, storedHooks, release.Info{})
	if err != nil {
		return d, err
	}

	for _, h := range hooks {
		// Without a record, a hook that only runs at install may be from any earlier rendering.
		h.Method = source.UnknownMethod
		h.Approximate = !h.runsOnUpgrade()
		d.Objects = append(d.Objects, h.Object)
	}

	d.Release, d.ChartVersion = id, &c.Metadata.Version
	d.Persistence = overlay(object.Map(c.Values["persistence"]), object.Map(user["persistence"]))

	return d, nil
}

func loadChart(path string) (*chart.Chart, error) {
	c, err := loader.Load(path)
	if err != nil {
		return nil, refusal.New(report.ReasonUnreadable, "The chart %s does not load; helm lint gives the reason, which may quote values.", path)
	}

	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(d *chart.Chart) bool { return d.Name() == wanted.Name }) {
			return nil, refusal.New(report.ReasonUnreadable, "The chart %s lacks its dependency %s; run helm dependency build.", path, wanted.Name)
		}
	}

	return c, nil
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

func renderChart(c *chart.Chart, user chartutil.Values, id source.ReleaseID, capabilities *chartutil.Capabilities) ([]*release.Hook, []releaseutil.Manifest, error) {
	if err := chartutil.ProcessDependenciesWithMerge(c, user); err != nil {
		return nil, nil, err
	}

	// A values schema can refer to URLs, and checking values is the deploy's job.
	const skipSchema = true
	options := chartutil.ReleaseOptions{Name: id.Name, Namespace: id.Namespace, Revision: 1, IsInstall: true}

	values, err := chartutil.ToRenderValuesWithSchemaValidation(c, user, options, capabilities, skipSchema)
	if err != nil {
		return nil, nil, err
	}

	files, err := engine.Render(c, values)
	if err != nil {
		return nil, nil, err
	}

	maps.DeleteFunc(files, func(name, _ string) bool { return path.Base(name) == "NOTES.txt" })

	return releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
}

var templateInError = regexp.MustCompile(`^(?:template: |(?:parse|execution) error at \(|YAML parse error on )([\w./-]+/templates/[\w./-]+(?::\d+)?)`)

// templateAt takes a template's name and line, and nothing else, from Helm's error.
func templateAt(err error) string {
	if m := templateInError.FindStringSubmatch(err.Error()); m != nil {
		return " at " + strings.Replace(m[1], ":", ", line ", 1)
	}

	return ""
}

// readValues merges values files as Helm does: later ones win, map by map.
func readValues(files []string, stdin io.Reader) (chartutil.Values, error) {
	merged := chartutil.Values{}
	for _, name := range files {
		data, err := document.ReadFile(name, stdin, document.MaxManifest)
		if err != nil {
			return nil, err
		}

		if document.ExpandsPast(data, document.MaxManifest) {
			return nil, refusal.New(report.ReasonLimit, "%s: YAML aliases expand the document too far.", name)
		}

		values, err := chartutil.ReadValues(data)
		if err != nil {
			return nil, refusal.New(report.ReasonUnreadable, "%s, line %d: not a valid YAML map.", name, document.ErrorLine(err))
		}
		merged = chartutil.MergeTables(values, merged)
	}

	return merged, nil
}
