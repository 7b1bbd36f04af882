// Package dead works out which field managers are gone, and which fields only they hold.
package dead

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// Hints holds what the deployers say about their own entries in one object, by manager name.
type Hints map[string]source.LivenessHint

// LivenessByManager holds the judgement on each manager of one object. A living manager is not in the map.
type LivenessByManager map[report.Manager]source.Liveness

// IsDead reports whether an entry's manager is gone.
func (all LivenessByManager) IsDead(e object.Entry) bool { return all[e.Manager].Status == source.Dead }

// IsLiving reports whether an entry's manager is, or may be, still there.
func (all LivenessByManager) IsLiving(e object.Entry) bool { return !all.IsDead(e) }

// Together is the liveness of a field's owners as a group. It is the liveness of the owner that is most alive.
func (all LivenessByManager) Together(owners []object.Entry) source.Liveness {
	var least source.Liveness

	for i, e := range owners {
		if s := all[e.Manager]; i == 0 || s.Status < least.Status {
			least = s
		}
	}

	return least
}

// Advice says what a manager's liveness means for a field that only this manager owns.
func Advice(s source.Liveness) string {
	if s.Status == source.Suspected {
		return "The only manager of this field may be gone (" + s.Reason + "). If you know that it is gone, name it with --dead."
	}

	return "Only a dead manager owns this field (" + s.Reason + "), so no deploy will remove it. Declare the field, or remove it."
}

// Case is one object, and what is known of its managers.
type Case struct {
	*object.Meta
	Hints Hints
	// Deployer names the managers that are known to deliver the object, if any are.
	Deployer object.Managers
	Rules    *rules.Set
}

// Liveness judges each entry.
func (c Case) Liveness() LivenessByManager {
	var all LivenessByManager

	for _, e := range c.Entries {
		liveness := c.livenessOf(e)
		if liveness.Status == source.Living {
			continue
		}

		if all == nil {
			all = LivenessByManager{}
		}

		all[e.Manager] = liveness
	}

	return all
}

func (c Case) livenessOf(e object.Entry) source.Liveness {
	switch hint := c.Hints[e.Name]; {
	case c.Rules.Dead.Has(e):
		return source.Liveness{Status: source.Dead, Reason: "named as dead", Named: true}
	case e.Subresource != "":
		return source.Liveness{}
	case e.Name == object.BeforeFirstApply:
		return source.Liveness{Status: source.Dead, Reason: "the server's placeholder for an unknown author"}
	case !hint.InUse && c.isClientSideApply(e) && c.replacedByApplier(e):
		return source.Liveness{Status: source.Dead, Reason: "client-side apply, since replaced by an applier"}
	case c.Deployer.Has(e):
		return source.Liveness{}
	case hint.Replaced != hint.Alone && c.takenOver(e):
		return hint.Replaced
	default:
		return hint.Alone
	}
}

func (c Case) isClientSideApply(e object.Entry) bool {
	return !e.IsApply() && (e.Name == object.ClientSideApply || c.Rules.ProfileOf(e).AppliesClientSide)
}

// takenOver reports whether another deployer is known to deliver the object, or has written to it since.
func (c Case) takenOver(e object.Entry) bool {
	own := c.Rules.ProfileOf(e)

	return slices.ContainsFunc(c.Entries, func(other object.Entry) bool {
		if own.Managers.Has(other) || other.Subresource != "" || c.Rules.Dead.Has(other) {
			return false
		}

		delivers := c.Deployer.Has(other) || c.Hints[other.Name].InInventory
		later := !adopted(e) && (adopted(other) || other.Time.After(e.Time))

		// The times have only whole seconds, so two writes can have the same time.
		losesTie := other.Time.Equal(e.Time) && !own.OftenRemote

		return delivers || c.Rules.Deployers.Has(other) && (later || losesTie)
	})
}

// adopted reports whether a manager applied only values that were there already. The server gives such an entry no
// time. So the entry shows that its manager came after another manager.
func adopted(e object.Entry) bool { return e.IsApply() && e.Time.IsZero() }

// replacedByApplier reports whether a server-side apply came after a client-side apply, and took over its job.
func (c Case) replacedByApplier(e object.Entry) bool {
	if !slices.ContainsFunc(c.Entries, object.Entry.IsApply) {
		return false
	}

	own, err := c.Ownership()

	i := slices.IndexFunc(own, func(h object.OwnedSet) bool { return h.Manager == e.Manager })
	if err != nil || i < 0 {
		return false
	}

	return slices.ContainsFunc(own, func(applier object.OwnedSet) bool { return c.replaced(own[i], applier) })
}

func (c Case) replaced(old, applier object.OwnedSet) bool {
	cameEarlier := applier.Time.Before(old.Time) && !adopted(applier.Entry)
	if !applier.IsApply() || applier.Subresource != "" || cameEarlier {
		return false
	}

	if !c.Rules.Deployers.Has(applier.Entry) && !ownsMost(applier, old) {
		return false
	}

	// An update takes the fields that it changes, so sharing one proves that the apply was later.
	sharesAField := !applier.Set.Intersection(old.Set).Empty()
	onlyCreatedIt := old.Time.Equal(c.Created) && applier.Time.After(old.Time)

	return sharesAField || onlyCreatedIt
}

// ownsMost tells an applier of the whole manifest from a controller that applies one field of its own.
func ownsMost(applier, old object.OwnedSet) bool {
	leaves := applier.Set.Leaves()
	return !leaves.Empty() && 2*leaves.Intersection(old.Set).Size() >= leaves.Size()
}
