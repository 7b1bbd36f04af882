package gather

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// PrunerNamed reads KIND/NAME for the kinds of target that prune.
func PrunerNamed(r *rules.Set, spec, namespace string) (object.Ref, error) {
	kindName, name, _ := strings.Cut(spec, "/")

	var forms []string

	for _, profile := range r.Profiles {
		for _, kind := range profile.Kinds {
			if kind.PruneSwitch == nil {
				continue
			}

			if kind.Is(kindName) && name != "" {
				return object.NewRef(kind.GroupKind(), namespace, name), nil
			}

			forms = append(forms, strings.ToLower(kind.Kind)+"/NAME")
		}
	}

	return object.Ref{}, fmt.Errorf("%q is not %s", spec, strings.Join(forms, " or "))
}

// prune says what a target would delete if its output became the one given.
func prune(ctx context.Context, r *run) error {
	t, err := findPruner(ctx, r, r.request.Name)
	if err != nil {
		return err
	}

	name := contextOf(t, r.request.Destinations)
	if name == "" {
		return pruneHere(ctx, r, t)
	}

	results, _ := inDestination(ctx, r, name, func(spoke *run) error { return pruneHere(ctx, spoke, t) })
	results.file(t.result.Target, nil)

	r.results.absorb(results, name)
	r.results.result.Steps = results.result.Steps

	return nil
}

// findPruner finds a target, even one that does not exist yet.
func findPruner(ctx context.Context, r *run, name string) (*target, error) {
	ref, err := PrunerNamed(r.rules, name, r.request.Namespace)
	if err != nil {
		return nil, err
	}

	found := findTargets(ctx, r, source.Selection{Family: source.GitOps, Exactly: ref})
	if len(found.targets) == 0 {
		return nil, cmp.Or(found.err, errFiled)
	}

	return found.targets[0], nil
}

// pruneHere is prune in the cluster that the target delivers to.
func pruneHere(ctx context.Context, r *run, t *target) (err error) {
	snapshot := judge.PruneSnapshot{Inputs: judge.Inputs{Cache: r.fetcher.newCache()}, Identity: t.identity()}

	declared, err := declareOutput(ctx, r, t, r.request.Local)
	if err != nil {
		return err
	}

	if err := checkPrunable(r, t.identity(), declared); err != nil {
		return err
	}

	if snapshot.MovesTo, err = findMoves(ctx, r); err != nil {
		return err
	}

	snapshot.Desired, err = ask(ctx, r, "", snapshot.Cache, func(look *lookup.Lookup) (source.Desired, error) {
		return withFates(look, t.source, declared), nil
	})
	if err != nil {
		return err
	}

	result, err := replay(ctx, r,
		func() (judge.PruneResult, judge.Needs) { return judge.Prune(snapshot, r.rules) },
		func(needs judge.Needs) { r.fetcher.fill(ctx, snapshot.Cache, needs.Queries) })
	if err != nil {
		return err
	}

	r.results.fileTarget(&result.TargetResult)
	r.results.result.Steps = result.Steps

	return nil
}

// findMoves gives, for each object that another target would render, that target.
func findMoves(ctx context.Context, r *run) (map[object.Ref]object.Ref, error) {
	movesTo := map[object.Ref]object.Ref{}

	for _, move := range r.request.Moves {
		to, err := findPruner(ctx, r, move.Name)
		if err != nil {
			return nil, err
		}

		declared, err := declareOutput(ctx, r, to, move.Local)
		if err != nil {
			return nil, err
		}

		for _, o := range declared.Objects {
			if o.Tree != nil {
				movesTo[o.Ref] = object.RefOf(to.identity().Resource)
			}
		}
	}

	return movesTo, nil
}

// declareOutput asks what a target would declare if its output became the given one.
func declareOutput(ctx context.Context, r *run, t *target, local source.Local) (source.Desired, error) {
	manifests, err := outputOf(ctx, r, t, local)
	if err != nil {
		return source.Desired{}, err
	}

	declared, err := ask(ctx, r, "", r.fetcher.newCache(), func(look *lookup.Lookup) (source.Desired, error) {
		return t.source.Declare(look, manifests)
	})

	if len(declared.Unnamed) > 0 {
		const advice = "A %s in the output of %s has a variable in its name. " +
			"Give the output of flux build, in which the variables are filled in."

		err = refusal.New(report.ReasonUnreadable, advice, strings.ToLower(declared.Unnamed[0].Kind), object.RefOf(t.identity().Resource))
	}

	return declared, err
}

func checkPrunable(r *run, identity source.Identity, declared source.Desired) error {
	const isRemote = "%s delivers to another cluster, so its objects cannot be read. Map that cluster to a context with --destination."

	switch ref := object.RefOf(identity.Resource); {
	case identity.Resource.UID == "":
		return refusal.New(report.ReasonNoTarget, "%s does not exist in namespace %s. Check the name and -n.", ref, ref.Namespace)
	case identity.Remote() && r.destination == "":
		r.results.skip(ref.GroupKind(), report.SkipRemoteCluster, identity.ID())
		return refusal.New(report.ReasonNoTarget, isRemote, ref)
	case declared.NoInventory != nil:
		return declared.NoInventory
	}

	return nil
}
