package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/run"
)

func (a *app) newGitOps() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gitops [NAME | KIND/NAME]",
		Short: "Audit Flux Kustomizations and HelmReleases and Argo CD Applications",
		Long: `Name what lives only on the cluster in what Flux and Argo CD deliver, say why delivery is stuck, and
find what pruning has left behind. -n is the namespace of the Flux or Argo CD objects themselves.`,
		Example: `  driftaudit gitops -A
  driftaudit gitops -n flux-system apps --expect-revision "$GITHUB_SHA" --fail-on delivery-blocked
  kustomize build apps/ | driftaudit gitops -n flux-system kustomization/apps -f -`,
		Args: cobra.MaximumNArgs(1),
	}
	u, local := a.newAuditor(cmd), run.Local{Stdin: a.Stdin}
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "Audit the targets of every namespace")
	cmd.Flags().StringVar(&u.options.ExpectRevision, "expect-revision", "", "The commit that should be applied; a target behind it is stale")
	addLocalFlags(cmd, &local)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := append(args, "")[0]
		return u.run(cmd.Context(), job{
			command: "gitops", name: name,
			prepare: func(o *run.Options) (err error) {
				if len(args) == 1 && name == "" {
					return errors.New("NAME is empty")
				} else if err = u.checkLocal(local); err == nil && !*all {
					o.Namespace, err = u.namespace()
				}
				return err
			},
			keep:  keepAll,
			audit: func(ctx context.Context, o run.Options) *result.Result { return run.GitOps(ctx, o, name, local) },
		})
	}
	return cmd
}

// keepAll is for commands that may need an object from anywhere in a dump.
func keepAll(object.Kind, string) bool { return true }
