package gitops

import (
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// Refined has a target say how it writes each of some objects. The judge reports a live object that cannot be read.
func Refined(look *lookup.Lookup, t source.Target, objects []source.Object) ([]source.Object, error) {
	objects = source.Merge(objects)

	for i, o := range objects {
		if strings.Contains(o.Namespace+o.Name, "${") {
			return nil, source.Unrenderable("the name of one of its objects needs a variable that is encrypted")
		}

		live, err := look.Object(o.Ref, o.Version)
		if err != nil {
			continue
		}

		if objects[i], err = t.Refine(look, o, live); err != nil {
			return nil, err
		}
	}

	return objects, nil
}

// Leaving gives the fate of each deployed object that is live, and that a deploy of other objects leaves out.
func Leaving(look *lookup.Lookup, deployed source.Desired, staying []source.Object, fateOf func(*object.Meta) (source.Fate, error)) (
	map[object.Ref]source.Fate, error,
) {
	stays := map[object.Ref]bool{}
	for _, o := range staying {
		stays[o.Ref] = true
	}

	fates := map[object.Ref]source.Fate{}

	for _, o := range slices.Concat(deployed.Objects, deployed.Departed) {
		if stays[o.Ref] || o.Hook {
			continue
		}

		live, err := look.Object(o.Ref, o.Version)
		if err != nil || live == nil {
			continue
		}

		if fates[o.Ref], err = fateOf(live.Meta); err != nil {
			return nil, err
		}
	}

	return fates, nil
}

// WithCommonMetadata adds the labels and the annotations that a Flux target gives all its objects.
func WithCommonMetadata(tree object.Tree, common any) object.Tree {
	for _, field := range []string{"labels", "annotations"} {
		for key, v := range object.Map(common, field) {
			tree = object.With(tree, v, "metadata", field, key)
		}
	}

	return tree
}

// BehindNote is for a target that has applied a commit which the working tree's branch lacks.
func BehindNote(target report.Object) finding.Draft {
	note := finding.About(target, report.NotCompared, "The checked-out branch lacks the commit that this target has applied. "+
		"So the preview also shows that commit as undone. Merge the base branch into the checkout, and preview again.")
	note.Name = "branch"

	return note
}
