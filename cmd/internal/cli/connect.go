package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// connection holds kubectl's flags.
type connection struct {
	*app
	kube  *genericclioptions.ConfigFlags
	flags *pflag.FlagSet
	// requestTimeout is not passed to cli-runtime, because setting it there turns the in-cluster configuration off.
	requestTimeout string
	// destinationKubeconfig, if set, has the contexts of other clusters.
	destinationKubeconfig string
}

// Helm takes these flags out of a plugin's arguments and passes variables instead.
var helmVariables = map[string]string{
	"namespace": "HELM_NAMESPACE", "context": "HELM_KUBECONTEXT", "token": "HELM_KUBETOKEN", "server": "HELM_KUBEAPISERVER",
	"as": "HELM_KUBEASUSER", "as-group": "HELM_KUBEASGROUPS", "certificate-authority": "HELM_KUBECAFILE",
	"insecure-skip-tls-verify": "HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "tls-server-name": "HELM_KUBETLS_SERVER_NAME",
}

func (a *app) newConnection(cmd *cobra.Command) *connection {
	c := &connection{app: a, kube: genericclioptions.NewConfigFlags(false), flags: pflag.NewFlagSet("connection", pflag.ContinueOnError)}
	c.kube.CacheDir = nil
	c.kube.Timeout = nil
	c.kube.AddFlags(c.flags)
	c.flags.Lookup("namespace").Usage = "Look in this `NAMESPACE` (default: that of your kubeconfig's context)"
	c.flags.StringVar(&c.requestTimeout, "request-timeout", cluster.DefaultRequestTimeout.String(),
		"Give up on one request after this long. The request is then tried once more")
	c.flags.VisitAll(func(f *pflag.Flag) {
		if f.Name != "namespace" {
			f.Annotations = map[string][]string{connectionFlag: {"true"}}
		}
	})

	c.flags.VisitAll(func(f *pflag.Flag) {
		// If the command has a Helm flag of the same name, kubectl's flag takes the name that Helm uses for it.
		if cmd.Flags().Lookup(f.Name) != nil {
			f.Name = "kube-" + f.Name
		}

		cmd.Flags().AddFlag(f)
	})

	return c
}

func (c *connection) fromHelm() error {
	for flag, variable := range helmVariables {
		value := c.Getenv(variable)
		if value == "" || value == "false" && flag == "insecure-skip-tls-verify" || c.flags.Changed(flag) {
			continue
		}

		values := []string{value}
		if flag == "as-group" {
			values = strings.Split(value, ",")
		}

		for _, v := range values {
			if err := c.flags.Lookup(flag).Value.Set(v); err != nil {
				return fmt.Errorf("the variable %s does not hold a valid value for --%s; correct it or unset it", variable, flag)
			}
		}
		c.flags.Lookup(flag).Changed = flag != "namespace"
	}

	return nil
}

// namespaceGiven reports whether the user chose a namespace. Helm passes one to a plugin even when the user did not.
func (c *connection) namespaceGiven() bool {
	return c.flags.Changed("namespace") || c.Getenv("HELM_NAMESPACE") != "" && c.Getenv("HELM_NAMESPACE") != c.contextNamespace()
}

func (c *connection) contextNamespace() string {
	raw, _ := c.kube.ToRawKubeConfigLoader().RawConfig()
	if context := raw.Contexts[cmp.Or(*c.kube.Context, raw.CurrentContext)]; context != nil {
		return cmp.Or(context.Namespace, "default")
	}

	return "default"
}

// namespace is the namespace that kubectl would use.
func (c *connection) namespace() string {
	if *c.kube.Namespace != "" || c.flags.Changed("namespace") {
		return *c.kube.Namespace
	}

	// A kubeconfig that cannot be read is reported on connecting, and a dump needs none.
	namespace, _, _ := c.kube.ToRawKubeConfigLoader().Namespace()

	return cmp.Or(namespace, "default")
}

func (c *connection) timeoutPerRequest() (time.Duration, error) {
	timeout, err := clientcmd.ParseTimeout(c.requestTimeout)
	if err != nil || timeout < 0 {
		return 0, errors.New("--request-timeout is not a duration such as 30s")
	}

	return cmp.Or(timeout, 24*time.Hour), nil
}

func (c *connection) restConfig() (*rest.Config, error) {
	loader := c.kube.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	// With no kubeconfig at all, cli-runtime would try an address that nobody gave it.
	if raw, rawErr := loader.RawConfig(); err == nil && rawErr == nil && len(raw.Clusters) == 0 && *c.kube.APIServer == "" &&
		config.Host == clientcmd.ClusterDefaults.Server {
		err = clientcmd.ErrEmptyConfig
		// Any overriding flag also stops cli-runtime from trying the pod's own service account.
		if inCluster, inErr := rest.InClusterConfig(); inErr == nil {
			inCluster.Impersonate = config.Impersonate
			err = nil
			config = inCluster
		}
	}

	if raw, _ := loader.RawConfig(); err != nil && *c.kube.Context != "" && len(raw.Contexts) > 0 && raw.Contexts[*c.kube.Context] == nil {
		return nil, refusal.New(report.ReasonUnreadable,
			"The kubeconfig has no context %q. Run kubectl config get-contexts to see which it has.", *c.kube.Context)
	}

	if err != nil {
		return nil, refusal.New(report.ReasonUnreadable,
			"No usable kubeconfig or service account was found. Check --kubeconfig and --context, or read a dump with --from.")
	}

	return c.asOurs(config), nil
}

// contextConfig is the connection of one context as the kubeconfig has it. kubectl's other flags are for the main cluster.
func (c *connection) contextConfig(name string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = cmp.Or(c.destinationKubeconfig, *c.kube.KubeConfig)
	rules.MigrationRules = nil

	file, err := rules.Load()
	if err != nil || file.Contexts[name] == nil {
		return nil, refusal.New(report.ReasonUnreadable, "No kubeconfig that can be read has that context. Check --destination.")
	}

	config, err := clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err != nil {
		return nil, refusal.New(report.ReasonUnreadable,
			"The context's cluster or user is missing from the kubeconfig, or cannot be used. Try that context with kubectl.")
	}

	return c.asOurs(config), nil
}

func (c *connection) asOurs(config *rest.Config) *rest.Config {
	config.UserAgent = "driftaudit/" + c.buildVersion()
	config.WarningHandler = rest.NoWarnings{}
	return config
}
