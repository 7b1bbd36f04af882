package e2e

import (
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
		for seed := range sample(1, 20) {
			t.Run(fmt.Sprint(helm, "-", seed), func(t *testing.T) {
				t.Parallel()

				p := newPair(pairPlane(t).freshSpace(t), seed, stream)
				p.install(helm, objects)

				for _, o := range p.before {
					p.after = append(p.after, p.editForUndo(o))
				}

				undo, before := p.scriptOf(helm, "--plan", "--kinds", "standard")
				first := p.contentOf(p.before)
				undo.mustRun(append([]string{"--apply"}, undo.ids()...)...)

				// The manifests ship some of these themselves.
				o := p.audit("--kinds", "standard")
				equal(t, "what is left", nil,
					slices.DeleteFunc(briefs(o.Findings), func(brief string) bool { return strings.HasPrefix(brief, "secret-") }))
				o.wantNotes()

				undone := p.versions()
				undo.mustRun(append([]string{"--apply"}, undo.ids()...)...)
				equal(t, "versions after a second run", undone, p.versions())

				undo.mustRun(append([]string{"--restore"}, undo.ids()...)...)
				equal(t, "the objects once restored", first, p.contentOf(p.before))
				restored := p.audit("--kinds", "standard")
				equal(t, "the findings and notes once restored", withManagers(before), withManagers(restored))

				again, _ := p.scriptOf(helm, "--plan", "--kinds", "standard")
				again.mustRun(append([]string{"--apply"}, again.ids()...)...)
				p.deploy(helm, p.manifest(p.after))
			})
		}
	}
}

// contentOf gives the content of each of those objects that exists.
func (s *space) contentOf(objects []*testcluster.Object) map[string]map[string]any {
	content := map[string]map[string]any{}

	for _, o := range objects {
		if live, err := s.Get(s.ref(nameOf(o))); err == nil {
			content[nameOf(o)] = editable(live)
		}
	}

	return content
}

// withManagers lists the findings and notes of an audit, each with the managers that own it.
func withManagers(o *outcome) (list []string) {
	for _, f := range slices.Concat(o.Findings, o.Notes) {
		list = append(list, fmt.Sprint(brief(f), " by ", sortedCopy(managerNames(f))))
	}

	return sortedCopy(list)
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
			contains(t, o.find("field-changed ConfigMap/web data.GREETING").Advice, "--plan", "declare it")
		}

		undo.checkWithShellcheck()

		steps, _, _ := strings.Cut(readFile(t, undo.path), "set -u")
		scaled := o.find("field-changed Deployment/web spec.replicas")
		contains(t, steps, "\n  step "+scaled.ID+" undo '"+s.ns+" Deployment/web' 'spec.replicas'\n")

		contains(t, undo.mustRun(), "would undo "+s.ns+" Deployment/web spec.replicas", "would create "+s.ns+" RoleBinding/web",
			"HELD "+s.ns+" Widget/storefront", "rehearsal")
		equal(t, "findings after the rehearsal", briefs(o.Findings), briefs(s.audit("--config", config).Findings))
		equal(t, "what the rehearsal saved", nil, undo.saved())

		s.patch("k9s", "ConfigMap/web", "data: {GREETING: must-not-print-3}")
		contains(t, undo.mustFail("--apply"), "SKIPPED "+s.ns+" ConfigMap/web data.GREETING", "it has changed since the audit")

		held := fmt.Sprintf("field-live-only Widget/storefront spec.options[%q]", odd+"\n")
		stray := "object-unmanaged Role/" + odd + "\ntouch pwned"
		s.audit("--config", config).
			wantFindings("field-changed ConfigMap/web data.GREETING", stray, held).
			wantNotes("exempted " + env + "[name=KEPT]")

		saved := got(filepath.Glob(undo.path + ".saved/Secret-web-*"))(t)
		equal(t, "the saved copies, and their mode", []any{1, fs.FileMode(0o600)}, []any{len(saved), got(os.Stat(saved[0]))(t).Mode()})
		contains(t, readFile(t, saved[0]), encoded("must-not-print-rotated"))

		again, _ := s.scriptOf(helm, "--plan", "--config", config)
		contains(t, again.mustRun(append([]string{"--apply"}, again.ids()...)...), `deleted `+s.ns+` Role/`+odd+`\ntouch pwned`)
		s.audit("--config", config).wantFindings()

		for _, ran := range []script{undo, again} {
			equal(t, "files that a name made", nil, got(filepath.Glob(filepath.Join(filepath.Dir(ran.path), "pwned*")))(t))
		}

		s.patch("k9s", "ConfigMap/web", "data: {LOG_LEVEL: must-not-print-2, GREETING: must-not-print-2}")
		s.patch("k9s", "ConfigMap/web", "data: {LOG_LEVEL: must-not-print-level, GREETING: must-not-print-greeting}")

		handBack, _ := s.scriptOf(helm, "--plan")
		stale, _ := s.scriptOf(helm, "--plan")
		contains(t, handBack.mustRun("--apply"), "handed back "+s.ns+" ConfigMap/web data.GREETING")
		s.do(helm, "upgrade", "shop", shopChart, "--set", "replicas=1,greeting=must-not-print-new")

		contains(t, stale.mustFail("--apply"), "its release has changed since the audit")
	})
}

