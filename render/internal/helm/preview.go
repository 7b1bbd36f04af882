package helm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/manifest"
	"github.com/driftaudit/driftaudit/report"
)

// preview is a release, or the lack of one, as an upgrade would find it.
type preview struct {
	*Release
	upgrade source.Upgrade
	engine  *Engine
	rounds  lookupRounds
	// storage is the kind of the release's records.
	storage object.Kind
	// crds is empty until the chart's crds folders have been read.
	crds source.Definitions
	// input is read once, however often the templates run.
	input func() (input, error)
	// baseline and newest are nil until they have been read, and for an install.
	baseline, newest *revision
	// blind and sawSecret are as in clusterView.
	blind     filter
	sawSecret bool
}

const keepAdvice = "To keep it, first annotate the live object with " + resourcePolicyAnnotation + "=keep."

var flagAdvice = source.Advice{
	Keep:    keepAdvice,
	Change:  "Change the chart or its values.",
	Declare: "declare it in the values or the chart first",
	Fill:    "Take the key out of the chart, together with any empty data block, or have the chart look the live value up.",
	Adopt:   "Rename it in the chart, or add --take-ownership.",
	Reuse:   "Give that value again, or add --reset-then-reuse-values.",

	Namespace: "Create it first, or add --create-namespace.",
}

// input is what the user gave: a chart and values, or the text of manifests.
type input struct {
	chart  *chart.Chart
	values *Values
	files  map[string]string
}

func (d Deployer) preview(selected source.Selection, all map[source.ReleaseID]history) ([]source.Target, error) {
	id := source.ReleaseID{Namespace: selected.Namespace, Name: selected.Name}
	if !all[id].installed() && !selected.Upgrade.Install {
		return nil, d.noRelease(selected)
	}

	release := &Release{id: id, history: all[id], isPerson: d.IsPerson}
	p := &preview{Release: release, upgrade: selected.Upgrade, engine: d.engine, rounds: lookupRounds{}, storage: d.ReleaseStorage}
	p.input = sync.OnceValues(p.readInput)

	return []source.Target{p}, nil
}

func (p *preview) readInput() (in input, err error) {
	if p.upgrade.Chart == "" {
		return p.readManifests()
	}

	if in.values, err = valuesOf(p.upgrade, p.isHelm4()); err != nil {
		return in, err
	}

	in.chart, err = fetchChart(p.upgrade.Chart, p.upgrade.Download)

	return in, err
}

// readManifests gives each object as a file of its own, so that Helm's code can sort them.
func (p *preview) readManifests() (input, error) {
	objects, err := manifest.ReadPaths(p.upgrade.Manifests.Files, p.upgrade.Stdin)
	if err != nil {
		return input{}, err
	}

	if len(objects) == 0 {
		return input{}, source.NoManifests()
	}

	files := map[string]string{}

	for i, o := range objects {
		text, err := json.Marshal(o.Tree)
		if err != nil {
			return input{}, err
		}

		files[fmt.Sprintf("object %06d", i+1)] = string(text)
	}

	return input{files: files}, nil
}

// Version changes with each new revision.
func (p *preview) Version(look *lookup.Lookup) (string, error) {
	if len(p.history) == 0 {
		return "", nil
	}

	return p.Release.Version(look)
}

// Declare gives what is deployed, also where a later revision is pending or failed.
func (p *preview) Declare(look *lookup.Lookup, _ *source.Manifests) (d source.Desired, err error) {
	// The version is asked for here, so that it comes in the same batch as the record.
	_, _ = look.ServerVersion()

	if !p.history.installed() {
		return source.Desired{Release: p.id, Namespace: p.id.Namespace, Applier: source.Applier{Managers: managers}}, nil
	}

	if p.newest, err = p.loadNewest(look); err != nil {
		return d, err
	}

	if p.baseline, err = p.loadBaseline(look, p.newest); err != nil {
		return d, err
	}

	return p.desired(p.baseline, p.newest), nil
}

