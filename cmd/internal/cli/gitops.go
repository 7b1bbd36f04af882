package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/report"
)

func (a *app) newGitOps() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gitops [NAME | KIND/NAME]",
		Short: "Audit what Flux and Argo CD deliver",
		Long: `Audit Flux Kustomizations, Flux HelmReleases and Argo CD Applications. Each of these is called a target.
The report names the hand edits to a target's objects, and the objects that pruning has left behind.
If a target is not delivering, the report says why.

-n is the namespace of the targets themselves, such as flux-system or argocd.`,
		Example: `  driftaudit gitops -A
  driftaudit gitops -A --checkout . --destination production=prod-eu
  driftaudit gitops -n argocd --fetch-charts 'https://charts.example.com/*'
  driftaudit gitops -n flux-system apps --expect-revision "$GITHUB_SHA" --fail-on delivery-blocked
  kustomize build apps/ | driftaudit gitops -n flux-system kustomization/apps -f -`,
		Args: cobra.MaximumNArgs(1),
	}

	u := a.newAuditor(cmd, request.GitOps)
	cmd.Flags().BoolVarP(&u.request.AllNamespaces, "all-namespaces", "A", false, "Audit the targets of every namespace")
	cmd.Flags().StringVar(&u.request.ExpectRevision, "expect-revision", "", "Report each target that has not applied this `COMMIT` as blocked")
	cmd.Flags().StringVar(&u.request.Unmanaged, "unmanaged", "",
		`Name fewer of the objects that nothing declares. "used" names only those that a target's workloads read (default "all")`)
	u.addLocalFlags(cmd)
	u.addCheckoutFlags(cmd)
	u.addDestinationFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return u.run(cmd.Context(), steps{prepare: func(req *request.Request) error {
			if len(args) == 1 {
				if req.Name = args[0]; req.Name == "" {
					return errors.New("NAME is empty; give the name of a target, or leave NAME out")
				}
			}

			if req.Local.Given() && len(req.Checkouts) > 0 {
				return errors.New("--checkout does not go with -f or -k; give only one of them")
			}

			if req.Local.Given() && len(req.FetchCharts) > 0 {
				return errors.New("--fetch-charts renders the targets' own sources, so it does not go with -f or -k")
			}

			// gitops names every undeclared object around its targets anyway.
			if req.Unmanaged == report.UnmanagedAll {
				req.Unmanaged = ""
			}

			return u.checkInputs()
		}})
	}

	return cmd
}
