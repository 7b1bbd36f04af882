package gather

import (
	"context"
	"fmt"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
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
func (r *run) prune(ctx context.Context) error {
	t, err := r.findPruner(ctx, r.Name)
	if err != nil {
		return err
	}

	name := r.contextOf(t.Identity())
	if name == "" {
		return r.pruneHere(ctx, t)
	}

	spoke, err := r.inContext(ctx, name)
	if err == nil {
		err = spoke.pruneHere(ctx, t)
		spoke.addOwners(ctx)
	}

	spoke.ledger.end(err)
	spoke.ledger.file(t.result.Target, nil)

	r.ledger.absorb(spoke.ledger, name)
	r.ledger.result.Steps = spoke.ledger.result.Steps

	return nil
}

// findPruner finds a target, even one that does not exist yet.
func (r *run) findPruner(ctx context.Context, name string) (*target, error) {
	ref, err := PrunerNamed(r.Rules, name, r.Namespace)
	if err != nil {
		return nil, err
	}

	found := r.find(ctx, source.Selection{Family: source.GitOps, Exactly: ref})
	if len(found.targets) == 0 {
		return nil, errFiled
	}

	return found.targets[0], nil
}

// pruneHere is prune in the cluster that the target delivers to.
func (r *run) pruneHere(ctx context.Context, t *target) error {
	snapshot, err := r.declareOutput(ctx, t, r.Local)
	if err != nil {
		return err
	}

	if err := r.checkPrunable(snapshot); err != nil {
		return err
	}

	for _, move := range r.Moves {
		to, err := r.findPruner(ctx, move.Name)
		if err != nil {
			return err
		}

		other, err := r.declareOutput(ctx, to, move.Local)
		if err != nil {
			return err
		}

		for _, o := range other.Declaration.Objects {
			if o.Tree != nil {
				snapshot.MovesTo[o.Ref] = object.RefOf(other.Identity.Resource)
			}
		}
	}

	declared := snapshot.Declaration
	r.ledger.addGaps("", r.fetcher.ask(ctx, snapshot.Facts, func(q *evidence.Inquiry) {
		snapshot.Declaration.Dropped = withFates(q, t, declared.Dropped)
		snapshot.Declaration.Departed = withFates(q, t, declared.Departed)
	}))

	result, err := evidence.Replay(ctx,
		func() (judge.PruneResult, judge.Needs) { return judge.Prune(snapshot, r.Rules) },
		func(needs judge.Needs) { r.fetcher.fill(ctx, snapshot.Facts, needs.Reads) })
	if err != nil {
		return err
	}

	r.ledger.fileTarget(&result.TargetResult)
	r.ledger.result.Steps = result.Steps

	return nil
}

// declareOutput has a target declare an output that it might come to have.
func (r *run) declareOutput(ctx context.Context, t *target, local source.Local) (judge.PruneSnapshot, error) {
	snapshot := judge.PruneSnapshot{Evidence: judge.Evidence{Facts: r.fetcher.newFacts()}, Identity: t.Identity(), MovesTo: map[object.Ref]object.Ref{}}

	manifests, err := r.outputOf(ctx, t, local)
	if err != nil {
		return snapshot, err
	}

	r.ledger.addGaps("", r.fetcher.ask(ctx, snapshot.Facts, func(q *evidence.Inquiry) {
		snapshot.Declaration, err = t.Declare(q, manifests)
	}))

	if unnamed := snapshot.Declaration.Unnamed; len(unnamed) > 0 {
		const advice = "A %s in the output of %s has a variable in its name; give the output of flux build, in which it is resolved."
		err = refusal.New(report.ReasonUnreadable, advice, strings.ToLower(unnamed[0].Kind), object.RefOf(snapshot.Identity.Resource))
	}

	return snapshot, err
}

func (r *run) checkPrunable(snapshot judge.PruneSnapshot) error {
	identity := snapshot.Identity
	ref := object.RefOf(identity.Resource)

	switch {
	case identity.Resource.UID == "":
		return refusal.New(report.ReasonNoTarget, "%s does not exist in namespace %s.", ref, ref.Namespace)
	case identity.Remote() && r.fetcher.hub == nil:
		r.ledger.skip(ref.GroupKind(), report.SkipRemoteCluster, identity.ID())
		return refusal.New(report.ReasonNoTarget, "%s delivers to another cluster, so its objects cannot be read; map that to a context with --destination.", ref)
	case snapshot.Declaration.NoInventory != nil:
		return snapshot.Declaration.NoInventory
	}

	return nil
}
