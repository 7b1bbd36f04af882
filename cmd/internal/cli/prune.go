package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/request"
)

func (a *app) newPrune() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune KIND/NAME -f PATH",
		Short: "Say what a Kustomization or Application would delete, and delete nothing",
		Long: `List the objects that a Kustomization or an Application would delete if it rendered the manifests in
PATH. Nothing is deleted.

If you are moving objects to another target, give that target's manifests with --to. The report then
lists the steps that move the objects without deleting them.`,
		Example: `  driftaudit prune kustomization/apps -n flux-system -k apps/ --fail-on prune-hazard
  driftaudit prune kustomization/apps -n flux-system -f apps.yaml --to kustomization/secrets=secrets.yaml`,
		Args: cobra.ExactArgs(1),
	}

	u := a.newAuditor(cmd, request.Prune)
	u.addLocalFlags(cmd)
	u.addDestinationFlags(cmd)
	moves := cmd.Flags().StringArray("to", nil, "The target that objects move to, and its manifests, as `KIND/NAME=PATH` (repeatable)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return u.run(cmd.Context(), steps{prepare: func(req *request.Request) error {
			if !req.Local.Given() {
				return errors.New("prune needs the target's new manifests; give them with -f or -k")
			}

			req.Name = args[0]

			for _, move := range *moves {
				name, path, _ := strings.Cut(move, "=")
				if path == "" {
					return fmt.Errorf("--to %q is not kustomization/NAME=PATH or application/NAME=PATH", move)
				}

				req.Moves = append(req.Moves, request.Output{Name: name, Local: source.Local{Files: []string{path}, Stdin: a.Stdin}})
			}

			return u.checkInputs()
		}})
	}

	return cmd
}
