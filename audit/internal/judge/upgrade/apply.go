package upgrade

import (
	"bytes"
	"errors"
	"maps"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/merge"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// anyVersion stands for every API version: ownership is taken as it was recorded, without conversion.
const anyVersion fieldpath.APIVersion = "any"

type noConversion struct{}

func (noConversion) Convert(v *typed.TypedValue, _ fieldpath.APIVersion) (*typed.TypedValue, error) {
	return v, nil
}

func (noConversion) IsMissingVersionError(error) bool { return false }

// applier is the name that the simulation gives to the entry of the apply itself. Every other entry is named by its index.
const applier = "applier"

// apply runs the API server's own merge. After a conflict, the object is what a forced apply would store.
func (w Write) apply() (object.Tree, []Fault) {
	kind := mergeType(w.Schema, w.Own)
	config, errConfig := kind.FromUnstructured(content(w.Desired))
	live, errLive := kind.FromUnstructured(content(w.Live.Tree), typed.AllowDuplicates)

	if errConfig != nil || errLive != nil {
		return nil, []Fault{cannotApply}
	}

	updater := (&merge.UpdaterBuilder{Converter: noConversion{}, ReturnInputOnNoop: true}).BuildUpdater()

	var faults []Fault

	after, _, err := updater.Apply(live, config, anyVersion, w.managed(live), applier, w.Method != source.Apply)
	if conflicts, conflicting := errors.AsType[merge.Conflicts](err); conflicting {
		faults = w.faultsOf(conflicts)
		after, _, err = updater.Apply(live, config, anyVersion, w.managed(live), applier, true)
	}

	if err != nil {
		return nil, []Fault{cannotApply}
	}

	return object.Map(after.AsValue().Unstructured()), faults
}

var cannotApply = Fault{Why: "Server-side apply cannot read the manifest. " +
	"Look for a list that repeats or lacks a key, or a field of the wrong type."}

// content is the part of an object that managers own.
func content(tree object.Tree) object.Tree {
	owned := maps.Clone(tree)
	maps.DeleteFunc(owned, func(field string, _ any) bool { return field == "apiVersion" || field == "kind" || field == "status" })

	metadata := object.Tree{}

	for _, field := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		if v := object.Get(tree, "metadata", field); v != nil {
			metadata[field] = v
		}
	}

	owned["metadata"] = metadata

	return owned
}

// managed gives the live object's ownership, with the entries that the apply replaces or absorbs joined into one.
func (w Write) managed(live *typed.TypedValue) fieldpath.ManagedFields {
	managed := fieldpath.ManagedFields{}

	// The server gives all of an object that has no entries to a placeholder.
	if len(w.Live.Entries) == 0 {
		all, _ := live.ToFieldSet() // The object has been validated, so this cannot fail.
		managed[object.BeforeFirstApply] = fieldpath.NewVersionedSet(all, anyVersion, false)
	}

	for i, e := range w.Live.Entries {
		// The entry has been parsed before, so this cannot fail. It is parsed again because here stringData must not be
		// read as data.
		set := &fieldpath.Set{}
		_ = set.FromJSON(bytes.NewReader(e.Fields))

		name := strconv.Itoa(i)
		if e.Subresource == "" && (w.AppliesAs.Has(e) && e.IsApply() || w.Absorbs.Has(e)) {
			name = applier
		}

		if earlier := managed[name]; earlier != nil {
			set = set.Union(earlier.Set())
		}

		managed[name] = fieldpath.NewVersionedSet(set, anyVersion, e.IsApply())
	}

	return managed
}

func (w Write) faultsOf(conflicts merge.Conflicts) []Fault {
	const why = "Another manager owns this field, and the upgrade gives it another value. To keep the live value, declare it. " +
		"To overwrite it, add --force-conflicts, or first run the script that driftaudit release --plan writes."

	faults := make([]Fault, len(conflicts))

	for i, conflict := range conflicts {
		path := object.Path(conflict.Path)
		faults[i] = Fault{Check: Ownership, Path: path.Named(), Involves: []object.Path{path}, Why: why}
		if place, err := strconv.Atoi(conflict.Manager); err == nil {
			faults[i].Owners = w.Live.Entries[place : place+1]
		}
	}

	return faults
}
