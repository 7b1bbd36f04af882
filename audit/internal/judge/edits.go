package judge

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/unmanaged"
	"github.com/driftaudit/driftaudit/internal/finding"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

const (
	adviceUndeclaredEdit = "Nothing declares this object, so a rebuilt cluster would lack this edit; declare it, or undo it."
	adviceClaimEdit      = "It differs from its StatefulSet's claim template, so a new claim would lack this; change the template too."
)

// judgeEdits audits an object that no audited target declares. It is held against its template if
// it has one, and else against what its other managers own.
func (a *estateAudit) judgeEdits(m *object.Meta, v verdict) []finding.Draft {
	template := a.issued.Template(m.Ref)

	suspects := a.suspectsOf(m, template != nil || v.deployer != nil)
	if len(suspects) == 0 {
		return nil
	}

	live, err := a.undeclaredObject(m)
	if a.Refuse(err) || live == nil {
		return nil
	}

	t := &targetAudit{inquiry: a.inquiry, snapshot: &Snapshot{}}
	for _, e := range live.Entries {
		if !suspects.Has(e) {
			t.applier.Managers = append(t.applier.Managers, e.Name)
		}
	}

	c := t.newComparison(source.Object{Ref: live.Ref, Version: live.Version, Tree: template, Approximate: true})

	c.Live = live
	if a.Refuse(t.describeLive(c)) {
		return nil
	}

	switch {
	case template != nil:
		c.ownAdvice = adviceClaimEdit
	case v.deployer == nil:
		c.ownAdvice = adviceUndeclaredEdit
	}

	if template == nil {
		c.declared.Tree, c.Guessed = diff.Project(live.Tree, c.Own, c.Shape, c.Deployer.Has), true
	}

	c.Input = c.against(c.declared)
	if unmanaged.MayHideEdits(m) && len(live.Entries) == 0 {
		c.Approximate = false
	}

	drift, notes, err := t.judgeFields(c)
	if a.Refuse(err) || v.deployer != nil {
		return slices.Concat(drift, notes)
	}

	return slices.DeleteFunc(drift, a.isBookkeeping)
}

// undeclaredObject reads an object. Every namespace has a default service account, so those take one list.
func (a *estateAudit) undeclaredObject(m *object.Meta) (*object.Object, error) {
	if a.estate.Extent != WholeCluster || !unmanaged.MayHideEdits(m) {
		return a.Object(m.Ref, "")
	}

	accounts, err := a.List(object.NewRef(object.ServiceAccount, "", m.Name))

	i, found := slices.BinarySearchFunc(accounts, m.Ref, func(o *object.Object, ref object.Ref) int { return object.CompareRefs(o.Ref, ref) })
	if !found {
		return nil, err
	}

	return accounts[i], err
}

// suspectsOf narrows an object's suspects. hasAVersion means that a deployer or a template says what it should be.
func (a *estateAudit) suspectsOf(m *object.Meta, hasAVersion bool) object.Managers {
	var suspects object.Managers
	if unmanaged.MayHideEdits(m) {
		suspects = object.Managers{object.BeforeFirstApply}
	}

	creator, _ := a.rules.Creator(m)
	for _, e := range m.Writers() {
		// What an object's creator wrote is the object, and no edit to it.
		isMaker := e.Manager == creator.Manager && !hasAVersion && !unmanaged.BuiltIn(m)
		ofPlainClaim := m.GroupKind() == object.Claim && !hasAVersion && !a.rules.IsPerson(e)

		if a.estate.Listing.Suspects[m.Ref].Has(e) && !isMaker && !ofPlainClaim {
			suspects = append(suspects, e.Name)
		}
	}

	return suspects
}

// isBookkeeping reports whether a finding is a program's plain label or annotation, which says
// nothing on an object that nobody declares.
func (a *estateAudit) isBookkeeping(f finding.Draft) bool {
	byPerson := slices.ContainsFunc(f.Managers, func(m report.Manager) bool { return a.rules.IsPerson(object.Entry{Manager: m}) })
	return len(f.Managers) > 0 && !byPerson && f.Path.Root() == "metadata" && f.Severity != report.High
}
