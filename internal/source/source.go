// Package source holds what should exist, whichever source of truth says so.
package source

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/internal/object"
)

// Method is how a deployer brings a live object in line with its manifest.
type Method int

// The methods.
const (
	// UnknownMethod is for manifests whose deployer is not known.
	UnknownMethod Method = iota
	// HelmPatch is Helm 3's: three-way for built-in kinds, old against new manifest for the rest.
	HelmPatch
	// ClientApply is kubectl's client-side apply: three-way for every kind.
	ClientApply
	// Apply is server-side apply that fails on a conflict.
	Apply
	// ForceApply is server-side apply that wins conflicts.
	ForceApply
	// Takeover is ForceApply after absorbing kubectl's fields, as kustomize-controller does.
	Takeover
	// Replace writes the whole object anew.
	Replace
	// Untouched leaves an object that exists alone.
	Untouched
)

// Object is one declared object.
type Object struct {
	object.Ref
	Version string
	// Tree is nil where the source gives an identity and no content.
	Tree   object.Tree
	Method Method
	Hook   bool
	// MayBeAbsent is set where the source does not promise that the object exists.
	MayBeAbsent bool
	// Approximate is set where Tree may not be what was applied, so only others' writes count.
	Approximate bool
}

// GVK is the kind in its declared version.
func (o Object) GVK() schema.GroupVersionKind { return o.GroupKind().WithVersion(o.Version) }

// Merge keeps one object for each identity, in the place of the first. Where a manifest repeats
// an object, the last is applied last.
func Merge(objects []Object) []Object {
	index := map[object.Ref]int{}
	merged := make([]Object, 0, len(objects))
	for _, o := range objects {
		if i, ok := index[o.Ref]; ok {
			merged[i] = o
			continue
		}
		index[o.Ref] = len(merged)
		merged = append(merged, o)
	}
	return slices.Clip(merged)
}
