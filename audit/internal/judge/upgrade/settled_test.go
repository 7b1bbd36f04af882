package upgrade

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

func podWith(env []any) object.Tree {
	return object.Tree{"spec": object.Tree{"containers": []any{object.Tree{"name": "app", "env": env}}}}
}

func variablesOf(pod object.Tree) map[string]string {
	values := map[string]string{}
	for _, v := range object.List(object.List(pod, "spec", "containers")[0], "env") {
		values[object.String(v, "name")] = object.String(v, "value")
	}

	return values
}

// Kubernetes' own merge of the whole lists is the oracle.
func TestLeavingOutSettledItemsChangesNoOutcome(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pod := &object.Object{Meta: &object.Meta{Ref: object.NewRef(schema.GroupKind{Kind: "Pod"}, "", "")}, Version: "v1"}

	deploy := Deploy{Method: source.ClientApply}
	deploy.Live = pod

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
		last, desired, live := podWith(version()), podWith(version()), podWith(version())
		if round%2 == 0 {
			last = nil
		}

		shortLast, shortDesired, shortLive := withoutSettled(last, desired, live)
		whole, errWhole := deploy.patched(last, desired, live)
		short, errShort := deploy.patched(shortLast, shortDesired, shortLive)

		if errWhole != nil || errShort != nil || len(variablesOf(shortLive)) > longList {
			t.Fatalf("%d variables are left: %v, %v", len(variablesOf(shortLive)), errWhole, errShort)
		}

		outcome, kept := variablesOf(short), variablesOf(shortLive)
		for name, value := range variablesOf(live) {
			if _, wasKept := kept[name]; !wasKept {
				outcome[name] = value
			}
		}

		if d := cmp.Diff(variablesOf(whole), outcome); d != "" {
			t.Errorf("round %d (-whole +short):\n%s", round, d)
		}
	}
}
