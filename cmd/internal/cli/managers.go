package cli

import (
	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/cmd/internal/output/plan"
	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

func (a *app) newManagers() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "managers",
		Short: "Find the fields that only a deployer which is gone still owns",
		Long: `Kubernetes records which tool, or field manager, owns each field. A manager is dead if its tool no longer
deploys the object. For example, Flux is dead after a move to Argo CD. No deploy can remove a field that
only a dead manager owns. This command finds those fields, in the whole cluster or in one namespace.

driftaudit calls a manager dead only if the cluster proves it. Otherwise the report has a note. If you
know that a manager is gone, name it with --dead.`,
		Example: "  driftaudit managers\n  driftaudit managers --dead kustomize-controller --plan cleanup.sh",
		Args:    cobra.NoArgs,
	}

	u := a.newAuditor(cmd, request.Managers)
	planFile := cmd.Flags().String("plan", "", "Write a clean-up script to this `FILE`. driftaudit does not run the script")
	cmd.Flags().BoolVarP(&u.request.AllNamespaces, "all-namespaces", "A", false, "Look in the whole cluster, which is the default without -n")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return u.run(cmd.Context(), steps{
			prepare: func(req *request.Request) error {
				req.AllNamespaces = req.AllNamespaces || !u.namespaceGiven()
				return u.checkScripts(*planFile)
			},
			finish: func(r *result.Result) error {
				u.warnOfUnknownManagers(r)
				return writeScript(*planFile, r, func() []byte { return plan.Managers(r, u.exempting(r)) })
			},
		})
	}

	return cmd
}

func (u *auditor) warnOfUnknownManagers(r *result.Result) {
	for _, n := range r.Notes {
		if n.Type == report.ManagerNotFound {
			u.log.Warn().Msg(printable.Line(n.Advice))
		}
	}
}