// Propose renders the upgrade, and says how Helm would apply it.
func (p *preview) Propose(look *lookup.Lookup) (source.Proposal, error) {
	proposal := source.Proposal{
		Manager: managers[0], Stamps: stampPaths, AdoptsAny: p.upgrade.TakeOwnership,
		Migrates: p.baseline == nil || p.baseline.applyMethod != serverSide, MustDelete: p.isHelm4(), ReplacesStrictly: p.isHelm4(),
		CreatesOnce: !p.isHelm4(), WatchesHooks: p.isHelm4(), Advice: flagAdvice,
	}
	proposal.Keep.Key = resourcePolicyAnnotation
	proposal.Keep.Value = "keep"

	in, err := p.input()
	if err != nil {
		return proposal, err
	}

	cluster := newClusterView(look, p.rounds)
	cluster.blind = p.blind

	r, err := p.rendering(cluster, in)
	if err != nil {
		return proposal, err
	}

	out, obstacle, err := p.render(r, in)
	p.sawSecret = cluster.sawSecret

	if err != nil {
		return proposal, err
	}

	// A preview is a gate. So it goes on without a kind that the chart looks up only if the user has excluded that
	// kind.
	for kind, why := range cluster.hidden {
		if !look.Excludes(kind) {
			look.Refuse(why)
		}
	}

	proposal.Remarks = cluster.notes(p.id, "so the real upgrade may render something else")

	if in.values != nil {
		proposal.Remarks = append(proposal.Remarks, in.values.notes(p.id)...)
	}

	if obstacle = cmp.Or(obstacle, p.reservedLabel()); obstacle != "" {
		proposal.Obstacles = append(proposal.Obstacles, p.obstacle(obstacle))
	}

	if p.history.installed() && p.history[0].inProgress() {
		const advice = "Revision %d is still pending, and Helm starts no upgrade until it ends. Wait for it. " +
			"If it hangs, driftaudit release says how to unlock the release."
		proposal.Obstacles = append(proposal.Obstacles, p.obstacle(fmt.Sprintf(advice, p.history[0].number)))
	}

	if clash := p.clashOfFlags(); clash != "" {
		proposal.LateObstacles = append(proposal.LateObstacles, p.obstacle(clash))
	}

	proposal.Objects = p.inOrder(look, out)
	proposal.LateObstacles = append(proposal.LateObstacles, p.namelessHooks(out, beforeManifest)...)
	proposal.LastObstacles = p.namelessHooks(out, afterManifest)
	proposal.Repeated = repeatedAmong(source.Placed(out.objects, look.Catalog, p.id.Namespace))

	if p.baseline != nil {
		proposal.LastRecord = recordName(p.id, p.history.baseline().number)
	}

	if p.baseline != nil && in.chart != nil {
		proposal.NewValues, proposal.DroppedValues = changedValues(p.baseline.values, r.job.Values)
	}

	var errDefinitions, errRecord, errRedrawn error

	proposal.Definitions, errDefinitions = p.definitions(look, in, r.job.Values)
	proposal.Prerequisites = p.prerequisites(proposal.Definitions.Objects)
	proposal.Record, errRecord = p.record(in, r.job.Values, out)
	proposal.Redrawn, errRedrawn = p.redrawn(r, in, proposal.Objects)

	return proposal, cmp.Or(errDefinitions, errRecord, errRedrawn)
}

// isHelm4 reports whether Helm 4 will run the upgrade. It does if it wrote the release's newest record, or if the command line
// has a flag that Helm 3 lacks.
func (p *preview) isHelm4() bool { return p.upgrade.ByHelm4 || p.newest != nil && p.newest.isOfHelm4() }

// redrawn renders the chart once more, if the upgrade gives one of the release's Secrets other content.
func (p *preview) redrawn(r rendering, in input, proposed []source.Object) (map[object.Ref]object.Tree, error) {
	if in.chart == nil {
		return nil, nil
	}

	secrets := map[object.Ref]object.Tree{}

	changes := func(o source.Object) bool {
		return o.GroupKind() == object.Secret && (p.baseline == nil || !slices.ContainsFunc(p.baseline.objects, func(old source.Object) bool {
			return old.Ref == o.Ref && reflect.DeepEqual(old.Tree["data"], o.Tree["data"]) &&
				reflect.DeepEqual(old.Tree["stringData"], o.Tree["stringData"])
		}))
	}

	if !slices.ContainsFunc(proposed, changes) {
		return secrets, nil
	}

	again, _, err := p.render(r, in)

	for _, o := range source.Placed(again.all(), r.cluster.look.Catalog, p.id.Namespace) {
		if o.GroupKind() == object.Secret {
			secrets[o.Ref] = o.Tree
		}
	}

	return secrets, err
}

