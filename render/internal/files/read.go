package files

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render/internal/kustomize"
	"github.com/driftaudit/driftaudit/render/internal/manifest"
	"github.com/driftaudit/driftaudit/report"
)

// Read reads rendered manifests, and builds kustomizations.
func Read(local source.Local, hookAnnotations []string) ([]source.Object, error) {
	objects, err := manifest.ReadPaths(local.Files, local.Stdin)
	if err != nil {
		return nil, err
	}

	for _, dir := range local.Kustomizations {
		built, err := kustomize.Plain(dir)
		if err != nil {
			const advice = "The kustomization in %s does not build. Run kubectl kustomize to see the reason, which may quote values."
			return nil, refusal.New(report.ReasonUnreadable, advice, dir)
		}

		objects = append(objects, built...)
	}

	// With no record of whether a hook ran, its absence means nothing.
	for i, o := range objects {
		if slices.ContainsFunc(hookAnnotations, func(key string) bool { return object.Annotation(key).In(o.Tree) != nil }) {
			objects[i].Hook = true
			objects[i].MayBeAbsent = true
		}
	}

	return objects, nil
}
