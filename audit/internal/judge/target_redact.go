package judge

import (
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/result"
)

// settingsOf gives both sides of each setting of a Deployment. live is nil if it is absent.
func settingsOf(declared, live object.Tree) map[string]result.Sides {
	paths := slices.Clone(result.DeploymentSettings)
	for _, c := range object.Containers(object.Deployment, declared) {
		paths = append(paths, result.ContainerSettings(c.Path)...)
	}

	deployment := schema.Builtin(object.Deployment.WithVersion("v1"))
	settings := make(map[string]result.Sides, len(paths))

	for _, path := range paths {
		node, _ := deployment.At(path)
		settings[path.String()] = result.Sides{Live: redacted(node, path.In(live)), Declared: redacted(node, path.In(declared))}
	}

	return settings
}

func imageOf(deployment object.Tree, container string) *string {
	for _, c := range object.Containers(object.Deployment, deployment) {
		if image, ok := c.Tree["image"].(string); ok && c.Name == container {
			return &image
		}
	}

	return nil
}

// maxSide is the most characters that the hosting view's consumer takes for one side.
const maxSide = 120

// redacted gives compact JSON in which every string but a quantity is hidden. To shorten it, it drops the deepest
// levels, so that the result is still JSON.
func redacted(n *schema.Node, v any) string {
	for depth := 8; ; depth-- {
		data, err := json.Marshal(redact(n, v, depth))
		if err == nil && utf8.RuneCount(data) <= maxSide {
			return string(data)
		}
	}
}

func redact(n *schema.Node, v any, depth int) any {
	switch typed := v.(type) {
	case nil, bool, int64, float64:
		return v

	case string:
		if _, ok := diff.ParseQuantity(v); ok && n.Form == schema.Quantity {
			return v
		}

	case object.Tree:
		if depth <= 0 {
			break
		}

		out := object.Tree{}
		for name, item := range typed {
			// A misspelt field could hold anything, so it is left out.
			if field, declared := n.Field(name); declared {
				out[name] = redact(field, item, depth-1)
			}
		}

		return out

	case []any:
		if depth <= 0 {
			break
		}

		out := make([]any, len(typed))
		for i, item := range typed {
			out[i] = redact(n.Item(), item, depth-1)
		}

		return out
	}

	return result.Hidden
}
