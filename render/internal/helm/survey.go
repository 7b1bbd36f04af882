package helm

import (
	"maps"
	"slices"
	"strconv"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

// survey is what Helm's records say of the objects that carry its stamps.
type survey struct {
	source.Unsurveyed
	Deployer
	reach source.Reach
	// swept are the records that the sweep met, and loaded those that have been decoded since.
	swept  map[source.ReleaseID]history
	loaded map[object.Ref]*revision
	// existing is nil unless the records were listed for the search for dead managers.
	// It holds each release, and its name with no namespace.
	existing map[source.ReleaseID]bool
	covers   func(namespace string) bool
}

// Survey takes Helm's records from the sweep or, to find dead managers, lists them.
func (d Deployer) Survey(look *evidence.Lookup, reach source.Reach) source.Survey {
	s := &survey{Deployer: d, reach: reach, swept: byRelease(reach.Records), loaded: map[object.Ref]*revision{}, covers: look.Catalog.Covers}
	if reach.Thorough {
		s.existing = d.existingReleases(look, reach.Namespace)
	}

	return s
}

// existingReleases looks in both kinds of storage, since a release in the other one is as alive.
func (d Deployer) existingReleases(look *evidence.Lookup, namespace string) map[source.ReleaseID]bool {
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

// Hold takes Helm for dead on an object whose release has no record where that could have been seen.
func (s *survey) Hold(m *object.Meta, entry object.Entry) source.Hold {
	id, stamped := stamp.On(m)
	inScope := s.reach.Namespace == "" || s.reach.Namespace == id.Namespace
	couldBeSeen := stamped && s.existing != nil && inScope && s.covers(id.Namespace)

	// helm-controller can keep its records in any namespace.
	byController := entry.Name == controllerManager
	exists := s.existing[id] || byController && s.existing[source.ReleaseID{Name: id.Name}]

	if exists || !couldBeSeen {
		return source.Hold{}
	}

	gone := source.Standing{Status: source.Dead, Evidence: "Helm has no record of the release", FromMarks: true}
	if !byController {
		return source.Hold{Alone: gone, Replaced: gone}
	}

	doubt := source.Standing{Status: source.Suspected, Evidence: "no Helm release record was found, but helm-controller may keep it elsewhere"}

	return source.Hold{Alone: doubt, Replaced: gone}
}

// Tie judges an object's Helm stamps and hook annotation.
func (s *survey) Tie(look *evidence.Lookup, m *object.Meta) source.Tie {
	var tie source.Tie

	writtenByHelm := managers.Any(m.Writers())
	if writtenByHelm && m.Annotations[HookAnnotation] != "" {
		tie.Leftover = "A Helm hook of another release or of an earlier revision; Helm leaves these behind."
	}

	id, stamped := stamp.On(m)
	if !stamped {
		// Helm stamps neither a chart's crds folder nor the namespace that it creates.
		if kind := m.GroupKind(); writtenByHelm && tie.Leftover == "" && (kind == object.CRD || kind == object.Namespace) {
			tie.Bond, tie.Who = source.Installed, "Helm"
		}

		return tie
	}

	tie.Who = "release " + id.Name
	tie.Bond, tie.Revision = s.bond(look, m, id)

	keptOnPurpose := writtenByHelm && m.Annotations[resourcePolicyAnnotation] == "keep" && tie.Revision == ""
	if keptOnPurpose && tie.Bond != source.Member {
		tie.Bond = source.Kept
	}

	if managers.Any(m.Entries) && s.swept[id].installed() {
		tie.Rival = "Helm release " + id.Namespace + "/" + id.Name
	}

	return tie
}

// bond needs Helm's own entry beside the stamps, or the release's manifest, since stamps get copied.
// It also gives the failed revision that left the object, if one did.
func (s *survey) bond(look *evidence.Lookup, m *object.Meta, id source.ReleaseID) (source.Bond, string) {
	history := s.swept[id]
	written := managers.Any(m.Entries) || s.writtenByRecorder(m, history)

	// An audited release's manifest is known to lack the object.
	if audited, ok := s.reach.Audited[id]; ok {
		switch {
		case !audited.Measured:
			return source.Member, ""
		case !written:
			return source.Untied, ""
		}

		failed, err := s.failedRevisionWith(look, history, m.Ref)
		look.RefuseFor(audited.Target, err)

		return source.Former, failed
	}

	// helm-controller can keep its records in another namespace.
	byController := object.Managers{controllerManager}.Any(m.Entries)
	recordsSeen := s.reach.Swept.Saw(object.NewRef(s.ReleaseStorage, id.Namespace, "")) && !byController

	switch {
	case written && recordsSeen && !history.installed():
		return source.Former, ""
	case written:
		return source.Member, ""
	case !history.installed():
		return source.Untied, ""
	}

	baseline, err := s.load(look, history.baseline())
	if look.Refuse(err) || baseline.renders(m.Ref) {
		return source.Member, ""
	}

	return source.Untied, ""
}

// writtenByRecorder reports whether the program that wrote the release's record wrote the object too.
func (s *survey) writtenByRecorder(m *object.Meta, h history) bool {
	return len(h) > 0 && slices.ContainsFunc(m.Entries, func(e object.Entry) bool {
		return !s.IsPerson(e) && slices.ContainsFunc(h[0].Entries, func(recorder object.Entry) bool { return recorder.Name == e.Name })
	})
}

// failedRevisionWith finds the newest failed revision that renders the object, and gives its number or "".
func (s *survey) failedRevisionWith(look *evidence.Lookup, h history, ref object.Ref) (string, error) {
	failed := slices.DeleteFunc(slices.Clone(h), func(r record) bool { return !r.unfinished() || r.number == h.baseline().number })

	failed = failed[:min(len(failed), source.LookBack)]

	if err := fetchAll(look, failed...); err != nil {
		return "", err
	}

	for _, r := range failed {
		rev, err := s.load(look, r)
		if err != nil {
			return "", err
		}

		if rev.renders(ref) {
			return strconv.Itoa(r.number), nil
		}
	}

	return "", nil
}

func (s *survey) load(look *evidence.Lookup, r record) (*revision, error) {
	if rev := s.loaded[r.Ref]; rev != nil {
		return rev, nil
	}

	rev, err := load(look, r)
	s.loaded[r.Ref] = rev

	return rev, err
}

// Renderers finds the release that renders an object. One that a controller manages is that controller's to find.
func (s *survey) Renderers(look *evidence.Lookup, m *object.Meta) ([]source.Deliverer, error) {
	if m.Labels[ControllerNameLabel] != "" {
		return nil, nil
	}

	return s.ReleaseOf(look, m, "")
}

// ReleaseOf finds the release whose manifest or hooks hold an object, if there is one.
// storage is the namespace of its records, if that is not the release's own.
func (d Deployer) ReleaseOf(look *evidence.Lookup, m *object.Meta, storage string) ([]source.Deliverer, error) {
	stored, stamped := stamp.On(m)
	if stamped && storage != "" {
		stored.Namespace = storage
	}

	switch {
	case !stamped && m.Annotations[HookAnnotation] != "":
		// A hook has no stamps, so every release beside it is asked.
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
