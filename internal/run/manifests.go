package run

import (
	"context"
	"io"
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/render"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// Local is a source of truth on disk: files, a kustomization or a chart.
type Local struct {
	Files         []string
	Kustomization string
	Chart         string
	Values        []string
	Stdin         io.Reader
}

// Given reports whether there is one.
func (l Local) Given() bool { return len(l.Files) > 0 || l.Kustomization != "" || l.Chart != "" }

func (l Local) objects() ([]source.Object, error) {
	if l.Kustomization != "" {
		return render.Kustomization(l.Kustomization)
	}
	return render.Files(l.Files, l.Stdin)
}

// deployerStamps are what the known deployers add to the objects that they apply.
var deployerStamps = slices.Concat(gitops.Stamps, []string{
	object.NewPath("metadata", "labels", source.HelmManagedBy).String(), `metadata.annotations["meta.helm.sh/release-*`,
	`metadata.labels["applyset.kubernetes.io/part-of"]`, `metadata.labels["helm.toolkit.fluxcd.io/*`,
})

// Manifests audits a namespace against a local source of truth. name names the target, and the
// Helm release that the source describes, if it does.
func Manifests(ctx context.Context, o Options, local Local, name string) *result.Result {
	a := &audited{
		target:  report.Target{Type: report.TargetManifests, Namespace: o.Namespace, Name: name, Evidence: []string{"manifests"}},
		release: source.ReleaseID{Namespace: o.Namespace, Name: name},
	}
	return start(ctx, o, "manifests", &a.target, func(s *session) (err error) {
		j := &job{
			namespace: s.Namespace, stamps: deployerStamps, refine: adoptHelmLabel,
			deployer: slices.Concat(actor.Deployers, actor.Group{actor.ClientSideApply}),
		}
		if local.Chart != "" {
			err = s.renderChart(local, j, a)
		} else {
			j.objects, err = local.objects()
		}
		if err != nil {
			return err
		} else if !slices.ContainsFunc(j.objects, func(o source.Object) bool { return !o.Hook }) {
			return errNoManifests()
		}
		stock := s.startStock(s.Namespace)
		s.compare(j, a)
		all := []*audited{a}
		s.findUnmanaged(stock(all), all, true)
		s.commit(a)
		return nil
	})
}

func errNoManifests() error {
	return refusal.New(report.ReasonEmptyManifest, "The manifests hold no object, so there is nothing to compare.")
}

// adoptHelmLabel allows for Helm, which overwrites this label whatever the manifest says.
func adoptHelmLabel(p *pair) error {
	if p.live == nil || object.Get(p.declared.Tree, "metadata", "labels", source.HelmManagedBy) == nil {
		return nil
	}
	if _, stamped := source.StampedRelease(p.live.Meta); stamped {
		p.declared.Tree = object.With(p.declared.Tree, "Helm", "metadata", "labels", source.HelmManagedBy)
	}
	return nil
}

func (s *session) renderChart(local Local, j *job, a *audited) (err error) {
	in := render.ChartInput{Path: local.Chart, Release: a.release, ValuesFiles: local.Values, Stdin: local.Stdin}
	if in.KubeVersion, err = s.Reader.Version(s.ctx); err != nil {
		return err
	}
	for _, r := range s.catalog.Resources {
		for _, version := range r.Versions {
			gv := r.In(version).GroupVersion().String()
			in.APIVersions = append(in.APIVersions, gv, gv+"/"+r.Kind)
		}
	}
	r, err := render.Chart(in)
	if err != nil {
		return err
	}
	j.objects, j.persistence, a.view.Release, a.view.ChartVersion = r.Objects, r.Persistence, r.Name, &r.ChartVersion
	for _, h := range r.Hooks {
		// Without a record, a hook that only runs at install may be from any earlier rendering.
		h.Method, h.Approximate = source.UnknownMethod, !h.Fires("pre-upgrade", "post-upgrade")
		j.objects = append(j.objects, h.Object)
	}
	return nil
}
