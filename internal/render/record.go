package render

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"

	"github.com/driftaudit/driftaudit/internal/document"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// MaxRecord bounds a release record once unpacked. The largest public charts come to a few MiB.
const MaxRecord = 64 << 20

// stored is the part of Helm's record that the audit needs. Helm's own storage driver is not used:
// it skips a corrupt record, can log the whole Secret, and drops Helm 4's apply_method.
type stored struct {
	Name        string          `json:"name"`
	Namespace   string          `json:"namespace"`
	Version     int             `json:"version"`
	Info        release.Info    `json:"info"`
	Manifest    string          `json:"manifest"`
	Hooks       []*release.Hook `json:"hooks"`
	ApplyMethod string          `json:"apply_method"`
	Config      storedValues    `json:"config"`
	Chart       struct {
		Metadata struct {
			Version string `json:"version"`
		} `json:"metadata"`
		Values storedValues  `json:"values"`
		Files  []*chart.File `json:"files"`
	} `json:"chart"`
}

type storedValues struct {
	Persistence any `json:"persistence"`
}

// Record unpacks the Secret or ConfigMap in which Helm keeps one revision.
func Record(o *object.Object) (*source.Release, error) {
	s, err := unpack(o)
	if errors.Is(err, document.ErrTooLarge) {
		return nil, refusal.New(report.ReasonLimit, "The release record %s unpacks to more than %d MiB.", o.Ref, MaxRecord>>20)
	} else if err != nil || s.Name == "" {
		return nil, refusal.New(report.ReasonUnreadable, "The release record %s is corrupt.", o.Ref)
	}
	r := &source.Release{
		ReleaseID: source.ReleaseID{Namespace: s.Namespace, Name: s.Name}, Revision: s.Version, Status: s.Info.Status.String(),
		Deployed: s.Info.LastDeployed.Time, Description: s.Info.Description, ChartVersion: s.Chart.Metadata.Version, Method: source.BuiltinPatch,
		Persistence: persistence(s.Config.Persistence, s.Chart.Values.Persistence),
	}
	if r.Namespace == "" {
		r.Namespace = o.Namespace
	}
	if s.ApplyMethod == "ssa" {
		r.Method = source.Apply
	}
	name := fmt.Sprintf("The manifest of revision %d", s.Version)
	if r.Objects, err = parse(name, s.Manifest); err != nil {
		return nil, err
	}
	for i := range r.Objects {
		o := &r.Objects[i]
		o.Tree, o.Method = stamped(o.Tree, r.ReleaseID), r.Method
		// helm-controller, which adds this label, wins the conflicts on which the helm command fails.
		if o.Method == source.Apply && object.Get(o.Tree, "metadata", "labels", "helm.toolkit.fluxcd.io/name") != nil {
			o.Method = source.ForceApply
		}
	}
	if r.Hooks, err = hooks(fmt.Sprintf("A hook of revision %d", s.Version), s.Hooks, s.Info); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r.Hooks, func(h source.Hook) bool { return shape.Builtin(h.GVK()) == nil }) {
		r.CRDs = crds(s.Chart.Files)
	}
	return r, nil
}

func unpack(o *object.Object) (*stored, error) {
	var r io.Reader = strings.NewReader(object.String(o.Tree, "data", "release"))
	if o.GroupKind() == object.Secret {
		r = base64.NewDecoder(base64.StdEncoding, r)
	}
	packed := bufio.NewReader(base64.NewDecoder(base64.StdEncoding, r))
	r = packed
	// Helm's rule: records from before it compressed them are plain JSON.
	if magic, _ := packed.Peek(3); bytes.Equal(magic, []byte{0x1f, 0x8b, 0x08}) {
		var err error
		if r, err = gzip.NewReader(packed); err != nil {
			return nil, err
		}
	}
	data, err := io.ReadAll(&document.Budget{Reader: r, Left: MaxRecord})
	if err != nil {
		return nil, err
	}
	s := &stored{}
	return s, json.Unmarshal(data, s)
}

func persistence(user, chartDefaults any) object.Tree {
	return chartutil.CoalesceTables(object.Map(user), object.Map(chartDefaults))
}

// stamped adds what Helm adds as it applies an object.
func stamped(tree object.Tree, id source.ReleaseID) object.Tree {
	tree = object.With(tree, "Helm", "metadata", "labels", source.HelmManagedBy)
	tree = object.With(tree, id.Name, "metadata", "annotations", source.HelmReleaseName)
	return object.With(tree, id.Namespace, "metadata", "annotations", source.HelmReleaseNamespace)
}

func hooks(name string, stored []*release.Hook, info release.Info) ([]source.Hook, error) {
	var all []source.Hook
	for _, h := range slices.DeleteFunc(stored, func(h *release.Hook) bool { return h == nil }) {
		objects, err := parse(name, h.Manifest)
		if err != nil {
			return nil, err
		}
		hook := source.Hook{Events: texts(h.Events), DeletePolicies: texts(h.DeletePolicies)}
		// A rollback copies the hooks of an old revision along with the record of their last run.
		if !h.LastRun.StartedAt.Before(info.LastDeployed) {
			hook.Phase = h.LastRun.Phase.String()
		}
		for _, o := range objects {
			hook.Object = o
			hook.Hook, hook.Method, hook.MayBeAbsent = true, hook.OnUpgrade(), !hook.Stays()
			all = append(all, hook)
		}
	}
	return all, nil
}

func texts[T ~string](list []T) []string {
	out := make([]string, len(list))
	for i, s := range list {
		out[i] = string(s)
	}
	return out
}

// crds reads a chart's crds folder. It only feeds a hint, so a file that is no manifest is passed over.
func crds(files []*chart.File) []source.Object {
	var all []source.Object
	for _, f := range files {
		if f != nil && strings.HasPrefix(f.Name, "crds/") {
			objects, _ := parse(f.Name, string(f.Data))
			all = append(all, objects...)
		}
	}
	return all
}
