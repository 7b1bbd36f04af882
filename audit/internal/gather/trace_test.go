package gather

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/report"
)

func TestTraceAmongDestinations(t *testing.T) {
	const isDown = "In context down: The connection was refused."

	// The name of each context says what state its cluster is in. The hub has the object too.
	for contexts, want := range map[string][]string{
		"lacks":         {"traced in the hub"},
		"has lacks":     {"traced in has"},
		"has has-too":   {"The object may be in each of the contexts has, has-too. Give only the --destination that you mean."},
		"down has":      {"traced in has", isDown},
		"down lacks":    {isDown},
		"forbidden has": {"traced in has", "In context forbidden: Cannot list ConfigMap."},
	} {
		t.Run(contexts, func(t *testing.T) {
			req := request.Request{Command: request.Trace, Namespace: "shop", Name: "configmap/c", ReleaseStorage: object.Secret}
			for name := range strings.FieldsSeq(contexts) {
				req.Destinations = append(req.Destinations, request.Destination{Name: name, Context: name})
			}

			a := NewAudit(req)
			a.ReaderOf = func(context string) (cluster.Reader, error) {
				reader := newChangingReader(t)

				switch context {
				case "down":
					return nil, refusal.New(report.ReasonUnreadable, "The connection was refused.")
				case "forbidden":
					reader.world.Denied = []object.Kind{object.ConfigMap}
				case "has", "has-too":
					reader.world.Write("someone", "ConfigMap/c", "data: {a: a}")
				}

				return reader, nil
			}
			a.Reader, _ = a.ReaderOf("has")

			var got []string

			r := a.Run(t.Context())
			if r.Trace != nil {
				got = append(got, "traced in "+cmp.Or(r.Targets[0].Destination, "the hub"))
			}

			for _, refused := range r.Refusals {
				got = append(got, refused.Advice)
			}

			if !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
