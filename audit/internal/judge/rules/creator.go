package rules

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// editors are the kubectl commands that can change an object, but cannot create one.
var editors = object.Managers{
	"kubectl-edit", "kubectl-patch", "kubectl-label", "kubectl-annotate", "kubectl-set",
	"kubectl-rollout", "kubectl-taint", "kubectl-last-applied",
}

// AtCreation reports whether a manager has not written to the object since it was created. Times have whole seconds.
func AtCreation(m *object.Meta, e object.Entry) bool {
	return !e.Time.After(m.Created.Add(time.Second))
}

// Creator is the entry of the manager that created an object, as far as that can be told. An entry has the time of its
// manager's last write, so the creator's entry need not be the oldest.
func (s *Set) Creator(m *object.Meta) (creator object.Entry, known bool) {
	candidates := slices.DeleteFunc(slices.Clone(m.Entries), func(e object.Entry) bool { return e.Subresource != "" || editors.Has(e) })

	// Kubernetes fills in a token Secret for whoever created it, and so comes to own most of that Secret.
	if IsToken(m) && !System.All(candidates) {
		candidates = slices.DeleteFunc(candidates, System.Has)
	}

	if len(candidates) == 0 {
		return object.Entry{}, false
	}

	// Controllers often add to a new object within the same second, but they seldom add as much as its creator did.
	return slices.MaxFunc(candidates, func(a, b object.Entry) int {
		return cmp.Or(s.likelihood(m, a)-s.likelihood(m, b), a.Size-b.Size, rank(s.IsPerson(a))-rank(s.IsPerson(b)))
	}), true
}

// likelihood ranks the entries that may be the creator's, by when they were written.
func (s *Set) likelihood(m *object.Meta, e object.Entry) int {
	if !AtCreation(m, e) {
		return 0
	}

	neverAddsToNew := s.Deployers.Has(e) || e.Name == "kube-apiserver" || strings.HasPrefix(e.Name, "kubeadm")

	return 1 + rank(neverAddsToNew)
}

func rank(b bool) int {
	if b {
		return 1
	}

	return 0
}

// MadeByPerson reports whether a person's tool created the object, and did not only edit it.
func (s *Set) MadeByPerson(m *object.Meta) bool {
	if !slices.ContainsFunc(m.Entries, s.IsPerson) {
		return false
	}

	creator, known := s.Creator(m)

	return known && s.IsPerson(creator)
}
