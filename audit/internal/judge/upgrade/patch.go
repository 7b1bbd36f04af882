package upgrade

import (
	"encoding/json"
	"errors"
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
func (deploy Deploy) afterPatch(diffs []diff.Difference) predictor {
	var previous object.Tree

	// Client-side apply removes what the last one declared, whoever made that.
	if last := deploy.Live.Annotations[object.LastApplied]; deploy.Method == source.ClientApply {
		_ = kjson.Unmarshal([]byte(last), &previous)
	}

	after, live := deploy.Input, *deploy.Live
	after.Live = &live

	if orderMatters := slices.ContainsFunc(diffs, func(d diff.Difference) bool { return d.Reordered }); !orderMatters {
		previous, after.Desired, live.Tree = withoutSettled(previous, deploy.Desired, live.Tree)
	}

	var err error
	if live.Tree, err = deploy.patched(previous, after.Desired, live.Tree); err != nil {
		// The error quotes values. That the outcome is not known is all that can be said.
		return always("")
	}

	left := map[string][]diff.Difference{}
	for _, d := range diff.Compare(after) {
		left[d.Path.String()] = append(left[d.Path.String()], d)
	}

	return func(d diff.Difference) report.OnUpgrade {
		isSame := func(other diff.Difference) bool {
			return other.IsDrift() && other.Member == d.Member && other.Path.Equal(d.Path)
		}
		if slices.ContainsFunc(left[d.Path.String()], isSame) {
			return report.Survives
		}

		return report.Reverted
	}
}

// patched takes the manifest for the last one too, where last is nil.
func (deploy Deploy) patched(last, desired, current object.Tree) (object.Tree, error) {
	goType, builtin := shape.GoType(deploy.Live.GVK())
	if !builtin && deploy.Method == source.BuiltinPatch {
		desired = pick(desired, deploy.Applier.Rewrites)
	}

	if last == nil {
		last = desired
	}

	previous, errPrevious := json.Marshal(last)
	manifest, errManifest := json.Marshal(desired)
	live, errLive := json.Marshal(current)

	err := errors.Join(errPrevious, errManifest, errLive)
	if err != nil {
		return nil, err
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
