package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/request"
)

func (a *app) newTrace() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace KIND/NAME",
		Short: "Say who delivers an object and who owns its fields",
		Long: `Find out what keeps creating an object. This command follows the object's owners up to the Helm release,
Kustomization or Application that delivers it. It also lists which field manager owns each field.`,
		Example: "  driftaudit trace pod/web-7d4b9c-x2x8q -n shop",
		Args:    cobra.ExactArgs(1),
	}

	u := a.newAuditor(cmd, request.Trace)
	u.addDestinationFlags(cmd)

	// A trace audits nothing, so by default it must not leave a clean verdict in a log.
	u.out.byDefault = "text"

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return u.run(cmd.Context(), steps{prepare: func(req *request.Request) error {
			if kind, name, _ := strings.Cut(args[0], "/"); kind == "" || name == "" {
				return fmt.Errorf("%q is not KIND/NAME, such as deployment/web", args[0])
			}

			req.Name = args[0]

			return nil
		}})
	}

	return cmd
}
