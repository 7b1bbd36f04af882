package hosting

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// Payload is the hosting view of a report that has one target.
func Payload(r report.Report, view View) report.Hosting {
	t := r.Targets[0]
	h := report.Hosting{
		Report: r, Namespace: t.Namespace, Release: view.Release, DeploymentName: t.Deployment, ContainerName: t.Container,
		ManagedObjectCount: len(t.Objects), ChartVersion: view.ChartVersion, RunningImage: view.RunningImage, ManifestImage: view.ManifestImage,
	}
	if t.Type == report.TargetHelm || t.Type == report.TargetHelmRelease {
		h.Release = cmp.Or(h.Release, t.Name)
		h.HelmRevision, _ = strconv.Atoi(t.Revision)
	}
	for _, s := range r.Coverage.Skipped {
		if kind := object.ParseKind(s.Kind); s.Reason == report.SkipNotServed && slices.Contains(object.StandardKinds, kind) {
			h.SkippedKinds = append(h.SkippedKinds, strings.ToLower(kind.Kind))
		}
	}
	b := builder{&h, view, map[object.Ref]*report.ConfigMapDiff{}}
	for _, o := range t.Objects {
		ref := object.RefOf(o)
		if ref.GroupKind() == object.ConfigMap {
			b.configMaps[ref] = &report.ConfigMapDiff{Name: o.Name}
		}
	}
	for _, f := range r.Findings {
		if !b.place(f) {
			field := object.RefOf(f.Object).String() + ":" + cmp.Or(f.Path, string(f.Type))
			h.PodSpecDiffs = append(h.PodSpecDiffs, report.PodSpecDiff{Field: field, Live: hidden, Manifest: hidden})
		}
	}
	for _, o := range t.Objects {
		if c := b.configMaps[object.RefOf(o)]; c != nil {
			h.ConfigMaps = append(h.ConfigMaps, *c)
		}
	}
	tidy(&h)
	return h
}

type builder struct {
	*report.Hosting
	view       View
	configMaps map[object.Ref]*report.ConfigMapDiff
}

func add[T any](list *[]T, item T) bool {
	*list = append(*list, item)
	return true
}

// place puts a finding in its own list, if it has one.
func (b builder) place(f report.Finding) bool {
	ref, change := object.RefOf(f.Object), cmp.Or(f.Underlying, f.Type)
	configMap := b.configMaps[ref]
	switch {
	case f.Type == report.ObjectUnmanaged:
		i := slices.IndexFunc(b.UnmanagedObjects, func(u report.UnmanagedObjects) bool { return u.Kind == ref.Kind })
		if i < 0 {
			return add(&b.UnmanagedObjects, report.UnmanagedObjects{Kind: ref.Kind, Names: []string{ref.Name}})
		}
		return add(&b.UnmanagedObjects[i].Names, ref.Name)
	case f.Type == report.SecretUnmanaged:
		return add(&b.UnmanagedSecrets, ref.Name)
	case f.Type == report.SecretInPlain && f.Subject == report.SubjectKey:
		return add(&b.PlainSecretEntries, "configmap:"+ref.Name+"/"+f.Name)
	case f.Type == report.SecretInPlain:
		return add(&b.PlainSecretEntries, "env:"+ContainerOf(f.Path)+":"+f.Name)
	case f.Type == report.VolumeUndersized:
		sizes := report.VolumeCapacity{Volume: f.Name, ClaimName: ref.Name, Declared: "unknown", Live: "unknown"}
		if i := slices.IndexFunc(b.view.Volumes, func(v report.VolumeCapacity) bool { return v.Volume == f.Name }); i >= 0 {
			sizes = b.view.Volumes[i]
		}
		return add(&b.VolumeCapacityBelowRecord, sizes)
	case configMap != nil && f.Type == report.ObjectMissing:
		configMap.MissingLive = true
		return true
	case configMap != nil && f.Subject == report.SubjectKey:
		keys := map[report.Type]*[]string{
			report.FieldLiveOnly: &configMap.LiveOnlyKeys, report.FieldMissing: &configMap.ManifestOnlyKeys, report.FieldChanged: &configMap.DifferingKeys,
		}[change]
		return keys != nil && add(keys, f.Name)
	case ref == b.primary() && change.Info().OfField:
		return b.placePrimary(f, change)
	}
	return false
}

