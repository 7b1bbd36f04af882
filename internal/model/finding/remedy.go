package finding

import (
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/report"
)

// Remedies are the ways to undo or keep the edits to one release. They say where each value is, and hold none.
type Remedies struct {
	Target string
	// Release is the release's name, and Record is its newest record.
	Release string
	Record  report.Object

	Undo      []Undo
	Adoptions []Adoption
}

// Undo brings one object back to its manifest.
type Undo struct {
	object.Ref
	Version string
	// State is nil if the object is missing.
	State *object.State
	// Revision is the Helm revision that declares the object, in its manifest or among its hooks.
	Revision string
	Hook     bool
	// Keeper is the deployer's entry in managedFields. Ownership goes back to that entry.
	Keeper report.Manager

	Edits []Edit
	// Foreign are the declared fields that someone other than the deployer owns.
	Foreign []ForeignField
	// Excused are the paths that controllers have written, as they are owned.
	Excused []object.Path
}

// Edit is a finding, and the changes that undo it.
type Edit struct {
	Finding Draft
	Changes []Change
	// Units are the paths that the changes write, as they are owned.
	Units []object.Path
}

// ForeignField is a declared field that is in one editor's entry.
type ForeignField struct {
	Path  object.Path
	Owner report.Manager
	// Keys lead to the field in the entry's fieldsV1.
	Keys []string
}

// Change is one change to a live object. A script gets it as JSON.
type Change struct {
	Action Action          `json:"action"`
	At     object.Location `json:"at"`
	// From is the location of the declared value in the manifest.
	From object.Location `json:"from,omitempty"`
}

// Action is what a change or an assignment does.
type Action string

// The actions of changes.
const (
	// Append adds the declared item to the list.
	Append Action = "append"
	// Sort puts the list's items in the declared order of their names.
	Sort Action = "sort"
	// Restore sets the declared value or, if there is none, removes the live one.
	Restore Action = "restore"
	// Tidy removes a value if nothing is left in it.
	Tidy Action = "tidy"
)

// The actions of assignments.
const (
	// Set gives the key the live value.
	Set Action = "set"
	// Put makes the live value the item at that index of the key's list, and Drop removes that item.
	Put  Action = "put"
	Drop Action = "drop"
)

// Adoption is a finding, and how the release's values can declare it.
type Adoption struct {
	Finding Draft
	// Version and State describe the live object.
	Version string
	State   *object.State
	// Key is the key in the values. It is nil if no key was found, and WhyNot is then a clause that says why.
	Key    object.Path
	WhyNot string
	// Assignments is empty if the assignments of an earlier adoption also declare this finding.
	Assignments []Assignment
}

// Assignment takes something from a live object into the values. A script gets it as JSON.
type Assignment struct {
	Action Action          `json:"action"`
	Key    []string        `json:"key"`
	Index  int             `json:"index"`
	From   object.Location `json:"from,omitempty"`
	Part   Part            `json:"part,omitempty"`
}

// Part is the part of a live value that is taken. The zero Part is all of it.
type Part string

// The parts of an image reference, and a list's item without its name.
const (
	Repository Part = "repository"
	Tag        Part = "tag"
	Digest     Part = "digest"
	Unnamed    Part = "unnamed"
)
