// Package release judges the state of a Helm release from its records.
package release

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Record is the metadata of the object in which Helm keeps one revision.
type Record struct {
	*object.Meta
	Release  string
	Revision int
	Status   string
}

// RecordOf recognises a release record.
func RecordOf(m *object.Meta) (Record, bool) {
	revision, err := strconv.Atoi(m.Labels["version"])
	kind := m.GroupKind()
	ok := err == nil && m.Labels["owner"] == "helm" && m.Labels["name"] != "" && (kind == object.Secret || kind == object.ConfigMap)
	return Record{m, m.Labels["name"], revision, m.Labels["status"]}, ok
}

// Pending reports whether Helm is, or was last seen, at work on the revision.
func (r Record) Pending() bool {
	return strings.HasPrefix(r.Status, "pending-") || r.Status == "uninstalling"
}

// Unfinished reports whether the revision may have been applied only in part.
func (r Record) Unfinished() bool {
	return !slices.Contains([]string{"deployed", "superseded", "uninstalled"}, r.Status)
}

// History is the records of one release, newest first.
type History []Record

// Sort puts the newest first.
func (h History) Sort() { slices.SortFunc(h, func(a, b Record) int { return b.Revision - a.Revision }) }

// Installed reports whether there is a release, and not only the history of a removed one.
func (h History) Installed() bool { return len(h) > 0 && h[0].Status != "uninstalled" }

// Baseline is the revision that Helm's next upgrade starts from.
func (h History) Baseline() Record {
	i := slices.IndexFunc(h, func(r Record) bool { return r.Status == "deployed" })
	return h[max(i, 0)]
}

// Same reports whether no deploy lies between two readings of the history.
func (h History) Same(later History) bool {
	return len(h) > 0 && len(later) > 0 && h[0].UID == later[0].UID && h[0].Status == later[0].Status
}

// Patience is how long a revision may be pending before it counts as stuck.
const Patience = 15 * time.Minute

// InProgress is the refusal for a release that is being deployed.
func InProgress(name string) error {
	return refusal.New(report.ReasonInProgress, "%s is being deployed; audit it again when that has finished.", name)
}
