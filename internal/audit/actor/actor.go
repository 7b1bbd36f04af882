// Package actor says what sort of writer a field manager's name stands for.
// Names are self-declared, so they explain a difference and never decide that there is one.
package actor

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// Group is a list of patterns for manager names.
type Group []string

// ClientSideApply is the manager of "kubectl apply" without --server-side.
const ClientSideApply = "kubectl-client-side-apply"

// BeforeFirstApply is the server's placeholder for fields older than field tracking.
const BeforeFirstApply = "before-first-apply"

// The groups.
var (
	Helm = Group{"helm", "Helm", "helm.exe", "helm-controller", "terraform-provider-helm*"}
	Flux = Group{"kustomize-controller"}
	Argo = Group{"argocd-controller", "argocd-application-controller", "argocd"}
	// Deployers keep objects in line with a source.
	Deployers = slices.Concat(Helm, Flux, Argo, Group{"Terraform", "HashiCorp", "pulumi-kubernetes*", "kapp*", "fleetagent", "tanka"})
	// People are the tools with which someone edits a cluster by hand.
	People = Group{
		"kubectl*", "oc", "k9s", "Mozilla", "node-fetch", "curl", "argocd-server", "dashboard*", "headlamp*",
		"Headlamp*", "Lens*", "lens*", "Freelens*", "kubernetes-dashboard*", "GoogleCloudConsole", "PostmanRuntime",
	}
	// ControlPlane is Kubernetes itself.
	ControlPlane = Group{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "k3s", "rke2", "clusterrole-aggregation-controller"}
	// Restorers re-create whole objects, and so own even what the server once assigned.
	Restorers = Group{"velero*", "gkebackup", BeforeFirstApply}
)

// Has reports whether the entry's manager is in the group.
func (g Group) Has(e object.Entry) bool { return wildcard.Any(g, e.Name) }

// Any reports whether one of the entries is in the group.
func (g Group) Any(entries []object.Entry) bool { return slices.ContainsFunc(entries, g.Has) }

// All reports whether every entry is in the group, which holds when there is none.
func (g Group) All(entries []object.Entry) bool {
	return !slices.ContainsFunc(entries, func(e object.Entry) bool { return !g.Has(e) })
}

// Writers leaves out the entries that only report status.
func Writers(entries []object.Entry) []object.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e object.Entry) bool { return e.Subresource == "status" })
}

// Controllers are the managers that write an object's status.
func Controllers(own object.Ownership) Group {
	var g Group
	status := object.NewPath("status")
	for _, h := range own {
		if h.Touches(status) && !People.Has(h.Entry) && !Deployers.Has(h.Entry) {
			g = append(g, h.Name)
		}
	}
	return g
}
