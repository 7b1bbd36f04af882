package hosting

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// lists sorts a target's findings into the lists of its payload.
type lists struct {
	*report.Hosting
	details    result.Details
	primary    object.Ref
	configMaps map[object.Ref]*report.ConfigMapDiff
}

// fillLists shows every finding in one list, since the consumer takes empty lists for clean.
func fillLists(h *report.Hosting, details result.Details) {
	target := h.Targets[0]
	l := lists{Hosting: h, details: details, primary: primaryOf(target), configMaps: map[object.Ref]*report.ConfigMapDiff{}}

	for _, o := range target.Objects {
		if ref := object.RefOf(o); ref.GroupKind() == object.ConfigMap {
			l.configMaps[ref] = &report.ConfigMapDiff{Name: o.Name}
		}
	}

	for _, f := range h.Findings {
		if !l.place(f) {
			field := object.RefOf(f.Object).String() + ":" + cmp.Or(f.Path, string(f.Type))
			h.PodSpecDiffs = append(h.PodSpecDiffs, report.PodSpecDiff{Field: field, Live: result.Hidden, Manifest: result.Hidden})
		}
	}

	for _, o := range target.Objects {
		if c := l.configMaps[object.RefOf(o)]; c != nil {
			h.ConfigMaps = append(h.ConfigMaps, *c)
		}
	}
}

// primaryOf is the primary Deployment. If several Deployments have its name, the one in the target's namespace wins.
func primaryOf(target report.Target) object.Ref {
	own := object.NewRef(object.Deployment, target.Namespace, target.Deployment)
	found := own

	for _, o := range target.Objects {
		ref := object.RefOf(o)
		if ref == own {
			return own
		}

		if ref.Name == own.Name && ref.GroupKind() == object.Deployment {
			found = ref
		}
	}

	return found
}

// place puts a finding in its own list, and reports whether it has one.
func (l lists) place(f report.Finding) bool {
	ref := object.RefOf(f.Object)
	path := object.ParsePath(f.Path)
	change := cmp.Or(f.Underlying, f.Type)
	configMap := l.configMaps[ref]

	switch {
	case f.Type == report.ObjectUnmanaged:
		l.addUnmanaged(ref)
	case f.Type == report.SecretUnmanaged:
		l.UnmanagedSecrets = append(l.UnmanagedSecrets, ref.Name)
	case f.Type == report.SecretInPlain && f.Subject == report.SubjectKey:
		l.PlainSecretEntries = append(l.PlainSecretEntries, "configmap:"+ref.Name+"/"+f.Name)
	case f.Type == report.SecretInPlain:
		l.PlainSecretEntries = append(l.PlainSecretEntries, "env:"+path.Container().Key()+":"+f.Name)
	case f.Type == report.VolumeUndersized:
		l.addVolume(f.Name, ref)
	case configMap != nil && f.Type == report.ObjectMissing:
		configMap.MissingLive = true
	case configMap != nil && f.Subject == report.SubjectKey:
		return addName(keyList(configMap, change), f.Name)
	case ref != l.primary || !change.Info().OfField:
		return false
	case result.SettingOf(path) != nil:
		l.addSetting(result.SettingOf(path))
	default:
		return addName(l.primaryList(f, path, change), f.Name)
	}

	return true
}

func addName(list *[]string, name string) bool {
	if list != nil {
		*list = append(*list, name)
	}

	return list != nil
}

func (l lists) addUnmanaged(ref object.Ref) {
	i := slices.IndexFunc(l.UnmanagedObjects, func(u report.UnmanagedObjects) bool { return u.Kind == ref.Kind })
	if i < 0 {
		i = len(l.UnmanagedObjects)
		l.UnmanagedObjects = append(l.UnmanagedObjects, report.UnmanagedObjects{Kind: ref.Kind})
	}

	l.UnmanagedObjects[i].Names = append(l.UnmanagedObjects[i].Names, ref.Name)
}

func (l lists) addVolume(volume string, claim object.Ref) {
	sizes := report.VolumeCapacity{Volume: volume, ClaimName: claim.Name, Declared: "unknown", Live: "unknown"}
	if i := slices.IndexFunc(l.details.Volumes, func(v report.VolumeCapacity) bool { return v.Volume == volume }); i >= 0 {
		sizes = l.details.Volumes[i]
	}

	l.VolumeCapacityBelowRecord = append(l.VolumeCapacityBelowRecord, sizes)
}

func (l lists) addSetting(setting object.Path) {
	sides := cmp.Or(l.details.Settings[setting.String()], result.Sides{Live: result.Hidden, Declared: result.Hidden})
	l.PodSpecDiffs = append(l.PodSpecDiffs, report.PodSpecDiff{Field: fieldName(setting), Live: sides.Live, Manifest: sides.Declared})
}

// fieldName spells a setting as the consumer knows it.
func fieldName(setting object.Path) string {
	if container := setting.Container(); container != nil {
		return "containers[" + container.Key() + "]." + setting[len(container):].String()
	}

	return "." + setting.String()
}

func keyList(configMap *report.ConfigMapDiff, change report.Type) *[]string {
	switch change {
	case report.FieldLiveOnly:
		return &configMap.LiveOnlyKeys
	case report.FieldMissing:
		return &configMap.ManifestOnlyKeys
	case report.FieldChanged:
		return &configMap.DifferingKeys
	default:
		return nil
	}
}

// primaryList is the list for a finding in the primary Deployment, or nil. A finding about only a part of a list item
// has no list.
func (l lists) primaryList(f report.Finding, path object.Path, change report.Type) *[]string {
	inPrimary := path.HasPrefix(result.PodSpec.Field("containers").Item(object.Tree{"name": l.ContainerName}))

	switch {
	case change == report.FieldMissing && inPrimary && path.IsItemOf("env"):
		return &l.EnvManifestOnly
	case change != report.FieldLiveOnly:
		return nil
	case inPrimary && path.IsItemOf("env"):
		return &l.EnvLiveOnly
	case inPrimary && f.Subject == report.SubjectEnvFrom && f.Name != "":
		return &l.EnvFromLiveOnly
	case inPrimary && path.IsItemOf("volumeMounts"):
		return &l.MountsLiveOnly
	case path.IsItemOf("volumes"):
		return &l.VolumesLiveOnly
	case f.Subject == report.SubjectContainer:
		return &l.ContainersLiveOnly
	case path.HasPrefix(object.NewPath("spec", "template", "metadata", "annotations")) && f.Subject == report.SubjectAnnotation:
		return &l.PodAnnotationsLiveOnly
	}

	return nil
}
