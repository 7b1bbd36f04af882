// Package workload answers questions about pod specs: which Secrets they read, which credentials
// they hold in plain text, which settings exist twice, and whether their volumes are big enough.
package workload

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// Use is an object that a workload refers to.
type Use struct {
	object.Ref
	Optional bool
}

// reference is a place in a pod spec that names an object. "*" is each item of a list.
type reference struct {
	kind object.Kind
	at   []string
	name string
}

var containerReferences = []reference{
	{object.Secret, []string{"env", "*", "valueFrom", "secretKeyRef"}, "name"},
	{object.Secret, []string{"envFrom", "*", "secretRef"}, "name"},
	{object.ConfigMap, []string{"env", "*", "valueFrom", "configMapKeyRef"}, "name"},
	{object.ConfigMap, []string{"envFrom", "*", "configMapRef"}, "name"},
}

var podReferences = []reference{
	{object.Secret, []string{"volumes", "*", "secret"}, "secretName"},
	{object.Secret, []string{"volumes", "*", "projected", "sources", "*", "secret"}, "name"},
	{object.Secret, []string{"volumes", "*", "csi", "nodePublishSecretRef"}, "name"},
	{object.Secret, []string{"imagePullSecrets", "*"}, "name"},
	{object.ConfigMap, []string{"volumes", "*", "configMap"}, "name"},
	{object.ConfigMap, []string{"volumes", "*", "projected", "sources", "*", "configMap"}, "name"},
	{object.Claim, []string{"volumes", "*", "persistentVolumeClaim"}, "claimName"},
	{object.ServiceAccount, nil, "serviceAccountName"},
}

// Uses lists the objects that a workload's pods read.
func Uses(workload object.Ref, tree object.Tree) []Use {
	at := object.PodSpecPath(workload.GroupKind())
	if at == nil {
		return nil
	}
	var uses []Use
	collect := func(from any, references []reference) {
		for _, r := range references {
			for _, holder := range object.Select(from, r.at...) {
				if name := object.String(holder, r.name); name != "" {
					// The kubelet goes on without a pull secret that is not there.
					optional := object.Bool(holder, "optional") || slices.Contains(r.at, "imagePullSecrets")
					uses = append(uses, Use{object.NewRef(r.kind, workload.Namespace, name), optional})
				}
			}
		}
	}
	collect(object.Get(tree, at...), podReferences)

	if object.String(object.Get(tree, at...), "serviceAccountName") == "" {
		uses = append(uses, Use{Ref: object.NewRef(object.ServiceAccount, workload.Namespace, "default")})
	}

	for _, c := range object.Containers(workload.GroupKind(), tree) {
		collect(c.Tree, containerReferences)
	}

	return uses
}