// primary is the primary Deployment. One in the target's namespace outranks another of its name.
func (b builder) primary() object.Ref {
	own := object.NewRef(object.Deployment, b.Namespace, b.DeploymentName)
	found := own
	for _, o := range b.Targets[0].Objects {
		if o.Name != own.Name {
			continue
		}
		if ref := object.RefOf(o); ref == own {
			return own
		} else if ref.GroupKind() == object.Deployment {
			found = ref
		}
	}
	return found
}

func (b builder) placePrimary(f report.Finding, change report.Type) bool {
	if field, ok := knownField(f.Path); ok {
		return add(&b.PodSpecDiffs, cmp.Or(b.view.PodSpec[field], report.PodSpecDiff{Field: field, Live: hidden, Manifest: hidden}))
	}
	// A path that goes on past the item is about a part of it, which has no list.
	whole := strings.HasSuffix(f.Path, "]") && (f.Subject != report.SubjectVolume || strings.HasSuffix(f.Path, "="+f.Name+"]")) || f.Subject == report.SubjectEnvFrom
	inPrimary := strings.HasPrefix(f.Path, podSpec+"containers[name="+b.ContainerName+"].")
	liveOnly := change == report.FieldLiveOnly
	for _, row := range []struct {
		subject report.Subject
		when    bool
		list    *[]string
	}{
		{report.SubjectEnv, whole && inPrimary && liveOnly, &b.EnvLiveOnly},
		{report.SubjectEnv, whole && inPrimary && change == report.FieldMissing, &b.EnvManifestOnly},
		{report.SubjectEnvFrom, inPrimary && liveOnly && f.Name != "", &b.EnvFromLiveOnly},
		{report.SubjectMount, whole && inPrimary && liveOnly, &b.MountsLiveOnly},
		{report.SubjectVolume, whole && liveOnly, &b.VolumesLiveOnly},
		{report.SubjectContainer, liveOnly, &b.ContainersLiveOnly},
		{report.SubjectAnnotation, liveOnly && strings.HasPrefix(f.Path, "spec.template.metadata."), &b.PodAnnotationsLiveOnly},
	} {
		if row.subject == f.Subject && row.when {
			return add(row.list, f.Name)
		}
	}
	return false
}

// ContainerOf is the name of the container in a finding's path, or "".
func ContainerOf(path string) string {
	_, rest, _ := strings.Cut(path, "ontainers[name=")
	name, _, _ := strings.Cut(rest, "]")
	return name
}

// nameLists are all the payload's lists of names, at any depth.
func nameLists(h *report.Hosting) []*[]string {
	lists := []*[]string{
		&h.SkippedKinds, &h.EnvLiveOnly, &h.EnvManifestOnly, &h.EnvFromLiveOnly, &h.MountsLiveOnly, &h.VolumesLiveOnly,
		&h.ContainersLiveOnly, &h.PodAnnotationsLiveOnly, &h.UnmanagedSecrets, &h.PlainSecretEntries,
	}
	for i := range h.ConfigMaps {
		c := &h.ConfigMaps[i]
		lists = append(lists, &c.LiveOnlyKeys, &c.ManifestOnlyKeys, &c.DifferingKeys)
	}
	for i := range h.UnmanagedObjects {
		lists = append(lists, &h.UnmanagedObjects[i].Names)
	}
	return lists
}

// Drifts reports whether a payload's lists show a finding.
func Drifts(h report.Hosting) bool {
	h.SkippedKinds = nil
	return len(h.PodSpecDiffs)+len(h.VolumeCapacityBelowRecord) > 0 ||
		slices.ContainsFunc(nameLists(&h), func(list *[]string) bool { return len(*list) > 0 }) ||
		slices.ContainsFunc(h.ConfigMaps, func(c report.ConfigMapDiff) bool { return c.MissingLive })
}

// tidy leaves each list sorted, without repeats, and never null.
func tidy(h *report.Hosting) {
	for _, list := range nameLists(h) {
		*list = slices.Compact(sortedBy(*list, func(s string) string { return s }))
	}
	h.PodSpecDiffs = slices.Compact(sortedBy(h.PodSpecDiffs, func(d report.PodSpecDiff) string { return d.Field }))
	h.ConfigMaps = sortedBy(h.ConfigMaps, func(c report.ConfigMapDiff) string { return c.Name })
	h.UnmanagedObjects = sortedBy(h.UnmanagedObjects, func(u report.UnmanagedObjects) string { return u.Kind })
	h.VolumeCapacityBelowRecord = sortedBy(h.VolumeCapacityBelowRecord, func(v report.VolumeCapacity) string { return v.Volume })
}

func sortedBy[T any](list []T, key func(T) string) []T {
	list = append([]T{}, list...)
	slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	return list
}
