package argo

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/render/internal/helm"
)

// This file says what an Application is rendered from, before a merge and after it.

// Side gives what the Application has applied or, with isMerged, what it applies after a merge.
func (a *application) Side(look *lookup.Lookup, checkouts *checkout.Set, charts *helm.Fetcher, isMerged bool) (*gitops.Side, error) {
	sources, revisions := a.applied()
	if isMerged {
		sources = sourcesIn(a.Tree["spec"])
	}

	side := &gitops.Side{
		Settings: object.Tree{"sources": sourcesIn(a.Tree["spec"]), "namespace": a.destination()},
		Manner:   fmt.Sprint(a.autoSyncs(), a.autoPrunes(), a.selfHeals(), a.Spec("syncPolicy", "syncOptions")),
	}

	switch {
	case isMerged, len(revisions) == len(sources):
	case !slices.ContainsFunc(a.Repositories(look), checkouts.Serves):
		revisions = make([]string, len(sources))
	case a.Status("history") == nil:
		return &gitops.Side{Render: gitops.RenderNothing}, nil
	default:
		return nil, errNotRendered
	}

	origins := make([]origin, len(sources))
	neverRendered := false

	for i, written := range sources {
		o, err := newOrigin(object.Map(written), "")

		switch {
		case err != nil:
		case isMerged:
			o, err = a.merged(o, i, look.BeforeMerge(a.Object), checkouts)
		case a.Status("history") == nil && !o.isRemoteChart() && !plumbing.IsHash(revisions[i]):
			// Argo CD records no commit for a source that it has never been able to render.
			neverRendered = true
			o.commit = checkouts.Fetched(o.RepoURL, o.TargetRevision)
		default:
			o.commit = revisions[i]
		}

		if origins[i] = o; err != nil {
			return nil, err
		}
	}

	var err error
	if side.Files, err = a.reach(origins, checkouts, isMerged); neverRendered {
		side.Render = gitops.RenderNothing
		return side, nil
	} else if err != nil {
		return nil, err
	}

	side.Render = func(look *lookup.Lookup) (*source.Manifests, error) {
		return a.render(look, origins, checkouts, charts)
	}

	side.Propose = func(look *lookup.Lookup, deploy gitops.Deploy) (source.Proposal, error) {
		p, err := a.propose(look, deploy)
		if slices.ContainsFunc(origins, func(o origin) bool { return o.isWorking && checkouts.IsBehind(o.RepoURL, o.commit) }) {
			p.Remarks = append(p.Remarks, gitops.BehindNote(a.Report()))
		}

		return p, err
	}

	return side, nil
}

// merged gives a source the revision that it has after a merge. A source that follows a branch has the working tree.
// before is the Application as it is now, or nil.
func (a *application) merged(o origin, index int, before *object.Object, checkouts *checkout.Set) (origin, error) {
	var was origin

	if before != nil {
		sources, revisions := (&application{Object: before}).applied()
		if index < len(sources) && index < len(revisions) {
			was, _ = newOrigin(object.Map(sources[index]), revisions[index])
		}
	}

	isSame := was.RepoURL == o.RepoURL && was.Chart == o.Chart && was.TargetRevision == o.TargetRevision
	pinned, lacksPin := checkouts.Resolve(o.RepoURL, strings.TrimPrefix(o.TargetRevision, "refs/tags/"))

	_, notARange := semver.NewConstraint(o.TargetRevision)
	isAbbreviated := len(o.TargetRevision) >= 7 && strings.Trim(o.TargetRevision, "0123456789abcdef") == ""
	isPinned := lacksPin == nil || isAbbreviated || o.TargetRevision != "" && notARange == nil

	switch {
	case isSame && (o.isRemoteChart() || isPinned || !checkouts.Serves(o.RepoURL)):
		o.commit = was.commit
	case o.isRemoteChart(), !checkouts.Serves(o.RepoURL):
		o.commit = o.TargetRevision
	case isPinned:
		o.commit = pinned
		return o, lacksPin
	case was.RepoURL == o.RepoURL && !isSame:
		return o, source.Unrenderable("it follows another branch after the merge")
	default:
		// The merge's commit is not known yet. A source that puts its commit into its manifests keeps the last one.
		o.commit = was.commit
		o.isWorking = true
	}

	return o, nil
}

// reach gives the files of the checkouts that the sources can read.
func (a *application) reach(origins []origin, checkouts *checkout.Set, isMerged bool) ([]checkout.Reach, error) {
	var inCheckouts []rendering

	refs := map[string]checkout.Tree{}

	for _, o := range origins {
		r := rendering{origin: o, app: a, refs: refs}

		if !o.isRemoteChart() && checkouts.Serves(o.RepoURL) {
			var err error
			if r.tree, err = o.treeIn(checkouts); err != nil {
				return nil, err
			}

			if r.tree.Uncommitted && !isMerged {
				return nil, checkout.ErrLacksApplied
			}

			refs["$"+o.Ref] = r.tree
		}

		inCheckouts = append(inCheckouts, r)
	}

	var all []checkout.Reach
	for _, r := range inCheckouts {
		all = append(all, r.reach()...)
	}

	return all, nil
}

// reach gives the folder of one source, and the files and folders that its options name.
func (r rendering) reach() (all []checkout.Reach) {
	if r.tree.Root != "" && !r.onlyLendsFiles() {
		r.dir = filepath.Join(r.tree.Root, path.Join("/", r.Path))
		r.origin, _ = r.overridden(r.dir, r.app.instanceName()) // The rendering says what is wrong with such a file.
		all = append(all, checkout.Reach{Tree: r.tree, Names: []string{r.Path}})
	}

	names := slices.Clone(cmp.Or(r.Kustomize, &kustomizeOptions{}).Components)

	if r.Helm != nil {
		names = append(names, r.Helm.ValueFiles...)
		for _, parameter := range r.Helm.FileParameters {
			names = append(names, parameter.Path)
		}
	}

	for _, library := range object.Strings(r.asWritten, "directory", "jsonnet", "libs") {
		names = append(names, "/"+library)
	}

	for _, name := range names {
		if file, _ := r.find(name); file.tree.Root != "" && file.path != "" {
			name = file.tree.Name(file.path)
			if strings.ContainsAny(name, "*?[{") {
				name, _ = doublestar.SplitPattern(name)
			}

			all = append(all, checkout.Reach{Tree: file.tree, Names: []string{name}})
		}
	}

	return all
}

// The phases of a sync come before its waves.
const (
	preSync  = -math.MaxInt32 / 2
	postSync = math.MaxInt32 / 2
)

// stageOf puts an object's phase and its wave into one number.
func stageOf(m *object.Meta, isHook bool) int {
	wave, _ := strconv.Atoi(cmp.Or(m.Annotations[syncWave], m.Annotations["helm.sh/hook-weight"]))

	events, helms := hookList(m, "")
	if len(events) == 0 {
		events = helms
	}

	switch has := func(names ...string) bool {
		return isHook && slices.ContainsFunc(events, func(event string) bool { return slices.Contains(names, event) })
	}; {
	case has("PreSync", "pre-install", "pre-upgrade"):
		return preSync + wave
	case has("PostSync", "post-install", "post-upgrade"):
		return postSync + wave
	}

	return wave
}
