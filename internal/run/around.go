package run

import (
	"maps"
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/prune"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// stampedObject is an object that a Helm release has marked as its own.
type stampedObject struct {
	report.Object
	release source.ReleaseID
}

// findAround looks around GitOps targets: for what nothing delivers in their namespaces, for what
// they left behind anywhere, and for objects that two of them claim.
func (s *session) findAround(targets []*delivered) {
	var all []*audited
	byRef := map[object.Ref]*delivered{}
	for _, d := range targets {
		all, byRef[d.Ref] = append(all, d.audited), d
	}
	k := newStock()
	x := s.newSearch(k, all)
	for _, a := range x.all {
		for _, ref := range a.accounted {
			x.declared[ref] = true
		}
		for _, namespace := range homesOf(a) {
			x.residents[namespace] = append(x.residents[namespace], a)
		}
	}
	s.sweepAround(k, all, slices.Sorted(maps.Keys(x.residents)))

	index := s.engines().Index
	for ref, m := range k.loose {
		owner, _ := gitops.FluxOwner(m)
		d := byRef[owner]
		if d == nil || x.declared[ref] || !actor.Flux.Any(m.Entries) || !d.InventoryCurrent() || len(index.Declaring(ref)) > 0 {
			continue
		}
		if v := x.verdict(m); v.Unmanaged || v.Type == report.Delivered && !actor.Argo.Any(m.Entries) {
			d.sheet.Join(prune.Behind(d.Target, m))
			x.declared[ref] = true
		}
	}
	x.judgeAll(func(m *object.Meta) bool {
		_, isTarget := byRef[m.Ref]
		return !isTarget && len(x.residents[m.Namespace]) > 0 && len(index.Declaring(m.Ref)) == 0 || x.stampedBy(m) != nil
	})
	conflicts(targets, index, k.releases)
}

// homesOf lists the namespaces in which a target has objects, or which it creates.
func homesOf(a *audited) []string {
	homes := map[string]bool{}
	for _, o := range a.target.Objects {
		if ref := object.RefOf(o); ref.GroupKind() == object.Namespace {
			homes[o.Name] = true
		} else if a.release.Name == "" || o.Namespace == a.release.Namespace {
			homes[o.Namespace] = true
		}
	}
	delete(homes, "")
	return slices.Collect(maps.Keys(homes))
}

// sweepAround lists each kind across the cluster, since what was left behind may be anywhere.
// Unless all namespaces were asked for, a user who may not do that gets the targets' own.
func (s *session) sweepAround(k *stock, all []*audited, namespaces []string) {
	queries := s.queries(scope{"", declaredKinds(all), slices.Concat(views, runtimeState)})
	var forbidden, narrower []cluster.Query
	for i, err := range s.sweep(queries, k.take) {
		if err != nil && refusal.Of(err).Rule != nil && s.Namespace != "" {
			forbidden = append(forbidden, queries[i])
		} else {
			s.refuse("", err)
		}
	}
	// Asked twice, so that a passing 403 cannot change the report.
	for i, err := range s.sweep(forbidden, k.take) {
		q := forbidden[i]
		if err == nil || refusal.Of(err).Rule == nil {
			s.refuse("", err)
			continue
		}
		if !q.Namespaced {
			s.skip(q.KindName(), report.SkipNotPermitted, "")
			continue
		}
		for _, q.Namespace = range namespaces {
			narrower = append(narrower, q)
		}
	}
	s.refuse("", s.sweep(narrower, k.take)...)
	k.releases.sorted()
}

func conflicts(targets []*delivered, index *gitops.Index, releases histories) {
	claims := map[object.Ref][]object.Ref{}
	for _, d := range targets {
		for _, o := range d.target.Objects {
			claims[object.RefOf(o)] = append(claims[object.RefOf(o)], d.Ref)
		}
	}
	for _, d := range targets {
		for _, o := range d.target.Objects {
			var others []string
			rivals := slices.Clone(claims[object.RefOf(o)])
			for _, t := range index.Declaring(object.RefOf(o)) {
				rivals = append(rivals, t.Ref)
			}
			for _, rival := range rivals {
				if rival != d.Ref {
					others = append(others, rival.Kind+"/"+rival.Namespace+"/"+rival.Name)
				}
			}
			for _, stamped := range d.alsoStamped {
				if len(others) == 0 && stamped.Object == o && releases[stamped.release].Installed() {
					others = append(others, "Helm release "+stamped.release.Namespace+"/"+stamped.release.Name)
				}
			}
			if len(others) > 0 {
				d.sheet.Add(prune.Conflict(o, others))
			}
		}
	}
}
