package run

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/audit/prune"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

func engineOf(t *gitops.Target) actor.Group {
	if t.IsArgo() {
		return actor.Argo
	}
	return actor.Flux
}

func checkInventory(t *gitops.Target) error {
	if t.Unparsed > 0 {
		return refusal.New(report.ReasonUnreadable, "%d entries in the inventory of %s cannot be parsed.", t.Unparsed, t.Ref)
	} else if t.Inventory == nil {
		return refusal.New(report.ReasonEmptyManifest, "%s has no inventory, so there is nothing to compare.", t.Ref)
	}
	return nil
}

// inventoryJob gives what a Kustomization or Application declares: the manifests if there are any,
// else its inventory, whose content is worked out from each live object.
func (s *session) inventoryJob(d *delivered, manifests []source.Object) (*job, error) {
	d.target.Revision, d.inventoryOnly = revisionOf(d.Target), manifests == nil
	j := &job{namespace: cmp.Or(d.Destination(), "default"), deployer: engineOf(d.Target), stamps: gitops.Stamps}
	j.refine = func(p *pair) error { return s.refineDelivered(d, j, p) }
	if err := checkInventory(d.Target); err != nil && (manifests == nil || d.Unparsed > 0) {
		return nil, err
	}
	if manifests != nil {
		d.target.Evidence = []string{"manifests"}
		for _, o := range d.Rendered(manifests, s.catalog.Place) {
			if gitops.Unresolved(o.Namespace + o.Name) {
				d.sheet.Note(report.Finding{Type: report.NotCompared, Object: report.Object{Group: o.Group, Kind: o.Kind, Name: "*"}, Advice: "An object of this kind has a variable in its name that could not be resolved."})
				d.uncertain = append(d.uncertain, o.GroupKind())
			} else {
				j.objects = append(j.objects, o)
			}
		}
	}
	var leaving []wanted
	for _, e := range d.Inventory {
		e.Ref = s.catalog.Place(e.Ref, j.namespace)
		rendered := slices.ContainsFunc(j.objects, func(o source.Object) bool { return o.Ref == e.Ref })
		switch {
		case e.Skipped, manifests != nil && rendered:
		case manifests == nil && !e.RequiresPruning, e.Hook, slices.Contains(d.uncertain, e.GroupKind()):
			j.objects = append(j.objects, source.Object{Ref: e.Ref, Version: e.Version, Hook: e.Hook, MayBeAbsent: e.Hook})
		case !s.excluded(e.GroupKind()):
			leaving = append(leaving, wanted{e.Ref, e.Version})
		}
	}
	live := s.fetch(leaving...)
	s.refuse(d.ID(), live.errs...)
	for ref, o := range live.found {
		d.accounted = append(d.accounted, ref)
		if o != nil && d.Declares(ref) {
			d.sheet.Join(prune.Dropped(d.Target, o.Meta, ""))
		} else if o != nil {
			d.sheet.Join(prune.Behind(d.Target, o.Meta))
		}
	}
	return j, nil
}

// refineDelivered settles how an object will next be applied and, where no manifest says, what was declared.
func (s *session) refineDelivered(d *delivered, j *job, p *pair) error {
	if p.live == nil {
		p.declared.Method = source.ForceApply
		return nil
	}
	p.declared.Method = d.Method(p.live.Meta)
	if id, stamped := source.StampedRelease(p.live.Meta); stamped && actor.Helm.Any(p.live.Entries) {
		d.alsoStamped = append(d.alsoStamped, stampedObject{p.live.Report(), id})
	}
	if p.live.Deleting && !p.declared.Hook {
		p.notes.Add(report.Finding{
			Type: report.PruneHazard, Severity: report.High, Object: p.live.Report(), Name: p.live.Name,
			Advice: "It is being deleted, and waits for a finalizer; it is still in the inventory.",
		})
	}
	if p.declared.Tree != nil || p.declared.Hook {
		return nil
	}
	evidence := "managed-fields"
	deploys := func(e object.Entry) bool { return j.deployer.Has(e) && e.Subresource == "" }
	switch lastApplied := lastAppliedBy(p, j.deployer); {
	case lastApplied != nil:
		p.declared.Tree, evidence = lastApplied, "last-applied"
		p.declared.Version = cmp.Or(versionOf(lastApplied), p.declared.Version)
	case slices.ContainsFunc(p.live.Entries, deploys):
		p.declared.Tree, p.guessed = diff.Project(p.live.Tree, p.own, p.node, deploys), true
	case p.declared.Method == source.Untouched, len(p.live.Entries) == 0 && len(p.live.Labels)+len(p.live.Annotations) == 0 && d.IsArgo():
		p.notes.Note(report.Finding{Type: report.NotCompared, Object: p.live.Report(), Name: p.live.Name, Advice: "The deployer has not written it, so nothing shows what it should hold."})
		return nil
	default:
		p.notes.Add(report.Finding{
			Type: report.FieldChanged, Object: p.live.Report(), Name: p.live.Name, Managers: object.Reported(actor.Writers(p.live.Entries)),
			Advice: "The deployer owns none of its fields: it was replaced or created by someone else, or its ownership was stripped.",
		})
		return nil
	}
	if !slices.Contains(d.target.Evidence, evidence) {
		d.target.Evidence = slices.Sorted(slices.Values(append(d.target.Evidence, evidence)))
	}
	return nil
}

// lastAppliedBy reads the last-applied annotation if the deployer wrote it, and has not since gone
// over to server-side apply. Anyone's kubectl apply overwrites it.
func lastAppliedBy(p *pair, deployer actor.Group) object.Tree {
	owners := p.own.Owners(object.NewPath("metadata", "annotations", object.LastApplied))
	applies := slices.ContainsFunc(p.live.Entries, func(e object.Entry) bool { return deployer.Has(e) && e.IsApply() })
	var tree object.Tree
	if applies || !deployer.Any(owners) || kjson.Unmarshal([]byte(p.live.Annotations[object.LastApplied]), &tree) != nil {
		return nil
	}
	return tree
}

func versionOf(tree object.Tree) string {
	return schema.FromAPIVersionAndKind(object.String(tree, "apiVersion"), "").Version
}
