package upgrade

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/dryrun"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// Request gives the verb and the body with which the deployer sends a write. effect is what Simulate gave for the write.
// sends is false if the deployer sends nothing, or if no request can be made.
func (w Write) Request(effect Effect) (r dryrun.Request, sends bool) {
	var err error

	if r.Body, err = json.Marshal(w.Desired); err != nil {
		return r, false
	}

	r.Verb = dryrun.Patch
	r.Strict = w.applies()

	switch {
	case w.Method == source.ClientApply && w.isTooLargeToRecord():
		// The request would lack the annotation that the server refuses.
		return r, false
	case w.Live == nil && (w.Replaces || !w.applies()):
		r.Verb = dryrun.Create
	case w.Live != nil && (w.Method == source.Untouched || w.Method == source.Create):
		return r, false
	case w.Method == source.Replace:
		r.Verb = dryrun.Update
	case w.TakesOverFirst() && effect.Stored != nil:
		// The deployer makes two writes, and a dry run of the second would not see the first. This patch has the same result.
		r.PatchType = types.MergePatchType
		r.Body, err = mergePatch(content(w.Live.Tree), effect.Stored)
	case w.applies():
		r.PatchType = types.ApplyPatchType
		r.Force = w.Method != source.Apply
	default:
		r.Body, r.PatchType, err = w.patchOf(w.unstamped(w.Previous), w.Desired, w.whole(w.Live.Tree))
		return r, err == nil && string(r.Body) != "{}"
	}

	return r, err == nil
}

// TakesOverFirst reports whether the deployer makes other entries' fields its own before it applies.
func (w Write) TakesOverFirst() bool {
	return w.Live != nil && w.applies() && slices.ContainsFunc(w.Live.Entries, func(e object.Entry) bool {
		return e.Subresource == "" && w.Absorbs.Has(e) && (!e.IsApply() || !w.AppliesAs.Has(e))
	})
}

func (w Write) applies() bool {
	return w.Method == source.Apply || w.Method == source.ForceApply || w.Method == source.Takeover
}
