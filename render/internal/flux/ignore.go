package flux

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// ignoresOf picks the ignore rules that apply to a live object. kept means that a deploy follows the rules too.
func ignoresOf(rules any, why string, live *object.Object, kept bool) []source.Ignore {
	var ignores []source.Ignore

	for _, rule := range object.List(rules) {
		if selects(object.Get(rule, "target"), live) {
			paths := object.Strings(rule, "paths")
			ignores = append(ignores, source.Ignore{Why: why, All: slices.Contains(paths, ""), Kept: kept, Pointers: paths})
		}
	}

	return ignores
}

// selects evaluates a kustomize selector. One that does not parse selects nothing.
func selects(selector any, live *object.Object) bool {
	identity := map[string]string{
		"group": live.Group, "version": live.Version, "kind": live.Kind, "name": live.Name, "namespace": live.Namespace,
	}
	for field, have := range identity {
		pattern := object.String(selector, field)
		if pattern == "" {
			continue
		}

		if matches, _ := regexp.MatchString("^(?:"+pattern+")$", have); !matches {
			return false
		}
	}

	for field, have := range map[string]labels.Set{"labelSelector": live.Labels, "annotationSelector": live.Annotations} {
		parsed, err := labels.Parse(object.String(selector, field))
		if err != nil || !parsed.Matches(have) {
			return false
		}
	}

	return true
}
