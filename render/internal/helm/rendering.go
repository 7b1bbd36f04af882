package helm

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/version"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render/internal/manifest"
	"github.com/driftaudit/driftaudit/report"
)

// rendering is one run of a chart's templates.
type rendering struct {
	engine *Engine
	// name is what an error calls the chart.
	name  string
	chart *chart.Chart
	job   job
	// cluster answers the templates' lookups. If it is nil, a lookup finds nothing.
	cluster *clusterView
}

// errSchema is for values that the chart's schema refuses.
var errSchema = errors.New("the values do not fit the schema")

// output is what a chart renders, in the order in which Helm applies it.
type output struct {
	// nameless are the hooks whose names the server makes up.
	nameless []hook
	objects  []source.Object
	hooks    []hook
	// texts are the objects and the hooks as they were rendered.
	texts []string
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
	r.job.SeesCluster = r.cluster != nil
	r.job.Values = overlay(nil, r.job.Values)

	reply, err := r.engine.run(r.chart, r.job, r.cluster)

	switch {
	case r.cluster != nil && r.cluster.look.Pending() != nil:
		return nil, lookup.ErrPending
	case errors.Is(err, source.ErrOverLimit):
		const advice = "The templates of the chart %s went past the limit of %d MiB of memory, or of %d MiB of output."

		return nil, errors.Join(refusal.New(report.ReasonLimit, advice, r.name, maxRenderMemory>>20, maxOutput>>20), err)
	case err != nil:
		return nil, err
	case reply.Unfit:
		return nil, errSchema
	case reply.Failed:
		return nil, doesNotRenderAt(r.name, reply.FailedAt)
	}

	files := map[string]string{}

	for name, text := range reply.Files {
		if !strings.HasSuffix(name, "NOTES.txt") {
			files[name] = string(text)
		}
	}

	return files, nil
}

func doesNotRender(name string, err error) error { return doesNotRenderAt(name, templateAt(err)) }

func doesNotRenderAt(name, place string) error {
	const advice = "The chart %s does not render%s. Run helm template to see the reason, which may quote values."

	return refusal.New(report.ReasonUnreadable, advice, name, place)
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
		out.texts = append(out.texts, m.Content)
	}

	for _, h := range storedHooks {
		out.texts = append(out.texts, h.Manifest)

		if h.Name == "" {
			out.nameless = append(out.nameless, newHook(source.Object{}, h, ""))
		}
	}

	out.hooks, err = parseHooks("A hook of "+name, storedHooks, release.Info{})

	return out, err
}

// copyOf lets a chart be rendered more than once. Helm renames and removes a chart's dependencies while it renders.
func copyOf(c *chart.Chart) *chart.Chart {
	copied := *c
	metadata := *c.Metadata
	copied.Metadata = &metadata
	copied.Values = overlay(nil, c.Values)
	metadata.Dependencies = nil

	for _, d := range c.Metadata.Dependencies {
		metadata.Dependencies = append(metadata.Dependencies, new(*d))
	}

	copied.SetDependencies()

	for _, d := range c.Dependencies() {
		copied.AddDependency(copyOf(d))
	}

	return &copied
}

// again renders the chart a second time, to show what is random or depends on the time.
func (r rendering) again() (output, error) {
	earlier := r
	earlier.job.Earlier = true

	if out, err := earlier.run(); err == nil || errors.Is(err, lookup.ErrPending) {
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
func capabilitiesOf(kinds *discovery.Catalog, server version.Info) *chartutil.Capabilities {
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

var templateInError = regexp.MustCompile(
	`^(?:template: |(?:parse|execution) error at \(|YAML parse error on )?([\w./-]+/templates/[\w./-]+(?::\d+)?)`)

// templateAt takes a template's name and line, and nothing else, from Helm's error.
func templateAt(err error) string {
	if m := templateInError.FindStringSubmatch(err.Error()); m != nil {
		return " at " + strings.Replace(m[1], ":", ", line ", 1)
	}

	return ""
}
