package helm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// recordLabel marks the objects in which Helm keeps its revisions.
const (
	recordLabel    = "owner"
	recordOwner    = "helm"
	recordSelector = recordLabel + "=" + recordOwner
)

// record is the metadata of the object in which Helm keeps one revision.
type record struct {
	*object.Meta
	release string
	number  int
	status  string
}

func recordOf(m *object.Meta) (record, bool) {
	kind := m.GroupKind()
	if kind != object.Secret && kind != object.ConfigMap || m.Labels["owner"] != "helm" {
		return record{}, false
	}

	number, err := strconv.Atoi(m.Labels["version"])
	r := record{Meta: m, release: m.Labels["name"], number: number, status: m.Labels["status"]}

	return r, err == nil && r.release != ""
}

// inProgress reports whether Helm is, or was last seen, at work on the revision.
func (r record) inProgress() bool {
	return strings.HasPrefix(r.status, "pending-") || r.status == "uninstalling"
}

// unfinished reports whether the revision may have been applied only in part.
func (r record) unfinished() bool {
	return !slices.Contains([]string{"deployed", "superseded", "uninstalled"}, r.status)
}

// history is the records of one release, newest first.
type history []record

// installed reports whether there is a release, and not only the history of a removed one.
func (h history) installed() bool { return len(h) > 0 && h[0].status != "uninstalled" }

// stored identifies the release by the namespace of its records.
func (h history) stored() source.ReleaseID {
	return source.ReleaseID{Namespace: h[0].Namespace, Name: h[0].release}
}

// baseline is the revision that Helm's next upgrade starts from.
func (h history) baseline() record {
	i := slices.IndexFunc(h, func(r record) bool { return r.status == "deployed" })
	return h[max(i, 0)]
}

// revisions describes the history in neutral terms.
func (h history) revisions() []source.Revision {
	baseline := h.baseline().number
	revisions := make([]source.Revision, len(h))

	for i, r := range h {
		revisions[i] = source.Revision{
			Name:    strconv.Itoa(r.number),
			UID:     r.UID,
			Created: r.Created,
			Failed:  r.unfinished() && r.number != baseline,
			Older:   r.number < baseline,
		}
	}

	return revisions
}

// byRelease groups records by their namespace and the release's name.
func byRelease(metadata []*object.Meta) map[source.ReleaseID]history {
	all := map[source.ReleaseID]history{}

	for _, m := range metadata {
		if r, ok := recordOf(m); ok {
			id := source.ReleaseID{Namespace: m.Namespace, Name: r.release}
			all[id] = append(all[id], r)
		}
	}

	for _, h := range all {
		slices.SortFunc(h, func(a, b record) int { return b.number - a.number })
	}

	return all
}

// histories looks up the records of one release or, with no name, of all.
func (d Deployer) histories(look *lookup.Lookup, namespace, name string) (map[source.ReleaseID]history, error) {
	storage, served := look.Catalog.Find(d.ReleaseStorage)
	if !served {
		const advice = "The dump holds no %s, which is where Helm keeps its releases. Dump that kind too."
		return nil, refusal.New(report.ReasonUnreadable, advice, d.ReleaseStorage).For(d.ReleaseStorage.String())
	}

	selector := recordSelector
	if name != "" {
		selector += ",name=" + name
	}

	metadata, err := look.Metadata(d.ReleaseStorage, namespace, selector)

	if denied := refusal.Denied(err); denied != nil {
		explained := *denied
		explained.Advice = "Helm keeps its releases in " + storage.Plural + ". " + denied.Advice

		return nil, &explained
	}

	return byRelease(metadata), err
}

func compareIDs(a, b source.ReleaseID) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
