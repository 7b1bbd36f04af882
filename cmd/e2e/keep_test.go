package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// The tests in this file are about what keep.sh must not lose, and must not put in the values.

// repositoryWith makes a folder that has a chart where the manual's commands expect it.
func repositoryWith(t *testing.T, chart map[string]string) string {
	tree := map[string]string{}
	for name, content := range chart {
		tree["chart/"+name] = content
	}

	return writeTree(t, tree)
}

// keepRecipe audits the release, and then runs the commands of the manual in a repository.
func (s *space) keepRecipe(helm, repository string) ran {
	s.t.Helper()

	path := filepath.Join(repository, "keep.sh")
	s.audit("--adopt", path)

	_, section, _ := strings.Cut(readFile(s.t, filepath.Join(testcluster.Root(), "docs", "remedies.md")), "## Keep")
	recipe := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(section)[1]

	bin := s.t.TempDir()
	must(s.t, os.Symlink(got(binary())(s.t), filepath.Join(bin, "driftaudit")))
	must(s.t, os.Symlink(systemProgram(s.t, "git"), filepath.Join(bin, "git")))

	keep := s.newScript(path, helm)
	keep.env = []string{"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com"}

	setUp := "PATH=$PATH:" + bin + "\n[ -d .git ] || git init --quiet --initial-branch main\n"

	return keep.startCommand(keep.shell("-c", setUp+strings.ReplaceAll(recipe, "-n shop", "-n "+s.ns)))()
}

func chartWithPassword() map[string]string {
	files := styledChart("  env: {}\n", envAsMap)
	files["templates/secret.yaml"] = `{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {password: must-not-print}}`

	return files
}

func TestLongTheRecipeForKeepingEdits(t *testing.T) {
	long(t)
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		files := chartWithPassword()
		chart := writeTree(t, files)

		// The server reads an apply as YAML, so no chart can declare these characters under Helm 4.
		odd := map[string]string{"helm3": `\u0085 \u2028 \u007f`, "helm4": "é"}[helm]

		s.do(helm, "install", "shop", chart)
		s.patch("k9s", "Deployment/web", `spec: {replicas: 3, template: {spec: {containers: [{name: app,
			env: [{name: ODD, value: "must-not-print `+odd+`"}]}]}}}`)

		spec := func() map[string]any { return places("", s.get("Deployment/web").Object["spec"], map[string]any{}) }
		edited := spec()

		repository := repositoryWith(t, files)
		r := s.keepRecipe(helm, repository)
		equal(t, "the exit code after:\n"+r.stdout+r.stderr, 0, r.code)
		equal(t, "the Deployment", edited, spec())
		s.audit().wantFindings().wantNotes()

		committed := got(testcluster.Output(s.Command("git", "-C", repository, "show", "HEAD:adopted.yaml")))(t)
		contains(t, committed, "replicas: 3", odd)

		s.patch("k9s", "Deployment/web", inApp("env: [{name: LATER, value: a}]"))
		equal(t, "the exit code of a second time", 0, s.keepRecipe(helm, repository).code)
		equal(t, "the first values", committed, readFile(t, filepath.Join(repository, "adopted.yaml")))
		equal(t, "files of values", 2, len(got(filepath.Glob(filepath.Join(repository, "adopted*.yaml")))(t)))

		// Under Helm 4, this fails unless the field was handed back.
		s.do(helm, "upgrade", "shop", chart, "-f", writeTemp(t, "values.yaml", committed), "--set", "server.replicas=4")
	})
}

func TestTheRecipeStopsBeforeItResetsARotatedPassword(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		files := chartWithPassword()

		s.do(helm, "install", "shop", writeTree(t, files))
		s.patch("k9s", "Deployment/web", "spec: {replicas: 3}")
		s.patch("k9s", "Secret/web", "stringData: {password: must-not-print-rotated}")

		r := s.keepRecipe(helm, repositoryWith(t, files))
		equal(t, "the exit code", 1, r.code)
		contains(t, r.stderr, "would wipe out these edits, or would fail on them:\n  "+s.ns+" Secret/web data.password")
		s.awaitField("Secret/web", "data.password", encoded("must-not-print-rotated"))
	})
}

