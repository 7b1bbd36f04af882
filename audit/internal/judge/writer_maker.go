package judge

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/report"
)

// maker finds the evidence that a controller made an object.
func (a *scopeAudit) maker(m *object.Meta) (v verdict, found bool) {
	creator, known := a.rules.Creator(m)
	if a.rules.Dead.Has(creator) {
		return verdict{}, false
	}

	made := func(evidence string) verdict {
		return verdictOf(m, report.ControllerWritten, "Made by "+cmp.Or(creator.Name, "a controller")+": "+evidence+".")
	}

	if rule := a.rules.Controlling(rules.Write{Object: m, By: &creator, Marks: m.Marks()}); rule != nil {
		// A console may use the same manager name as the controller. Only the first write is then known to be the
		// controller's.
		editedSince := a.rules.IsPerson(creator) && len(rule.Mark) == 0 && len(rule.Name) > 0 && !rules.AtCreation(m, creator)

		v = made(rule.Reason)
		if rule.Crowd {
			v.crowdOf = creator.Name
		}

		return v, !editedSince
	}

	if a.reconcilesOwner(creator, m) {
		return verdict{}, true
	}

	if !known || !a.rules.IsUnknown(creator) || rules.IsToken(m) {
		return verdict{}, false
	}

	evidence := cmp.Or(a.madeForResource(creator, m), a.madeByItsManager(creator, m))

	return made(evidence), evidence != ""
}

// reconcilesOwner reports whether a manager writes the status of the object's owner. That tells an
// operator from the scripts that share its client library's name.
func (a *scopeAudit) reconcilesOwner(creator object.Entry, m *object.Meta) bool {
	return slices.ContainsFunc(m.Owners, func(owner metav1.OwnerReference) bool {
		return slices.ContainsFunc(a.scope.Metadata.Reconciled[creator.Name], func(r object.Ref) bool {
			return r.Kind == owner.Kind && r.Name == owner.Name && (r.Namespace == "" || r.Namespace == m.Namespace)
		})
	})
}

// madeForResource finds a custom resource that the creator reconciles, and for which the object was made.
func (a *scopeAudit) madeForResource(creator object.Entry, m *object.Meta) string {
	resources := slices.Clone(a.reconciled[creator.Name])
	for _, ref := range a.scope.Metadata.Reconciled[creator.Name] {
		resources = append(resources, Reconciled{Ref: ref})
	}

	resources = slices.DeleteFunc(resources, func(r Reconciled) bool { return !r.accountsFor(m) })
	if len(resources) == 0 {
		return ""
	}

	first := slices.MinFunc(resources, func(a, b Reconciled) int { return object.CompareRefs(a.Ref, b.Ref) })

	return "it writes the status of " + first.String() + ", for which this object is named or labelled"
}

// managedByLabels are those by which a controller signs what it makes.
var managedByLabels = []string{
	"app.kubernetes.io/managed-by", "app.kubernetes.io/created-by", "endpointslice.kubernetes.io/managed-by", "managed-by",
}

// madeByItsManager accepts a label that says who manages the object. Labels get copied, so the label must name the
// creator, or the creator must reconcile custom resources. An object that grants access needs both.
func (a *scopeAudit) madeByItsManager(creator object.Entry, m *object.Meta) string {
	reconciles := len(a.scope.Metadata.Reconciled[creator.Name]) > 0

	for _, key := range managedByLabels {
		says := m.Labels[key]
		namesADeployer := a.rules.Deployers.Has(object.Entry{Manager: report.Manager{Name: says}})
		namesCreator := sameProgram(says, creator.Name)

		switch {
		case says == "", namesADeployer:
		case namesCreator && (reconciles || !rules.GrantsAccess(m)):
			return "its label " + key + " names that manager"
		case reconciles && !rules.GrantsAccess(m):
			return "its label " + key + " says that a controller manages it, and this one writes the status of custom resources"
		}
	}

	return ""
}

// sameProgram reports whether two names are equal, or one is the other with more words at its end, such as "-operator".
func sameProgram(a, b string) bool {
	words := strings.NewReplacer(".", "-", "_", "-", "/", "-")
	a = words.Replace(strings.ToLower(a)) + "-"
	b = words.Replace(strings.ToLower(b)) + "-"

	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}
