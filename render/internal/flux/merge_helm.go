package flux

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/render/internal/helm"
)

// This file says what a merge does to a HelmRelease.

// Side gives what decides whether the controller upgrades the release: before a merge or, with isMerged, after it.
func (h *helmRelease) Side(look *lookup.Lookup, checkouts *checkout.Set, charts *helm.Fetcher, isMerged bool) (*gitops.Side, error) {
	values := h.controller().ReadValues(look.Home())

	chart, err := h.chartOf(look, checkouts, isMerged)
	if err = cmp.Or(look.Pending(), err); err != nil {
		return nil, err
	}

	wanted := h.controller().Wanted()
	side := &gitops.Side{Files: chart.files, Settings: object.Tree{
		"chart": chart.identity, "values": values.Tree(), "unread": values.Failure(), "release": wanted.Release(), "stored": wanted.Stored(),
		"postRenderers": h.Spec("postRenderers"), "commonMetadata": h.Spec("commonMetadata"),
	}}

	if !isMerged {
		return side, nil
	}

	if before := look.BeforeMerge(h.Object); before != nil && h.controller().ChartVersion() != "" {
		plan := look.Plan
		look.Plan = nil
		deployed, err := (&helmRelease{resource: newResource(before)}).chartOf(look, checkouts, false)
		look.Plan = plan

		if err = cmp.Or(look.Pending(), err); err != nil {
			return nil, err
		}

		chart.Deployed = deployed.Given
		if chart.IsDeployed, _, err = deployed.side().SameInput(chart.side()); err != nil {
			return nil, err
		}
	}

	upgrade := h.releases.ManagedUpgrade(h.controller(), chart.ManagedChart, values, charts)

	side.Propose = func(look *lookup.Lookup, deploy gitops.Deploy) (source.Proposal, error) {
		p, err := upgrade.Propose(look, deploy)
		p.Remarks = append(p.Remarks, h.whenResumed()...)

		return p, err
	}

	return side, nil
}

// ProposeRemoval says what the controller deletes together with the HelmRelease.
func (h *helmRelease) ProposeRemoval(look *lookup.Lookup, deployed source.Desired) (source.Proposal, error) {
	return helm.ProposeUninstall(look, h.controller(), deployed)
}

// chartSide is a HelmRelease's chart on one side of a merge. The controller takes a new chart if identity or files change.
type chartSide struct {
	helm.ManagedChart
	identity object.Tree
	files    []checkout.Reach
}

func (c chartSide) side() *gitops.Side { return &gitops.Side{Settings: c.identity, Files: c.files} }

// chartOf follows the HelmRelease's references to its chart.
func (h *helmRelease) chartOf(look *lookup.Lookup, checkouts *checkout.Set, isMerged bool) (c chartSide, err error) {
	template := object.Map(h.Spec("chart", "spec"))
	reference := template["sourceRef"]

	if template == nil {
		reference = h.Spec("chartRef")
	}

	from, err := originOf(look, reference, h.Namespace)
	if err == nil && from.ref.Kind == "HelmChart" && from.Object != nil {
		template = from.spec()
		from, err = originOf(look, template["sourceRef"], from.Namespace)
	}

	name := object.String(template, "chart")
	c.identity = object.Tree{"url": from.url(), "chart": name}
	c.Given.ValuesFiles = object.Strings(template, "valuesFiles")

	// With valuesFiles, source-controller puts the HelmChart's generation into the version. So any new setting makes a new chart.
	if len(c.Given.ValuesFiles) > 0 {
		c.identity["settings"] = template
	}

	c.Given.IgnoresMissing = object.Bool(template, "ignoreMissingValuesFiles")

	switch {
	case err != nil:
	case from.Object == nil:
		c.Given.Unknown = source.Unrenderable("the source of its chart does not exist")
	case from.Kind == "HelmRepository":
		version := cmp.Or(object.String(template, "version"), "*")
		c.identity["version"] = version

		if !isMerged {
			version = cmp.Or(h.controller().ChartVersion(), version)
		}

		c.Given.Remote = helm.Remote{Repository: from.url(), Name: name, Version: version}
	case from.Kind == "OCIRepository":
		c.identity["ref"] = from.Spec("ref")
		c.Given.Remote = helm.Remote{Repository: from.url(), Version: from.ociVersion(isMerged)}
	case from.Kind == "Bucket":
		c.Given.Unknown = source.Unrenderable("its chart is in a Bucket")
	default:
		err = h.fromFiles(look, checkouts, &c, from, template, isMerged)
	}

	return c, err
}

// ociVersion is what an OCIRepository asks for or, before a merge, what it has fetched.
func (o origin) ociVersion(isMerged bool) string {
	_, digest, _ := strings.Cut(object.String(o.Status("artifact", "revision")), "sha256:")
	if !isMerged && digest != "" {
		return "sha256:" + digest
	}

	ref := o.Spec("ref")

	// A tag has an underscore where a version has a plus sign.
	return cmp.Or(object.String(ref, "digest"), object.String(ref, "semver"), strings.ReplaceAll(object.String(ref, "tag"), "_", "+"), "*")
}

// fromFiles finds a chart that lies among the files of a GitRepository or of a generated artifact.
func (h *helmRelease) fromFiles(
	look *lookup.Lookup, checkouts *checkout.Set, c *chartSide, from origin, template object.Tree, isMerged bool,
) error {
	revision := from.servedRevision()
	if isMerged {
		revision = checkout.Working
	}

	files, err := from.artifactAt(look, checkouts, revision)

	switch {
	case err != nil && look.Pending() == nil && !slices.ContainsFunc(from.repositories(look), checkouts.Serves):
		c.identity["ref"] = from.Spec("ref")
		c.Given.Unknown = err

		return nil
	case err != nil:
		return err
	case files.Uncommitted && !isMerged:
		return checkout.ErrLacksApplied
	}

	name := path.Join("/", object.String(template, "chart"))
	c.Given.Tree = files.Tree
	c.Given.Dir = filepath.Join(files.Root, name)

	// With the default strategy, source-controller packs the chart again only when the chart's version changes. Otherwise each
	// revision of the files makes a new version.
	if c.Given.IsStamped = from.Kind != "GitRepository" || template["reconcileStrategy"] == "Revision"; c.Given.IsStamped {
		c.files = []checkout.Reach{{Tree: files.Tree, Names: []string{"/"}}}
	} else {
		c.identity["version"] = versionIn(c.Given.Dir)
	}

	return nil
}

// versionIn is the version of the chart in a folder. It is empty if there is no chart.
func versionIn(dir string) string {
	metadata, err := chartutil.LoadChartfile(filepath.Join(dir, chartutil.ChartfileName))
	if err != nil {
		return ""
	}

	return metadata.Version
}
