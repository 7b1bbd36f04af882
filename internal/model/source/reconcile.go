package source

import "github.com/driftaudit/driftaudit/internal/kube/object"

// Reconcile is how an engine deploys manifests. It goes through the stages of the objects in order, and stops after a stage
// that has failed.
type Reconcile struct {
	// RedrawsUnknownValues means that a value which is not known, and not encrypted, is drawn at random for each deploy.
	RedrawsUnknownValues bool
	// Applier gives only Absorbs, DryRunsFirst and ResolvesKindsFirst.
	Applier Applier
	// Normalises means that the engine passes each manifest through the Go type of its kind, and sends a Secret's keys as data.
	Normalises bool
	// PruneStages holds the stage at whose start an object is deleted. PruneStage is that of any other object.
	PruneStages map[object.Ref]int
	PruneStage  int
}

// Advice holds the sentences that depend on how a deploy is set up: by flags, by a HelmRelease or by manifests in Git.
type Advice struct {
	// Keep is for an object that would be deleted, Change for an invalid object, and Adopt for an object of someone else's.
	Keep, Change, Adopt string
	// Namespace is for a namespace that is missing. Outdated, if set, is for a CRD that the deploy leaves as it is.
	Namespace, Outdated string
	// Fill is for a key that someone else has filled in, and Reuse for a value that the deploy is no longer given.
	Fill, Reuse string
	// Declare is a clause that says how to keep a hand edit.
	Declare string
	// Pause is a clause that says how to keep the target from deleting. It is empty if the target's prune switch does that.
	Pause string
}

// Expansion is an object from which a controller makes targets, such as an ApplicationSet.
type Expansion struct {
	object.Ref
	// Makes are the targets that the controller has made from it.
	Makes []object.Ref
}

// NamespaceIfAbsent is a namespace that a deploy creates unless it exists.
func NamespaceIfAbsent(name string) Object {
	return Object{Ref: object.NewRef(object.Namespace, "", name), Version: "v1", Method: Untouched, Tree: object.Tree{
		"apiVersion": "v1", "kind": "Namespace", "metadata": object.Tree{"name": name},
	}}
}
