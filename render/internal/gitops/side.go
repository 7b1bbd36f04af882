package gitops

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
)

// Side is what a target is delivered from, before a merge or after it. Its functions take a Lookup without the merge's plan.
type Side struct {
	// Settings and Files are all that the rendering is made from. Settings holds values.
	Settings object.Tree
	Files    []checkout.Reach
	// Manner holds the settings that change what a deploy does, though they do not change the rendering.
	Manner string
	// HasSecretVariables means that names in the rendering may have been built from a Secret.
	HasSecretVariables bool

	// Render is nil for a target that deploys whenever its Settings or Files change, and that has a record of its last deploy.
	Render func(look *lookup.Lookup) (*source.Manifests, error)
	// Propose says how the engine deploys this side.
	Propose func(look *lookup.Lookup, deploy Deploy) (source.Proposal, error)
}

// Deploy is what a side's proposal is made from.
type Deploy struct {
	// Deployed is what the target has deployed. Manifests are what Render gave.
	Deployed  source.Desired
	Manifests *source.Manifests
	// Secret holds the texts that a Secret's variable went into.
	Secret []finding.Concealment
}

// Unrenderable makes a side that cannot be rendered. Such a side is an error only if the merge changes its settings.
func Unrenderable(settings object.Tree, why error) *Side {
	return &Side{Settings: settings, Render: func(*lookup.Lookup) (*source.Manifests, error) { return nil, why }}
}

// RenderNothing is the Render of a target that has never deployed. Such a target's Files are those that it is trying to deploy.
func RenderNothing(*lookup.Lookup) (*source.Manifests, error) {
	return &source.Manifests{Final: true, OfCheckout: true}, nil
}

// SameInput reports whether two sides are sure to render the same. sameFiles says so of their files alone.
func (s *Side) SameInput(other *Side) (same, sameFiles bool, err error) {
	sameFiles = len(s.Files) == len(other.Files)

	for i := 0; sameFiles && i < len(s.Files); i++ {
		mine, errMine := s.Files[i].Digests()
		theirs, errTheirs := other.Files[i].Digests()

		if err := cmp.Or(errMine, errTheirs); err != nil {
			return false, false, err
		}

		sameFiles = maps.Equal(mine, theirs)
	}

	return sameFiles && s.Manner == other.Manner && reflect.DeepEqual(s.Settings, other.Settings), sameFiles, nil
}

// SameObjects reports whether two renderings hold the same objects, in whatever order.
func SameObjects(a, b *source.Manifests) bool {
	trees := func(m *source.Manifests) map[object.Ref]object.Tree {
		byRef := map[object.Ref]object.Tree{}
		for _, o := range m.Objects {
			byRef[o.Ref] = o.Tree
		}

		return byRef
	}

	return reflect.DeepEqual(trees(a), trees(b))
}

// Without gives a copy of a tree that lacks some fields.
func Without(tree object.Tree, fields ...string) object.Tree {
	tree = maps.Clone(tree)
	maps.DeleteFunc(tree, func(field string, _ any) bool { return slices.Contains(fields, field) })

	return tree
}
