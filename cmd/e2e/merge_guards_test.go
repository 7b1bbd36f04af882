package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/report"
)

// recordedCase gives a Flux case as a recording, with more changes in its pull request.
func recordedCase(name string, more files) (recordedMerge, string) {
	c := fluxMerges[slices.IndexFunc(fluxMerges, func(c mergeCase) bool { return c.name == name })]
	if more == nil {
		more = c.after
	}

	return recordedMerge{Namespace: name, Kind: "Kustomization", Before: c.before, After: more}, "case-" + name
}

func TestAMergeIsNotPassedWithoutTheAppliedCommit(t *testing.T) {
	t.Parallel()

	r, name := recordedCase("values", nil)
	dir := t.TempDir()
	r.Before.writeTo(t, dir, r.Namespace)
	r.After.writeTo(t, dir, r.Namespace)

	dump := mergeRecording(name, ".json")

	reportOf(t, append(previewArguments(r.Namespace, r.Kind, dir), "--from", dump)...).
		wantRefusal(report.ReasonUnreadable, "fetch the repository's whole history")
	reportOf(t, "preview", "-A", "--checkout", "https://example.com/other="+dir, "--from", dump).
		wantRefusal(report.ReasonNoTarget, "--checkout URL=DIR")
}

func TestASelectedTargetGetsTheSpecThatAnotherDelivers(t *testing.T) {
	t.Parallel()

	r, name := recordedCase("values", nil)

	o := r.replay(t, name, "helmrelease/values-shop", "--fail-on", "high")
	equal(t, "targets", []string{"values-shop"}, []string{o.Targets[0].Name})
	equal(t, "deletions", []string{"PersistentVolumeClaim/data"}, o.objectsWith(report.UpgradeDeletes))
	equal(t, "exit code", exitMatched, o.code)

	r.replay(t, name, "helmrelease/absent").wantRefusal(report.ReasonNoTarget)

	r, name = recordedCase("values", files{"top/all.yaml": "a: ["})
	r.replay(t, name, "helmrelease/values-shop").wantRefusal(report.ReasonUnreadable, "does not build")
}

func TestASelectedTargetIsNotPassedIfTheReleaseThatDeliversItCannotBePreviewed(t *testing.T) {
	t.Parallel()

	const needsAChart = "{apiVersion: v2, name: chart, version: 0.1.2, " +
		"dependencies: [{name: a, version: 1.0.0, repository: 'https://a.example'}]}"

	r, name := recordedCase("chart-of-targets", files{"chart/Chart.yaml": needsAChart})
	r.replay(t, name, "kustomization/chart-of-targets-z").wantRefusal(report.ReasonUnreadable, "HelmRelease/chart-of-targets-shop")

	// This release delivers no target.
	r, name = recordedCase("untouched", files{"chart/Chart.yaml": needsAChart})
	equal(t, "refusals", nil, r.replay(t, name, "kustomization/untouched-a").Refusals)
}

func TestAPullRequestCannotReadOutsideItsCheckout(t *testing.T) {
	t.Parallel()

	outside := writeTree(t, map[string]string{"leak.yaml": configMap(marker, "")})

	for _, reference := range []string{strings.Repeat("../", 12) + outside[1:], outside, "https://127.0.0.1:1"} {
		r, name := recordedCase("untouched", files{"a/kustomization.yaml": fmt.Sprintf("resources: [%q]", reference+"/leak.yaml")})
		r.replay(t, name).wantRefusal(report.ReasonUnreadable)
	}
}

func TestABranchThatIsBehindItsBaseGetsANote(t *testing.T) {
	t.Parallel()

	r, name := recordedCase("untouched", nil)
	dir := t.TempDir()
	files{"README.md": "words"}.writeTo(t, dir, "")
	start := testworld.Commit(t, dir)

	r.Before.writeTo(t, dir, r.Namespace)
	dump := writeTemp(t, "dump.json", dumpAt(t, name, testworld.Commit(t, dir)))
	files{"a/s.yaml": secret("s")}.writeTo(t, dir, "")

	preview := append(previewArguments(r.Namespace, r.Kind, dir), "--from", dump)
	lacks(t, reportOf(t, preview...).stdout, "Merge the base branch")

	files{".git/HEAD": start}.writeTo(t, dir, "")
	contains(t, reportOf(t, preview...).find("not-compared Kustomization/untouched-a").Advice, "Merge the base branch")
}

func TestAResourceThatDoesNotParseIsNamed(t *testing.T) {
	t.Parallel()

	r, name := recordedCase("untouched", files{"a/kustomization.yaml": "resources: [c.yaml, d.yaml]", "a/d.yaml": "\nkind: must-not-print"})
	r.replay(t, name).wantRefusal(report.ReasonUnreadable, "a/d.yaml, line 1: not a Kubernetes object")
}

func TestEachFormatShowsAMerge(t *testing.T) {
	t.Parallel()

	r, name := recordedCase("values", nil)

	for _, format := range []string{"text", "markdown", "html", "yaml", "junit", "prometheus", "openreports"} {
		file := filepath.Join(t.TempDir(), "report")
		r.replay(t, name, "-o", format+"="+file)
		contains(t, string(got(os.ReadFile(file))(t)), "values-shop")
	}
}

func TestTheMarkdownOfAChartBumpFitsOneScreen(t *testing.T) {
	t.Parallel()

	const screen = 30

	r, name := recordedCase("new-chart", nil)
	file := filepath.Join(t.TempDir(), "preview.md")
	r.replay(t, name, "-o", "markdown="+file)

	lines := strings.Split(readFile(t, file), "\n")
	contains(t, lines[2], "The merge changes 1 of 2 targets, and should succeed.")
	equal(t, "it fits", true, len(lines) <= screen)
}

func TestTheTwoPreviewsDoNotMixTheirFlags(t *testing.T) {
	t.Parallel()

	for line, want := range map[string]string{
		"":                           "give a RELEASE and a CHART, or --checkout",
		"shop chart -A":              "--all-namespaces needs --checkout",
		"shop chart --checkout .":    "no RELEASE or CHART",
		"--checkout . --set a=b":     "--set belongs to a helm upgrade",
		"--checkout . --manifests .": "--manifests belongs to a helm upgrade",
	} {
		o := cli(t, append([]string{"preview", "--from", "absent"}, strings.Fields(line)...)...)
		equal(t, line+": exit code", exitFailed, o.code)
		contains(t, o.stderr, want)
	}
}
