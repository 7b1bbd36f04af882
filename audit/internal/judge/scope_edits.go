package judge

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/audit/internal/judge/unmanaged"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

const (
	adviceUndeclaredEdit = "Nothing declares this object, so a rebuilt cluster would lack this edit. Declare the edit, or undo it."
	adviceClaimEdit      = "The claim differs from its StatefulSet's claim template, so a new claim would lack this edit. " +
		"Change the template too."
)

// Edited is an object that no audited target declares, and whose metadata shows that someone may have edited it.
type Edited struct {
	meta  *object.Meta
	owner *TargetResult
	// suspects are the managers whose writes may be edits.
	suspects object.Managers
	// template is what a StatefulSet's claim template says of the object, or nil.
	template object.Tree
	// hasDeployer means that a deployer delivers the object from a source that cannot be read.
	hasDeployer bool
}

func (a *scopeAudit) noteIfEdited(m *object.Meta, v verdict) {
	e := Edited{meta: m, template: a.issued.Template(m.Ref), hasDeployer: v.deployer != nil}

	if e.suspects = a.suspectsOf(m, e.template != nil || e.hasDeployer); len(e.suspects) > 0 {
		e.owner = a.ownerOf(m)
		a.result.Edited = append(a.result.Edited, e)
	}
}

// Edits finds the edits to some objects. It reads each object whole, so the size of a batch bounds the memory.
func Edits(inputs Inputs, scopeKind ScopeKind, batch []Edited, r *rules.Set) (ScopeResult, Needs) {
	a := newScopeAudit(&Scope{Inputs: inputs, Kind: scopeKind}, r)

	for _, e := range batch {
		for _, f := range a.judgeEdits(e) {
			a.add(e.owner, f)
		}
	}

	a.result.Gaps = a.Gaps

	return a.result, a.needs()
}

// judgeEdits compares an object with its template. An object with no template is compared with the fields that its
// other managers own.
func (a *scopeAudit) judgeEdits(e Edited) []finding.Draft {
	live, err := a.undeclaredObject(e.meta)
	if a.Refuse(err) || live == nil {
		return nil
	}

	t := &targetAudit{pass: a.pass, snapshot: &Snapshot{}}

	for _, entry := range live.Entries {
		if !e.suspects.Has(entry) {
			t.applier.Managers = append(t.applier.Managers, entry.Name)
		}
	}

	c := t.newComparison(source.Object{Ref: live.Ref, Version: live.Version, Tree: e.template, Approximate: true})
	c.Live = live

	if a.Refuse(t.describeLive(c)) {
		return nil
	}

	switch {
	case e.template != nil:
		c.ownAdvice = adviceClaimEdit
	case !e.hasDeployer:
		c.ownAdvice = adviceUndeclaredEdit
	}

	if e.template == nil {
		c.declared.Tree = diff.Project(live.Tree, c.Own, c.Schema, c.Deployer.Has)
		c.Guessed = true
	}

	c.Input = c.against(c.declared)
	if unmanaged.MayHideEdits(e.meta) && len(live.Entries) == 0 {
		c.Approximate = false
	}

	drift, notes, err := t.judgeFields(c)
	if a.Refuse(err) || e.hasDeployer {
		return slices.Concat(drift, notes)
	}

	// Charts and platforms harden the default account, where no write leaves a name.
	if withholds := live.Tree["automountServiceAccountToken"] == false; withholds && unmanaged.MayHideEdits(e.meta) {
		for i, f := range drift {
			if f.Path.Last() == "automountServiceAccountToken" {
				drift[i].Type = report.ControllerWritten
				drift[i].Advice = "This setting keeps the account's token out of pods. Kubernetes has not recorded who set it."
			}
		}
	}

	return slices.DeleteFunc(drift, a.isBookkeeping)
}

// undeclaredObject reads an object. Every namespace has a default service account, so all of those are read with one
// list.
func (a *scopeAudit) undeclaredObject(m *object.Meta) (*object.Object, error) {
	if a.scope.Kind != WholeCluster || !unmanaged.MayHideEdits(m) {
		return a.Object(m.Ref, "")
	}

	accounts, err := a.List(object.NewRef(object.ServiceAccount, "", m.Name))

	i, found := slices.BinarySearchFunc(accounts, m.Ref, func(o *object.Object, ref object.Ref) int { return object.CompareRefs(o.Ref, ref) })
	if !found {
		return nil, err
	}

	return accounts[i], err
}

// suspectsOf narrows down the managers that may have edited an object. hasAVersion means that a deployer or a template
// says what the object should be.
func (a *scopeAudit) suspectsOf(m *object.Meta, hasAVersion bool) object.Managers {
	var suspects object.Managers
	if unmanaged.MayHideEdits(m) {
		suspects = object.Managers{object.BeforeFirstApply}
	}

	creator, _ := a.rules.Creator(m)
	for _, e := range m.Writers() {
		// What the creator wrote is the object itself, and is not an edit to it.
		isMaker := a.rules.IsSameWriter(e, creator) && !hasAVersion && !unmanaged.BuiltIn(m)
		ofPlainClaim := m.GroupKind() == object.Claim && !hasAVersion && !a.rules.IsPerson(e)

		isOfPlatform := func() bool { return a.rules.IsOfPlatform(m, e) || !hasAVersion && a.isInstallersEdit(m, e) }

		if a.scope.Metadata.Suspects[m.Ref].Has(e) && !isMaker && !ofPlainClaim && !isOfPlatform() {
			suspects = append(suspects, e.Name)
		}
	}

	return suspects
}

// isBookkeeping reports whether a finding is an ordinary label or annotation that a program wrote. On an undeclared
// object, such a finding tells the user nothing.
func (a *scopeAudit) isBookkeeping(f finding.Draft) bool {
	byPerson := slices.ContainsFunc(f.Managers, func(m report.Manager) bool { return a.rules.IsPerson(object.Entry{Manager: m}) })
	return len(f.Managers) > 0 && !byPerson && f.Path.Root() == "metadata" && f.Severity != report.High
}
