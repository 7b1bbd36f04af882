// Package dead works out which field managers are gone, and which fields only they hold.
package dead

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

// Status is how sure it is that a manager is gone.
type Status int

// The statuses.
const (
	Living Status = iota
	Suspected
	Dead
)

func (s Status) String() string { return [...]string{"living", "suspected", "dead"}[s] }

// Standing is the judgement on one manager of one object.
type Standing struct {
	Status Status
	// Evidence completes the sentence "The manager is gone: …".
	Evidence string
	// Named means that the user said so.
	Named bool
	// FromMarks means that the object's tracking marks are what shows it.
	FromMarks bool
}

// Advice says what the standing means for a field that only that manager owns.
func (s Standing) Advice() string {
	if s.Status == Suspected {
		return "Its only manager may be gone (" + s.Evidence + "); if so, name it with --dead."
	}
	return "Only a dead manager owns it (" + s.Evidence + "), so no deploy will remove it; declare it or remove it."
}

// Together is the standing of a field's owners: that of the most alive.
func Together(owners []object.Entry, standing func(object.Entry) Standing) Standing {
	var least Standing
	for i, e := range owners {
		if s := standing(e); i == 0 || s.Status < least.Status {
			least = s
		}
	}
	return least
}

// Engine is what is known about Flux or Argo CD on this cluster.
type Engine struct {
	// Known means that it could be told whether the API is served, and its objects could be read.
	Known, Served bool
	// ControllerGone means that every workload was seen, and none is the controller.
	ControllerGone bool
	// Claims reports whether the object is in an inventory, or may be in one that is not written yet.
	Claims func(*object.Meta) bool
	// Disowned reports whether the target that the object's marks name is here and no longer lists it.
	Disowned func(*object.Meta) bool
}

// Judge holds the evidence about managers.
type Judge struct {
	// Named are the managers that the user knows to be gone.
	Named      []string
	Flux, Argo Engine
	// Recorded reports whether Helm has a record of the release, if that could be seen.
	// With anywhere, a record of that name counts in whichever namespace it is.
	Recorded func(id source.ReleaseID, anywhere bool) (exists, known bool)
}

// Of judges one entry of an object. deployer is the deployer known to deliver it, if any.
func (j *Judge) Of(m *object.Meta, e object.Entry, deployer actor.Group) Standing {
	switch {
	case wildcard.Any(j.Named, e.Name):
		return Standing{Status: Dead, Evidence: "named as dead", Named: true}
	case e.Subresource != "":
	case e.Name == actor.BeforeFirstApply:
		return Standing{Status: Dead, Evidence: "the server's placeholder for an unknown author"}
	case !e.IsApply() && (e.Name == actor.ClientSideApply || actor.Argo.Has(e)) && replacedByApplier(m, e):
		return Standing{Status: Dead, Evidence: "client-side apply, since replaced by an applier"}
	case deployer.Has(e):
	case actor.Helm.Has(e):
		return j.helm(m, e)
	case actor.Flux.Has(e):
		return j.engine(j.Flux, actor.Flux, m, e, deployer)
	case actor.Argo.Has(e):
		return j.engine(j.Argo, actor.Argo, m, e, deployer)
	}
	return Standing{}
}

func (j *Judge) helm(m *object.Meta, e object.Entry) Standing {
	release, stamped := source.StampedRelease(m)
	if !stamped || j.Recorded == nil {
		return Standing{}
	}
	switch exists, known := j.Recorded(release, e.Name == "helm-controller"); {
	case exists, !known:
		return Standing{}
	case e.Name == "helm-controller" && !j.succeeded(actor.Helm, m, e, nil):
		return Standing{Status: Suspected, Evidence: "no Helm release record was found, but helm-controller may keep it elsewhere"}
	}
	return Standing{Status: Dead, Evidence: "Helm has no record of the release", FromMarks: true}
}

func (j *Judge) engine(engine Engine, self actor.Group, m *object.Meta, e object.Entry, deployer actor.Group) Standing {
	var evidence string
	switch {
	case !engine.Known && j.succeeded(self, m, e, deployer):
		return Standing{Status: Suspected, Evidence: "another deployer writes the object, and this one's inventories could not be read"}
	case !engine.Known:
		return Standing{}
	case !engine.Served:
		evidence = "its API is not served"
	case engine.Claims(m):
		if engine.ControllerGone {
			return Standing{Status: Suspected, Evidence: "its inventory lists the object, but no controller was found"}
		}
		return Standing{}
	case engine.Disowned(m):
		return Standing{Status: Dead, Evidence: "the object has left its inventory", FromMarks: !j.succeeded(self, m, e, deployer)}
	case engine.ControllerGone:
		evidence = "its controller is gone and no inventory lists the object"
	default:
		evidence = "no inventory lists the object"
	}
	if j.succeeded(self, m, e, deployer) {
		return Standing{Status: Dead, Evidence: evidence + ", and another deployer has taken over"}
	}
	return Standing{Status: Suspected, Evidence: evidence + ", but it may run in another cluster"}
}

// succeeded reports whether another deployer is known to deliver the object, or has written to it since.
func (j *Judge) succeeded(self actor.Group, m *object.Meta, e object.Entry, deployer actor.Group) bool {
	return slices.ContainsFunc(m.Entries, func(other object.Entry) bool {
		if self.Has(other) || other.Subresource != "" || wildcard.Any(j.Named, other.Name) {
			return false
		}
		claims := deployer.Has(other) ||
			actor.Flux.Has(other) && j.Flux.Served && j.Flux.Claims(m) || actor.Argo.Has(other) && j.Argo.Served && j.Argo.Claims(m)
		// Times have whole seconds. In a tie Argo CD lives, since it so often runs in another cluster.
		later := !adopted(e) && (adopted(other) || other.Time.After(e.Time)) || other.Time.Equal(e.Time) && !actor.Argo.Has(e)
		return claims || actor.Deployers.Has(other) && later
	})
}

// adopted reports whether a manager applied only values that were there already. The server gives
// such an entry no time, and it shows that the manager came after another.
func adopted(e object.Entry) bool { return e.IsApply() && e.Time.IsZero() }

// replacedByApplier reports whether a server-side apply came after a client-side one and took on
// its job. An update takes the fields that it changes, so sharing one proves that the apply was later.
func replacedByApplier(m *object.Meta, e object.Entry) bool {
	if !slices.ContainsFunc(m.Entries, object.Entry.IsApply) {
		return false
	}
	own, err := m.Ownership()
	i := slices.IndexFunc(own, func(h object.Holding) bool { return h.Manager == e.Manager })
	if err != nil || i < 0 {
		return false
	}
	return slices.ContainsFunc(own, func(h object.Holding) bool {
		if !h.IsApply() || h.Subresource != "" || h.Time.Before(e.Time) && !adopted(h.Entry) || !actor.Deployers.Has(h.Entry) && !ownsMost(h, own[i]) {
			return false
		}
		return !h.Set.Intersection(own[i].Set).Empty() || h.Time.After(e.Time) && e.Time.Equal(m.Created)
	})
}

// ownsMost tells an applier of the whole manifest from a controller that applies one field of its own.
func ownsMost(applier, old object.Holding) bool {
	leaves := applier.Set.Leaves()
	return 2*leaves.Intersection(old.Set).Size() >= leaves.Size() && !leaves.Empty()
}
