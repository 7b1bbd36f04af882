package upgrade

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

func podWith(env []any) object.Tree {
	return object.Tree{"spec": object.Tree{"containers": []any{object.Tree{"name": "app", "env": env}}}}
}

func envOf(pod object.Tree) []any {
	return object.List(object.List(pod, "spec", "containers")[0], "env")
}

func variablesOf(pod object.Tree) map[string]string {
	values := map[string]string{}
	for _, v := range envOf(pod) {
		values[object.String(v, "name")] = object.String(v, "value")
	}

	return values
}

// Kubernetes' own merge of the whole lists is the oracle.
func TestLeavingOutSettledItemsChangesNoOutcome(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))

	// Each version lacks, or changes, a few of the same variables.
	version := func() (env []any) {
		for i := range 2 * longList {
			if n := random.IntN(30); n > 0 {
				env = append(env, object.Tree{"name": fmt.Sprint("V", i), "value": fmt.Sprint(n == 1)})
			}
		}

		return env
	}

	for round := range 40 {
		w := Write{GVK: object.Pod.WithVersion("v1"), Method: source.ClientApply, Previous: podWith(version())}
		w.Desired = podWith(version())
		w.Live = &object.Object{Tree: podWith(version())}

		isReordered := round%4 == 0
		if isReordered {
			slices.Reverse(envOf(w.Desired))
		}

		if _, _, live := withoutSettled(w.Previous, w.Desired, w.Live.Tree); len(envOf(live)) > longList != isReordered {
			t.Fatalf("round %d: %d variables are left", round, len(envOf(live)))
		}

		whole, err := w.patched(w.Previous, w.Desired, w.Live.Tree)
		short, faults := w.patch()

		if d := cmp.Diff(variablesOf(whole), variablesOf(short)); d != "" || err != nil || faults != nil {
			t.Errorf("round %d: %v, %v (-whole +short):\n%s", round, err, faults, d)
		}

		if isReordered && !cmp.Equal(whole, short) {
			t.Errorf("round %d: the order differs", round)
		}
	}
}
