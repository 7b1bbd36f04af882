package run

import (
	"context"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/audit/dead"
	"github.com/driftaudit/driftaudit/internal/cluster"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// Managers sweeps for the fields that only dead managers own. It also gives the objects that have
// them, for a plan.
func Managers(ctx context.Context, o Options) (*result.Result, []dead.Object) {
	var stuck []dead.Object
	target := scopeTarget(o.Namespace)
	r := start(ctx, o, "managers", &target, func(s *session) error {
		// The evidence comes first, so that the sweep can let go of each object as it passes.
		judge := s.sweepJudge()
		standing := func(m *object.Meta) func(object.Entry) dead.Standing {
			return func(e object.Entry) dead.Standing { return judge.Of(m, e, nil) }
		}
		tally, groups := dead.Tally{}, candidates{}
		s.refuse("", s.sweep(s.queries(scope{namespace: s.Namespace, leaveOut: views}), func(m *object.Meta) {
			tally.Count(m, standing(m))
			is, err := dead.Candidate(m, standing(m))
			s.refuse("", err)
			groups.add(m.Ref, is)
		})...)
		if c := s.result.Coverage; c.ObjectsWithManagedFields == 0 && len(s.result.Refusals) == 0 {
			return refusal.New(report.ReasonNoManagedFields, "None of the %d objects in scope has managedFields, so ownership cannot be judged; check the namespace, and dump with --show-managed-fields.", c.Objects)
		}

		var sheet audit.Sheet
		queries := s.candidateQueries(groups)
		s.refuse("", s.Reader.Objects(s.ctx, queries, func(_ int, live *object.Object) {
			if !groups.has(live.Ref) {
				return
			}
			node, err := s.shapeOf(live.GVK())
			if s.refuse("", err) {
				return
			}
			examined, err := dead.Examine(live, node, standing(live.Meta))
			if !s.refuse("", err) && len(examined.Fields) > 0 {
				stuck = append(stuck, examined)
			}
		})...)
		slices.SortFunc(stuck, func(a, b dead.Object) int { return object.CompareRefs(a.Ref, b.Ref) })
		for _, examined := range stuck {
			tally.CountFields(examined)
			for _, f := range examined.Fields {
				if f.Class == dead.Phantom {
					sheet.Note(f.Finding)
				} else {
					sheet.Add(f.Finding)
				}
			}
		}
		sheet.Join(tally.Notes(s.Dead))
		s.result.Managers = tally.Table()
		s.file(target, sheet)
		return nil
	})
	return r, stuck
}

// candidates holds, for each kind and namespace, the objects to fetch whole.
type candidates map[object.Ref]*candidateGroup

type candidateGroup struct {
	objects int
	names   map[string]bool
}

func groupOf(ref object.Ref) object.Ref { return object.NewRef(ref.GroupKind(), ref.Namespace, "") }

func (c candidates) add(ref object.Ref, isCandidate bool) {
	g := c[groupOf(ref)]
	if g == nil {
		g = &candidateGroup{}
		c[groupOf(ref)] = g
	}
	if g.objects++; isCandidate && g.names == nil {
		g.names = map[string]bool{ref.Name: true}
	} else if isCandidate {
		g.names[ref.Name] = true
	}
}

func (c candidates) has(ref object.Ref) bool {
	return c[groupOf(ref)] != nil && c[groupOf(ref)].names[ref.Name]
}

// candidateQueries asks for each candidate by name, or for a whole kind or namespace in which every object is one.
func (s *session) candidateQueries(groups candidates) []cluster.Query {
	others := map[object.Kind]int{}
	for key, g := range groups {
		others[key.GroupKind()] += g.objects - len(g.names)
	}
	var queries []cluster.Query
	asked := map[object.Kind]bool{}
	for key, g := range groups {
		kind := key.GroupKind()
		r, _ := s.catalog.Find(kind)
		if len(g.names) == 0 {
			continue
		}
		switch {
		case others[kind] == 0 && !asked[kind]:
			queries = append(queries, cluster.Query{Resource: r, Namespace: s.Namespace})
		case others[kind] == 0:
		case len(g.names) == g.objects:
			queries = append(queries, cluster.Query{Resource: r, Namespace: key.Namespace})
		default:
			for name := range g.names {
				queries = append(queries, cluster.Query{Resource: r, Namespace: key.Namespace, Name: name})
			}
		}
		asked[kind] = true
	}
	return queries
}

// sweepJudge gathers what a sweep may know about who is alive: inventories, Helm's records, and
// whether the controllers run here.
func (s *session) sweepJudge() *dead.Judge {
	judge := *s.engines().judge
	var queries []cluster.Query
	ask := func(kind object.Kind, labels string) bool {
		r, served := s.catalog.Find(kind)
		if served && !s.excluded(kind) {
			queries = append(queries, cluster.Query{Resource: r, Namespace: s.Namespace, Labels: labels})
		}
		return served && !s.excluded(kind)
	}
	recordsSeen := ask(s.Storage, "owner=helm")
	ask(map[object.Kind]object.Kind{object.Secret: object.ConfigMap, object.ConfigMap: object.Secret}[s.Storage], "owner=helm")
	workloadsSeen := s.Namespace == "" && (judge.Flux.Served || judge.Argo.Served) && ask(object.Deployment, "") && (ask(object.StatefulSet, "") || s.catalog.Dump)

	installed := map[string]bool{}
	var flux, argo bool
	failed := s.refuse("", s.Reader.Metadata(s.ctx, queries, func(_ int, m *object.Meta) {
		if m.GroupKind().Group == "apps" {
			names := m.Name + " " + m.Labels["app.kubernetes.io/component"] + " " + m.Labels["app.kubernetes.io/name"]
			flux, argo = flux || strings.Contains(names, "kustomize-controller"), argo || strings.Contains(names, "application-controller")
		} else if status := m.Labels["status"]; status != "superseded" && status != "uninstalled" {
			installed[m.Namespace+"/"+m.Labels["name"]], installed[m.Labels["name"]] = true, true
		}
	})...)
	judge.Flux.ControllerGone, judge.Argo.ControllerGone = workloadsSeen && !flux && !failed, workloadsSeen && !argo && !failed
	judge.Recorded = func(id source.ReleaseID, anywhere bool) (exists, known bool) {
		known = recordsSeen && !failed && (s.Namespace == "" || s.Namespace == id.Namespace) && s.catalog.Covers(id.Namespace)
		return installed[id.Namespace+"/"+id.Name] || anywhere && installed[id.Name], known
	}
	return &judge
}
