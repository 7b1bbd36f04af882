package helm

import (
	"cmp"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/render/internal/kustomize"
	"github.com/driftaudit/driftaudit/report"
)

// ManagedUpgrade is the upgrade, or the install, that helm-controller makes after a merge.
type ManagedUpgrade struct {
	releases   Deployer
	controller Controller
	origin     ManagedChart
	values     ManagedValues
	charts     *Fetcher

	// chart is nil until it has been loaded.
	chart  *chart.Chart
	rounds lookupRounds
	// looksUpSecrets means that the templates have been given a Secret by a lookup.
	looksUpSecrets bool
}

// ManagedUpgrade prepares the preview of a HelmRelease as a merge leaves it.
func (d Deployer) ManagedUpgrade(c Controller, origin ManagedChart, values ManagedValues, charts *Fetcher) *ManagedUpgrade {
	return &ManagedUpgrade{releases: d, controller: c, origin: origin, values: values, charts: charts, rounds: lookupRounds{}}
}

var managedAdvice = source.Advice{
	Keep:      keepAdvice,
	Change:    "Change the chart or the HelmRelease's values.",
	Declare:   "declare it in the HelmRelease's values first",
	Fill:      flagAdvice.Fill,
	Adopt:     "Rename it in the chart, or take disableTakeOwnership out of the HelmRelease.",
	Namespace: "Add the Namespace to the repository, or set install.createNamespace.",
	Reuse:     "Give that value again.",
	Outdated:  "Flux does not update the CRDs in crds/ unless you set upgrade.crds to CreateReplace.",
}

// propose renders with each value of a Secret passed through blind, unless that is nil.
func (u *ManagedUpgrade) propose(look *lookup.Lookup, deployed source.Desired, blind filter) (proposal source.Proposal, err error) {
	if u.values.unread != nil {
		return proposal, u.values.unread
	}

	if ref := u.values.missing; ref.Name != "" {
		advice := "The HelmRelease takes values from " + ref.String() + ", which does not exist after the merge, or lacks the key."
		return source.Proposal{Obstacles: []finding.Draft{finding.About(u.controller.Report(), report.UpgradeFails, advice)}}, nil
	}

	p, err := u.preview(look, blind)
	if err != nil {
		return proposal, err
	}

	proposal, err = p.Propose(look)
	u.looksUpSecrets = u.looksUpSecrets || p.sawSecret

	if err != nil {
		return proposal, err
	}

	proposal.Manager = controllerManager
	proposal.Advice = managedAdvice
	proposal.Prerequisites = append(u.definitions(proposal.Definitions.Objects, p.baseline == nil), proposal.Prerequisites...)
	proposal.AfterFailure = u.remediation(p.baseline == nil)

	// The merge is not what has made the CRDs of the same chart outdated.
	if u.origin.IsDeployed {
		proposal.Definitions = source.Definitions{}
	}

	if deployed.Revision != "" && p.baseline == nil {
		proposal.Reinstalls = true
		proposal.Advice.Keep = keepAtUninstall
		proposal.Leaving, err = fatesOfUninstall(look, deployed, "")
	}

	return proposal, err
}

// preview is the command line, and the release, that the HelmRelease comes to.
func (u *ManagedUpgrade) preview(look *lookup.Lookup, blind filter) (*preview, error) {
	c, wanted := u.controller, u.controller.Wanted()

	current, err := u.historyOf(look, c.Stored())
	if err != nil {
		return nil, err
	}

	if u.chart == nil {
		if u.chart, err = u.origin.load(look, current, u.charts); err != nil {
			return nil, err
		}
	}

	// The controller uninstalls a release whose name, namespace or chart is replaced.
	if name := object.String(c.last(), "chartName"); wanted.Release() != c.Release() || name != "" && name != u.chart.Name() {
		current = nil
	}

	if wanted.Stored() != c.Stored() {
		if current, err = u.historyOf(look, wanted.Stored()); err != nil {
			return nil, err
		}
	}

	through := blind
	if blind == nil {
		through = asTheyAre
	}

	values, err := u.values.merged(through)
	if err != nil {
		return nil, err
	}

	p := &preview{
		Release: &Release{id: wanted.Release(), history: current, isPerson: u.releases.IsPerson, controller: &wanted},
		engine:  u.releases.engine, rounds: u.rounds, storage: u.releases.ReleaseStorage, blind: blind,
		input: func() (input, error) { return input{chart: u.chart, values: &Values{tree: values}}, nil },
	}

	if _, err := p.Declare(look, nil); err != nil {
		return nil, err
	}

	p.upgrade, err = u.flags(look, p)

	return p, err
}

func (u *ManagedUpgrade) historyOf(look *lookup.Lookup, stored source.ReleaseID) (history, error) {
	if !validID(stored) {
		return nil, invalidID(stored)
	}

	all, err := u.releases.histories(look, stored.Namespace, stored.Name)
	if lookup.IsHidden(err) && look.Catalog.Dump && u.controller.lastRevision() == 0 {
		err = nil
	}

	return all[stored], err
}

