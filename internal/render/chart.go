package render

import (
	"io"
	"maps"
	"path"
	"regexp"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/driftaudit/driftaudit/internal/document"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// ChartInput is a local chart and what it is rendered for.
type ChartInput struct {
	Path        string
	Release     source.ReleaseID
	ValuesFiles []string
	Stdin       io.Reader
	// KubeVersion and APIVersions are the cluster's. Helm's defaults stand in where they are empty.
	KubeVersion string
	APIVersions []string
}

// Chart renders a chart with its hooks, as helm template does: lookup finds nothing.
func Chart(in ChartInput) (*source.Release, error) {
	c, err := loader.Load(in.Path)
	if err != nil {
		return nil, refusal.New(report.ReasonUnreadable, "The chart %s does not load; helm lint gives the reason, which may quote values.", in.Path)
	}
	for _, wanted := range c.Metadata.Dependencies {
		if !hasDependency(c, wanted.Name) {
			return nil, refusal.New(report.ReasonUnreadable, "The chart %s lacks its dependency %s; run helm dependency build.", in.Path, wanted.Name)
		}
	}
	user, err := readValues(in.ValuesFiles, in.Stdin)
	if err != nil {
		return nil, err
	}
	storedHooks, manifests, err := renderChart(c, in, user)
	if err != nil {
		return nil, refusal.New(report.ReasonUnreadable, "The chart %s does not render%s; helm template gives the reason, which may quote values.", in.Path, templateAt(err))
	}
	r := &source.Release{
		ReleaseID: in.Release, ChartVersion: c.Metadata.Version, Persistence: persistence(user["persistence"], c.Values["persistence"]),
	}
	for _, m := range manifests {
		objects, err := parse("The output of "+m.Name, m.Content)
		if err != nil {
			return nil, err
		}
		r.Objects = append(r.Objects, objects...)
	}
	r.Hooks, err = hooks("A hook of "+in.Path, storedHooks, release.Info{})
	return r, err
}

func hasDependency(c *chart.Chart, name string) bool {
	for _, d := range c.Dependencies() {
		if d.Name() == name {
			return true
		}
	}
	return false
}

func renderChart(c *chart.Chart, in ChartInput, user chartutil.Values) ([]*release.Hook, []releaseutil.Manifest, error) {
	capabilities := chartutil.DefaultCapabilities.Copy()
	if version, err := chartutil.ParseKubeVersion(in.KubeVersion); err == nil {
		capabilities.KubeVersion, capabilities.APIVersions = *version, nil
	}
	capabilities.APIVersions = append(chartutil.VersionSet(in.APIVersions), capabilities.APIVersions...)
	if err := chartutil.ProcessDependenciesWithMerge(c, user); err != nil {
		return nil, nil, err
	}
	options := chartutil.ReleaseOptions{Name: in.Release.Name, Namespace: in.Release.Namespace, Revision: 1, IsInstall: true}
	// A values schema can refer to URLs, and checking values is the deploy's job.
	values, err := chartutil.ToRenderValuesWithSchemaValidation(c, user, options, capabilities, true)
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
