package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// script is one that driftaudit has written.
type script struct {
	*space
	path, helm string
}

// scriptOf audits the release "shop", and has the flag write its script. That must hold no value and pass shellcheck.
func (s *space) scriptOf(helm, flag string, args ...string) (script, *outcome) {
	s.t.Helper()

	path := filepath.Join(s.t.TempDir(), "script.sh")
	o := s.audit(append(args, flag, path)...)
	equal(s.t, "refusals", nil, o.Refusals)

	checkNoLeak(s.t, readFile(s.t, path))
	got(testcluster.Output(s.Command(testcluster.Tool("shellcheck"), path)))(s.t)

	return script{s, path, helm}, o
}

// run gives what the script wrote to standard output and to standard error, and whether it succeeded.
func (s script) run(args ...string) (stdout, stderr string, ok bool) {
	s.t.Helper()

	bin := s.t.TempDir()
	must(s.t, os.Symlink(testcluster.Tool(s.helm), filepath.Join(bin, "helm")))

	var out, said strings.Builder

	cmd := s.Command("sh", append([]string{s.path}, args...)...)
	cmd.Env = append(cmd.Env, "PATH="+strings.Join([]string{bin, testcluster.Tool(""), os.Getenv("PATH")}, string(filepath.ListSeparator)))
	cmd.Dir = filepath.Dir(s.path)
	cmd.Stdout = &out
	cmd.Stderr = &said

	ok = cmd.Run() == nil
	checkNoLeak(s.t, said.String())

	return out.String(), said.String(), ok
}

// mustRun runs an undo script, which never prints a value.
func (s script) mustRun(args ...string) string {
	s.t.Helper()

	stdout, stderr, ok := s.run(args...)
	checkNoLeak(s.t, stdout)

	if !ok {
		reasons, _ := os.ReadFile(s.path + ".saved/errors")
		s.t.Fatalf("the script failed:\n%s%s%s", stdout, stderr, reasons)
	}

	return stdout
}

// versions lists the resourceVersion of each object that a test's release may have.
func (s *space) versions() string {
	return s.do("kubectl", "get", "deploy,sts,cm,secret,svc,role,rolebinding,widget,job",
		"-o", "jsonpath={.items[*].metadata.resourceVersion}")
}

// editForUndo edits an object a few times, and gives the manifest that has those edits.
func (p *pair) editForUndo(o *testcluster.Object) *testcluster.Object {
	name := nameOf(o)
	edited := o

	if p.chance(8) {
		p.delete(name)
		return o
	}

	write := func(to *testcluster.Object) error {
		live := p.get(name)
		tree := editable(to)
		stamped := &testcluster.Object{Object: tree}
		stamped.SetLabels(labels.Merge(live.GetLabels(), to.GetLabels()))
		stamped.SetAnnotations(labels.Merge(live.GetAnnotations(), to.GetAnnotations()))

		_, err := p.rewrite([]string{"kubectl-edit", "k9s", "node-fetch"}[p.rng.IntN(3)], name, tree, nil)

		return err
	}

	for range 1 + p.rng.IntN(4) {
		if next := p.varied(edited); write(next) == nil {
			edited = next
		}
	}

	// What is put back by hand stays with whoever did that.
	if p.chance(20) {
		_ = write(o)
	}

	return edited
}

func TestLongUndoOfRandomEdits(t *testing.T) {
	t.Parallel()

	// The server does not take back every edit to a claim or a Job.
	objects := slices.DeleteFunc(slices.Clone(pairObjects[1:]), func(o string) bool { return o == claim || strings.Contains(o, "kind: Job") })

	for stream, helm := range helms {
		for seed := range sample(1, 30) {
			t.Run(fmt.Sprint(helm, "-", seed), func(t *testing.T) {
				t.Parallel()

				p := newPair(pairPlane(t).freshSpace(t), seed, stream)
				p.install(helm, objects)

				for _, o := range p.before {
					p.after = append(p.after, p.editForUndo(o))
				}

				undo, _ := p.scriptOf(helm, "--plan", "--kinds", "standard")
				undo.mustRun("--apply")

				// The manifests ship some of these themselves.
				o := p.audit("--kinds", "standard")
				equal(t, "what is left", nil,
					slices.DeleteFunc(briefs(o.Findings), func(brief string) bool { return strings.HasPrefix(brief, "secret-") }))
				o.wantNotes()

				undone := p.versions()
				undo.mustRun("--apply")
				equal(t, "versions after a second run", undone, p.versions())

				p.deploy(helm, p.manifest(p.after))
			})
		}
	}
}

