// Package hosting writes the ::hosting:: lines, from which a consumer of the pod log works out the verdict again.
package hosting

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// Payload is the hosting view of one target.
func Payload(block result.Block) report.Hosting {
	target := block.Targets[0]
	details := block.Details
	h := report.Hosting{
		Report:             block.Report,
		Namespace:          target.Namespace,
		Release:            details.Release,
		DeploymentName:     target.Deployment,
		ContainerName:      target.Container,
		ManagedObjectCount: len(target.Objects),
		ChartVersion:       details.ChartVersion,
		RunningImage:       details.RunningImage,
		ManifestImage:      details.ManifestImage,
		SkippedKinds:       unservedStandardKinds(block.Coverage),
	}

	if target.Type == report.TargetHelm || target.Type == report.TargetHelmRelease {
		h.Release = cmp.Or(h.Release, target.Name)
		h.HelmRevision, _ = strconv.Atoi(target.Revision)
	}

	fillLists(&h, details)
	tidy(&h)

	return h
}

func unservedStandardKinds(coverage report.Coverage) []string {
	var kinds []string

	for _, s := range coverage.Skipped {
		kind := object.ParseKind(s.Kind)
		if s.Reason == report.SkipNotServed && slices.Contains(object.StandardKinds, kind) {
			kinds = append(kinds, strings.ToLower(kind.Kind))
		}
	}

	return kinds
}

// DetailsOf takes a target's details back out of its payload.
func DetailsOf(h report.Hosting) result.Details {
	details := result.Details{
		Release:       h.Release,
		ChartVersion:  h.ChartVersion,
		RunningImage:  h.RunningImage,
		ManifestImage: h.ManifestImage,
		Volumes:       h.VolumeCapacityBelowRecord,
		Settings:      map[string]result.Sides{},
	}

	rows := map[string]report.PodSpecDiff{}
	for _, row := range h.PodSpecDiffs {
		rows[row.Field] = row
	}

	for _, f := range h.Findings {
		setting := result.SettingOf(object.ParsePath(f.Path))
		if row, listed := rows[fieldName(setting)]; listed {
			details.Settings[setting.String()] = result.Sides{Live: row.Live, Declared: row.Manifest}
		}
	}

	return details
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
