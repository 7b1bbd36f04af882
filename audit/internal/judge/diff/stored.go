package diff

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// asStored rewrites both trees as the server does when it moves values between fields. It copies what it changes.
func asStored(kind object.Kind, desired, live object.Tree) (object.Tree, object.Tree) {
	if kind == object.Secret {
		return foldStringData(desired), foldStringData(live)
	}

	if at := object.PodSpecPath(kind); at != nil && kind.Group != "argoproj.io" {
		desired = foldServiceAccount(desired, at)
		live = foldServiceAccount(live, at)
	}

	if kind == object.Pod {
		live = withoutAdmittedTolerations(desired, live)
	}

	return desired, live
}

func foldStringData(secret object.Tree) object.Tree {
	data := object.Tree{}
	for key, v := range object.Map(secret, "data") {
		if v == nil {
			v = ""
		}
		data[key] = v
	}

	for key, v := range object.Map(secret, "stringData") {
		if data[key] = v; v != (object.Opaque{}) {
			data[key] = base64.StdEncoding.EncodeToString([]byte(object.String(v)))
		}
	}
	secret = object.With(secret, data, "data")
	delete(secret, "stringData")

	return secret
}

// foldServiceAccount removes the deprecated alias of serviceAccountName.
func foldServiceAccount(t object.Tree, at []string) object.Tree {
	spec := object.Map(t, at...)

	alias, ok := spec["serviceAccount"]
	if !ok {
		return t
	}
	spec = maps.Clone(spec)
	delete(spec, "serviceAccount")

	if name := spec["serviceAccountName"]; name == nil || name == "" {
		spec["serviceAccountName"] = alias
	}

	return object.With(t, spec, at...)
}

// withoutAdmittedTolerations drops the two tolerations that admission appends to those of every Pod.
func withoutAdmittedTolerations(desired, live object.Tree) object.Tree {
	all := object.List(live, "spec", "tolerations")
	declared := len(object.List(desired, "spec", "tolerations"))
	if len(all) <= declared {
		return live
	}
	added := slices.DeleteFunc(slices.Clone(all[declared:]), func(t any) bool {
		key := object.String(t, "key")
		return key == "node.kubernetes.io/not-ready" || key == "node.kubernetes.io/unreachable"
	})

	return object.With(live, slices.Concat(all[:declared], added), "spec", "tolerations")
}
