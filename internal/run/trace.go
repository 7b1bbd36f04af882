package run

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// Trace says who delivers one object, and who owns which of its fields. kind is as a user spells it.
func Trace(ctx context.Context, o Options, kind, name string) *result.Result {
	target := scopeTarget(o.Namespace)
	return start(ctx, o, "trace", &target, func(s *session) error {
		r, err := s.resourceNamed(kind)
		if err != nil {
			return err
		}
		live, err := s.get(s.catalog.Place(object.NewRef(r.GroupKind(), "", name), s.Namespace))
		if err != nil {
			return err
		} else if live == nil {
			return refusal.New(report.ReasonNoTarget, "%s/%s does not exist in namespace %s.", r.Kind, name, s.Namespace)
		}
		own, err := live.Ownership()
		if err != nil {
			return err
		}
		trace := &report.Trace{Fields: []report.OwnedFields{}, DeliveredBy: []string{}}
		for _, h := range own {
			paths := []string{}
			for _, leaf := range h.Leaves() {
				paths = append(paths, leaf.String())
			}
			slices.Sort(paths)
			trace.Fields = append(trace.Fields, report.OwnedFields{Manager: h.Manager, Paths: slices.Compact(paths)})
		}

		top := live
		for next := live; next != nil && !slices.Contains(trace.Chain, next.Report()); {
			top, trace.Chain = next, append(trace.Chain, next.Report())
			s.compared[top.Ref] = len(top.Entries) > 0
			s.result.Coverage.Audited = append(s.result.Coverage.Audited, top.GroupKind().String())
			if next, err = s.ownerOf(top); err != nil {
				return err
			}
		}
		if trace.DeliveredBy, err = s.deliverers(top); err != nil {
			return err
		}
		s.result.Trace = trace
		return nil
	})
}

// resourceNamed finds a kind as kubectl does: where groups share a name, the built-in one wins.
func (s *session) resourceNamed(kind string) (catalog.Resource, error) {
	found := slices.DeleteFunc(slices.Clone(s.catalog.Resources), func(r catalog.Resource) bool { return !r.Is(kind) })
	if i := slices.IndexFunc(found, func(r catalog.Resource) bool { return r.Group == "" || r.Group == "apps" }); i >= 0 {
		return found[i], nil
	}
	switch len(found) {
	case 0:
		return catalog.Resource{}, refusal.New(report.ReasonNoTarget, "No kind that can be listed is called %s.", kind)
	case 1:
		return found[0], nil
	}
	return found[0], refusal.New(report.ReasonNoTarget, "%s could be %s or %s; add the group.", kind, found[0].KindName(), found[1].KindName())
}

// ownerOf follows an owner reference, the controller's if there is one, or else finds the
// Certificate, StatefulSet or the like that makes the object. It gives nil at the top.
func (s *session) ownerOf(o *object.Object) (*object.Object, error) {
	if len(o.Owners) > 0 {
		owner := o.Owners[max(0, slices.IndexFunc(o.Owners, func(r metav1.OwnerReference) bool { return r.Controller != nil && *r.Controller }))]
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		return s.get(s.catalog.Place(object.NewRef(kind, "", owner.Name), o.Namespace))
	}
	if err := s.newSearch(newStock(), nil).readIssuers(o.Ref); err != nil {
		return nil, err
	}
	if by, ok := s.issued.By(o.Ref, o.Meta); ok {
		return s.get(by)
	}
	return nil, nil
}

// deliverers lists the release and the GitOps targets that deliver an object, nearest first.
// Each is confirmed by its manifest or inventory, since marks get copied.
func (s *session) deliverers(o *object.Object) ([]string, error) {
	ids, next := []string{}, []object.Ref{o.Ref}
	release, err := s.releaseOf(o)
	if err != nil {
		return nil, err
	}
	if release.Name != "" {
		ids = append(ids, helmTarget(release).ID())
	}
	if owner := helmReleaseOf(o); release.Name != "" && owner.Name != "" {
		ids, next = append(ids, gitops.TargetOf(owner).ID()), append(next, owner)
	}
	engines := s.engines()
	for i := 0; i < len(next); i++ {
		for _, t := range engines.Declaring(next[i]) {
			if !slices.Contains(ids, t.ID()) {
				ids, next = append(ids, t.ID()), append(next, t.Ref)
			}
		}
	}
	if len(ids) == 0 {
		return ids, engines.forbidden // That nothing delivers it can be said only of what was read.
	}
	return ids, nil
}

func helmReleaseOf(o *object.Object) object.Ref {
	return object.NewRef(gitops.HelmRelease, o.Labels["helm.toolkit.fluxcd.io/namespace"], o.Labels["helm.toolkit.fluxcd.io/name"])
}

// releaseOf finds the Helm release that renders an object, or gives the zero id.
func (s *session) releaseOf(o *object.Object) (none source.ReleaseID, err error) {
	stored, stamped := source.StampedRelease(o.Meta)
	if owner := helmReleaseOf(o); stamped && owner.Name != "" {
		helmRelease, err := s.get(owner)
		if err != nil {
			return none, err
		} else if helmRelease != nil {
			_, stored.Namespace = gitops.NewTarget(helmRelease).Release()
		}
	}
	switch {
	case !stamped && o.Annotations[source.HelmHook] != "":
		stored.Namespace = o.Namespace // A hook has no stamps, so every release beside it is asked.
	case !stamped, !validRelease(stored):
		return none, nil
	}
	records, err := s.records(stored.Namespace, stored.Name)
	if err != nil {
		return none, err
	}
	for _, history := range records {
		r, err := s.revisionsOf(history).load(history.Baseline())
		if err != nil {
			return none, err
		}
		if _, renders := declaredIn(r, o.Ref); history.Installed() && (renders || slices.ContainsFunc(r.Hooks, func(h source.Hook) bool { return h.Ref == o.Ref })) {
			return r.ReleaseID, nil
		}
	}
	return none, nil
}
