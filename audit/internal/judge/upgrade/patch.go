package upgrade

import (
	"encoding/json"
	"errors"
	"maps"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// patch makes the patch that a client-side deployer sends, and applies it to a copy of the live object.
func (w Write) patch() (object.Tree, []Fault) {
	previous, desired, live := withoutSettled(w.unstamped(w.Previous), w.Desired, w.Live.Tree)

	patched, err := w.patched(previous, desired, live)
	if err != nil {
		// The library's error quotes values.
		const why = "No patch can be made from the deployed manifest, the new manifest and the live object. " +
			"Look for a list that repeats or lacks a key."

		return nil, []Fault{{Why: why}}
	}

	return object.Map(withSettled(patched, live, w.Live.Tree)), nil
}

// unstamped gives the previous manifest as the deployer stored it, without the marks that the deployer adds when it
// applies. An object that the deployer adopts has no previous manifest, so the new manifest takes its place.
func (w Write) unstamped(previous object.Tree) object.Tree {
	if previous == nil {
		return w.Desired
	}

	for _, path := range w.Rewrites {
		marks := maps.Clone(object.Map(path.Parent().In(previous)))
		delete(marks, path.Last())
		previous = object.With(previous, marks, "metadata", path.Parent().Last())
	}

	return previous
}

func (w Write) patched(previous, desired, liveTree object.Tree) (result object.Tree, _ error) {
	patch, sort, errPatch := w.patchOf(previous, desired, liveTree)
	live, errLive := json.Marshal(liveTree)

	err := errors.Join(errPatch, errLive)
	if err != nil {
		return nil, err
	}

	var patched []byte

	if goType, _ := schema.GoType(w.GVK); sort == types.StrategicMergePatchType {
		patched, err = strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live, patch, strategicpatch.PatchMetaFromStruct{T: goType})
	} else {
		patched, err = jsonpatch.MergePatch(live, patch)
	}

	if err == nil {
		err = kjson.Unmarshal(patched, &result)
	}

	return result, err
}

func (w Write) patchOf(previousTree, desiredTree, liveTree object.Tree) (patch []byte, _ types.PatchType, _ error) {
	goType, builtin := schema.GoType(w.GVK)

	// This patch is made from the two manifests alone, so it never reverts an edit to the live object.
	if !builtin && w.Method != source.ClientApply {
		patch, err := mergePatch(previousTree, desiredTree)
		return patch, types.MergePatchType, err
	}

	previous, errPrevious := json.Marshal(previousTree)
	manifest, errManifest := json.Marshal(desiredTree)
	live, errLive := json.Marshal(liveTree)

	err := errors.Join(errPrevious, errManifest, errLive)
	if err != nil {
		return nil, "", err
	}

	if builtin {
		patch, err = strategicpatch.CreateThreeWayMergePatch(previous, manifest, live, strategicpatch.PatchMetaFromStruct{T: goType}, true)
		return patch, types.StrategicMergePatchType, err
	}

	patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch(previous, manifest, live)

	return patch, types.MergePatchType, err
}

func mergePatch(fromTree, toTree object.Tree) ([]byte, error) {
	from, errFrom := json.Marshal(fromTree)
	to, errTo := json.Marshal(toTree)

	if err := errors.Join(errFrom, errTo); err != nil {
		return nil, err
	}

	return jsonpatch.CreateMergePatch(from, to)
}
