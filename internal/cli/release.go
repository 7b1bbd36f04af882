package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/run"
	"github.com/driftaudit/driftaudit/report"
)

// releaseCommand is the root command: an audit against Helm's records, or against a local source.
type releaseCommand struct {
	*auditor
	release      string
	releaseGiven bool
	all          bool
	local        run.Local
}

func (a *app) newRelease() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "driftaudit",
		Short: "Name what lives only on a Kubernetes cluster",
		Long: `Compare what a Helm release or a repository declares with the live objects, and name the env
vars, keys, sidecars and objects that exist only on the cluster. It prints names, never values,
and needs only the RBAC verb list.

Exit codes: 0 measured (clean or drift), 1 could not measure or deliver, 3 --fail-on matched.
Each flag but kubectl's may also be set as DRIFTAUDIT_<FLAG>.`,
		Example: `  # One release, every release of a namespace, or the whole cluster
  driftaudit -n shop --release shop
  driftaudit -n shop
  driftaudit -A -o text -o html=drift.html

  # A repository against the cluster, in CI
  driftaudit -n shop -k overlays/production --fail-on medium
  driftaudit -n shop --chart ./chart --release shop --values production.yaml

  # With no connection, from a dump
  kubectl get all,cm,secret,sa -n shop --show-managed-fields -o json > shop.json
  driftaudit -n shop --release shop --from shop.json`,
	}
	c := &releaseCommand{auditor: a.newAuditor(cmd), local: run.Local{Stdin: a.Stdin}}
	flags := cmd.Flags()
	flags.StringVar(&c.release, "release", "", "The Helm release to audit (default: each one in the namespace)")
	flags.BoolVarP(&c.all, "all-namespaces", "A", false, "Audit every release, and look for hand-made objects everywhere else")
	flags.StringVar(&c.options.Deployment, "deployment", "", "The primary Deployment of the hosting view (default: the manifest's first)")
	flags.StringVar(&c.options.Container, "container", "", "Its primary container (default: the first)")
	flags.StringVar(&c.options.ExpectRevision, "expect-revision", "", "Refuse unless this Helm revision is the deployed one")
	addLocalFlags(cmd, &c.local)
	flags.StringVar(&c.local.Chart, "chart", "", "Audit against this local chart, rendered for --release")
	flags.StringArrayVar(&c.local.Values, "values", nil, "Values file for --chart (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c.releaseGiven = flags.Changed("release")
		p := job{command: "release", name: c.release, prepare: c.prepare, audit: func(ctx context.Context, o run.Options) *result.Result { return run.Releases(ctx, o, c.release) }}
		if c.local.Given() {
			p.command, p.name = "manifests", c.name()
			p.audit = func(ctx context.Context, o run.Options) *result.Result {
				return run.Manifests(ctx, o, c.local, c.name())
			}
		}
		return c.run(cmd.Context(), p)
	}
	return cmd
}

func addLocalFlags(cmd *cobra.Command, local *run.Local) {
	cmd.Flags().StringArrayVarP(&local.Files, "filename", "f", nil, "Rendered manifests: a file, a folder, or - for standard input (repeatable)")
	cmd.Flags().StringVarP(&local.Kustomization, "kustomize", "k", "", "Build the kustomization in this folder")
}

// checkLocal refuses more than one source of truth, and two readers of standard input.
func (u *auditor) checkLocal(local run.Local) error {
	sources := slices.DeleteFunc([]bool{len(local.Files) > 0, local.Kustomization != "", local.Chart != ""}, func(given bool) bool { return !given })
	fromStdin := slices.DeleteFunc(slices.Concat(local.Files, local.Values, u.from, []string{u.configFile}), func(name string) bool { return name != "-" })
	switch {
	case len(sources) > 1:
		return errors.New("give only one of -f, -k and --chart")
	case len(fromStdin) > 1:
		return errors.New("only one input can come from standard input")
	}
	return nil
}

func (c *releaseCommand) prepare(o *run.Options) (err error) {
	one := c.releaseGiven || c.local.Given()
	revision, _ := strconv.Atoi(o.ExpectRevision)
	switch {
	case c.all && one:
		return errors.New("-A audits every release, so it does not go with --release, -f, -k or --chart")
	case !one && (o.Deployment != "" || o.Container != ""):
		return errors.New("--deployment and --container need one target: give --release, -f, -k or --chart")
	case c.local.Chart != "" && !c.releaseGiven:
		return errors.New("--chart needs --release, the name to render it under")
	case c.local.Chart == "" && len(c.local.Values) > 0:
		return errors.New("--values needs --chart")
	case o.ExpectRevision != "" && (revision < 1 || !c.releaseGiven || c.local.Given()):
		return errors.New("--expect-revision needs a revision number and --release, and no local source")
	case c.releaseGiven && chartutil.ValidateReleaseName(c.release) != nil:
		return refusal.New(report.ReasonInvalidName, "%q is not a Helm release name: at most 53 lower-case letters, digits, inner hyphens and dots.", c.release)
	}
	if err := c.checkLocal(c.local); err != nil || c.all {
		return err
	}
	o.Namespace, err = c.namespace()
	return err
}

// name names the target of a local source. It is part of each finding's id, so it does not
// depend on where the repository was checked out.
func (c *releaseCommand) name() string {
	path := cmp.Or(append(slices.Clone(c.local.Files), c.local.Kustomization)...)
	if path == "-" {
		path = "stdin"
	}
	return cmp.Or(c.release, filepath.Base(path))
}
