package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/dead"
	"github.com/driftaudit/driftaudit/audit/internal/judge/hazard"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/audit/internal/judge/unmanaged"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/model/writers"
	"github.com/driftaudit/driftaudit/report"
)

// verdict is the judgement on one undeclared object. The zero verdict drops the object without a note.
type verdict struct {
	finding.Draft
	// crowdOf names the object's maker, for a note that may be one of hundreds.
	crowdOf string
	// auditedElsewhere means that edits to the object are not looked for here. Another audit finds them, or the verdict
	// is still pending.
	auditedElsewhere bool
	// deployer is the rule for the object's deployer, if we cannot read that deployer's source.
	deployer *writers.Rule
}

func (v verdict) unmanaged() bool { return v.Type == report.ObjectUnmanaged }

func verdictOf(m *object.Meta, t report.Type, advice string) verdict {
	f := finding.About(m.Report(), t, advice)
	f.Managers = object.Reported(m.Writers())

	return verdict{Draft: f}
}

func (c DeployerView) tracking(state source.TrackingState) (Tracking, bool) {
	if i := slices.IndexFunc(c.Trackings, func(t Tracking) bool { return t.State == state }); i >= 0 {
		return c.Trackings[i], true
	}

	return Tracking{}, false
}

// verdictOn judges a live object that no audited target declares. If something could not be read, the object is left
// unjudged.
func (a *scopeAudit) verdictOn(m *object.Meta) verdict {
	if original, isMirror := a.originalOf(m); isMirror {
		v := verdictOf(m, report.ControllerWritten, "The same object is also served as "+original.GroupKind().String()+": it has the same UID.")
		v.crowdOf = original.Group
		v.auditedElsewhere = true

		return v
	}

	// Most objects belong to another release or come from a claim template. Those cases need no further reads.
	view, err := a.view(m)
	if _, isMember := view.tracking(source.Member); err != nil || isMember {
		return verdict{auditedElsewhere: true}
	}

	if a.issued.Template(m.Ref) != nil && len(view.Trackings) == 0 {
		return verdict{}
	}

	inventories, err := a.inventories()
	if a.Refuse(a.readIssuers(m.Ref)) || err != nil {
		return verdict{auditedElsewhere: true}
	}

	if kept, ok := view.tracking(source.Kept); ok {
		return verdictOf(m, report.Kept, "The object's resource-policy has kept it, after "+kept.Who+" stopped rendering it.")
	}

	former, _ := view.tracking(source.Former)

	v, explained := a.explanation(m, view, inventories)
	if !explained {
		v = a.unmanagedVerdict(m, former)
	}

	v.Revision = former.Revision

	return v
}

// originalOf finds the other identity under which the same object is declared or listed.
func (a *scopeAudit) originalOf(m *object.Meta) (original object.Ref, isMirror bool) {
	original = cmp.Or(a.declaredUIDs[m.UID], cmp.Or(a.scope.Metadata.Originals[m.UID], m).Ref)
	return original, m.UID != "" && original.Name == m.Name && original.Group != m.Group
}

// explanation finds what delivers or makes an object.
func (a *scopeAudit) explanation(m *object.Meta, view DeployerView, inventories Inventories) (v verdict, found bool) {
	if who := a.deliverer(m, view, inventories); who != "" {
		v = verdictOf(m, report.Delivered, "Delivered by "+who+".")
		v.deployer = a.ruledDeployer(m)
		v.auditedElsewhere = v.deployer == nil || a.controllersOn(m) > 0

		return v, true
	}

	if rule := a.ruledDeployer(m); rule != nil {
		v = verdictOf(m, report.Delivered, "Delivered by "+rule.Reason+". Only the fields that others have written are audited.")
		v.deployer = rule

		return v, true
	}

	if installed, ok := view.tracking(source.Installed); ok {
		return verdictOf(m, report.Delivered, "Created by "+installed.Who+", which does not look at it again."), true
	}

	if by, ok := a.issued.By(m.Ref, m, a.rules); ok {
		return verdictOf(m, report.ControllerWritten, "Made for or by "+by.String()+", which names it."), true
	}

	if a.issued.Template(m.Ref) != nil || a.isInertEndpoints(m) {
		return verdict{}, true
	}

	for _, tracking := range view.Trackings {
		if tracking.Leftover != "" {
			return verdictOf(m, report.HookLeftover, tracking.Leftover), true
		}
	}

	return a.maker(m)
}

// isInertEndpoints reports whether the object is an Endpoints that a program keeps without a Service, for example as a
// lock.
func (a *scopeAudit) isInertEndpoints(m *object.Meta) bool {
	service := object.NewRef(object.Service, m.Namespace, m.Name)
	knownAbsent := a.scope.Metadata.Swept.Saw(service) && !a.scope.Metadata.Present[service]

	return m.GroupKind() == object.Endpoints && knownAbsent && !a.rules.MadeByPerson(m)
}

// ruledDeployer gives the rule for a living deployer of the object, if we cannot read that deployer's source. Otherwise
// it gives nil.
func (a *scopeAudit) ruledDeployer(m *object.Meta) *writers.Rule {
	for _, e := range m.Entries {
		rule := a.rules.Writers.General(e)
		if rule != nil && rule.Role == writers.Deployer && !a.rules.Dead.Has(e) && a.rules.Declares(m, e) {
			return rule
		}
	}

	return nil
}