func TestARandomPasswordThatWasRotatedIsAtRisk(t *testing.T) {
	s := newSpace(t)
	s.do("helm3", "install", "shop", writeTree(t, styledChart("", "")))
	s.patch("k9s", "Deployment/web", "spec: {replicas: 3}")
	s.patch("k9s", "Secret/web", "stringData: {salt: must-not-print-rotated}")

	keep, _ := s.scriptOf("helm3", "--adopt")

	r := keep.run()
	equal(t, "values and exit code", []any{"server:\n  replicas: 3\n", 1}, []any{r.stdout, r.code})
	contains(t, r.stderr, "them:\n  "+s.ns+" Secret/web data.salt")
}

func TestAListThatHasAPasswordIsNotAdopted(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.do(helm, "install", "shop", writeTree(t, styledChart("  extraEnv: [{name: DB_PASSWORD, value: must-not-print}]\n", envAsList)))
		s.patch("k9s", "Deployment/web", inApp("env: [{name: MODE, value: calm}]"))

		keep, _ := s.scriptOf(helm, "--adopt")

		r := keep.run()
		equal(t, "values and exit code", []any{"{}\n", 0}, []any{r.stdout, r.code})
		contains(t, r.stderr, "NOT ADOPTED", "env[name=MODE]", "would put DB_PASSWORD in the values file")
	})
}

// labelledChart marks its pods with the versions of the chart and of the image, as public charts do.
func labelledChart(version string) map[string]string {
	files := styledChart("  podLabels: {}\n", "")
	files["Chart.yaml"] = "{apiVersion: v2, name: web, version: " + version + ", appVersion: '1'}"
	files["templates/secret.yaml"] = ""
	files["templates/web.yaml"] = strings.Replace(files["templates/web.yaml"], "metadata: {labels: {app: {{ .Chart.Name }}},",
		`metadata: {labels: {{ dict "app" .Chart.Name "helm.sh/chart" .Chart.Version "app.kubernetes.io/version" `+
			`(.Values.server.image.tag | default "1") | merge (deepCopy .Values.server.podLabels) | toJson }},`, 1)

	return files
}

func TestWhatAFailedRevisionWroteIsNotAdopted(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.do(helm, "install", "shop", writeTree(t, labelledChart("0.1.0")))

		_, err := s.try(helm, "upgrade", "shop", writeTree(t, labelledChart("0.2.0")), "--wait", "--timeout=1s")
		equal(t, "whether the upgrade failed", true, err != nil)
		s.patch("k9s", "Deployment/web", "spec: {template: {metadata: {labels: {team: shop}}}}")

		keep, _ := s.scriptOf(helm, "--adopt")

		r := keep.run()
		equal(t, "values and exit code", []any{"server:\n  podLabels:\n    team: \"shop\"\n", 0}, []any{r.stdout, r.code})
		contains(t, r.stderr, `labels["helm.sh/chart"]`, "it is no hand edit, because revision 2")
	})
}

func TestANearMissIsNamedAndTheSearchShowsProgress(t *testing.T) {
	s := newSpace(t)

	// Each rendering takes a while, as it does in a large chart.
	files := labelledChart("0.1.0")
	files["templates/slow.yaml"] = `{{ range 5 }}{{ $_ := bcrypt "slow" }}{{ end }}`

	s.do("helm3", "install", "shop", writeTree(t, files))
	s.patch("k9s", "Deployment/web", inApp("image: 'example.com:5000/web:hotfix'"))

	c := s.command("-n", s.ns, "--release", "shop", "--adopt", filepath.Join(t.TempDir(), "keep.sh"))
	c.terminal = true

	o := c.report(t)
	contains(t, o.stderr, "Trying keys of the values: edit 1 of 1")

	f := o.find("field-changed Deployment/web containers[name=app].image")
	equal(t, "key and forecast", []any{"", report.Reverted}, []any{f.ValuesKey, f.OnUpgrade})
	contains(t, f.Advice,
		"`server.image.tag` declares it, but also changes Deployment/web spec.template.metadata.labels[\"app.kubernetes.io/version\"]")
}
