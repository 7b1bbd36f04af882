package flux

import (
	"testing"

	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

func TestHowAHelmReleaseAppliesAnObject(t *testing.T) {
	const (
		corrects = "driftDetection: {mode: enabled}"
		optOut   = "metadata: {annotations: {helm.toolkit.fluxcd.io/driftDetection: disabled}}"
	)

	for _, c := range []struct {
		name, spec, declared, live string
		method                     source.Method
		ignores, optOuts           bool
	}{
		{name: "as Helm does", method: source.BuiltinPatch},
		{name: "force replaces it", spec: "upgrade: {force: true}", method: source.Replace},
		{name: "drift detection applies it with force", spec: corrects, method: source.ForceApply},
		{name: "a rule ignores a path", spec: "driftDetection: {ignore: [{paths: [/data], target: {kind: ConfigMap}}]}",
			method: source.BuiltinPatch, ignores: true},
		{name: "but not of another kind", spec: "driftDetection: {ignore: [{paths: [/data], target: {kind: Secret}}]}",
			method: source.BuiltinPatch},
		{name: "the source opts out", spec: corrects, declared: optOut, live: optOut, method: source.BuiltinPatch, ignores: true},
		{name: "only the live object opts out", spec: corrects, live: optOut, method: source.BuiltinPatch, optOuts: true},
	} {
		w := testworld.New(t)
		w.Write("flux", "HelmRelease/shop", "spec: {"+c.spec+"}")
		w.Write("helm-controller", "ConfigMap/c", c.live)
		w.Record(1, "deployed", "manifest: "+w.Quoted("ConfigMap/c", c.declared))

		var got source.Object

		with(w, "shop", func(look *lookup.Lookup, target source.Target) {
			if desired, err := target.Declare(look, nil); err == nil {
				got, _ = target.Refine(look, desired.Objects[0], w.Get("ConfigMap/c"))
			}
		})

		if got.Method != c.method || (len(got.Ignores) > 0) != c.ignores || (len(got.OptOuts) > 0) != c.optOuts {
			t.Errorf("%s: got the method %d, the rules %v and the opt-outs %v", c.name, got.Method, got.Ignores, got.OptOuts)
		}
	}
}
