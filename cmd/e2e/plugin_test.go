package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

func TestPlugins(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", deployment("", ""))
	s.patch("k9s", "Deployment/web", inApp("env: [{name: ADDED, value: must-not-print}]"))

	// The current context has no credentials, so only a plugin that honours the one given succeeds.
	config := got(clientcmd.LoadFromFile(s.listerKubeconfig))(t)
	config.AuthInfos["nobody"] = &api.AuthInfo{Token: "invalid"}
	config.Contexts["wrong"] = &api.Context{Cluster: "test", AuthInfo: "nobody"}
	config.CurrentContext = "wrong"
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(*config, kubeconfig))

	plugin := writeTree(t,
		map[string]string{"plugin.yaml": readFile(t, filepath.Join(testcluster.Root(), "deploy", "helm-plugin", "plugin.yaml"))})
	for _, name := range []string{"driftaudit", "kubectl-driftaudit"} {
		must(t, os.Symlink(got(binary())(t), filepath.Join(plugin, name)))
	}
	for tool, contextFlag := range map[string]string{"helm3": "--kube-context", "helm4": "--kube-context", "kubectl": "--context"} {
		home := t.TempDir()
		run := func(args ...string) *outcome {
			cmd := s.Command(testcluster.Tool(tool), args...)
			cmd.Env = []string{"HOME=" + home, "PATH=" + plugin, "KUBECONFIG=" + kubeconfig}
			return runProgram(t, cmd)
		}
		if tool != "kubectl" {
			equal(t, tool+" plugin install", 0, run("plugin", "install", plugin).code)
		}
		o := run("driftaudit", "-n", s.ns, contextFlag, "test", "--release", "shop")
		equal(t, tool+": "+o.stderr, []string{"1"}, hostingValues(o.stdout, "audit_findings"))
		equal(t, tool+" in the wrong context", []string{"forbidden"},
			hostingValues(run("driftaudit", "-n", s.ns, "--release", "shop").stdout, "audit_refused"))
		if o := run("driftaudit", "-n", s.ns, contextFlag, "test", "--fail-on", "any"); o.code == 0 {
			t.Errorf("%s hides that --fail-on matched", tool)
		}
	}
}
