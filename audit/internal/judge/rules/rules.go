// Package rules holds what the judge goes by that no cluster can tell it.
// A manager's name is self-declared, so it explains a difference and never decides that there is one.
package rules

import (
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

// People are the tools with which someone edits a cluster by hand.
var People = object.Managers{
	"kubectl*", "oc", "k9s", "Mozilla", "node-fetch", "curl", "argocd-server", "dashboard*", "headlamp*",
	"Headlamp*", "Lens*", "lens*", "Freelens*", "kubernetes-dashboard*", "GoogleCloudConsole", "PostmanRuntime",
}

// System is Kubernetes itself, and the tools that re-create whole objects and so own even what it once assigned.
var System = object.Managers{
	"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "k3s", "rke2", "clusterrole-aggregation-controller",
	"velero*", "gkebackup", object.BeforeFirstApply,
}

var otherDeployers = object.Managers{"Terraform", "HashiCorp", "pulumi-kubernetes*", "kapp*", "fleetagent", "tanka"}

// Set is the rules of one run.
type Set struct {
	// Profiles describe the deployers whose targets can be audited.
	Profiles []source.Profile
	// Deployers are the managers of those, and of the others that keep objects in line with a source.
	Deployers object.Managers
	// Dead are the managers that the user knows to be gone.
	Dead object.Managers
}

// New makes the rules for those deployers.
func New(profiles []source.Profile, dead []string) *Set {
	s := &Set{Profiles: profiles, Deployers: slices.Clone(otherDeployers), Dead: dead}
	for _, p := range profiles {
		s.Deployers = append(s.Deployers, p.Managers...)
	}

	return s
}

// ProfileOf is the profile of the deployer that wrote an entry, or the zero one.
func (s *Set) ProfileOf(e object.Entry) source.Profile {
	for _, p := range s.Profiles {
		if p.Managers.Has(e) {
			return p
		}
	}

	return source.Profile{}
}

// KindOf describes a kind that is a deployer's target, or gives the zero description.
func (s *Set) KindOf(kind object.Kind) source.TargetKind {
	for _, p := range s.Profiles {
		for _, k := range p.Kinds {
			if k.GroupKind() == kind {
				return k
			}
		}
	}

	return source.TargetKind{}
}

// StampedRelease is the release that an object's annotations claim, which proves nothing alone.
func (s *Set) StampedRelease(m *object.Meta) (source.ReleaseID, bool) {
	for _, p := range s.Profiles {
		if id, stamped := p.Release.On(m); stamped {
			return id, true
		}
	}

	return source.ReleaseID{}, false
}

// WrittenByItsRelease reports whether the deployer whose stamps the object carries has also written to it.
func (s *Set) WrittenByItsRelease(m *object.Meta) bool {
	return slices.ContainsFunc(s.Profiles, func(p source.Profile) bool {
		_, stamped := p.Release.On(m)
		return stamped && p.Managers.Any(m.Entries)
	})
}

// Controllers are the managers that write an object's status.
func (s *Set) Controllers(own object.Ownership) object.Managers {
	var controllers object.Managers

	status := object.NewPath("status")
	for _, h := range own {
		if h.Touches(status) && !People.Has(h.Entry) && !s.Deployers.Has(h.Entry) {
			controllers = append(controllers, h.Name)
		}
	}

	return controllers
}

// editors change an object and cannot create one.
var editors = object.Managers{
	"kubectl-edit", "kubectl-patch", "kubectl-label", "kubectl-annotate", "kubectl-set", "kubectl-rollout", "kubectl-taint", "kubectl-last-applied",
}

// MadeByPerson reports whether a person's tool created the object, and did not only edit it.
// An entry has the time of its manager's last write, so the creator's need not be the oldest.
func (s *Set) MadeByPerson(m *object.Meta) bool {
	writers := m.Writers()
	atCreation := func(e object.Entry) bool { return !e.Time.After(m.Created.Add(time.Second)) }

	return slices.ContainsFunc(writers, func(person object.Entry) bool {
		if !People.Has(person) || person.Subresource != "" || editors.Has(person) {
			return false
		}

		return !slices.ContainsFunc(writers, func(other object.Entry) bool {
			creates := s.Deployers.Has(other) || other.Name == "kube-apiserver" || strings.HasPrefix(other.Name, "kubeadm")
			return !People.Has(other) && atCreation(other) && (creates || !atCreation(person))
		})
	})
}
