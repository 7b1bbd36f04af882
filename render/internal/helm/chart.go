package helm

import (
	"cmp"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// LocalChart is a chart on disk with its values, as the source of truth for a release.
type LocalChart struct {
	local  source.Local
	chart  *chart.Chart
	engine *Engine
	rounds lookupRounds
	// values is nil until it is known which Helm reads them.
	values *Values
}

// LoadLocal reads the chart.
func (d Deployer) LoadLocal(local source.Local) (*LocalChart, error) {
	c, err := loadChart(local.Chart, local.Chart)
	return &LocalChart{local: local, chart: c, engine: d.engine, rounds: lookupRounds{}}, err
}

// Declare renders the chart with its hooks, as the release's upgrade would. Values that change with every revision, such
// as the revision's number, become unknown.
func (l *LocalChart) Declare(look *lookup.Lookup, id source.ReleaseID, deployed Deployed) (d source.Desired, _ error) {
	serverVersion, err := look.ServerVersion()
	if err != nil {
		return d, err
	}

	if l.values == nil {
		values := &Values{Helm4: deployed.byHelm4}
		if err := values.addFiles(l.local.Values, l.local.Stdin); err != nil {
			return d, err
		}

		l.values = values
	}

	revision := deployed.number
	now := rendering{engine: l.engine, name: l.local.Chart, chart: l.chart, cluster: newClusterView(look, l.rounds), job: job{
		Values: l.values.tree, Capabilities: capabilitiesOf(look.Catalog, serverVersion), Release: asRevision(id, max(revision, 1)),
		Helm4: deployed.byHelm4,
	}}

	next := now
	next.job.Release = asRevision(id, revision+1)

	first, err := now.run()
	second, errAgain := next.again()

	if err = cmp.Or(err, errAgain); err != nil {
		return d, err
	}

	for _, h := range first.hooks {
		// Without a record, a hook that only runs at install may be from any earlier rendering.
		h.Method = source.UnknownMethod
		h.Approximate = !h.runsOnUpgrade()
		first.objects = append(first.objects, h.Object)
	}

	d.Objects = source.Settled(first.objects, second.all())
	d.Volatile = true
	if d.Remarks = now.cluster.notes(id, "so only the fields that others have written were checked"); len(d.Remarks) > 0 {
		for i := range d.Objects {
			d.Objects[i].Approximate = true
			d.Objects[i].MayBeAbsent = true
		}
	}

	d.Remarks = append(d.Remarks, l.values.notes(id)...)
	d.Deployed = deployed.Objects

	if d.OwnValues = ownValues(deployed.values, overlay(l.chart.Values, l.values.tree), nil); len(d.OwnValues) > 0 {
		now.job.Values = overlay(l.values.tree, deployed.values)

		// If the chart no longer renders with those values, no finding is put down to them.
		with, _ := now.run()
		d.WithOwnValues = with.all()
	}

	// A CRD that does not parse is only a note the less.
	d.Definitions, _ = definitionsOf(l.chart, l.values.tree, chartPlace{argument: l.local.Chart})
	d.Release = id
	d.ChartVersion = &l.chart.Metadata.Version
	d.Persistence = overlay(object.Map(l.chart.Values["persistence"]), object.Map(l.values.tree["persistence"]))

	return d, nil
}

func asRevision(id source.ReleaseID, number int) chartutil.ReleaseOptions {
	return chartutil.ReleaseOptions{Name: id.Name, Namespace: id.Namespace, Revision: number, IsInstall: number == 1, IsUpgrade: number > 1}
}

// loadChart loads a folder or an archive. name is what an error calls it.
func loadChart(path, name string) (*chart.Chart, error) {
	return loadWith(path, name, source.Download{})
}

func loadWith(path, name string, how source.Download) (*chart.Chart, error) {
	c, err := loader.Load(path)
	if err != nil {
		return nil, refusal.New(report.ReasonUnreadable,
			"The chart %s does not load. Run helm lint to see the reason, which may quote values.", name)
	}

	if how.Dependencies {
		if err := updateDependencies(c, path, how); err != nil {
			return nil, err
		}
	}

	for _, wanted := range c.Metadata.Dependencies {
		if !hasDependency(c, wanted.Name) {
			return nil, refusal.New(report.ReasonUnreadable,
				"The chart %s lacks its dependency %s. Run helm dependency build.", name, wanted.Name)
		}
	}

	return c, nil
}
