package refusal

import (
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"
)

// PluginFailed reports whether a request was never sent because the kubeconfig's credential plugin failed. client-go
// has no error type for that failure.
func PluginFailed(err error) bool {
	return err != nil && strings.Contains(err.Error(), "getting credentials: ")
}

// OfPlugin gives a clause that says that the credential plugin failed. It leaves out the plugin's arguments, which may
// hold a secret.
func OfPlugin(plugin *api.ExecConfig) string {
	name := "of the kubeconfig"
	if plugin != nil {
		name = filepath.Base(plugin.Command)
	}

	return "the credential plugin " + name + " failed; log in again, or run it to see why"
}