// deliverer names who delivers an object, or gives "". An inventory is proof. Without an inventory, the object needs a
// deployer's marks and a living entry of that deployer, because marks alone get copied.
func (a *scopeAudit) deliverer(m *object.Meta, view DeployerView, inventories Inventories) string {
	if inInventories := inventories.DeliverersOf(m.Ref); len(inInventories) > 0 {
		return inInventories[0].Ref.String()
	}

	managers := dead.Case{Meta: m, Hints: view.Hints, Rules: a.rules}.Liveness()

	for _, tracking := range view.Trackings {
		lives := slices.ContainsFunc(m.Entries, func(e object.Entry) bool { return tracking.Managers.Has(e) && managers.IsLiving(e) })
		if tracking.State == source.Marked && lives {
			return tracking.Who
		}
	}

	return ""
}

func (a *scopeAudit) unmanagedVerdict(m *object.Meta, former Tracking) verdict {
	v := verdictOf(m, report.ObjectUnmanaged, a.adviceOnUnmanaged(m, former))
	creator, _ := a.rules.Creator(m)

	v.Writer = creator.Name
	v.WriterUnknown = a.hasUnknownCreator(m, former)
	v.OnUpgrade = report.Survives
	v.Deletion = &finding.Deletion{
		State: m.State(), Loss: hazard.LossOfDeleting(m.GroupKind()), RestoreLoss: hazard.LossOfRerunning(m.GroupKind()),
	}
	v.Severity = rules.SeverityOf(m.GroupKind(), nil, nil)

	if rules.IsToken(m) {
		v.Severity = report.High
	}

	return v
}

func (a *scopeAudit) hasUnknownCreator(m *object.Meta, former Tracking) bool {
	creator, known := a.rules.Creator(m)
	return known && former.Who == "" && a.rules.IsUnknown(creator) && !rules.System.Has(creator) && !rules.WasRequested(m)
}

// adviceOnUnmanaged suggests deleting an object only if a person made it, and it cannot hold data.
func (a *scopeAudit) adviceOnUnmanaged(m *object.Meta, former Tracking) string {
	const declareOrAsk = "Declare it, or find out whether anything still needs it."

	creator, known := a.rules.Creator(m)

	switch {
	case former.Revision != "":
		return fmt.Sprintf("Revision %s of %s created this object, and then failed. %s", former.Revision, former.Who, declareOrAsk)
	case former.Unrecorded:
		return capitalised(former.Who) +
			" created this object, and Helm has no record of that release in the object's namespace. " + declareOrAsk
	case former.Who != "":
		return capitalised(former.Who) + " created this object, and the source no longer declares it. " + declareOrAsk
	case a.hasUnknownCreator(m, former):
		return "Nothing declares this object. Nothing shows that " + creator.Name +
			" is a controller. If it is not, declare the object. If it is, " +
			offerRule(creator, m.Kind, nil)
	case rules.IsToken(m):
		return "Nothing declares this token, and it never expires. Declare it, or find out who holds it."
	case a.readerOf(m).Name != "":
		return "Nothing declares this object, and " + a.readerOf(m).String() +
			" reads it. A rebuilt cluster would lack the object. Declare it in a release or a repository."
	case mayHoldData(m.GroupKind()):
		return "Nothing declares this object, and it may hold data. Declare it, or find out whose it is."
	case known && a.rules.IsPerson(creator):
		return "Nothing declares this object. Declare it in a release or a repository, or delete it."
	}

	return "Nothing declares this object. " + declareOrAsk
}

// mayHoldData is also true for every custom resource, since a custom resource may stand for a database or a bucket.
func mayHoldData(kind object.Kind) bool {
	return object.Precious(kind) || kind == object.StatefulSet || !schema.IsBuiltinGroup(kind.Group)
}

func capitalised(s string) string { return strings.ToUpper(s[:1]) + s[1:] }

// readIssuers reads the objects in the same namespace that could have made an object, such as the Certificates for a
// Secret.
func (a *scopeAudit) readIssuers(ref object.Ref) (failed error) {
	for _, kind := range unmanaged.IssuersOf(ref.GroupKind()) {
		here := object.NewRef(kind, ref.Namespace, "")

		if _, tried := a.issuersRead[here]; !tried && !a.scope.Metadata.knownEmpty(kind, ref.Namespace) {
			issuers, err := a.Optional(here)
			// An issuer that is hidden explains nothing, so the finding stands.
			if lookup.IsHidden(err) {
				err = nil
			}

			a.issuersRead[here] = err

			for _, o := range issuers {
				a.issued.Add(o.Ref, o.Tree)
			}
		}

		failed = cmp.Or(failed, a.issuersRead[here])
	}

	return failed
}

// readerOf finds a workload or a GitOps target that takes settings from a ConfigMap or a Secret. The result has no name if there is none.
func (a *scopeAudit) readerOf(m *object.Meta) object.Ref {
	if m.GroupKind() != object.ConfigMap && m.GroupKind() != object.Secret {
		return object.Ref{}
	}

	isReference := func(to any) bool { return object.String(to, "kind") == m.Kind && object.String(to, "name") == m.Name }

	for _, p := range a.rules.Profiles {
		for _, kind := range p.Kinds {
			if kind.Reads == nil || a.scope.Metadata.knownEmpty(kind.GroupKind(), m.Namespace) {
				continue
			}

			for _, target := range a.optional(object.NewRef(kind.GroupKind(), m.Namespace, "")) {
				if slices.ContainsFunc(object.List(target.Tree, kind.Reads...), isReference) {
					return target.Ref
				}
			}
		}
	}

	for _, t := range a.residents[m.Namespace] {
		if use, uses := t.Uses[m.Ref]; uses {
			return use.By
		}
	}

	return object.Ref{}
}
