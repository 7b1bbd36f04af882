package run

import (
	"context"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/audit/prune"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// Output is a Kustomization or Application and the manifests that it would render.
type Output struct {
	Ref object.Ref
	Local
}

// Prune says what a target would delete if its output became the one given. others are the
// outputs of targets to which objects may be moving.
func Prune(ctx context.Context, o Options, from Output, others []Output) *result.Result {
	a := &audited{target: gitops.TargetOf(from.Ref)}
	return start(ctx, o, "prune", &a.target, func(s *session) error {
		t, kept, err := s.rendering(from)
		switch {
		case err != nil:
			return err
		case t.UID == "":
			return refusal.New(report.ReasonNoTarget, "%s does not exist in namespace %s.", t.Ref, t.Namespace)
		case t.Remote():
			s.skip(t.GroupKind().String(), report.SkipRemoteCluster, t.ID())
			return refusal.New(report.ReasonNoTarget, "%s delivers to another cluster, so its objects cannot be read.", t.Ref)
		}
		if err := checkInventory(t); err != nil {
			return err
		}
		movesTo := map[object.Ref]string{}
		for _, other := range others {
			_, taken, err := s.rendering(other)
			if err != nil {
				return err
			}
			for ref := range taken {
				movesTo[ref] = other.Ref.String()
			}
		}

		var dropped []wanted
		for _, e := range t.Inventory {
			if ref := s.catalog.Place(e.Ref, t.Destination()); s.excluded(ref.GroupKind()) {
				s.skip(ref.GroupKind().String(), report.SkipExcluded, "")
			} else if !kept[ref] && !e.Hook && !e.Skipped {
				dropped = append(dropped, wanted{ref, e.Version})
			}
		}
		live := s.fetch(dropped...)
		s.refuse("", live.errs...)
		var owners []string
		for ref, o := range live.found {
			if o == nil {
				continue
			}
			sheet := prune.Dropped(t, o.Meta, movesTo[ref])
			if a.sheet.Join(sheet); len(sheet.Findings) > 0 && movesTo[ref] != "" {
				owners = append(owners, movesTo[ref])
			}
			a.target.Objects, s.compared[ref] = append(a.target.Objects, o.Report()), len(o.Entries) > 0
			s.result.Coverage.Audited = append(s.result.Coverage.Audited, ref.GroupKind().String())
		}
		if slices.Sort(owners); len(owners) > 0 {
			s.result.Steps = prune.SafeOrder(t, slices.Compact(owners))
		}
		a.target.Revision, a.target.Evidence = revisionOf(t), []string{"manifests"}
		s.commit(a)
		return nil
	})
}

// rendering gives a target, and the identities in its output. A target that does not exist yet has no UID.
func (s *session) rendering(out Output) (*gitops.Target, map[object.Ref]bool, error) {
	manifests, err := out.objects()
	if err != nil {
		return nil, nil, err
	}
	o, err := s.get(out.Ref)
	if err != nil {
		return nil, nil, err
	} else if o == nil {
		o = &object.Object{Meta: &object.Meta{Ref: out.Ref}}
	}
	t, refs := gitops.NewTarget(o), map[object.Ref]bool{}
	for _, m := range t.Rendered(manifests, s.catalog.Place) {
		if gitops.Unresolved(m.Namespace + m.Name) {
			return nil, nil, refusal.New(report.ReasonUnreadable, "A %s in the output of %s has a variable in its name; give the output of flux build, in which it is resolved.", strings.ToLower(m.Kind), t.Ref)
		}
		refs[m.Ref] = true
	}
	return t, refs, nil
}