func TestUndoScript(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.installShop(helm)

		const odd = `it's $(touch pwned) "x"`

		s.patch("k9s", "Deployment/web", inPod(`serviceAccountName: other, nodeSelector: {zone: must-not-print},
			containers: [{name: app, env: [{name: MODE, $patch: delete}, {name: KEPT, value: must-not-print},
				{name: REGION, value: must-not-print-2}]}, {name: debug, image: i}]`))
		s.patch("k9s", "Deployment/web", `[{op: move, from: /spec/template/spec/initContainers/1, path: /spec/template/spec/initContainers/0}]`)
		s.do("kubectl", "scale", "deployment/web", "--replicas=0")
		s.patch(odd, "Secret/web", "stringData: {password: must-not-print-rotated}")
		s.patch("k9s", "Widget/storefront", fmt.Sprintf("spec: {options: {%q: must-not-print}}", odd+"\n"))
		s.patch("k9s", "ConfigMap/on-install", "data: {added: must-not-print}")
		s.patch("k9s", "ConfigMap/web", "data: {GREETING: must-not-print-2}")
		s.delete("RoleBinding/web")
		s.create("kubectl-create",
			fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %q}}", odd+"\ntouch pwned"))

		config := writeTemp(t, "config.yaml", "exemptions: [{reason: on purpose, entry: KEPT}]")
		undo, o := s.scriptOf(helm, "--plan", "--config", config)

		if helm == "helm4" {
			contains(t, o.find("field-changed ConfigMap/web data.GREETING").Advice, "--plan", "--force-conflicts")
		}

		contains(t, undo.mustRun(), "would undo "+s.ns+" Deployment/web", "would create "+s.ns+" RoleBinding/web", "rehearsal")
		equal(t, "findings after the rehearsal", briefs(o.Findings), briefs(s.audit("--config", config).Findings))

		s.patch("k9s", "ConfigMap/web", "data: {GREETING: must-not-print-3}")

		_, said, ok := undo.run("--apply")
		contains(t, said, "SKIPPED "+s.ns+" ConfigMap/web: it has changed since the audit")
		equal(t, "success with a skip", false, ok)

		stray := "object-unmanaged Role/" + odd + "\ntouch pwned"
		s.audit("--config", config).wantFindings("field-changed ConfigMap/web data.GREETING", stray).wantNotes("exempted " + env + "[name=KEPT]")

		saved := got(filepath.Glob(undo.path + ".saved/Secret-web-*"))(t)[0]
		equal(t, "the saved file's mode", fs.FileMode(0o600), got(os.Stat(saved))(t).Mode())
		contains(t, readFile(t, saved), base64.StdEncoding.EncodeToString([]byte("must-not-print-rotated")))

		again, _ := s.scriptOf(helm, "--plan", "--config", config)
		decided := regexp.MustCompile(`(?m)^#(delete |touch )`).ReplaceAllString(readFile(t, again.path), "$1")
		must(t, os.WriteFile(again.path, []byte(decided), 0o600))
		contains(t, again.mustRun("--apply"), `\ntouch pwned; it is saved`)
		s.audit("--config", config).wantFindings()

		for _, ran := range []script{undo, again} {
			equal(t, "files that a name made", nil, got(filepath.Glob(filepath.Join(filepath.Dir(ran.path), "pwned*")))(t))
		}

		s.patch("k9s", "ConfigMap/web", "data: {LOG_LEVEL: must-not-print-2, GREETING: must-not-print-2}")
		s.patch("k9s", "ConfigMap/web", "data: {LOG_LEVEL: must-not-print-level, GREETING: must-not-print-greeting}")

		handBack, _ := s.scriptOf(helm, "--plan")
		stale, _ := s.scriptOf(helm, "--plan")
		handBack.mustRun("--apply")
		s.do(helm, "upgrade", "shop", shopChart, "--set", "replicas=1,greeting=must-not-print-new")

		_, said, _ = stale.run("--apply")
		contains(t, said, "its release has changed since the audit")
	})
}
