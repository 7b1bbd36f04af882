package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/report"
)

func TestDumpsAsPeopleHaveThem(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", settings)
	s.create("kubectl-create", yamlList(configMap("stray", "data: {a: must-not-print}"), service("{ports: [{port: 80}]}")))
	s.await("ServiceAccount/default")

	typed := func(resource string) string {
		return s.do("kubectl", "get", "--raw", "/api/v1/namespaces/"+s.ns+"/"+resource)
	}
	files := map[string]string{
		"core/deep/maps.json": typed("configmaps"), "core/accounts.JSON": typed("serviceaccounts"), "core/none.json": typed("pods"),
		"version.json": `{"major": "1"}`, "notes.yaml": "must-not-print", "logs/app.log": "must-not-print",
		"chart/manifest.yaml": secret("source"),
	}

	const stray = "object-unmanaged ConfigMap/stray"

	// Without Secrets, nothing may be concluded about the release's ConfigMap.
	bundle := writeTree(t, files)
	o := reportOf(t, "-A", "--from", bundle, "--exclude-kind", "Secret").wantFindings(stray)
	contains(t, o.stdout, "Passed over 5 files", "Helm releases were not audited")

	o = reportOf(t, "-A", "--from", bundle)
	equal(t, "verdict and findings", []any{report.Refused, []string{stray}}, []any{o.Verdict, briefs(o.Findings)})

	// With other Secrets, the release is known to have no record.
	s.create("kube-apiserver", secret("other"))
	other := writeTemp(t, "secret.yaml", s.do("kubectl", "get", "secret/other", "--show-managed-fields", "-o", "yaml"))
	o = reportOf(t, "-A", "--unmanaged", "all", "--from", bundle, "--from", other)
	contains(t, o.find("object-unmanaged ConfigMap/c").Advice, "no record of that release")

	files["core/secrets.json"] = typed("secrets")
	reportOf(t, "-n", s.ns, "--release", "shop", "--from", writeTree(t, files)).wantFindings(stray)

	s.patch("kubectl-edit", "ConfigMap/c", "data: {added: must-not-print}")
	files["z/newer.json"] = typed("configmaps")
	reportOf(t, "-n", s.ns, "--release", "shop", "--from", writeTree(t, files)).wantFindings(stray, "field-live-only ConfigMap/c data.added")

	failed := writeTree(t, map[string]string{
		"secrets.json": files["core/secrets.json"], "maps.json": "",
		"stray.json": s.do("kubectl", "get", "configmap/stray", "--show-managed-fields", "-o", "json"),
	})
	reportOf(t, "-n", s.ns, "--release", "shop", "--from", failed).wantRefusal(report.ReasonUnreadable, "maps.json")

	reportOf(t, "-A", "--from", writeTemp(t, "page.json", typed("configmaps?limit=1"))).wantRefusal(report.ReasonUnreadable, "one page")

	files["core/cut.json"] = files["core/secrets.json"][:200]
	reportOf(t, "-A", "--from", writeTree(t, files)).wantRefusal(report.ReasonUnreadable, filepath.Join("core", "cut.json"))
	reportOf(t, "-A", "--from", writeTemp(t, "bundle.tar.gz", "\x1f\x8b")).wantRefusal(report.ReasonUnreadable, "Unpack it")
	reportOf(t, "-A", "--from", t.TempDir()).wantRefusal(report.ReasonUnreadable, "No JSON or YAML file")
}

func TestTheOutputOfClusterInfoDump(t *testing.T) {
	s := newSpace(t)
	s.await("ServiceAccount/default")
	s.create("kubectl-create", "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: i}]}}")

	for _, format := range []string{"json", "yaml"} {
		args := []string{"cluster-info", "dump", "--namespaces", s.ns, "-o", format, "--show-managed-fields"}
		printed := s.do("kubectl", args...)
		contains(t, printed, "==== START logs")

		folder := t.TempDir()
		s.do("kubectl", append(args, "--output-directory", folder)...)

		withLog := strings.Replace(printed, "==== END logs", "{must-not-print\n--- a\n==== END logs", 1)
		for _, dump := range []string{folder, writeTemp(t, "dump.txt", withLog)} {
			reportOf(t, "-A", "--from", dump, "--exclude-kind", "Secret").wantFindings("object-unmanaged Pod/p")
		}
	}
}

func TestAnUnknownProgramCostsOneDecision(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", settings)
	s.patch("mystery", "ConfigMap/c", "data: {added: must-not-print}")

	for i := range 12 {
		s.create("mystery", secret(fmt.Sprint("bulk-", i)))
	}

	s.create("kubectl-create", secret("by-hand"))

	o := s.audit()
	equal(t, "findings, and rows offered", []int{14, 1}, []int{len(o.Findings), strings.Count(o.stdout, "writers: ")})

	page := s.command("-n", s.ns, "--release", "shop", "-o", "html").run(t).stdout

	for _, shown := range []string{o.stdout, page} {
		contains(t, shown, "Unknown program mystery: 13 findings", "12 Secret objects made by mystery")
	}

	_, row, _ := strings.Cut(o.stdout, "writers: ")
	row, _, _ = strings.Cut(row, "\n")
	s.audit("--config", writeTemp(t, "config.yaml", "writers: ["+row+"]")).wantFindings("object-unmanaged Secret/by-hand")
}
