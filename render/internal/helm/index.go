package helm

import (
	"maps"
	"slices"
	"strconv"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// releaseIndex is what Helm's records say of the objects that carry its stamps.
type releaseIndex struct {
	source.EmptyIndex
	Deployer
	reach source.Reach
	// swept holds the records that the sweep found. loaded holds the records that have been decoded since.
	swept  map[source.ReleaseID]history
	loaded map[object.Ref]*revision
	// existing is nil unless the records were listed for the search for dead managers. It holds each release twice:
	// with its namespace, and without.
	existing map[source.ReleaseID]bool
	covers   func(namespace string) bool
}

// Index takes Helm's records from the sweep or, to find dead managers, lists them.
func (d Deployer) Index(look *lookup.Lookup, reach source.Reach) source.Index {
	x := &releaseIndex{
		Deployer: d, reach: reach, swept: byRelease(reach.Records), loaded: map[object.Ref]*revision{}, covers: look.Catalog.Covers,
	}
	if reach.Thorough {
		x.existing = d.existingReleases(look, reach.Namespace)
	}

	return x
}

// existingReleases lists the releases in both kinds of storage. A release in the other storage is just as alive.
func (d Deployer) existingReleases(look *lookup.Lookup, namespace string) map[source.ReleaseID]bool {
	existing := map[source.ReleaseID]bool{}
	whole := look.Readable(d.ReleaseStorage)

	for _, storage := range []object.Kind{object.Secret, object.ConfigMap} {
		if !look.Readable(storage) {
			continue
		}

		records, err := look.Metadata(storage, namespace, recordSelector)
		if look.DoWithout(err) {
			whole = false
		}

		for _, m := range records {
			if status := m.Labels["status"]; status != "superseded" && status != "uninstalled" {
				existing[source.ReleaseID{Namespace: m.Namespace, Name: m.Labels["name"]}] = true
				existing[source.ReleaseID{Name: m.Labels["name"]}] = true
			}
		}
	}

	if !whole {
		return nil
	}

	return existing
}

// LivenessHint calls Helm dead on an object whose release has no record, provided that we would have seen such a
// record.
func (x *releaseIndex) LivenessHint(m *object.Meta, entry object.Entry) source.LivenessHint {
	id, stamped := stamp.On(m)
	inScope := x.reach.Namespace == "" || x.reach.Namespace == id.Namespace
	couldBeSeen := stamped && x.existing != nil && inScope && x.covers(id.Namespace)

	// helm-controller can keep its records in any namespace.
	byController := entry.Name == controllerManager
	exists := x.existing[id] || byController && x.existing[source.ReleaseID{Name: id.Name}]

	if exists || !couldBeSeen {
		return source.LivenessHint{}
	}

	gone := source.Liveness{Status: source.Dead, Reason: "Helm has no record of the release", FromMarks: true}
	if !byController {
		return source.LivenessHint{Alone: gone, Replaced: gone}
	}

	doubt := source.Liveness{Status: source.Suspected, Reason: "no Helm release record was found, but helm-controller may keep it elsewhere"}

	return source.LivenessHint{Alone: doubt, Replaced: gone}
}

// Tracking judges an object's Helm stamps and hook annotation.
func (x *releaseIndex) Tracking(look *lookup.Lookup, m *object.Meta) source.Tracking {
	var tracking source.Tracking

	writtenByHelm := managers.Any(m.Writers())
	if writtenByHelm && m.Annotations[HookAnnotation] != "" {
		tracking.Leftover = "This is a Helm hook of another release, or of an earlier revision. Helm leaves such objects behind."
	}

	id, stamped := stamp.On(m)
	if !stamped {
		// Helm stamps neither a chart's crds folder nor the namespace that it creates.
		if kind := m.GroupKind(); writtenByHelm && tracking.Leftover == "" && (kind == object.CRD || kind == object.Namespace) {
			tracking.State = source.Installed
			tracking.Who = "Helm"
		}

		return tracking
	}

	tracking.Who = "release " + id.Name
	tracking.State, tracking.Revision = x.trackingState(look, m, id)

	if tracking.State == source.Member {
		tracking.LeftBy = abandonedBy(look, m)
	}

	tracking.Unrecorded = tracking.State == source.Former && !x.swept[id].installed()

	keptOnPurpose := writtenByHelm && m.Annotations[resourcePolicyAnnotation] == "keep" && tracking.Revision == ""
	if keptOnPurpose && tracking.State != source.Member {
		tracking.State = source.Kept
	}

	if managers.Any(m.Entries) && x.swept[id].installed() {
		tracking.Rival = "Helm release " + id.Namespace + "/" + id.Name
	}

	return tracking
}

// trackingState decides whether a stamped object belongs to its release. Stamps get copied, so the object also needs
// Helm's own entry, or must be in the release's manifest. trackingState also gives the failed revision that left the
// object, if there is one.
func (x *releaseIndex) trackingState(look *lookup.Lookup, m *object.Meta, id source.ReleaseID) (source.TrackingState, string) {
	history := x.swept[id]
	written := managers.Any(m.Entries) || x.writtenByRecorder(m, history)

	// The release was audited, so we know that its manifest lacks the object.
	if audited, ok := x.reach.Audited[id]; ok {
		switch {
		case !audited.Measured:
			return source.Member, ""
		case !written:
			return source.Untracked, ""
		}

		failed, err := x.failedRevisionWith(look, history, m.Ref)
		look.RefuseFor(audited.Target, err)

		return source.Former, failed
	}

	// helm-controller can keep its records in another namespace.
	byController := object.Managers{controllerManager}.Any(m.Entries)
	recordsSeen := x.reach.Swept.Saw(object.NewRef(x.ReleaseStorage, id.Namespace, "")) && !byController && look.Catalog.Unread == ""

	switch {
	case written && recordsSeen && !history.installed():
		return source.Former, ""
	case written, !look.Catalog.Serves(x.ReleaseStorage):
		return source.Member, ""
	case !history.installed():
		return source.Untracked, ""
	}

	baseline, err := x.load(look, history.baseline())
	if look.Refuse(err) || baseline.renders(m.Ref) {
		return source.Member, ""
	}

	return source.Untracked, ""
}

// writtenByRecorder reports whether the program that wrote the release's record wrote the object too.
func (x *releaseIndex) writtenByRecorder(m *object.Meta, h history) bool {
	return len(h) > 0 && slices.ContainsFunc(m.Entries, func(e object.Entry) bool {
		return !x.IsPerson(e) && slices.ContainsFunc(h[0].Entries, func(recorder object.Entry) bool { return recorder.Name == e.Name })
	})
}

// failedRevisionWith finds the newest failed revision that renders the object, and gives its number or "".
func (x *releaseIndex) failedRevisionWith(look *lookup.Lookup, h history, ref object.Ref) (string, error) {
	failed := slices.DeleteFunc(slices.Clone(h), func(r record) bool { return !r.unfinished() || r.number == h.baseline().number })

	failed = failed[:min(len(failed), source.LookBack)]

	if err := fetchAll(look, failed...); err != nil {
		return "", err
	}

	for _, r := range failed {
		rev, err := x.load(look, r)
		if err != nil {
			return "", err
		}

		if rev.renders(ref) {
			return strconv.Itoa(r.number), nil
		}
	}

	return "", nil
}

func (x *releaseIndex) load(look *lookup.Lookup, r record) (*revision, error) {
	if rev := x.loaded[r.Ref]; rev != nil {
		return rev, nil
	}

	rev, err := load(look, r)
	x.loaded[r.Ref] = rev

	return rev, err
}

// FindDeliverers finds the release that renders an object. A release that a controller manages is left to that
// controller's deployer.
func (x *releaseIndex) FindDeliverers(look *lookup.Lookup, m *object.Meta) ([]source.Deliverer, error) {
	if m.Labels[ControllerNameLabel] != "" {
		return nil, nil
	}

	return x.ReleaseOf(look, m, "")
}

// ReleaseOf finds the release whose manifest or hooks hold an object, if there is one.
// storage is the namespace of its records, if that is not the release's own.
func (d Deployer) ReleaseOf(look *lookup.Lookup, m *object.Meta, storage string) ([]source.Deliverer, error) {
	stored, stamped := stamp.On(m)
	if stamped && storage != "" {
		stored.Namespace = storage
	}

	switch {
	case !stamped && m.Annotations[HookAnnotation] != "":
		// A hook has no stamps, so every release in its namespace is searched.
		stored.Namespace = m.Namespace
	case !stamped, !validID(stored):
		return nil, nil
	}

	all, err := d.histories(look, stored.Namespace, stored.Name)
	if err != nil {
		return nil, err
	}

	var baselines []record

	for _, id := range slices.SortedFunc(maps.Keys(all), compareIDs) {
		if all[id].installed() {
			baselines = append(baselines, all[id].baseline())
		}
	}

	if err := fetchAll(look, baselines...); err != nil {
		return nil, err
	}

	for _, baseline := range baselines {
		rev, err := load(look, baseline)
		if err != nil {
			return nil, err
		}

		if rev.renders(m.Ref) || rev.hasHook(m.Ref) {
			return []source.Deliverer{{Target: targetOf(rev.ReleaseID)}}, nil
		}
	}

	return nil, nil
}
