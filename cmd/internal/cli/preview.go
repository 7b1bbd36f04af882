package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/request"
)

func (a *app) newPreview() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview {RELEASE CHART | RELEASE --manifests PATH | --checkout DIR [KIND/NAME]}",
		Short: "Say what a helm upgrade, or the merge of a pull request, will do to the cluster",
		Long: `Say where a helm upgrade will fail, what it will delete and which hand edits it will wipe out. Nothing is
changed. Write "driftaudit preview" in place of "helm upgrade", and keep the rest of the line. Every
flag of helm upgrade is accepted. CHART is a folder, an archive, REPO/NAME or an oci:// reference.

With --checkout, preview a pull request to a Flux or Argo CD repository. DIR holds the files as they
will be after the merge.`,
		Example: `  driftaudit preview shop ./chart -n shop -f production.yaml --fail-on medium
  driftaudit preview ingress ingress-nginx/ingress-nginx -n ingress --version 4.15.1 --reuse-values
  driftaudit preview shop ./chart -n shop --server-check
  helmfile --selector name=shop template --skip-tests | driftaudit preview shop -n shop --manifests -
  driftaudit preview --checkout . -A --fetch-charts 'https://charts.example.com/*' -o markdown`,
		Args: cobra.MaximumNArgs(2),
	}

	upgrade := &upgradeFlags{Upgrade: source.Upgrade{Stdin: &document.Replay{Reader: a.Stdin}}}

	var color string

	upgrade.addTo(cmd.Flags(), &color)

	u := a.newAuditor(cmd, request.Preview)
	cmd.Flags().StringArrayVar(&upgrade.Manifests.Files, "manifests", nil,
		"Take rendered manifests from this `PATH` in place of CHART: a file, a folder, or - (repeatable)")
	cmd.Flags().BoolVar(&upgrade.ServerCheck, "server-check", false,
		"Also send each write as a dry run, to ask webhooks, policies and quotas. This needs the rights to deploy")

	cmd.Flags().BoolVarP(&u.request.AllNamespaces, "all-namespaces", "A", false, "With --checkout, preview the targets of every namespace")
	u.addCheckoutFlags(cmd)
	u.addDestinationFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return u.run(cmd.Context(), steps{prepare: func(req *request.Request) error {
			prepare := upgrade.prepareUpgrade
			if len(req.Checkouts) > 0 {
				prepare = prepareMerge
			}

			if err := prepare(u, cmd.Flags(), args); err != nil {
				return err
			}

			switch {
			case !slices.Contains([]string{"never", "auto", "always"}, color):
				return errors.New("--color is not never, auto or always")
			case upgrade.ServerCheck && len(req.Cluster.Dumps) > 0:
				return errors.New("--server-check needs a connection, so it does not go with --from")
			}

			if err := u.useHelmsTimeout(upgrade.timeout); err != nil {
				return err
			}

			u.out.color = color
			req.Upgrade = upgrade.Upgrade

			return u.checkInputs()
		}})
	}

	return cmd
}

func (upgrade *upgradeFlags) prepareUpgrade(u *auditor, flags *pflag.FlagSet, args []string) error {
	if len(args) == 0 {
		return errors.New("give a RELEASE and a CHART, or --checkout to preview a merge")
	}

	for _, name := range []string{"all-namespaces", "fetch-charts", "destination"} {
		if flags.Changed(name) {
			return fmt.Errorf("--%s needs --checkout, and does not go with a RELEASE", name)
		}
	}

	u.request.Name = args[0]
	u.request.NamesRelease = true

	if len(args) == 2 {
		upgrade.Chart = args[1]
	}

	return upgrade.check(flags, u.log)
}

func prepareMerge(u *auditor, flags *pflag.FlagSet, args []string) (err error) {
	if len(args) == 2 || slices.Contains(args, "") {
		return errors.New("--checkout previews a merge, so it takes at most one KIND/NAME, and no RELEASE or CHART")
	}

	flags.Visit(func(f *pflag.Flag) {
		if isOfUpgrade := f.Annotations[helmFlag] != nil || f.Name == "manifests"; isOfUpgrade && f.Name != "color" && f.Name != "timeout" {
			err = fmt.Errorf("--%s belongs to a helm upgrade, and does not go with --checkout", f.Name)
		}
	})

	u.request.Command = request.Merge
	u.request.Name = strings.Join(args, "")

	return err
}

// useHelmsTimeout gives --timeout the meaning that it has in Helm, where it bounds each single operation. The whole preview is
// still bounded, by DRIFTAUDIT_TIMEOUT if that is set.
func (u *auditor) useHelmsTimeout(timeout time.Duration) (err error) {
	if timeout > 0 {
		u.request.Cluster.Limits.RequestTimeout = timeout
		u.timeout = max(u.timeout, timeout)
	}

	if whole := u.Getenv("DRIFTAUDIT_TIMEOUT"); whole != "" {
		if u.timeout, err = time.ParseDuration(whole); err != nil {
			return errors.New("DRIFTAUDIT_TIMEOUT is not a duration such as 10m")
		}
	}

	return nil
}
