package run

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/driftaudit/driftaudit/internal/audit/delivery"
	"github.com/driftaudit/driftaudit/internal/audit/prune"
	"github.com/driftaudit/driftaudit/internal/audit/release"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// delivered is a GitOps target and its audit.
type delivered struct {
	*gitops.Target
	*audited
	// history is a HelmRelease's records as they were at the start, and stored says where.
	history release.History
	stored  source.ReleaseID
	// uncertain are the kinds of which the manifests hold an object whose name is not known.
	uncertain []object.Kind
	// alsoStamped are its objects that Helm has written too.
	alsoStamped []stampedObject
}

// GitOps audits Flux and Argo CD targets: all in scope, or those called NAME or KIND/NAME.
func GitOps(ctx context.Context, o Options, name string, local Local) *result.Result {
	return start(ctx, o, "gitops", nil, func(s *session) error {
		targets, err := s.findTargets(name)
		if name != "" {
			s.result.Framed, s.result.Coverage.Scope = len(targets) > 1, ""
		}
		if err != nil {
			return err
		}
		var manifests []source.Object
		if local.Given() {
			if len(targets) > 1 || targets[0].GroupKind() == gitops.HelmRelease {
				return refusal.New(report.ReasonNoTarget, "Manifests describe one Kustomization or Application; name it as KIND/NAME.")
			} else if manifests, err = local.objects(); err != nil {
				return err
			} else if len(manifests) == 0 {
				return errNoManifests()
			}
		}
		all := make([]*delivered, len(targets))
		for i, t := range targets {
			all[i] = &delivered{Target: t, audited: &audited{target: gitops.TargetOf(t.Ref)}}
		}
		forEach(s, all, (*delivered).ID, func(d *delivered) error { return s.auditTarget(d, manifests) })
		s.findAround(all)
		forEach(s, all, (*delivered).ID, s.confirmUnchanged)
		for _, d := range all {
			s.commit(d.audited)
		}
		return nil
	})
}

// findTargets lists the targets in this cluster, and records those in others as skipped.
func (s *session) findTargets(name string) ([]*gitops.Target, error) {
	kindName, name, byKind := strings.Cut(name, "/")
	if !byKind {
		kindName, name = "*", kindName
	}
	var targets []*gitops.Target
	remote, failed := 0, false
	for _, kind := range gitops.Kinds {
		r, served := s.catalog.Find(kind)
		switch {
		case s.excluded(kind):
			s.skip(kind.String(), report.SkipExcluded, "")
			continue
		case slices.Contains(s.catalog.Broken, kind.Group):
			failed = s.refuse("", brokenGroup(kind.Group))
		case s.catalog.KnownAbsent(kind):
			s.skip(kind.String(), report.SkipNotServed, "")
		}
		if !served || !r.Is(kindName) {
			continue
		}
		objects, err := s.listAfresh(kind, s.Namespace)
		failed = s.refuse("", err) || failed
		for _, o := range objects {
			if t := gitops.NewTarget(o); name != "" && o.Name != name {
				continue
			} else if t.Remote() {
				s.skip(kind.String(), report.SkipRemoteCluster, t.ID())
				remote++
			} else {
				targets = append(targets, t)
			}
		}
	}
	switch where := "namespace " + s.Namespace; {
	case len(targets) > 0:
		return targets, nil
	case failed:
		return nil, errFiled
	case remote > 0:
		return nil, refusal.New(report.ReasonNoTarget, "Every target that was found delivers to another cluster, so nothing could be audited.")
	default:
		if s.Namespace == "" {
			where = "the cluster"
		}
		return nil, refusal.New(report.ReasonNoTarget, "No Kustomization, HelmRelease or Application%s was found in %s.", strings.TrimRight(" "+name, " "), where)
	}
}

// A revision is a name such as main@sha1:…, and never a URL.
var revisionName = regexp.MustCompile(`^[\w.+-]+(?:[/@:][\w.+-]+)*$`)

func revisionOf(t *gitops.Target) string {
	return strings.Join(slices.DeleteFunc(t.Revisions(), func(r string) bool { return !revisionName.MatchString(r) }), ",")
}

