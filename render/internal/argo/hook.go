package argo

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/helm"
)

// hookList reads a hook annotation, both in Argo CD's spelling and in Helm's.
func hookList(m *object.Meta, suffix string) (own, helms []string) {
	return optionsIn(m.Annotations[HookAnnotation+suffix]), optionsIn(m.Annotations[helm.HookAnnotation+suffix])
}

// runsInSync reports whether a hook is created by a sync that succeeds.
func runsInSync(m *object.Meta) bool {
	events, helms := hookList(m, "")
	if len(events) == 0 {
		events = helms
	}

	return slices.ContainsFunc(events, func(event string) bool {
		return slices.Contains([]string{"PreSync", "Sync", "PostSync", "pre-install", "pre-upgrade", "post-install", "post-upgrade"}, event)
	})
}

// withHooks marks the hooks, and leaves out those that no sync applies, such as a chart's tests.
func withHooks(objects []source.Object) []source.Object {
	var applied []source.Object

	for _, o := range objects {
		marks := object.Declared(o.Tree)
		o.Hook = slices.ContainsFunc(slices.Concat(hookList(marks, "")), func(event string) bool { return event != "crd-install" })
		o.MayBeAbsent = o.MayBeAbsent || o.Hook

		if !o.Hook || runsInSync(marks) {
			applied = append(applied, o)
		}
	}

	return applied
}

// asHook says what a sync does to the object of a hook that has run before.
func (a *application) asHook(declared source.Object, marks *object.Meta) source.Object {
	policies := slices.Concat(hookList(marks, "-delete-policy"))
	deletedFirst := len(policies) == 0 || slices.Contains(policies, "BeforeHookCreation") || slices.Contains(policies, "before-hook-creation")

	switch {
	case !runsInSync(marks):
		declared.Method = source.Untouched
	case deletedFirst:
		declared.Method = source.Rerun
	}

	// A hook never makes an Application out of sync, so its object may be from an earlier revision.
	declared.Approximate = declared.Approximate || a.hasUnsyncedSource()

	return declared
}
