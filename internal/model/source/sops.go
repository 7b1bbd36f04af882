package source

import (
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// Decrypted is what is known of a SOPS document once a deployer has decrypted it: of its encrypted
// values, only the keys. Any other tree is given back as it is.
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
