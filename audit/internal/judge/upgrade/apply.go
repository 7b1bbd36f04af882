package upgrade

import (
	"bytes"
	"errors"
	"maps"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/merge"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
)

// anyVersion stands for every API version: ownership is taken as it was recorded, without conversion.
const anyVersion fieldpath.APIVersion = "any"

type noConversion struct{}

func (noConversion) Convert(v *typed.TypedValue, _ fieldpath.APIVersion) (*typed.TypedValue, error) {
	return v, nil
}

func (noConversion) IsMissingVersionError(error) bool { return false }

// apply runs the API server's own merge. After a conflict it gives what forcing would.
func (s Step) apply() (object.Tree, []Fault) {
	kind := mergeType(s.Shape)

	config, errConfig := kind.FromUnstructured(content(s.Desired))
	live, errLive := kind.FromUnstructured(content(s.Live.Tree), typed.AllowDuplicates)

	if errConfig != nil || errLive != nil {
		return nil, []Fault{cannotApply}
	}

	updater := (&merge.UpdaterBuilder{Converter: noConversion{}, ReturnInputOnNoop: true}).BuildUpdater()

	var faults []Fault

	after, _, err := updater.Apply(live, config, anyVersion, s.managed(live), s.Manager, s.Method == source.ForceApply)
	if conflicts, conflicting := errors.AsType[merge.Conflicts](err); conflicting {
		faults = s.faultsOf(conflicts)
		after, _, err = updater.Apply(live, config, anyVersion, s.managed(live), s.Manager, true)
	}

	if err != nil {
		return nil, []Fault{cannotApply}
	}

	return object.Map(after.AsValue().Unstructured()), faults
}

var cannotApply = Fault{Why: "Server-side apply cannot read it: a list repeats or lacks a key, or a field has the wrong type."}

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

// managed names the applier's own entry after it, and each other by its place.
func (s Step) managed(live *typed.TypedValue) fieldpath.ManagedFields {
	managed := fieldpath.ManagedFields{}

	// The server gives all of an object that has no entries to a placeholder.
	if all, err := live.ToFieldSet(); len(s.Live.Entries) == 0 && err == nil {
		managed[object.BeforeFirstApply] = fieldpath.NewVersionedSet(all, anyVersion, false)
	}

	for i, e := range s.Live.Entries {
		// The entry has been parsed before. Here stringData must stay what it is.
		set := &fieldpath.Set{}
		_ = set.FromJSON(bytes.NewReader(e.Fields))

		name := strconv.Itoa(i)
		if e.Name == s.Manager && e.Subresource == "" && (e.IsApply() || s.Migrates) {
			name = s.Manager
		}

		if earlier := managed[name]; earlier != nil {
			set = set.Union(earlier.Set())
		}

		managed[name] = fieldpath.NewVersionedSet(set, anyVersion, e.IsApply())
	}

	return managed
}

func (s Step) faultsOf(conflicts merge.Conflicts) []Fault {
	const why = "Another manager owns this field, and the upgrade gives it another value; " +
		"declare the live value, hand the field back with the script of --plan, or add --force-conflicts."

	faults := make([]Fault, len(conflicts))

	for i, conflict := range conflicts {
		faults[i] = Fault{Path: object.Path(conflict.Path).Named(), Why: why}
		if place, err := strconv.Atoi(conflict.Manager); err == nil {
			faults[i].Owners = s.Live.Entries[place : place+1]
		}
	}

	return faults
}
