package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/run"
)

func (a *app) newTrace() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace KIND/NAME",
		Short: "Say who delivers an object and who owns its fields",
		Long: `Answer "what keeps re-creating this?": follow an object's owners up to the Helm release, Kustomization
or Application that delivers it, and list its fields by manager.`,
		Example: "  driftaudit trace pod/web-7d4b9c-x2x8q -n shop",
		Args:    cobra.ExactArgs(1),
	}
	u := a.newAuditor(cmd)
	// A trace audits nothing, so it must not leave a clean verdict in a log unasked.
	u.out.byDefault = "text"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, name, _ := strings.Cut(args[0], "/")
		return u.run(cmd.Context(), job{
			command: "trace", keep: keepAll,
			prepare: func(o *run.Options) (err error) {
				if kind == "" || name == "" {
					return fmt.Errorf("%q is not KIND/NAME", args[0])
				}
				o.Namespace, err = u.namespace()
				return err
			},
			audit: func(ctx context.Context, o run.Options) *result.Result { return run.Trace(ctx, o, kind, name) },
		})
	}
	return cmd
}
