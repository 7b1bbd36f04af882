package helm

import (
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/manifest"
)

// The stages of hooks. The objects of the manifest have the stage 0.
const (
	beforeManifest = -1
	afterManifest  = 1
)

// hook is one object of a Helm hook.
type hook struct {
	source.Object
	events   []release.HookEvent
	policies []release.HookDeletePolicy
}

func parseHooks(name string, stored []*release.Hook, info release.Info) ([]hook, error) {
	var all []hook

	for _, s := range stored {
		if s == nil {
			continue
		}

		objects, err := manifest.Parse(name, s.Manifest)
		if err != nil {
			return nil, err
		}

		// A rollback copies the hooks of an old revision along with the record of their last run.
		phase := s.LastRun.Phase
		if s.LastRun.StartedAt.Before(info.LastDeployed) {
			phase = ""
		}

		for _, o := range objects {
			all = append(all, newHook(o, s, phase))
		}
	}

	return all, nil
}

// newHook describes a hook. phase is how its run in this revision ended, and is empty if it did not run.
func newHook(o source.Object, stored *release.Hook, phase release.HookPhase) hook {
	h := hook{Object: o, events: stored.Events, policies: stored.DeletePolicies}
	deletesItself := slices.Contains(h.policies, release.HookSucceeded)
	stays := phase == release.HookPhaseSucceeded && !deletesItself && !h.fires(release.HookTest)

	h.Hook = true
	h.MayBeAbsent = !stays
	h.Method = h.method(source.UnknownMethod)
	h.Stage = h.stage()
	h.Run.Ran = phase != ""
	h.Run.Transient = deletesItself || !h.runsOnUpgrade() && !h.fires(release.HookPreInstall, release.HookPostInstall)

	return h
}

func (h hook) fires(events ...release.HookEvent) bool {
	return slices.ContainsFunc(h.events, func(e release.HookEvent) bool { return slices.Contains(events, e) })
}

func (h hook) runsOnUpgrade() bool { return h.fires(release.HookPreUpgrade, release.HookPostUpgrade) }

// recreated reports whether Helm deletes the hook's last object before it runs it again.
func (h hook) recreated() bool {
	return len(h.policies) == 0 || slices.Contains(h.policies, release.HookBeforeHookCreation)
}

// hookWrite is how Helm sends a hook's object. Helm never patches a hook, and never forces its conflicts.
func hookWrite(isServerSide bool) source.Method {
	if isServerSide {
		return source.Apply
	}

	return source.Create
}

// method is what the next upgrade does to the hook's object. write is how that upgrade sends its hooks.
func (h hook) method(write source.Method) source.Method {
	switch {
	case !h.runsOnUpgrade():
		return source.Untouched
	case h.recreated() && h.GroupKind() != object.CRD:
		return source.Rerun
	}

	return write
}

// stage places the hook before or after the manifest, as the next upgrade runs it.
func (h hook) stage() int {
	if h.fires(release.HookPreUpgrade) {
		return beforeManifest
	}

	return afterManifest
}
