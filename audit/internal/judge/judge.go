// Package judge turns what is declared and what is live into findings. Each judgement is a pure
// function of plain data and the rules. Where it lacks something, it returns that as its needs, and
// its result is void: the caller fetches them in one batch and asks again.
package judge

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/dead"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

// Evidence is what has been gathered for a judgement so far.
type Evidence struct {
	evidence.Facts
	// Claims are by the object that they are about.
	Claims map[object.Ref]Claims
	// Inventories holds one for each deployer. It is nil until they have been asked for.
	Inventories Inventories
}

// Claims are what the deployers that have touched an object say of it.
type Claims struct {
	Holds dead.Holds
	Ties  []Tie
}

// Tie is what an object is to the deployer that has those managers.
type Tie struct {
	source.Tie
	Managers object.Managers
}

// Equal reports whether two ties say the same.
func (t Tie) Equal(other Tie) bool {
	return t.Tie == other.Tie && slices.Equal(t.Managers, other.Managers)
}

// Needs are what a judgement lacked.
type Needs struct {
	Reads evidence.Needs
	// Claims are wanted for these objects.
	Claims      []*object.Meta
	Inventories bool
	// Revisions are names from the target's history.
	Revisions []string
}

// None reports whether nothing was lacking, so that the result stands.
func (n Needs) None() bool {
	return len(n.Reads)+len(n.Claims)+len(n.Revisions) == 0 && !n.Inventories
}

// Inventories are those of all deployers.
type Inventories []source.Inventory

// Listing gives the targets whose inventory holds an object, in order of their identity.
func (all Inventories) Listing(ref object.Ref) []*source.Deliverer {
	var found []*source.Deliverer
	for _, inventory := range all {
		found = append(found, inventory.Listing.Of(ref)...)
	}

	slices.SortFunc(found, func(a, b *source.Deliverer) int { return object.CompareRefs(a.Ref, b.Ref) })

	return found
}

// Find gives the target with that identity, or nil.
func (all Inventories) Find(ref object.Ref) *source.Deliverer {
	for _, inventory := range all {
		if d := inventory.Deliverers[ref]; d != nil {
			return d
		}
	}

	return nil
}

// inquiry is one pass over the evidence. It notes what it looks for and does not find.
type inquiry struct {
	*evidence.Inquiry
	gathered Evidence
	rules    *rules.Set
	lacking  Needs
}

func newInquiry(gathered Evidence, r *rules.Set) *inquiry {
	return &inquiry{Inquiry: &evidence.Inquiry{Facts: gathered.Facts}, gathered: gathered, rules: r}
}

func (q *inquiry) needs() Needs {
	needs := q.lacking
	needs.Reads = q.Needs

	return needs
}

// optional looks up objects that only add evidence. Evidence that cannot be seen excuses nothing, so the finding stands.
func (q *inquiry) optional(which object.Ref) []*object.Object {
	objects, err := q.Optional(which)
	q.DoWithout(err)

	return objects
}

// Pending gives evidence.ErrPending if this pass lacks anything so far.
func (q *inquiry) Pending() error {
	if q.needs().None() {
		return nil
	}

	return evidence.ErrPending
}

// claims looks up what the deployers say of an object. Its only error is evidence.ErrPending.
func (q *inquiry) claims(m *object.Meta) (Claims, error) {
	claims, asked := q.gathered.Claims[m.Ref]
	if !asked && slices.ContainsFunc(q.rules.Profiles, func(p source.Profile) bool { return p.Touches(m) }) {
		q.lacking.Claims = append(q.lacking.Claims, m)
		return Claims{}, evidence.ErrPending
	}

	return claims, nil
}

// inventories looks up the deployers' inventories. Its only error is evidence.ErrPending.
func (q *inquiry) inventories() (Inventories, error) {
	if q.gathered.Inventories == nil {
		q.lacking.Inventories = true
		return nil, evidence.ErrPending
	}

	return q.gathered.Inventories, nil
}

// Coverage is what a judgement looked at, and what it could not.
type Coverage struct {
	evidence.Gaps
	// Kinds are those of which it looked an object up.
	Kinds []object.Kind
	// Compared holds each live object that it read, and whether that had managedFields.
	Compared map[object.Ref]bool
}

func (c *Coverage) add(live *object.Object) {
	if c.Compared == nil {
		c.Compared = map[object.Ref]bool{}
	}

	c.Compared[live.Ref] = len(live.Entries) > 0
	c.Kinds = append(c.Kinds, live.GroupKind())
}
