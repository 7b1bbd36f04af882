package refusal

import (
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"
)

// PluginFailed reports whether a request was never sent because the kubeconfig's credential plugin gave nothing.
// client-go has no type for that.
func PluginFailed(err error) bool {
	return err != nil && strings.Contains(err.Error(), "getting credentials: ")
}

// OfPlugin is the clause for that. The plugin's arguments may hold a secret, and are left out.
func OfPlugin(plugin *api.ExecConfig) string {
	name := "of the kubeconfig"
	if plugin != nil {
		name = filepath.Base(plugin.Command)
	}

	return "the credential plugin " + name + " failed; log in again, or run it to see why"
}
