package source

import (
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// Decrypted gives what we know of a SOPS document after a deployer has decrypted it. Each encrypted value becomes
// opaque, and its key stays. A tree that is no SOPS document is returned as it is.
func Decrypted(tree object.Tree) object.Tree {
	if object.Get(tree, "sops", "mac") == nil {
		return tree
	}

	known := object.Map(object.MapLeaves(tree, func(v any) any {
		if strings.HasPrefix(object.String(v), "ENC[") {
			return object.Opaque{}
		}

		return v
	}))
	delete(known, "sops")

	return known
}
