package upgrade

import (
	"encoding/json"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// afterPatch makes the patch that the deployer would send, applies it to a copy, and compares again.
func (deploy Deploy) afterPatch() predictor {
	patched, err := deploy.patched()
	if err != nil {
		// The error quotes values. That the outcome is not known is all that can be said.
		return always("")
	}

	after := deploy.Input
	after.Live = &object.Object{Meta: deploy.Live.Meta, Version: deploy.Live.Version, Tree: patched}
	left := diff.Compare(after)

	return func(d diff.Difference) report.OnUpgrade {
		isSame := func(other diff.Difference) bool {
			return other.IsDrift() && other.Member == d.Member && other.Path.Equal(d.Path)
		}
		if slices.ContainsFunc(left, isSame) {
			return report.Survives
		}

		return report.Reverted
	}
}

func (deploy Deploy) patched() (object.Tree, error) {
	goType, builtin := shape.GoType(deploy.Live.GVK())

	desired := deploy.Desired
	if !builtin && deploy.Method == source.BuiltinPatch {
		desired = pick(desired, deploy.Applier.Rewrites)
	}

	manifest, err := json.Marshal(desired)
	if err != nil {
		return nil, err
	}

	live, err := json.Marshal(deploy.Live.Tree)
	if err != nil {
		return nil, err
	}

	// Client-side apply removes what the last one declared, whoever made that.
	previous := manifest
	if last := []byte(deploy.Live.Annotations[object.LastApplied]); deploy.Method == source.ClientApply && json.Valid(last) {
		previous = last
	}

	var patched []byte
	if builtin {
		patched, err = strategic(goType, previous, manifest, live)
	} else {
		patched, err = merged(previous, manifest, live)
	}

	if err != nil {
		return nil, err
	}
	var tree object.Tree

	return tree, kjson.Unmarshal(patched, &tree)
}

// pick is the part of a tree at those paths, which hold no list item.
func pick(from object.Tree, paths []object.Path) object.Tree {
	picked := object.Tree{}

	for _, path := range paths {
		if v, fields, found := path.Find(from); found {
			picked = object.With(picked, v, fields...)
		}
	}

	return picked
}

func strategic(goType reflect.Type, previous, manifest, live []byte) ([]byte, error) {
	meta := strategicpatch.PatchMetaFromStruct{T: goType}

	patch, err := strategicpatch.CreateThreeWayMergePatch(previous, manifest, live, meta, true)
	if err != nil {
		return nil, err
	}

	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live, patch, meta)
}

func merged(previous, manifest, live []byte) ([]byte, error) {
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(previous, manifest, live)
	if err != nil {
		return nil, err
	}

	return jsonpatch.MergePatch(live, patch)
}