func (p *preview) obstacle(advice string) finding.Draft {
	return finding.About(releaseObject(p.id), report.UpgradeFails, advice)
}

// render gives the output, or a sentence that says what keeps Helm from rendering any.
func (p *preview) render(r rendering, in input) (out output, obstacle string, err error) {
	files := in.files
	name := "in --manifests"

	if in.chart != nil {
		allowed := in.chart.Metadata.KubeVersion
		version := r.job.Capabilities.KubeVersion.Version
		if allowed != "" && !r.cluster.look.Catalog.Dump && !chartutil.IsCompatibleRange(allowed, version) {
			return out, "The chart's kubeVersion does not allow this cluster's version. Use another version of the chart.", nil
		}

		if files, err = r.files(); errors.Is(err, errSchema) {
			return out, "The values do not fit the chart's schema. Run helm lint with the same values to see where.", nil
		} else if err != nil {
			return out, "", err
		}

		name = r.name
	}

	if p.upgrade.PostRenderer == "" {
		out, err = sortOutput(name, files)
	} else {
		out, err = postRender(p.upgrade.PostRenderer, p.upgrade.PostRendererArgs, files, p.isHelm4())
	}

	if err == nil && p.controller != nil {
		out, err = p.controller.postRender(out, p.isHelm4())
	}

	return out, "", err
}

func (p *preview) rendering(cluster *clusterView, in input) (rendering, error) {
	if in.chart == nil {
		return rendering{}, nil
	}

	look := cluster.look

	serverVersion, err := look.ServerVersion()
	if err != nil {
		return rendering{}, err
	}

	r := rendering{
		engine: p.engine, name: cmp.Or(withoutURL(p.upgrade.Chart), in.chart.Name()), chart: in.chart, cluster: cluster,
		job: job{Values: overlay(nil, in.values.tree), Capabilities: capabilitiesOf(look.Catalog, serverVersion), Release: asRevision(p.id, 1)},
	}
	r.job.Helm4 = p.isHelm4()
	r.job.EnableDNS = p.upgrade.EnableDNS

	switch {
	case p.upgrade.SkipSchema:
	case p.controller != nil:
		// The chart comes from a pull request, which must not make us fetch anything.
		r.job.Schemas = localSchemas
	default:
		r.job.Schemas = remoteSchemas
	}

	if p.baseline == nil {
		return r, nil
	}

	r.job.Release = asRevision(p.id, p.nextRevision())

	old, err := loadIngredients(look, p.history.baseline())
	if err != nil {
		return r, err
	}

	switch u := p.upgrade; {
	case u.ResetValues:
	case u.ReuseValues:
		// The old chart's defaults take the place of the new one's.
		defaults, err := chartutil.CoalesceValues(old.Chart, old.Config)
		if err != nil {
			return r, doesNotRender(r.name, err)
		}

		r.job.Defaults = typedTree(defaults)
		r.job.Values = chartutil.CoalesceTables(r.job.Values, old.Config)
	case u.ResetThenReuse:
		r.job.Values = chartutil.CoalesceTables(r.job.Values, old.Config)
	case len(r.job.Values) == 0:
		r.job.Values = old.Config
	}

	return r, nil
}

func (p *preview) appliesServerSide() bool {
	if p.upgrade.ServerSide != "auto" {
		return p.upgrade.ServerSide == "true"
	}

	if p.baseline == nil {
		return p.isHelm4()
	}

	return p.newest.applyMethod == serverSide
}

func (p *preview) clashOfFlags() string {
	switch {
	case p.appliesServerSide() && p.upgrade.ForceReplace:
		return "The release is applied server-side, which Helm does not combine with --force-replace. " +
			"Add --server-side=false, or use --force-conflicts."
	case !p.appliesServerSide() && p.upgrade.ForceConflicts:
		return "The release is applied client-side, which Helm does not combine with --force-conflicts. Add --server-side=true."
	}

	return ""
}

func (p *preview) method() source.Method {
	switch {
	case p.appliesServerSide() && p.upgrade.ForceConflicts:
		return source.ForceApply
	case p.appliesServerSide():
		return source.Apply
	case p.upgrade.ForceReplace:
		return source.Replace
	case p.baseline == nil && p.upgrade.TakeOwnership:
		// Only here does Helm look at the live side of a custom resource.
		return source.ClientApply
	}

	return source.BuiltinPatch
}
