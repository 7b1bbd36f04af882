package upgrade

import (
	"encoding/json"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// afterPatch makes the patch that the deployer would send, applies it to a copy, and compares again.
func afterPatch(method source.Method, in diff.Input) func(diff.Difference) report.OnUpgrade {
	patched, err := patchedTree(method, in)
	if err != nil {
		// The error quotes values. That the outcome is not known is all that can be said.
		return func(diff.Difference) report.OnUpgrade { return "" }
	}
	in.Live = &object.Object{Meta: in.Live.Meta, Version: in.Live.Version, Tree: patched}
	left := diff.Compare(in)
	return func(d diff.Difference) report.OnUpgrade {
		if slices.ContainsFunc(left, func(l diff.Difference) bool {
			return l.Change.IsDrift() && l.Member == d.Member && len(l.Path) == len(d.Path) && l.Path.HasPrefix(d.Path)
		}) {
			return report.Survives
		}
		return report.Reverted
	}
}

func patchedTree(method source.Method, in diff.Input) (object.Tree, error) {
	goType, builtin := shape.GoType(in.Live.GVK())
	desired := in.Desired
	if !builtin && method == source.BuiltinPatch {
		// Helm compares the old manifest with the new, and only the new one has its stamps.
		desired = object.Tree{"metadata": object.Tree{
			"labels":      pick(object.Map(desired, "metadata", "labels"), source.HelmManagedBy),
			"annotations": pick(object.Map(desired, "metadata", "annotations"), source.HelmReleaseName, source.HelmReleaseNamespace),
		}}
	}
	manifest, err := json.Marshal(desired)
	if err != nil {
		return nil, err
	}
	live, err := json.Marshal(in.Live.Tree)
	if err != nil {
		return nil, err
	}
	var patched []byte
	if builtin {
		patched, err = strategic(goType, manifest, live)
	} else {
		patched, err = merged(manifest, live)
	}
	if err != nil {
		return nil, err
	}
	var tree object.Tree
	return tree, kjson.Unmarshal(patched, &tree)
}

func pick(from object.Tree, keys ...string) object.Tree {
	picked := object.Tree{}
	for _, key := range keys {
		if v, ok := from[key]; ok {
			picked[key] = v
		}
	}
	return picked
}

func strategic(goType reflect.Type, manifest, live []byte) ([]byte, error) {
	meta := strategicpatch.PatchMetaFromStruct{T: goType}
	patch, err := strategicpatch.CreateThreeWayMergePatch(manifest, manifest, live, meta, true)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live, patch, meta)
}

func merged(manifest, live []byte) ([]byte, error) {
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(manifest, manifest, live)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(live, patch)
}
