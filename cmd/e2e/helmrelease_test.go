package e2e

import (
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/report"
)

// helm-controller and the Flux operator are imitated here: their writes are made under their names, as their source makes them.

func testHelmRelease(t *testing.T, home, s *space) {
	labelled := strings.Replace(deployment("", "env: [{name: A, value: a}]"), "name: web",
		"name: web, labels: {helm.toolkit.fluxcd.io/name: shop, helm.toolkit.fluxcd.io/namespace: gitops}", 1)
	s.do("helm4", "install", "helm-release-shop", s.chart(labelled))
	spec := `interval: 10m, chartRef: {kind: HelmChart,
		name: c}, targetNamespace: helm-release, storageNamespace: helm-release, driftDetection: {ignore: [{paths: [/spec/replicas]}]}`
	home.withStatus("HelmRelease", "shop", spec, "conditions: ["+readyCondition("True", "InstallSucceeded", marker)+"]")
	home.kustomization("releases", "", readyStatus("gitops_shop_helm.toolkit.fluxcd.io_HelmRelease"))
	s.patch("k9s", "Deployment/web",
		"spec: {replicas: 2, template: {spec: {containers: [{name: app, env: [{name: A, value: must-not-print}]}]}}}")
	o := home.gitops("helmrelease/shop").wantNotes("exempted Deployment/web spec.replicas")
	// helm-controller wins the conflict on which the helm command would fail.
	equal(t, "outcomes", map[string]report.OnUpgrade{
		"field-changed Deployment/web containers[name=app].env[name=A].value": report.Reverted,
	}, upgradeOutcomes(o.Findings))
	equal(t, "release", []any{"helm-release-shop", 1}, []any{o.payloads()[0].Release, o.payloads()[0].HelmRevision})

	// A Kustomization that still runs, and has let go of the object, keeps a field alive in it.
	must(t, s.asFlux("releases", "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {minReadySeconds: 5}"))
	contains(t, home.gitops("helmrelease/shop").find("dead-manager-field Deployment/web spec.minReadySeconds").Advice, "left its inventory")

	trace := s.command("trace", "po/"+s.somePod(), "-n", s.ns).report(t).Trace
	equal(t, "chain", []string{"Pod", "ReplicaSet", "Deployment"}, []string{trace.Chain[0].Kind, trace.Chain[1].Kind, trace.Chain[2].Kind})
	equal(t, "deliverers",
		[]string{"helm/helm-release/helm-release-shop", "helmrelease/gitops/shop", "kustomization/gitops/releases"}, trace.DeliveredBy)
	contains(t, s.command("trace", "deployment/web", "-n", s.ns).run(t).stdout, "Update by k9s",
		"  spec.template.spec.containers[name=app].env[name=A].value\n")
	s.command("trace", "deployment/nope", "-n", s.ns).report(t).wantRefusal(report.ReasonNoTarget)

	home.withStatus("HelmRelease", "never-installed", spec,
		"conditions: ["+readyCondition("False", "InstallFailed", "values don't meet the schema: "+marker)+"]")
	home.gitops("never-installed").wantFindings("delivery-blocked HelmRelease/never-installed")
	home.withStatus("HelmRelease", "lost", spec, "conditions: ["+readyCondition("True", "InstallSucceeded", marker)+"]")
	home.gitops("lost").wantRefusal(report.ReasonNoRelease)
}

var installed = "conditions: [" + readyCondition("True", "InstallSucceeded", marker) + "]"

func testHelmReleaseFromGit(t *testing.T, home, s *space) {
	s.create("bootstrap", definition("source.toolkit.fluxcd.io", "HelmChart", "v1"))
	s.deploy("helm4", settings)
	must(t, s.asFlux(s.ns, `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop},
		spec: {interval: 10m, chart: {spec: {chart: ./shop, sourceRef: {kind: GitRepository, name: repo, namespace: gitops}}}}}`))
	home.kustomization(s.ns, "", readyStatus("helm-from-git_shop_helm.toolkit.fluxcd.io_HelmRelease"))

	s.patch("helm-controller", "HelmRelease/shop", "metadata: {finalizers: [finalizers.fluxcd.io]}")
	s.apply("helm-controller", `{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {name: NAMESPACE-shop},
		spec: {interval: 10m, chart: ./shop, sourceRef: {kind: GitRepository, name: repo}}}`)
	s.setStatus("HelmRelease/shop", "helmChart: NAMESPACE/NAMESPACE-shop, "+installed)

	home.gitops(s.ns).wantFindings()

	expecting := func(revision string) *outcome {
		return s.command("gitops", "-n", s.ns, "helmrelease/shop", "--expect-revision", revision).report(t)
	}

	s.setStatus("HelmChart/NAMESPACE-shop", installed)
	expecting("0123456").wantRefusal(report.ReasonWrongRevision, "Nothing shows which commit")

	s.setStatus("HelmChart/NAMESPACE-shop", "observedSourceArtifactRevision: '"+commit+"'")
	expecting("0123456").wantFindings()
	expecting("fedcba9").wantFindings("delivery-blocked HelmRelease/shop")
	expecting("1").wantFindings()
	expecting("2").wantRefusal(report.ReasonWrongRevision)

	s.patch("kubectl-edit", "HelmRelease/shop", "spec: {suspend: true}")
	home.gitops(s.ns).wantFindings("field-live-only HelmRelease/shop spec.suspend")
}

func testHelmReleaseSettings(t *testing.T, _, s *space) {
	s.deploy("helm3", widget("{colour: must-not-print}"))
	s.withStatus("HelmRelease", "shop",
		"interval: 10m, chart: {spec: {chart: ./shop, sourceRef: {kind: GitRepository, name: repo, namespace: gitops}}}", installed)
	s.patch("k9s", "Widget/w", "spec: {colour: other, shiny: true}")

	const changed, added = "field-changed Widget/w spec.colour ", "field-live-only Widget/w spec.shiny "

	for _, c := range []struct {
		spec string
		want []string
	}{
		{"interval: 5m", []string{changed + "survives", added + "survives"}},
		{"driftDetection: {mode: warn}", []string{changed + "survives", added + "survives"}},
		{"driftDetection: {mode: enabled}", []string{changed + "reverted", added + "survives"}},
		{"upgrade: {force: true}", []string{changed + "reverted", added + "reverted"}},
	} {
		s.patch("flux", "HelmRelease/shop", "spec: {"+c.spec+"}")
		equal(t, c.spec, c.want, outlines(s.command("gitops", "-n", s.ns, "--unmanaged", "used").report(t).Findings))
	}
}

func testFluxOperator(t *testing.T, home, s *space) {
	s.create("bootstrap",
		yamlList(definition("fluxcd.controlplane.io", "ResourceSet", "v1"), definition("fluxcd.controlplane.io", "FluxInstance", "v1")))
	s.deploy("helm4", settings)

	for _, kind := range []string{"ResourceSet", "FluxInstance"} {
		name := strings.ToLower(kind)
		home.withStatus(kind, name, "", inventory("operator_"+name+"__ConfigMap"))
		s.apply("flux-operator", configMap(name, "data: {a: must-not-print}"))
	}

	o := s.audit().wantFindings()
	contains(t, o.find("delivered ConfigMap/resourceset").Advice, "ResourceSet/resourceset")
	contains(t, o.find("delivered ConfigMap/fluxinstance").Advice, "FluxInstance/fluxinstance")

	s.patch("kubectl-edit", "ConfigMap/resourceset", "data: {b: must-not-print}")
	s.audit().wantFindings("field-live-only ConfigMap/resourceset data.b")
}
