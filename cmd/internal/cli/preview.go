package cli

import (
	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/request"
)

func (a *app) newPreview() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview RELEASE CHART",
		Short: "Say what a helm upgrade will do to a release, before it runs",
		Long: `Work out a helm upgrade from the deployed manifest, the new one and the live objects, and say where it
will fail, what it will delete and which hand edits it will wipe out. It takes the arguments of helm
upgrade, and changes nothing. CHART is a folder, an archive, REPO/NAME or an oci:// reference.`,
		Example: `  driftaudit preview shop ./chart -n shop -f production.yaml --fail-on medium
  driftaudit preview ingress ingress-nginx/ingress-nginx -n ingress --version 4.15.1 --reuse-values
  helmfile template | driftaudit preview shop -n shop --manifests -`,
		Args: cobra.RangeArgs(1, 2),
	}

	upgrade := &upgradeFlags{Upgrade: source.Upgrade{Stdin: &document.Replay{Reader: a.Stdin}}}
	upgrade.addTo(cmd.Flags())

	u := a.newAuditor(cmd, request.Preview)
	cmd.Flags().StringArrayVar(&upgrade.Manifests.Files, "manifests", nil,
		"In place of CHART, output that is already rendered: a file, a folder, or - (repeatable)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return u.run(cmd.Context(), steps{prepare: func(req *request.Request) error {
			if len(args) == 2 {
				upgrade.Chart = args[1]
			}

			if err := upgrade.check(cmd.Flags(), u.log); err != nil {
				return err
			}

			req.Name = args[0]
			req.NamesRelease = true
			req.Upgrade = upgrade.Upgrade

			return u.checkInputs()
		}})
	}

	return cmd
}
