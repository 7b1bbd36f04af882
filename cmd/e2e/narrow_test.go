package e2e

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// narrowed runs a call with filters, and checks that its hosting lines are those of the whole report.
func narrowed(t *testing.T, whole *outcome, args ...string) *outcome {
	t.Helper()

	file := filepath.Join(t.TempDir(), "report.json")
	o := cli(t, append(slices.Clone(args), "-o", "hosting", "-o", "json="+file)...)
	must(t, json.Unmarshal([]byte(readFile(t, file)), &o.Report))

	for _, key := range []string{"audit_target", "audit_findings", "audit_verdict", "audit_refused"} {
		equal(t, key, hostingValues(whole.stdout, key), hostingValues(o.stdout, key))
	}

	equal(t, "findings and those left out", whole.FindingCount, o.FindingCount+o.Narrowed.Findings)
	contains(t, o.stdout, "Left out by --")

	return o
}

func (o *outcome) objectNames() []string {
	var names []string
	for _, f := range o.Findings {
		names = append(names, f.Object.Name)
	}

	return slices.Compact(sortedCopy(names))
}

func TestFilters(t *testing.T) {
	t.Parallel()

	whole := reportOf(t, estateArgs()...)
	log := writeTemp(t, "pod.log", whole.stdout)

	for flags, want := range map[string]string{
		"--severity high": "checkout contractor-admin gateway sh.helm.release.v1.ledger.v2 storefront",
		"--severity medium --include-namespace team-data":                 "ingest reports",
		"--only object-missing,release-stuck":                             "images sh.helm.release.v1.ledger.v2",
		"--include-namespace team-* --exclude-namespace *a*a,*-pay,*-web": "gateway",
		"--exclude-namespace team-*":                                      "contractor-admin load-test scratch",
		"-l tier=front,team!=growth":                                      "checkout gateway storefront",
		"--only volume-undersized":                                        "",
	} {
		commands := [][]string{estateArgs(), {"show", log}}
		if strings.HasPrefix(flags, "-l") {
			commands = commands[:1]
		}

		for _, command := range commands {
			o := narrowed(t, whole, slices.Concat(command, strings.Fields(flags), []string{"--fail-on", "any"})...)
			equal(t, flags, strings.Fields(want), o.objectNames())
			equal(t, flags+": the gate", want != "", o.code == exitMatched)
		}
	}

	equal(t, "show -n", []string{"gateway"}, narrowed(t, whole, "show", log, "-n", "team-ops").objectNames())

	refused := append(demoArgs(), "--expect-revision", "9")
	o := narrowed(t, reportOf(t, refused...), append(refused, "--exclude-namespace", "*", "-l", "a=b")...)
	equal(t, "a refusal under filters", []any{exitFailed, 1, 1}, []any{o.code, len(o.Refusals), len(o.Targets)})
}

func TestANarrowedReportIsNeverTakenForClean(t *testing.T) {
	t.Parallel()

	whole := writeTemp(t, "whole.json", cli(t, estateArgs("-o", "json")...).stdout)
	part := writeTemp(t, "part.json", cli(t, estateArgs("-o", "json", "--include-namespace", "absent")...).stdout)

	asLines := cli(t, "show", part, "-o", "hosting")
	equal(t, "hosting lines of it", []any{exitFailed, ""}, []any{asLines.code, asLines.stdout})

	shown := cli(t, "show", part).stdout
	contains(t, shown, "Left out by --include-namespace=absent")
	equal(t, "hosting lines by default", false, strings.Contains(shown, "::hosting::"))

	contains(t, cli(t, "compare", whole, part).stdout, "0 resolved", "not rechecked")
	contains(t, cli(t, estateArgs("--baseline", part)...).stderr, "the baseline was saved with filters")

	metrics := cli(t, estateArgs("-o", "prometheus", "--severity", "high")...).stdout
	contains(t, metrics, "driftaudit_findings_left_out 17")
	equal(t, "clean series", 3, strings.Count(metrics, `type="none"`))
}

func TestOwners(t *testing.T) {
	t.Parallel()

	o := reportOf(t, estateArgs("--owner-label", "team")...)

	for brief, owner := range map[string]string{
		"field-live-only Deployment/reports metadata.labels.team":    "finance",
		"field-changed Deployment/search containers[name=app].image": "growth",
		"field-changed ConfigMap/reports data.LOG_LEVEL":             "data",
		"object-missing Service/images":                              "web",
		"object-unmanaged ClusterRoleBinding/contractor-admin":       "",
	} {
		equal(t, brief, owner, o.find(brief).Owner)
	}

	contains(t, cli(t, estateArgs("--owner-label", "team", "-o", "prometheus")...).stdout,
		`driftaudit_findings{owner="growth",severity="medium",target="helm/team-web/search",type="field-changed"} 1`)

	for _, args := range [][]string{estateArgs("-l", "team", "-o", "json"), estateArgs("--owner-label", "owner", "-o", "json")} {
		equal(t, "an owner that nobody asked for, or Helm as one", false,
			regexp.MustCompile(`growth|"owner"`).MatchString(cli(t, args...).stdout))
	}

	config := writeTemp(t, "config.yaml", "exemptions: [{reason: r, owner: '*'}, {reason: r, target: cluster/*}]")
	reportOf(t, estateArgs("--owner-label", "team", "--config", config)...).wantFindings("object-unmanaged ConfigMap/load-test")
	contains(t, cli(t, estateArgs("--config", config)...).stderr, "until you add --owner-label")
}

func TestThePrimaryDeploymentIsPickedWithAWarning(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", yamlList(deployment("", ""), strings.ReplaceAll(deployment("", ""), "web", "worker")))

	const warning = "picked from several"

	contains(t, s.audit().stderr, "Deployment web was "+warning)

	for _, quiet := range []*outcome{
		s.audit("--deployment", "worker"), reportOf(t, demoArgs()...), s.command("release", "-n", s.ns).report(t),
		s.command("release", "shop", "-n", s.ns, "-o", "text").run(t),
	} {
		equal(t, "a warning", false, strings.Contains(quiet.stderr, warning))
	}
}
