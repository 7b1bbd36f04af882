package source

import (
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Index is what a deployer knows across the cluster, beyond the targets that are being audited.
// It is used by one goroutine at a time.
type Index interface {
	Inventory() Inventory
	// LivenessHint judges one of the deployer's own entries in an object's managedFields.
	LivenessHint(m *object.Meta, entry object.Entry) LivenessHint
	// Tracking says what an object that the deployer has touched, and no audited target declares, is to it.
	Tracking(look *lookup.Lookup, m *object.Meta) Tracking
	// FindDeliverers lists the targets that deliver an object and are in no inventory, nearest first.
	FindDeliverers(look *lookup.Lookup, m *object.Meta) ([]Deliverer, error)
}

// EmptyIndex is a Survey that knows nothing. Embed it to answer only some of the questions.
type EmptyIndex struct{}

// Inventory is empty.
func (EmptyIndex) Inventory() Inventory { return Inventory{} }

// LivenessHint takes the manager for living.
func (EmptyIndex) LivenessHint(*object.Meta, object.Entry) LivenessHint { return LivenessHint{} }

// Tracking finds none.
func (EmptyIndex) Tracking(*lookup.Lookup, *object.Meta) Tracking { return Tracking{} }

// FindDeliverers finds none.
func (EmptyIndex) FindDeliverers(*lookup.Lookup, *object.Meta) ([]Deliverer, error) {
	return nil, nil
}

// Reach says how far a survey looks, and what the run has already seen.
type Reach struct {
	// Namespace is the run's, or empty for all.
	Namespace string
	// Thorough asks for what only the search for dead managers is worth reading.
	Thorough bool
	// Swept is what the sweep listed, and Records are the deployers' own records that it met.
	Swept   lookup.Swept
	Records []*object.Meta
	// Audited holds the releases that the run has audited.
	Audited map[ReleaseID]Audited
}

// Audited is a release that the run has audited.
type Audited struct {
	Target string
	// Measured is false if it is not known what the release declares.
	Measured bool
}

// Inventory is what a deployer's targets say that they deliver to this cluster.
type Inventory struct {
	// Deliverers are by their own identity.
	Deliverers map[object.Ref]*Deliverer
	Index      InventoryIndex
	// Denied is set if RBAC kept some of them from being read.
	Denied *refusal.Error
}

// Deliverer is a target as other targets see it.
type Deliverer struct {
	Target report.Target
	// Ref is its custom resource, if it is one.
	Ref object.Ref
	// Ordered means that it can be told to wait for others. DependsOn then lists those, and Objects its inventory.
	Ordered            bool
	DependsOn, Objects []object.Ref
}

// Status is how sure it is that a manager is gone.
type Status int

// The statuses.
const (
	Living Status = iota
	Suspected
	Dead
)

func (s Status) String() string { return [...]string{"living", "suspected", "dead"}[s] }

// Liveness is the judgement on one manager of one object.
type Liveness struct {
	Status Status
	// Reason completes the sentence "The manager is gone: …".
	Reason string
	// Named means that the user said so.
	Named bool
	// FromMarks means that the object's tracking marks are what shows it.
	FromMarks bool
}

// LivenessHint is a deployer's word on one of its entries. The zero Hold leaves the manager living.
type LivenessHint struct {
	// InInventory means that the object is on an inventory, or may be on one that is not written yet.
	InInventory bool
	// InUse means that the deployer still writes under this name, beside the one under which it applies.
	InUse bool
	// Alone is the manager's standing, and Replaced what it is if another deployer has taken the object over.
	Alone, Replaced Liveness
}

// TrackingState is the way in which an object is tied to a deployer.
type TrackingState int

// The bonds.
const (
	// Untracked is for marks that were copied, or that name nothing.
	Untracked TrackingState = iota
	// Member means that a release renders it, as far as can be told.
	Member
	// Former means that a release wrote it, and no longer renders it.
	Former
	// Kept means that it was told to stay when its release stopped rendering it.
	Kept
	// Installed means that the deployer created it once, and does not keep it in line.
	Installed
	// Marked means that it has the deployer's marks, which count as long as its manager lives.
	Marked
	// Abandoned means that its marks name a target that no longer exists.
	Abandoned
)

// Tracking is what an object is to a deployer.
type Tracking struct {
	State TrackingState
	// Who names the release or the deployer, in words that fit in a sentence.
	Who string
	// Revision is the failed revision that left it behind, or "".
	Revision string
	// Leftover explains an object of a sort that the deployer leaves behind by design, or is "".
	Leftover string
	// Rival names the release that has written it and still exists, or is "".
	Rival string
	// LeftBy is the target that has let go of it, and Fate what that target would have done.
	LeftBy object.Ref
	Fate   Fate
}
