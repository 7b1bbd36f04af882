package judge

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/object"
)

var replicas = object.NewPath("spec", "replicas")

// lookUpAutoscaler finds out, if the replicas differ, whether an HPA or a ScaledObject targets the workload.
func (t *targetAudit) lookUpAutoscaler(c *comparison, diffs []diff.Difference) error {
	if !slices.ContainsFunc(diffs, func(d diff.Difference) bool { return d.Path.Equal(replicas) }) {
		return nil
	}

	for _, kind := range []object.Kind{object.HPA, object.ScaledObject} {
		scalers, err := t.List(object.NewRef(kind, c.Live.Namespace, ""))
		if err != nil {
			return err
		}

		c.autoscaled = slices.ContainsFunc(scalers, func(scaler *object.Object) bool { return scales(scaler, c.Live.Ref) })
		if c.autoscaled {
			break
		}
	}

	return nil
}

func scales(scaler *object.Object, workload object.Ref) bool {
	target := scaler.Spec("scaleTargetRef")
	gvk := schema.FromAPIVersionAndKind(object.String(target, "apiVersion"), cmp.Or(object.String(target, "kind"), "Deployment"))
	sameGroup := gvk.Group == workload.Group || gvk.Version == "" || gvk.Group == "extensions"

	return sameGroup && gvk.Kind == workload.Kind && object.String(target, "name") == workload.Name
}
