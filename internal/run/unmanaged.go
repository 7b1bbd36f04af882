package run

import (
	"cmp"
	"maps"
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/unmanaged"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// search is the search for objects that nothing delivers.
type search struct {
	*session
	*stock
	all      []*audited
	declared map[object.Ref]bool
	// residents are the targets at home in each namespace.
	residents map[string][]*audited
	verdicts  map[object.Ref]unmanaged.Verdict
	revisions map[source.ReleaseID]*revisions
	// scopes holds what belongs to a namespace or to the cluster, and to no one target.
	scopes map[string]*audited
}

func (s *session) newSearch(k *stock, all []*audited) *search {
	slices.SortFunc(all, func(a, b *audited) int { return cmp.Compare(a.target.ID(), b.target.ID()) })
	x := &search{
		session: s, stock: k, all: all, declared: map[object.Ref]bool{}, residents: map[string][]*audited{},
		verdicts: map[object.Ref]unmanaged.Verdict{}, revisions: map[source.ReleaseID]*revisions{}, scopes: map[string]*audited{},
	}
	for _, a := range all {
		for _, o := range a.target.Objects {
			x.declared[object.RefOf(o)] = true
		}
	}
	return x
}

// findUnmanaged judges what a release audit's sweep found. sole means that one target was asked for.
func (s *session) findUnmanaged(k *stock, all []*audited, sole bool) {
	if sole && !all[0].measured {
		return
	}
	x := s.newSearch(k, all)
	for _, a := range all {
		x.residents[a.target.Namespace] = append(x.residents[a.target.Namespace], a)
	}
	if s.Namespace == "" {
		x.scope("")
	}
	x.judgeAll(func(m *object.Meta) bool {
		if len(x.residents[m.Namespace]) > 0 || unmanaged.MadeByPerson(m) || x.stampedBy(m) != nil {
			return true
		}
		s.result.Coverage.Unattributed++
		return false
	})
	if !sole {
		for _, ref := range k.targets {
			s.skip(ref.GroupKind().String(), report.SkipGitOpsTarget, gitops.TargetOf(ref).ID())
		}
	}
}

// judgeAll judges the loose objects that are of interest, and the Secrets that workloads read.
func (x *search) judgeAll(interesting func(*object.Meta) bool) {
	crowds := map[*audited][]report.Finding{}
	var homeless []report.Finding
	for _, ref := range slices.SortedFunc(maps.Keys(x.loose), object.CompareRefs) {
		if x.declared[ref] || !interesting(x.loose[ref]) {
			continue
		}
		v, owner := x.verdict(x.loose[ref]), x.ownerOf(x.loose[ref])
		switch {
		case v.Type == "":
		case v.Unmanaged && owner == nil:
			x.scope(ref.Namespace).sheet.Add(v.Finding)
		case v.Unmanaged:
			owner.sheet.Add(v.Finding)
		case v.Many:
			crowds[owner] = append(crowds[owner], v.Finding)
		case owner != nil:
			owner.sheet.Note(v.Finding)
		default:
			homeless = append(homeless, v.Finding)
		}
	}
	homeless = append(homeless, unmanaged.Crowd(crowds[nil])...)
	delete(crowds, nil)
	for owner, notes := range crowds {
		for _, n := range unmanaged.Crowd(notes) {
			owner.sheet.Note(n)
		}
	}
	// A namespace is a target only for its findings, so a note alone does not make it one.
	for _, n := range homeless {
		if home := cmp.Or(x.scopes[n.Object.Namespace], cmp.Or(x.residents[n.Object.Namespace]...), x.scopes[""]); home != nil {
			home.sheet.Note(n)
		}
	}
	for _, a := range x.all {
		x.refuse(a.target.ID(), x.judgeSecrets(a))
	}
	for _, a := range x.scopes {
		x.commit(a)
	}
}

// scope is the target for a namespace or, for "", the cluster.
func (x *search) scope(namespace string) *audited {
	if x.scopes[namespace] == nil {
		x.scopes[namespace] = &audited{target: scopeTarget(namespace)}
	}
	return x.scopes[namespace]
}

func scopeTarget(namespace string) report.Target {
	if namespace == "" {
		return report.Target{Type: report.TargetCluster, Name: "cluster"}
	}
	return report.Target{Type: report.TargetNamespace, Namespace: namespace, Name: namespace}
}

// stampedBy is the audited target whose Helm stamps the object carries, or nil.
func (x *search) stampedBy(m *object.Meta) *audited {
	if id, stamped := source.StampedRelease(m); stamped {
		if i := slices.IndexFunc(x.all, func(a *audited) bool { return a.release == id }); i >= 0 {
			return x.all[i]
		}
	}
	return nil
}

// ownerOf is the target that left the object behind, uses it, or is alone in its namespace, or nil.
func (x *search) ownerOf(m *object.Meta) *audited {
	if a := x.stampedBy(m); a != nil && actor.Helm.Any(m.Entries) {
		return a
	}
	residents := x.residents[m.Namespace]
	for _, a := range residents {
		if _, uses := a.uses[m.Ref]; uses || len(residents) == 1 {
			return a
		}
	}
	return nil
}

func (x *search) verdict(m *object.Meta) unmanaged.Verdict {
	v, known := x.verdicts[m.Ref]
	if known {
		return v
	}
	// Most objects are another release's, which takes no more reading to tell.
	if id, stamped := source.StampedRelease(m); stamped {
		if membership, _ := x.membership(m, id); membership == unmanaged.Member {
			return v
		}
	}
	if x.issued.Claimed(m.Ref) || x.refuse("", x.readIssuers(m.Ref)) {
		return v
	}
	e := x.engines()
	v = (&unmanaged.Context{Issued: x.issued, Judge: e.judge, Release: x.membership, Declaring: e.Declaring}).Of(m)
	x.verdicts[m.Ref] = v
	return v
}

// readIssuers reads the objects beside one that could account for it, such as Certificates for a Secret.
func (x *search) readIssuers(ref object.Ref) error {
	for _, r := range x.catalog.Resources {
		kind := r.GroupKind()
		if !unmanaged.Issues(kind, ref.GroupKind()) {
			continue
		}
		here := object.NewRef(kind, ref.Namespace, "")
		if x.wasSwept(here) && !x.present[here] {
			continue
		}
		type key object.Ref
		if _, err := once(x.session, key(here), func() (bool, error) {
			issuers, _, err := optional(x.session, kind, func() ([]*object.Object, error) { return x.listAfresh(kind, ref.Namespace) })
			for _, o := range issuers {
				x.issued.Add(o.Ref, o.Tree)
			}
			return true, err
		}); err != nil {
			return err
		}
	}
	return nil
}

// judgeSecrets finds the Secrets that a target's workloads read and nothing delivers.
func (x *search) judgeSecrets(a *audited) error {
	if _, served := x.catalog.Find(object.Secret); !served || x.excluded(object.Secret) || !a.measured {
		return nil
	}
	for ref, u := range a.uses {
		if ref.GroupKind() != object.Secret || x.declared[ref] || x.furnished[ref] {
			continue
		}
		live := x.loose[ref]
		if !x.wasSwept(ref) {
			o, err := x.get(ref)
			switch {
			case err != nil:
				return err
			case o != nil && unmanaged.Furniture(o.Meta):
				continue
			case o != nil:
				live = o.Meta
			}
		}
		if live != nil {
			if x.verdict(live).Unmanaged {
				a.sheet.Add(unmanaged.Secret(ref, u.by, live))
			}
			continue
		}
		if u.optional || a.inventoryOnly {
			continue
		}
		if err := x.readIssuers(ref); err != nil {
			return err
		}
		if _, issued := x.issued.By(ref, nil); !issued && len(x.engines().Declaring(ref)) == 0 {
			a.sheet.Add(unmanaged.Secret(ref, u.by, nil))
		}
	}
	return nil
}
