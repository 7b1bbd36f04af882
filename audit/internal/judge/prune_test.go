package judge

import (
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

func TestPrune(t *testing.T) {
	prunes := source.Fate{Prunes: true}

	for _, c := range []struct {
		name, object string
		fate         source.Fate
		moves        bool
		want, advice string
	}{
		{"it is deleted", "ConfigMap/c", prunes, false, "prune-hazard ConfigMap/c", "The object would be deleted."},
		{"with data, that is grave", "Secret/s", prunes, false, "prune-hazard Secret/s high", "The object would be deleted."},
		{"a target takes more with it", "Bundle/b", prunes, false, "prune-hazard Bundle/b high", "with its contents"},
		{"a person may have to confirm", "ConfigMap/c", source.Fate{Prunes: true, Confirms: true},
			false, "prune-hazard ConfigMap/c", "once someone confirms"},
		{"with pruning off it stays", "ConfigMap/c", source.Fate{}, true, "prune-skipped ConfigMap/c", "pruning is off"},
		{"one that opts out stays", "ConfigMap/c", source.Fate{Prunes: true, Spared: "it says so"},
			false, "prune-skipped ConfigMap/c", "it says so"},
		{"a move has a safe order", "ConfigMap/c", prunes, true, "prune-hazard ConfigMap/c", "set spec.sweep to false on Bundle/old"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := testworld.New(t)
			w.Apply("bundler", c.object, "metadata: {labels: {a: b}}")

			s := PruneSnapshot{Identity: source.Identity{Resource: w.Ref("Bundle/old").Report()}}
			s.Desired.Dropped = []source.Object{{Ref: w.Ref(c.object), Fate: c.fate}, {Ref: w.Ref("ConfigMap/already-gone"), Fate: c.fate}}

			if c.moves {
				s.MovesTo = map[object.Ref]object.Ref{w.Ref(c.object): w.Ref("Bundle/new")}
			}

			var result PruneResult

			settle(w, &s.Inputs, func() (needs Needs) {
				result, needs = Prune(s, testRules())
				return needs
			})

			w.Expect([]string{c.want}, testworld.Briefs(result.Findings))

			if said := result.Findings[0].Advice + strings.Join(result.Steps, " "); !strings.Contains(said, c.advice) {
				t.Errorf("%q is not in %q", c.advice, said)
			}
		})
	}
}

func TestObjectsThatHaveLeftTheSource(t *testing.T) {
	w := testworld.New(t)
	s := deployed(w)

	for name, fate := range map[string]source.Fate{
		"Secret/queued": {Prunes: true, Queued: true}, "Secret/abandoned": {Queued: true}, "Secret/spared": {Prunes: true, Spared: "it says so"},
	} {
		w.Apply("bundler", name, "type: Opaque")
		s.Desired.Departed = append(s.Desired.Departed, source.Object{Ref: w.Ref(name), Fate: fate})
	}

	w.Expect([]string{"prune-hazard Secret/queued high", "prune-hazard Secret/abandoned survives", "prune-skipped Secret/spared"},
		testworld.Briefs(judged(w, s).Findings))
}