func (s *session) auditTarget(d *delivered, manifests []source.Object) error {
	var j *job
	var err error
	if d.GroupKind() == gitops.HelmRelease {
		j, err = s.helmReleaseJob(d)
	} else {
		j, err = s.inventoryJob(d, manifests)
	}
	if j != nil {
		j.ignored = s.ignoredBy(d.Target, j)
		s.compare(j, d.audited)
		claimedByAnother(d.audited)
	}

	var objects []object.Ref
	for _, o := range d.target.Objects {
		objects = append(objects, object.RefOf(o))
	}
	in := delivery.Input{World: world{s, d.ID()}, Now: cmp.Or(s.catalog.Taken, s.Now), ExpectRevision: s.ExpectRevision}
	state := delivery.Diagnose(in, d.Target, objects)
	d.sheet.Join(state)
	d.sheet.Join(prune.Undeclared(d.Target, s.engines().Index, func(kind object.Kind) string {
		r, _ := s.catalog.Find(kind)
		return r.Plural + "." + kind.Group
	}))
	// A target that is blocked, or only starting, has good reason to have delivered nothing.
	if explained := len(state.Findings)+len(state.Notes) > 0; explained && (refusal.Is(err, report.ReasonNoRelease) || refusal.Is(err, report.ReasonEmptyManifest)) ||
		len(state.Findings) > 0 && refusal.Is(err, report.ReasonInProgress) {
		d.sheet.Note(report.Finding{Type: report.NotCompared, Object: d.Report(), Name: d.Name, Advice: "It has no finished deploy to compare with."})
		return nil
	}
	return err
}

func (s *session) helmReleaseJob(d *delivered) (*job, error) {
	id, storage := d.Release()
	d.release, d.stored = id, source.ReleaseID{Namespace: storage, Name: id.Name}
	if !validRelease(d.stored) {
		return nil, refusal.New(report.ReasonInvalidName, "Helm would not accept release %q in namespace %q.", id.Name, storage)
	}
	records, err := s.records(storage, id.Name)
	if err != nil {
		return nil, err
	}
	if d.history = records[d.stored]; !d.history.Installed() {
		return nil, refusal.New(report.ReasonNoRelease, "Its Helm release %s is not recorded in the %ss of namespace %s.", id.Name, s.Storage, storage)
	}
	j, err := s.helmJob(d.history, d.audited)
	if expected, notNumber := strconv.Atoi(s.ExpectRevision); err == nil && notNumber == nil && len(s.ExpectRevision) < 7 {
		err = checkRevision(d.history, expected)
	}
	if err != nil {
		return nil, err
	}
	return j, nil
}

// confirmUnchanged refuses a target that a deploy overtook while it was being read.
func (s *session) confirmUnchanged(d *delivered) error {
	if !d.measured || s.catalog.Dump {
		return nil
	}
	if d.history != nil {
		after, err := s.records(d.stored.Namespace, d.stored.Name)
		if err == nil && !d.history.Same(after[d.stored]) {
			s.changedMeanwhile(d.audited)
		}
		return err
	}
	now, err := s.get(d.Ref)
	if err == nil && (now == nil || !slices.Equal(gitops.NewTarget(now).Revisions(), d.Revisions())) {
		s.changedMeanwhile(d.audited)
	}
	return err
}

// world is the cluster as the diagnosis of one target reads it.
type world struct {
	*session
	target string
}

func (w world) Get(ref object.Ref) (*object.Object, bool) {
	r, served := w.catalog.Find(ref.GroupKind())
	if !served || w.excluded(ref.GroupKind()) || r.Namespaced && !w.catalog.Covers(ref.Namespace) {
		return nil, false
	}
	type key object.Ref
	o, err := once(w.session, key(ref), func() (*object.Object, error) { return w.get(ref) })
	return o, !w.refuse(w.target, err)
}

func (w world) List(kind object.Kind, namespace string) []*object.Object {
	objects, err := w.list(kind, namespace)
	w.refuse(w.target, err)
	return objects
}
