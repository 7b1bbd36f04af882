package run

import (
	"errors"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/driftaudit/driftaudit/internal/audit/release"
	"github.com/driftaudit/driftaudit/internal/audit/unmanaged"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/render"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// histories holds release records by the namespace that stores them and the release's name.
type histories map[source.ReleaseID]release.History

func (h histories) add(m *object.Meta) {
	if r, ok := release.RecordOf(m); ok {
		id := source.ReleaseID{Namespace: m.Namespace, Name: r.Release}
		r.Meta = unmanaged.Slim(m)
		h[id] = append(h[id], r)
	}
}

func (h histories) sorted() histories {
	for _, history := range h {
		history.Sort()
	}
	return h
}

// validRelease keeps a name that came from the cluster out of a label selector.
func validRelease(id source.ReleaseID) bool {
	return len(validation.IsDNS1123Label(id.Namespace)) == 0 && chartutil.ValidateReleaseName(id.Name) == nil
}

func checkRevision(history release.History, expected int) error {
	if deployed := history.Baseline().Revision; deployed != expected {
		return refusal.New(report.ReasonWrongRevision, "Revision %d is deployed, and --expect-revision asks for %d.", deployed, expected)
	}
	return nil
}

// records lists the metadata of Helm's records, of one release or of all.
func (s *session) records(namespace, name string) (histories, error) {
	r, served := s.catalog.Find(s.Storage)
	if !served {
		return nil, refusal.New(report.ReasonUnreadable, "The dump holds no %s, which is where Helm keeps its releases; dump that kind too.", s.Storage).For(s.Storage.String())
	}
	q := cluster.Query{Resource: r, Namespace: namespace, Labels: "owner=helm"}
	if name != "" {
		q.Labels += ",name=" + name
	}
	found := histories{}
	err := s.Reader.Metadata(s.ctx, []cluster.Query{q}, func(_ int, m *object.Meta) { found.add(m) })[0]
	if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Rule != nil {
		refused.Advice = "Helm keeps its releases in " + r.Plural + ". " + refused.Advice
	}
	return found.sorted(), err
}

// revisions fetches the revisions of one release as they are needed.
type revisions struct {
	*session
	history release.History
	loaded  map[int]*source.Release
}

func (s *session) revisionsOf(history release.History) *revisions {
	return &revisions{s, history, map[int]*source.Release{}}
}

func (r *revisions) load(record release.Record) (*source.Release, error) {
	if known := r.loaded[record.Revision]; known != nil {
		return known, nil
	}
	o, err := r.get(record.Ref)
	if err != nil {
		return nil, err
	} else if o == nil {
		return nil, release.InProgress(record.Release)
	}
	revision, err := render.Record(o)
	if err != nil {
		return nil, err
	}
	for i := range revision.Objects {
		revision.Objects[i].Ref = r.catalog.Place(revision.Objects[i].Ref, revision.Namespace)
	}
	for i := range revision.Hooks {
		revision.Hooks[i].Ref = r.catalog.Place(revision.Hooks[i].Ref, revision.Namespace)
	}
	r.loaded[record.Revision] = revision
	return revision, nil
}

// lookBack bounds how many revisions are searched for the origin of something. It is Helm's default history.
const lookBack = 10

// failedWith finds the newest unfinished revision that fits, and gives its number or "".
func (r *revisions) failedWith(fits func(*source.Release) bool) (string, error) {
	failed := slices.DeleteFunc(slices.Clone(r.history), func(record release.Record) bool {
		return !record.Unfinished() || record.Revision == r.history.Baseline().Revision
	})
	for _, record := range failed[:min(len(failed), lookBack)] {
		if revision, err := r.load(record); err != nil {
			return "", err
		} else if fits(revision) {
			return strconv.Itoa(record.Revision), nil
		}
	}
	return "", nil
}

func declaredIn(r *source.Release, ref object.Ref) (source.Object, bool) {
	for _, o := range slices.Backward(r.Objects) {
		if o.Ref == ref {
			return o, true
		}
	}
	return source.Object{}, false
}