// flags gives the flags of helm upgrade that mean the same as the HelmRelease's settings.
func (u *ManagedUpgrade) flags(look *lookup.Lookup, p *preview) (flags source.Upgrade, _ error) {
	c := u.controller
	settings := object.Map(c.Spec("upgrade"))

	var isServerSide bool

	if p.baseline != nil {
		isServerSide = c.appliesServerSide(p.baseline, p.newest)
	} else {
		settings = object.Map(c.Spec("install"))

		// Only a controller that is built on Helm 4 has this setting.
		served, err := look.Home().Schema(c.GVK())
		if err != nil {
			return flags, err
		}

		_, hasSetting := served.At(object.NewPath("spec", "install", "serverSideApply"))
		flags.ByHelm4 = hasSetting && !look.Catalog.Dump
		isServerSide = flags.ByHelm4 && settings["serverSideApply"] != false
	}

	flags.ServerSide = strconv.FormatBool(isServerSide)
	flags.ForceConflicts = isServerSide
	flags.ForceReplace = !isServerSide && object.Bool(settings, "force")
	flags.ReuseValues = object.Bool(settings, "preserveValues")
	flags.ResetValues = !flags.ReuseValues
	flags.TakeOwnership = !object.Bool(settings, "disableTakeOwnership")
	flags.NoHooks = object.Bool(settings, "disableHooks")
	flags.SkipSchema = object.Bool(settings, "disableSchemaValidation")
	flags.CreateNamespace = object.Bool(settings, "createNamespace") && c.Spec("targetNamespace") != nil
	flags.SkipCRDs = true

	return flags, nil
}

// definitions gives the CRDs that the controller writes before it runs Helm.
func (u *ManagedUpgrade) definitions(crds []source.Object, isInstall bool) []source.Object {
	policy := cmp.Or(object.String(u.controller.Spec("upgrade", "crds")), "Skip")
	if isInstall && u.controller.Spec("install", "skipCRDs") != true {
		policy = cmp.Or(object.String(u.controller.Spec("install", "crds")), "Create")
	} else if isInstall {
		policy = "Skip"
	}

	if policy == "Skip" {
		return nil
	}

	crds = slices.Clone(crds)

	for i, crd := range crds {
		crds[i].Tree = u.controller.labelled(crd.Tree)
		crds[i].Method = source.Untouched

		if policy == "CreateReplace" {
			crds[i].Method = source.Replace
		}
	}

	return crds
}

// remediation says what the controller does once an upgrade has failed.
func (u *ManagedUpgrade) remediation(isInstall bool) source.Remediation {
	settings := object.Map(u.controller.Spec("upgrade", "remediation"))
	retries, _ := settings["retries"].(int64)

	switch {
	case isInstall, retries == 0 && settings["remediateLastFailure"] != true:
		return source.LeavesFailed
	case u.controller.Spec("upgrade", "strategy", "name") == "RetryOnFailure":
		return source.LeavesFailed
	case settings["strategy"] == "uninstall":
		return source.Uninstalls
	}

	return source.RollsBack
}

// postRender passes the output through the HelmRelease's post-renderers, and adds the controller's own labels.
func (c Controller) postRender(out output, isHelm4 bool) (_ output, err error) {
	if out.objects, err = c.postRendered(out.objects); err != nil || !isHelm4 || c.Spec("postRenderStrategy") == "nohooks" {
		return out, err
	}

	// A patch that is meant for another object fails on a hook alone, and then leaves the hook as it is.
	for i, h := range out.hooks {
		if changed, failed := c.postRendered([]source.Object{h.Object}); failed == nil && len(changed) == 1 {
			out.hooks[i].Tree = changed[0].Tree
		}
	}

	return out, nil
}

func (c Controller) postRendered(objects []source.Object) (_ []source.Object, err error) {
	for _, renderer := range object.List(c.Spec("postRenderers")) {
		if edits := object.Map(renderer, "kustomize"); edits != nil && len(objects) > 0 {
			if objects, err = kustomize.Patched(objects, object.List(edits, "patches"), object.List(edits, "images")); err != nil {
				return nil, err
			}
		}
	}

	objects = slices.Clone(objects)

	for i, o := range objects {
		objects[i].Tree = c.labelled(gitops.WithCommonMetadata(o.Tree, c.Spec("commonMetadata")))
	}

	return objects, nil
}

func (c Controller) labelled(tree object.Tree) object.Tree {
	tree = object.With(tree, c.Name, "metadata", "labels", ControllerNameLabel)
	return object.With(tree, c.Namespace, "metadata", "labels", ControllerNamespaceLabel)
}

// ProposeUninstall says what the controller deletes together with a HelmRelease.
func ProposeUninstall(look *lookup.Lookup, c Controller, deployed source.Desired) (p source.Proposal, err error) {
	p = source.Proposal{Manager: controllerManager, Reconcile: &source.Reconcile{}, IsRemoval: true, MustDelete: true, Advice: managedAdvice}
	p.Advice.Keep = keepAtUninstall
	p.Advice.Pause = "set spec.suspend to true"

	spared := ""
	if c.Spec("suspend") == true {
		spared = "its HelmRelease is suspended, so Flux does not uninstall the release"
	}

	p.Leaving, err = fatesOfUninstall(look, deployed, spared)

	return p, err
}

// An uninstall reads the resource policy in the release's manifest, and not on the live object.
const keepAtUninstall = "To keep it, first deploy the chart with the annotation " + resourcePolicyAnnotation + "=keep on it."

func fatesOfUninstall(look *lookup.Lookup, deployed source.Desired, spared string) (map[object.Ref]source.Fate, error) {
	kept := map[object.Ref]string{}
	for _, o := range withFates(deployed.Objects) {
		kept[o.Ref] = o.Fate.Spared
	}

	return gitops.Leaving(look, deployed, nil, func(m *object.Meta) (source.Fate, error) {
		return source.Fate{Prunes: true, Spared: cmp.Or(spared, kept[m.Ref])}, nil
	})
}
