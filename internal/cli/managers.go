package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/audit/dead"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/output/plan"
	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/run"
	"github.com/driftaudit/driftaudit/report"
)

func (a *app) newManagers() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "managers",
		Short: "Find the fields that only dead field managers own",
		Long: `Sweep the whole cluster, or one namespace, for fields that no living manager owns along with a dead
one. No deploy can remove such a field. Besides those named with --dead, a manager is taken for
dead where the evidence is conclusive, and noted where it is not.`,
		Example: "  driftaudit managers\n  driftaudit managers --dead kustomize-controller --plan cleanup.sh",
		Args:    cobra.NoArgs,
	}
	u := a.newAuditor(cmd)
	planFile := cmd.Flags().String("plan", "", "Write a clean-up script to this file, for a person to review")
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "Sweep the whole cluster, which is the default without -n")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		stuck := make(chan []dead.Object, 1)
		return u.run(cmd.Context(), job{
			command: "managers",
			prepare: func(o *run.Options) (err error) {
				if u.namespaceGiven() && !*all {
					o.Namespace, err = u.namespace()
				}
				return err
			},
			keep: func(kind object.Kind, _ string) bool { return slices.Contains(gitops.Kinds, kind) },
			audit: func(ctx context.Context, o run.Options) *result.Result {
				r, objects := run.Managers(ctx, o)
				stuck <- objects
				return r
			},
			finish: func(r *result.Result) error {
				for _, n := range r.Notes {
					if n.Type == report.ManagerNotFound {
						a.log.Warn().Msg(printable.Line(n.Advice))
					}
				}
				if *planFile == "" {
					return nil
				} else if r.Verdict == report.Refused {
					return refusal.New(report.ReasonUnreadable, "No plan was written to %s, because the sweep was refused.", *planFile)
				}
				return writeFile(*planFile, plan.Script(<-stuck, func(f report.Finding) bool { return u.settings.Exempts(f, u.options.Now) }), 0o755)
			},
		})
	}
	return cmd
}
