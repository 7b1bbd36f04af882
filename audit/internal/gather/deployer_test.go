package gather

import (
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/report"
)

// bundler is a made-up deployer, and this file holds all of it. Its targets are Bundles, and each Bundle holds its own
// manifests.
type bundler struct{}

var bundleKind = object.Kind{Group: "example.com", Kind: "Bundle"}

func (bundler) Profile() source.Profile {
	return source.Profile{
		Managers: object.Managers{"bundler"},
		Stamps:   object.MustPatterns("metadata.labels.bundle"),
		Kinds:    []source.TargetKind{{Resource: discovery.Resource{GroupVersionKind: bundleKind.WithVersion("")}}},
	}
}

func (bundler) Keeps(*object.Meta) bool { return false }

func (bundler) Index(*lookup.Lookup, source.Reach) source.Index { return source.EmptyIndex{} }

func (bundler) Targets(look *lookup.Lookup, selected source.Selection) ([]source.Target, error) {
	var targets []source.Target
	for _, o := range selected.Resources(look, bundleKind) {
		targets = append(targets, bundle{Object: o})
	}

	return targets, nil
}

type bundle struct {
	source.Static
	*object.Object
}

func (b bundle) Version(*lookup.Lookup) (string, error) { return b.ResourceVersion, nil }

func (b bundle) Identity() source.Identity {
	return source.Identity{Target: source.TargetOf(b.Ref), Resource: b.Report()}
}

func (b bundle) Declare(*lookup.Lookup, *source.Manifests) (source.Desired, error) {
	profile := bundler{}.Profile()
	d := source.Desired{Namespace: b.Namespace, Applier: source.Applier{Managers: profile.Managers, Stamps: profile.Stamps}}

	for name, content := range object.Map(b.Spec("configMaps")) {
		d.Objects = append(d.Objects, source.Object{
			Ref: object.NewRef(object.ConfigMap, "", name), Version: "v1", Tree: object.Tree{"data": content}, Method: source.ForceApply,
		})
	}

	return d, nil
}

func (b bundle) Delivery(*lookup.Lookup, []object.Ref) source.Delivery {
	if b.Spec("paused") == true {
		return source.Delivery{Cause: report.CauseStale, Says: "it is paused"}
	}

	return source.Delivery{}
}

func TestAMadeUpDeployerIsAuditedWithNoOtherChange(t *testing.T) {
	w := testworld.New(t)
	w.Write("kubectl-create", "Bundle/b", "spec: {paused: true, configMaps: {edited: {a: a}, gone: {a: a}, fine: {a: a}}}")

	for _, name := range []string{"ConfigMap/edited", "ConfigMap/fine"} {
		w.Apply("bundler", name, "metadata: {labels: {bundle: b}}, data: {a: a}")
	}

	w.Write("k9s", "ConfigMap/edited", "data: {a: b, more: b}")
	w.Write("kubectl-create", "Secret/stray", "type: Opaque")

	w.Expect([]string{
		"bundle/shop/b: delivery-blocked Bundle/b high stale",
		"bundle/shop/b: field-changed ConfigMap/edited data.a reverted",
		"bundle/shop/b: field-live-only ConfigMap/edited data.more survives",
		"bundle/shop/b: object-missing ConfigMap/gone reverted",
		"bundle/shop/b: object-unmanaged Secret/stray survives",
	}, lines(auditDump(t, request.Request{Command: request.GitOps}, w.Dump(), bundler{})))
}
