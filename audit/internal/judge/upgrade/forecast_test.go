package upgrade

import (
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

func TestForecast(t *testing.T) {
	const (
		patch, apply = source.BuiltinPatch, source.Apply
		twoKeys      = "data: {a: a, b: b}"
		memory       = "resources: {requests: {memory: 128Mi}, limits: {memory: 256Mi}}"
		onePort      = "spec: {ports: [{name: http, port: 80, protocol: TCP}]}"
		otherPort    = "spec: {ports: [{port: 80, $patch: delete}, {name: http, port: 8080, protocol: TCP}, {name: b, port: 81, protocol: TCP}]}"
	)

	absorbing := func(d *Deploy) { d.Applier.Absorbs = object.Managers{"k9s"} }
	guessed := func(d *Deploy) {
		d.Desired = diff.Project(d.Live.Tree, d.Own, d.Schema, d.Deployer.Has)
		d.Guessed = true
		absorbing(d)
	}
	encrypted := func(d *Deploy) {
		d.Desired = object.With(d.Desired, object.Tree{"a": object.Opaque{}, "b": object.Opaque{}}, "data")
		d.UnknownByOwnership = true
	}

	for name, c := range map[string]struct {
		method                 source.Method
		object, manifest, edit string
		alter                  func(*Deploy)
		// want has the end of each difference's path, and its outcome.
		want []string
	}{
		"a patch reverts a change and keeps an addition": {
			patch, settings, twoKeys, "data: {a: x, c: c}", nil, []string{"a reverted", "c survives"},
		},
		"a failed apply reverts nothing": {
			apply, settings, twoKeys, "data: {a: x, b: null, c: c}", nil, []string{"a conflicts blocks contested", "b conflicts", "c survives"},
		},
		"a request that would exceed the added limit": {
			patch, web, webApp, inApp(memory), nil, []string{"memory conflicts blocks", "memory conflicts blocks"},
		},
		"a port that would be there twice": {
			patch, "Service/web", onePort, otherPort, nil,
			[]string{"[port=80,protocol=TCP] conflicts blocks", "[port=8080,protocol=TCP] conflicts blocks", "[port=81,protocol=TCP] survives"},
		},
		"a takeover removes the limit too": {
			source.Takeover, web, webApp, inApp(memory), absorbing, []string{"memory reverted", "memory reverted"},
		},
		"but its dry run comes first": {
			source.Takeover, web, webApp, inApp(memory), func(d *Deploy) { absorbing(d); d.Applier.DryRunsFirst = true },
			[]string{"memory conflicts blocks", "memory conflicts blocks"},
		},
		"a rejected object may be created again": {
			source.ForceApply, settings, twoKeys, "data: {a: x}, immutable: true", func(d *Deploy) { d.Recreates = source.IfRejected },
			[]string{"a reverted recreates", "immutable reverted recreates"},
		},
		"a frozen object cannot be replaced": {
			source.Replace, settings, twoKeys, "immutable: true", nil, []string{"immutable conflicts blocks"},
		},
		"but a frozen hook is deleted first": {source.Rerun, settings, twoKeys, "immutable: true", nil, []string{"immutable reverted"}},
		"what the deployer leaves alone makes nothing fail": {
			patch, web, webApp, inApp(memory), func(d *Deploy) { d.Kept = map[int]bool{1: true} }, []string{"memory survives", "memory survives"},
		},
		"an unknown method has no forecast":  {source.UnknownMethod, settings, twoKeys, "data: {a: x}", nil, []string{"a"}},
		"an untouched object keeps its edit": {source.Untouched, settings, twoKeys, "data: {a: x}", nil, []string{"a survives"}},
		"an unknown value is still written":  {source.ForceApply, settings, twoKeys, "data: {a: x}", encrypted, []string{"a reverted"}},
		"an unknown value that nobody edited changes nothing": {
			source.ForceApply, settings, twoKeys, "immutable: true", encrypted, []string{"immutable survives"},
		},
		"a guess does not fail for want of what an edit took over": {
			source.Takeover, web, webApp, inApp("image: other"), guessed, []string{"image reverted"},
		},
		"a guess cannot tell whether a kept field was declared": {source.ForceApply, settings, twoKeys, "data: {a: x}", guessed, []string{"a"}},
		"ownership shows which values of a kind with no schema are atomic": {
			apply, widget, "spec: {list: [a], map: {a: a}}", "spec: {list: [b], map: {b: b}}", nil,
			[]string{"list conflicts blocks contested", "b survives"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			deploy := Deploy{Input: deployed(t, c.method, c.object, c.manifest, c.edit), Method: c.method}
			if c.alter != nil {
				c.alter(&deploy)
			}

			deploy.Differences = diff.Compare(deploy.Input)

			var got []string

			for i, outcome := range deploy.Forecast() {
				if d := deploy.Differences[i]; d.IsDrift() {
					got = append(got, describe(d, outcome))
				}
			}

			testworld.New(t).Expect(c.want, got)
		})
	}
}

func describe(d diff.Difference, o Outcome) string {
	words := []string{d.Path[len(d.Path)-1:].String(), string(o.OnUpgrade)}

	for i, holds := range []bool{o.Blocks, o.Contested, o.Recreates} {
		if holds {
			words = append(words, []string{"blocks", "contested", "recreates"}[i])
		}
	}

	return strings.TrimSpace(strings.Join(words, " "))
}

// A dump may lack the definition of a kind whose lists have keys.
func TestOwnershipShowsTheKeysOfAListWithNoSchema(t *testing.T) {
	in := deployed(t, source.Apply, web, webApp, inApp("env: [{name: A, $patch: delete}, {name: B, value: b}]"))
	in.Schema = schema.Schemaless()

	deploy := Deploy{Input: in, Method: source.Apply, Differences: diff.Compare(in)}

	var got []string
	for i, outcome := range deploy.Forecast() {
		got = append(got, describe(deploy.Differences[i], outcome))
	}

	testworld.New(t).Expect([]string{"[name=A] reverted", "[name=B] survives"}, got)
}
