package helm

import (
	"maps"
	"slices"
	"strconv"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Release is an installed release, as a target.
type Release struct {
	source.Static
	id       source.ReleaseID
	history  history
	isPerson func(object.Entry) bool
	// expected is the revision that should be deployed, or 0.
	expected int
	// controller is set if the release was found through its HelmRelease.
	controller *Controller
}

func targetOf(id source.ReleaseID) report.Target {
	return report.Target{Type: report.TargetHelm, Namespace: id.Namespace, Name: id.Name}
}

// Identity names the release.
func (r *Release) Identity() source.Identity {
	identity := source.Identity{Target: targetOf(r.id), Release: r.id}
	if len(r.history) > 0 {
		identity.Labels = maps.Clone(r.history[0].Labels)

		// The label "owner" is Helm's own, and names no team.
		delete(identity.Labels, "owner")
	}

	return identity
}

// Version changes with each new revision, and with the status of the newest.
func (r *Release) Version(*lookup.Lookup) (string, error) {
	return r.history[0].UID + "/" + r.history[0].status, nil
}

// Declare gives the manifest and hooks of the revision that the next upgrade starts from.
func (r *Release) Declare(look *lookup.Lookup, _ *source.Manifests) (source.Desired, error) {
	d := source.Desired{Revision: strconv.Itoa(r.history.baseline().number), ContentFrom: source.FromRecord, Release: r.id}

	newest, err := r.loadNewest(look)
	if err != nil {
		return d, err
	}

	controller, remarks := r.findController(look, newest)
	d.Release = newest.ReleaseID

	if d.Remarks, err = judgeNewest(r.history, newest, look.Now); err != nil {
		return d, err
	}

	baseline, err := r.loadBaseline(look, newest)
	if err != nil {
		return d, err
	}

	stuckRelease{r.history, baseline, newest, controller, look.Catalog}.advise(d.Remarks)

	whole := r.desired(baseline, newest)
	if controller != nil {
		if whole, err = r.managedBy(look, controller, baseline, newest); err != nil {
			return d, err
		}
	}

	whole.Release = d.Release
	whole.Remarks = slices.Concat(d.Remarks, remarks, whole.Remarks)
	whole.Definitions = baseline.crds()

	return whole, r.check(baseline)
}

// Refine allows for a hand edit that tells a HelmRelease to leave the object alone.
func (r *Release) Refine(_ *lookup.Lookup, declared source.Object, live *object.Object) (source.Object, error) {
	return WithLiveOptOut(declared, live), nil
}

// loadNewest also asks for the baseline's record, so that both records come in one batch.
func (r *Release) loadNewest(look *lookup.Lookup) (*revision, error) {
	if err := fetchAll(look, r.history[0], r.history.baseline()); err != nil {
		return nil, err
	}

	return load(look, r.history[0])
}

func (r *Release) loadBaseline(look *lookup.Lookup, newest *revision) (*revision, error) {
	if baseline := r.history.baseline(); baseline.number != r.history[0].number {
		return load(look, baseline)
	}

	return newest, nil
}

// desired gives the baseline's objects. Helm takes the apply method from the newest revision, even if that one failed.
func (r *Release) desired(baseline, newest *revision) source.Desired {
	d := source.Desired{
		Revision:    strconv.Itoa(r.history.baseline().number),
		Unfinished:  r.history.baseline().unfinished(),
		ContentFrom: source.FromRecord,
		Release:     baseline.ReleaseID,
		Record:      r.history[0].Report(),
		Namespace:   baseline.Namespace,
		Objects:     slices.Concat(baseline.objects, r.hooksOf(baseline, newest.applyMethod == serverSide)),
		Applier:     r.applier(),
		Persistence: baseline.persistence,
		History:     r.history.revisions(),
		Installed:   newest.installed,
	}

	for i, o := range baseline.objects {
		d.Objects[i].Method = newest.nextMethod(o.Tree)
	}

	d.Applier.Migrates = newest.applyMethod == serverSide && baseline.applyMethod != serverSide

	if baseline.chartVersion != "" {
		// A copy, since a pointer into the revision would keep all of it alive until the run ends.
		d.ChartVersion = new(baseline.chartVersion)
	}

	return d
}

func (r *Release) check(baseline *revision) error {
	if len(baseline.objects) == 0 {
		const advice = "Revision %d of release %s has an empty manifest, so there is nothing to compare."
		return refusal.New(report.ReasonEmptyManifest, advice, baseline.number, baseline.Name)
	}

	if deployed := r.history.baseline().number; r.expected > 0 && deployed != r.expected {
		return refusal.New(report.ReasonWrongRevision,
			"Revision %d is deployed, and --expect-revision asks for %d. Run helm history to see what has happened.", deployed, r.expected)
	}

	return nil
}

// hooksOf lists the baseline's hooks. An upgrade stores a re-rendered install hook without running it. So a hook's live
// object is known to come from the baseline only if the hook ran in the baseline, and no revision came after.
func (r *Release) hooksOf(baseline *revision, isServerSide bool) []source.Object {
	isNewest := r.history[0].number == baseline.number

	var hooks []source.Object
	for _, h := range baseline.hooks {
		if !baseline.renders(h.Ref) {
			h.Method = h.method(hookWrite(isServerSide))
			h.Run.Unsettled = !h.Run.Ran || !isNewest
			hooks = append(hooks, h.Object)
		}
	}

	return hooks
}

func (r *Release) applier() source.Applier {
	a := source.Applier{
		Managers:    slices.Clone(managers),
		FirstDeploy: r.history[0].number == 1,
		// Helm 3 compares the old manifest with the new, and only the new one has its stamps.
		Rewrites:           stampPaths,
		ResolvesKindsFirst: true,
	}

	// A program that uses Helm as a library writes the record and the objects under its own name.
	for _, e := range r.history.baseline().Entries {
		if !r.isPerson(e) {
			a.Managers = append(a.Managers, e.Name)
		}
	}

	return a
}

// Revision gives the manifest and hooks of one revision.
func (r *Release) Revision(look *lookup.Lookup, name string) ([]source.Object, error) {
	if name == source.InstalledDefinitions {
		return r.installedDefinitions(look)
	}

	i := slices.IndexFunc(r.history, func(record record) bool { return strconv.Itoa(record.number) == name })

	rev, err := load(look, r.history[i])
	if err != nil {
		return nil, err
	}

	objects := source.Merge(rev.objects)
	for _, h := range rev.hooks {
		objects = append(objects, h.Object)
	}

	return objects, nil
}
