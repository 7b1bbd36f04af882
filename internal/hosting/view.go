// Package hosting writes and reads the ::hosting:: lines, from which a consumer of the pod log
// works out the verdict again.
package hosting

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/driftaudit/driftaudit/internal/audit/diff"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/report"
)

// View is what one target's payload holds beyond its report: the closed list of values that the
// hosting view may show. No other format reads it.
type View struct {
	Release                                   string
	ChartVersion, RunningImage, ManifestImage *string
	// PodSpec holds both sides of each known field of the primary Deployment.
	PodSpec map[string]report.PodSpecDiff
	Volumes []report.VolumeCapacity
}

const hidden = "…"

var (
	podFields       = []string{"nodeSelector", "tolerations", "affinity", "serviceAccountName", "terminationGracePeriodSeconds"}
	containerFields = []string{"resources", "lifecycle", "startupProbe.periodSeconds", "startupProbe.failureThreshold"}
)

// Describe fills in what the view shows of the primary Deployment. live is nil if it is absent.
func (v *View) Describe(desired, live object.Tree, node *shape.Node, container string) {
	v.PodSpec = map[string]report.PodSpecDiff{}
	add := func(p object.Path) {
		field, _ := knownField(p.String())
		n, _ := node.At(p)
		want, _, _ := p.Find(desired)
		got, _, _ := p.Find(live)
		v.PodSpec[field] = report.PodSpecDiff{Field: field, Live: redacted(n, got), Manifest: redacted(n, want)}
	}
	add(object.NewPath("spec", "replicas"))
	for _, field := range podFields {
		add(object.NewPath("spec", "template", "spec", field))
	}
	for _, c := range object.Containers(object.Deployment, desired) {
		for _, field := range containerFields {
			add(append(c.Path[:len(c.Path):len(c.Path)], object.NewPath(strings.Split(field, ".")...)...))
		}
	}
	delete(v.PodSpec, "")
	v.ManifestImage, v.RunningImage = image(desired, container), image(live, container)
}

func image(deployment object.Tree, container string) *string {
	for _, c := range object.Containers(object.Deployment, deployment) {
		if s, ok := c.Tree["image"].(string); ok && c.Name == container {
			return &s
		}
	}
	return nil
}

const podSpec = "spec.template.spec."

// knownField gives the consumer's spelling of the field in which a Deployment's path lies.
func knownField(path string) (string, bool) {
	within := func(rest, field string) bool {
		rest, ok := strings.CutPrefix(rest, field)
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	}
	if path == "spec.replicas" {
		return ".spec.replicas", true
	}
	for _, field := range podFields {
		if within(path, podSpec+field) {
			return "." + podSpec + field, true
		}
	}
	if rest, ok := strings.CutPrefix(path, podSpec+"containers[name="); ok {
		name, rest, _ := strings.Cut(rest, "].")
		for _, field := range containerFields {
			if within(rest, field) {
				return "containers[" + name + "]." + field, true
			}
		}
	}
	return "", false
}

const maxSide = 120

// redacted is compact JSON with no string but quantities. It loses depth until it is short enough,
// so that it stays JSON.
func redacted(n *shape.Node, v any) string {
	for depth := 8; ; depth-- {
		data, err := json.Marshal(redact(n, v, depth))
		if err == nil && utf8.RuneCount(data) <= maxSide {
			return string(data)
		}
	}
}

func redact(n *shape.Node, v any, depth int) any {
	switch typed := v.(type) {
	case nil, bool, int64, float64:
		return v
	case string:
		if _, ok := diff.ParseQuantity(v); ok && n.Form == shape.Quantity {
			return v
		}
	case object.Tree:
		if depth > 0 {
			out := object.Tree{}
			for name, item := range typed {
				// What a misspelt field holds is not known to be a setting.
				if field, declared := n.Field(name); declared {
					out[name] = redact(field, item, depth-1)
				}
			}
			return out
		}
	case []any:
		if depth > 0 {
			out := make([]any, len(typed))
			for i, item := range typed {
				out[i] = redact(n.Item(), item, depth-1)
			}
			return out
		}
	}
	return hidden
}

// ViewOf takes the view back out of a payload.
func ViewOf(h report.Hosting) View {
	v := View{
		Release: h.Release, ChartVersion: h.ChartVersion, RunningImage: h.RunningImage, ManifestImage: h.ManifestImage,
		Volumes: h.VolumeCapacityBelowRecord, PodSpec: map[string]report.PodSpecDiff{},
	}
	for _, d := range h.PodSpecDiffs {
		v.PodSpec[d.Field] = d
	}
	return v
}
