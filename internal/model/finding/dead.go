package finding

import "github.com/driftaudit/driftaudit/internal/kube/object"

// Class says what a field that only dead managers own amounts to.
type Class int

// The classes.
const (
	// Configuration is a setting that someone must decide on.
	Configuration Class = iota
	// TrackingMark is the dead tool's own label or annotation.
	TrackingMark
	// Restored is what the server puts back whoever owns it.
	Restored
	// Phantom is owned, and not in the object.
	Phantom
)

// DeadField is a path that only dead managers own, with what a plan needs to clear it.
type DeadField struct {
	Draft
	Class  Class
	Owners []object.Entry
	// Steps lead to it in the object, as those of a JSON pointer.
	Steps []string
}

// DeadObject is a live object that has such fields. It holds names alone.
type DeadObject struct {
	object.Ref
	UID, Version string
	Fields       []DeadField
	// KeepMarks means that the tracking marks are the evidence that their manager is dead.
	KeepMarks bool
	// Replicated means that other objects are copied from its data.
	Replicated bool
}