func TestLongUndoingOneFinding(t *testing.T) {
	long(t)
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		const (
			first  = "field-live-only Deployment/web containers[name=app].env[name=FIRST]"
			second = "field-live-only Deployment/web containers[name=app].env[name=SECOND]"
			zone   = "field-live-only Deployment/web nodeSelector.zone"
			disk   = "field-live-only Deployment/web nodeSelector.disk"
		)

		s.deploy(helm, deployment("nodeSelector: {os: linux}", "env: [{name: A, value: must-not-print}]"))
		s.patch("k9s", "Deployment/web", inPod(`nodeSelector: {zone: must-not-print, disk: must-not-print},
			containers: [{name: app, env: [{name: FIRST, value: must-not-print}, {name: SECOND, value: must-not-print}]}]`))

		edited := editable(s.get("Deployment/web"))
		undo, o := s.scriptOf(helm, "--plan")

		for args, message := range map[string]string{"--apply ": "usage", "--apply 0123456789abcdef": "No step", "--force": "usage"} {
			ran := undo.run(strings.Split(args, " ")...)
			equal(t, "the exit code of "+args, 2, ran.code)
			contains(t, ran.stderr, message)
		}

		// The second variable moves up in its list, and its step must still find it.
		undo.mustRun("--apply", o.find(first).ID[:10], o.find(zone).ID)
		left := s.audit().wantFindings(second, disk)
		equal(t, "who owns the edit that shares a value with an undone one", []string{"k9s"}, managerNames(left.find(disk)))

		contains(t, undo.mustRun("--apply"), "already undone "+s.ns+" Deployment/web "+podSpec+"nodeSelector.zone")
		s.audit().wantFindings().wantNotes()

		undo.mustRun("--restore", o.find(second).ID)
		s.audit().wantFindings(second)

		// The audit's script is replaced, as the next run with the same --plan would do.
		s.audit("--plan", undo.path)
		copied := regexp.MustCompile(`sh (\S+) --restore`).FindStringSubmatch(undo.mustRun("--restore"))
		undo.path = copied[1]

		undo.mustRun("--restore")
		equal(t, "the Deployment", edited, editable(s.get("Deployment/web")))
		equal(t, "the findings", withManagers(o), withManagers(s.audit()))
	})
}

func TestRestoreLeavesALaterEditAlone(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", secret("s"))
	s.patch("k9s", "Secret/s", "stringData: {key: must-not-print-rotated, added: must-not-print-added}")

	undo, _ := s.scriptOf("helm4", "--plan")
	undo.mustRun("--apply")
	s.patch("k9s", "Secret/s", "stringData: {key: must-not-print-rotated-again}")

	contains(t, undo.mustFail("--restore"), "SKIPPED "+s.ns+" Secret/s data.key", "someone else has written the field since")
	equal[any](t, "data", map[string]any{"key": encoded("must-not-print-rotated-again"), "added": encoded("must-not-print-added")},
		s.get("Secret/s").Object["data"])
}

func TestLongDiffShowsValuesAndMasksCredentials(t *testing.T) {
	long(t)
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.deploy(helm, yamlList(secret("s"), secret("deleted"), configMap("c", "data: {level: info}"),
			deployment("", "args: [--verbose], env: [{name: MODE, value: calm}, {name: DB_PASSWORD, value: must-not-print}]")))

		s.delete("Secret/deleted")
		s.patch("k9s", "Secret/s", "stringData: {key: must-not-print-rotated, level: must-not-print}")
		s.patch("k9s", "ConfigMap/c", `data: {level: "debug\e[2J\u009b::stop", apiToken: must-not-print,
			app.ini: "a = 1\npassword = must-not-print",
			db: "postgres://app:must-not-print@db/shop", pem: "-----BEGIN X-----\nmust-not-print"}`)
		s.patch("k9s", "Deployment/web", inPod(`containers: [
			{name: app, args: [--debug, --password, must-not-print, --token=must-not-print],
				env: [{name: MODE, value: frantic}, {name: DB_PASSWORD, value: must-not-print-2}]},
			{name: debug, image: "shell:7", env: [{name: API_KEY, value: must-not-print}]}]`))
		s.do("kubectl", "apply", "-f", writeTemp(t, "stray.yaml", secret("stray")))

		undo, o := s.scriptOf(helm, "--plan")

		shown := undo.mustRun("--diff")
		contains(t, shown, "  live:     \"frantic\"\n  declared: \"calm\"\n", `["--debug","--password","(masked)","(masked)"]`,
			`"image":"shell:7"`, "  live:     \"(masked)\"\n  declared: (nothing)\n",
			`"debug\u001b[2J\u009b:\u003astop"`, "Secret/stray", "Secret/deleted")
		equal(t, "the findings afterwards", briefs(o.Findings), briefs(s.audit().Findings))
	})
}
