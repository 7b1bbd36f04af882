package helm

import (
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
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

	options := chartutil.ReleaseOptions{Name: id.Name, Namespace: id.Namespace, Revision: 1, IsInstall: true}

	out, err := rendering{name: local.Chart, chart: c, values: user.tree, release: options, capabilities: capabilitiesOf(q.Catalog, serverVersion)}.run()
	if err != nil {
		return d, err
	}

	d.Objects = out.objects

	for _, h := range out.hooks {
		// Without a record, a hook that only runs at install may be from any earlier rendering.
		h.Method = source.UnknownMethod
		h.Approximate = !h.runsOnUpgrade()
		d.Objects = append(d.Objects, h.Object)
	}

	d.Release, d.ChartVersion = id, &c.Metadata.Version
	d.Persistence = overlay(object.Map(c.Values["persistence"]), object.Map(user.tree["persistence"]))

	return d, nil
}

func loadChart(path string) (*chart.Chart, error) {
	c, err := loader.Load(path)
	if err != nil {
		return nil, refusal.New(report.ReasonUnreadable, "The chart %s does not load; helm lint gives the reason, which may quote values.", path)
	}

	for _, wanted := range c.Metadata.Dependencies {
		if !hasDependency(c, wanted.Name) {
			return nil, refusal.New(report.ReasonUnreadable, "The chart %s lacks its dependency %s; run helm dependency build.", path, wanted.Name)
		}
	}

	return c, nil
}
