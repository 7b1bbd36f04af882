package cli

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/result"
)

func (a *app) newRelease() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release [NAME]",
		Short: "Audit Helm releases, or a folder of manifests",
		Long: `Compare a Helm release with the live objects, and name everything that has been changed, added or
removed on the cluster. For each finding, the report says what the next upgrade will do to it.

Without NAME, every release of the namespace is audited. With -f, -k or --chart, the live objects
are compared with your files, in place of the manifest that Helm has recorded.`,
		Example: `  # One release, every release of a namespace, or the whole cluster
  driftaudit release shop -n shop
  driftaudit release -n shop
  driftaudit release -A -o text -o html=drift.html

  # Write a script that undoes the edits, and another that keeps them
  driftaudit release shop -n shop --plan undo.sh --adopt keep.sh

  # What would a rebuild from Git lose?
  driftaudit release shop -n shop --chart ./chart --values production.yaml
  driftaudit release -n shop -k overlays/production`,
		Args: cobra.MaximumNArgs(1),
	}

	a.auditsReleases(cmd)

	return cmd
}

// auditsReleases makes a command audit against Helm's records, or against a local source.
func (a *app) auditsReleases(cmd *cobra.Command) {
	u := a.newAuditor(cmd, request.Release)
	req := &u.request
	flags := cmd.Flags()

	flags.StringVar(&req.Name, "release", "", "The `NAME` of the release, for callers that cannot give it as an argument")
	flags.BoolVarP(&req.AllNamespaces, "all-namespaces", "A", false, "Audit every release, and the objects that belong to no release")
	flags.StringVar(&req.Deployment, "deployment", "", "The `NAME` of the Deployment that the ::hosting:: lines describe (default: the first)")
	flags.StringVar(&req.Container, "container", "", "The `NAME` of the container that the ::hosting:: lines describe (default: the first)")
	flags.StringVar(&req.ExpectRevision, "expect-revision", "", "Refuse the audit unless Helm's deployed revision has this `NUMBER`")
	flags.StringVar(&req.Unmanaged, "unmanaged", "",
		`Name more or fewer of the objects that nothing declares. "all" also names those that are otherwise only counted. `+
			`"used" names only those that a release's workloads read`)
	flags.BoolVar(&req.GitOps, "gitops", false,
		"With -A, audit what Flux and Argo CD deliver too. --checkout, --fetch-charts and --destination need this")
	u.addLocalFlags(cmd)
	u.addCheckoutFlags(cmd)
	u.addDestinationFlags(cmd)
	flags.StringVar(&req.Local.Chart, "chart", "", "Compare the release's objects with the chart at this `PATH`")
	flags.StringArrayVar(&req.Local.Values, "values", nil, "Render --chart with this values `FILE` (repeatable)")

	remedies := &remedyFlags{}
	remedies.addTo(flags)

	prepare := func(req *request.Request) error {
		req.NamesRelease = flags.Changed("release") || flags.NArg() > 0

		if err := cmp.Or(remedies.prepare(req), u.checkScripts(remedies.plan, remedies.adopt)); err != nil {
			return err
		}

		if req.Local.Given() && !req.AllNamespaces {
			req.Command = request.Manifests
		}

		err := cmp.Or(checkReleaseFlags(req), u.checkInputs())

		if req.Command == request.Manifests && !req.NamesRelease {
			req.Name = req.Local.Name()
		}

		return err
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// The argument outranks a name that has come from the environment.
		if len(args) > 0 && args[0] != req.Name && flags.Changed("release") && req.Name != a.Getenv("DRIFTAUDIT_RELEASE") {
			return errors.New("NAME and --release name two different releases; give only one of them")
		} else if len(args) > 0 {
			req.Name = args[0]
		}

		return u.run(cmd.Context(), steps{prepare: prepare, finish: func(r *result.Result) error { return remedies.write(r, u.exempting(r)) }})
	}
}

func checkReleaseFlags(req *request.Request) error {
	oneTarget := req.NamesRelease || req.Command == request.Manifests
	revision, _ := strconv.Atoi(req.ExpectRevision)

	switch {
	case strings.HasPrefix(req.Name, "helm/") && strings.Count(req.Name, "/") == 2:
		return errors.New("the report writes a release as helm/NAMESPACE/NAME; give it here as NAME -n NAMESPACE")
	case req.AllNamespaces && (oneTarget || req.Local.Chart != ""):
		return errors.New("-A audits every release, so it does not go with --chart or with the name of one release")
	case oneTarget && req.SkipRelease.Name != "":
		return errors.New("--skip-release leaves one release out of several, so it does not go with a release's name, -f, -k or --chart")
	case req.GitOps && !req.AllNamespaces:
		return errors.New("--gitops needs -A; for one namespace, use driftaudit gitops")
	case !req.GitOps && len(req.Checkouts)+len(req.Destinations) > 0:
		return errors.New("--checkout and --destination need -A --gitops, or the gitops command")
	case !req.GitOps && len(req.FetchCharts) > 0:
		return errors.New("--fetch-charts needs -A --gitops, or the gitops command")
	case !oneTarget && (req.Deployment != "" || req.Container != ""):
		return errors.New("--deployment and --container need one target: give a release's name, -f, -k or --chart")
	case req.Local.Chart != "" && !req.NamesRelease:
		return errors.New("--chart needs a release's name, as in: driftaudit release NAME --chart PATH")
	case req.Local.Chart == "" && len(req.Local.Values) > 0:
		return errors.New("--values needs --chart")
	case req.ExpectRevision != "" && (revision < 1 || !req.NamesRelease || req.Local.Given()):
		return errors.New("--expect-revision needs a revision's number and a release's name, and does not go with -f, -k or --chart")
	}

	return nil
}
