package upgrade

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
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
		const why = "No patch can be made from the deployed manifest, the new one and the live object; " +
			"a list probably repeats or lacks a key."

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

func (w Write) patched(previousTree, desiredTree, liveTree object.Tree) (result object.Tree, _ error) {
	previous, errPrevious := json.Marshal(previousTree)
	manifest, errManifest := json.Marshal(desiredTree)
	live, errLive := json.Marshal(liveTree)

	err := errors.Join(errPrevious, errManifest, errLive)
	if err != nil {
		return nil, err
	}

	var patched []byte

	switch goType, builtin := schema.GoType(w.GVK); {
	case builtin:
		patched, err = strategic(goType, previous, manifest, live)
	case w.Method == source.ClientApply:
		patched, err = threeWay(previous, manifest, live)
	default:
		patched, err = twoWay(previous, manifest, live)
	}

	if err == nil {
		err = kjson.Unmarshal(patched, &result)
	}

	return result, err
}

func strategic(goType reflect.Type, previous, manifest, live []byte) ([]byte, error) {
	meta := strategicpatch.PatchMetaFromStruct{T: goType}

	patch, err := strategicpatch.CreateThreeWayMergePatch(previous, manifest, live, meta, true)
	if err != nil {
		return nil, err
	}

	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live, patch, meta)
}

func threeWay(previous, manifest, live []byte) ([]byte, error) {
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(previous, manifest, live)
	if err != nil {
		return nil, err
	}

	return jsonpatch.MergePatch(live, patch)
}

// twoWay makes its patch from the two manifests alone, so it never reverts an edit to the live object.
func twoWay(previous, manifest, live []byte) ([]byte, error) {
	patch, err := jsonpatch.CreateMergePatch(previous, manifest)
	if err != nil {
		return nil, err
	}

	return jsonpatch.MergePatch(live, patch)
}
