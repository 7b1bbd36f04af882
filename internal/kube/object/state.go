package object

import "time"

// State lets a script tell whether an object has changed since it was read. Nothing in it depends on the object's
// values. The script gets it as JSON.
type State struct {
	UID             string `json:"uid"`
	ResourceVersion string `json:"resourceVersion"`
	// Generation and Writes stay the same when only the status changes.
	Generation int64   `json:"generation"`
	Writes     []Write `json:"writes"`
}

// Write is a manager's last write, and the size of what it owns.
type Write struct {
	Manager string    `json:"manager"`
	Time    time.Time `json:"time,omitzero"`
	Size    int       `json:"size"`
}

// State describes the object as it was read.
func (m *Meta) State() *State {
	state := &State{UID: m.UID, ResourceVersion: m.ResourceVersion, Generation: m.Generation, Writes: []Write{}}
	for _, e := range m.Writers() {
		state.Writes = append(state.Writes, Write{Manager: e.Name, Time: e.Time, Size: e.Size})
	}

	return state
}
