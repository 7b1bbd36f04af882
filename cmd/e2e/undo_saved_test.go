package e2e

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// The tests in this file are about what a script sends, what it saves, and the way back.

func TestLongUndoKeepsLongNumbersExact(t *testing.T) {
	long(t)
	eachHelmWithAllControllers(t, func(t *testing.T, s *space, helm string) {
		const (
			untouched = "1234567890123456789"
			declared  = "9007199254740993"
			edited    = "9007199254740995"
		)

		alert := "alert." + s.ns + ".example.com/a"
		manifest := "apiVersion: NAMESPACE.example.com/v1\nkind: Alert\nmetadata: {name: a}\n" +
			"spec: {colour: red, options: {channel: " + untouched + ", thread: " + declared + "}}"

		s.create("bootstrap", definition("NAMESPACE.example.com", "Alert", "v1"))
		got(s.Resource(s.parse(manifest)[0]))(t)
		s.deploy(helm, manifest)
		s.do("kubectl", "patch", alert, "--type=merge", "-p", `{"spec": {"colour": "blue", "options": {"thread": `+edited+`}}}`)

		options := func() string { return s.do("kubectl", "get", alert, "-o", "jsonpath={.spec.options}") }
		before := s.do("kubectl", "get", alert, "-o", "json", "--show-managed-fields")

		undo, _ := s.scriptOf(helm, "--plan", "--kinds", "standard")
		undo.tools.jq = "jq-oldest"
		sent := writeTemp(t, "sent", "")
		undo.wrapper = `for arg; do [ "$last" != --patch-file ] || cat "$arg" >>'` + sent + `'; last=$arg; done; exec "$real" "$@"`

		undo.mustRun(append([]string{"--apply"}, undo.ids()...)...)
		equal(t, "options", `{"channel":`+untouched+`,"thread":`+declared+`}`, options())
		equal(t, "whether the saved copy is kubectl's own output", true, slices.Contains(slices.Collect(maps.Values(undo.saved())), before))
		equal(t, "whether the edited and the untouched number were sent", []bool{true, false},
			[]bool{strings.Contains(readFile(t, sent), declared), strings.Contains(readFile(t, sent), untouched[:15])})

		undo.mustRun("--restore")
		equal(t, "options once restored", `{"channel":`+untouched+`,"thread":`+edited+`}`, options())
	})
}

func TestUndoOfAReleaseWhoseRecordsAreInAnotherNamespace(t *testing.T) {
	eachHelm(t, func(t *testing.T, target *space, helm string) {
		target.deploy(helm, yamlList(secret("s"), configMap("c", "")))

		// helm-controller keeps the records in the namespace of the HelmRelease, and installs into its targetNamespace.
		storage := target.freshSpace(t)
		record := target.get("Secret/sh.helm.release.v1.shop.v1")
		moved := &testcluster.Object{Object: editable(record)}
		moved.SetGroupVersionKind(record.GroupVersionKind())
		moved.SetName(record.GetName())
		moved.SetNamespace(storage.ns)
		got(storage.Create("helm", moved))(t)
		must(t, target.Delete(record))

		target.patch("k9s", "Secret/s", "stringData: {key: must-not-print-rotated}")
		target.delete("ConfigMap/c")

		_, o, _ := storage.undoAll(helm)
		o.wantFindings("field-changed Secret/s data.key", "object-missing ConfigMap/c")

		storage.audit("--kinds", "standard").wantFindings()
		equal(t, "the stamp", target.ns, target.get("ConfigMap/c").GetAnnotations()["meta.helm.sh/release-namespace"])
	})
}

func TestLongRestoreWhereAReplaceWouldFail(t *testing.T) {
	long(t)
	eachHelmWithAllControllers(t, func(t *testing.T, s *space, helm string) {
		large := strings.Repeat("x", 300<<10)
		nodePort := `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}`

		s.deploy(helm, yamlList(configMap("frozen", "immutable: true\ndata: {a: must-not-print}"), configMap("large", "data: {a: b}"), nodePort))
		s.thaw("ConfigMap/frozen")
		s.patch("k9s", "ConfigMap/large", "data: {a: "+large+"}")
		s.patch("k9s", "Service/web", "spec: {type: NodePort}")
		s.create("kubectl-create", yamlList(secret("stray"), configMap("large-stray", "data: {a: "+large+"}")))

		objects := s.parse(yamlList(configMap("frozen", ""), configMap("large", ""), configMap("large-stray", ""), secret("stray"), nodePort))
		first := s.contentOf(objects)

		undo, o := s.scriptOf(helm, "--plan")
		undo.mustRun(append([]string{"--apply"}, undo.ids()...)...)
		s.audit().wantFindings()

		undo.mustRun("--restore")
		equal(t, "whether the objects are as they were", true, fmt.Sprint(first) == fmt.Sprint(s.contentOf(objects)))
		equal(t, "the findings", withManagers(o), withManagers(s.audit()))

		contains(t, undo.mustRun("--restore"), "already restored")
	})
}

// thaw replaces an immutable ConfigMap with one that can be edited, and edits its key "a".
func (s *space) thaw(kindAndName string) {
	s.t.Helper()

	frozen := s.get(kindAndName)
	s.delete(kindAndName)

	thawed := &testcluster.Object{Object: editable(frozen)}
	thawed.SetGroupVersionKind(frozen.GroupVersionKind())
	thawed.SetName(frozen.GetName())
	thawed.SetNamespace(s.ns)
	thawed.Object["data"] = map[string]any{"a": "must-not-print-thawed"}
	delete(thawed.Object, "immutable")

	got(s.Create("k9s", thawed))(s.t)
}

func TestAScriptGivesTheRealReason(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.deploy(helm, secret("s"))
		s.patch("k9s", "Secret/s", "stringData: {key: must-not-print-rotated}")

		undo, _ := s.scriptOf(helm, "--plan")
		keep, _ := s.scriptOf(helm, "--adopt")

		closed := rest.CopyConfig(s.Config)
		closed.Host = "https://127.0.0.1:" + got(testcluster.FreePort())(t)

		for reason, kubeconfig := range map[string]string{
			"the API server cannot be reached": got(s.WriteKubeconfig(closed))(t),
			"forbids you":                      s.user(`[{apiGroups: [""], resources: [configmaps], verbs: [get]}]`),
		} {
			undo.env = []string{"KUBECONFIG=" + kubeconfig}
			keep.env = undo.env

			contains(t, undo.mustFail("--apply"), "FAILED "+s.ns+" Secret/s data.key", reason)
			contains(t, keep.mustFail(), "FAILED", reason)
		}
	})
}

func TestNothingIsChangedUnlessItIsSaved(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", secret("s"))
	s.patch("k9s", "Secret/s", "stringData: {key: must-not-print-rotated}")

	undo, _ := s.scriptOf("helm3", "--plan")
	must(t, os.WriteFile(undo.path+".saved", nil, 0o600))

	contains(t, undo.mustFail("--apply"), "a file could not be saved")
	s.awaitField("Secret/s", "data.key", encoded("must-not-print-rotated"))
}

func TestCleanupSkipsAnObjectThatAReleaseHasAdopted(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		manifest := configMap("c", "")
		s.deploy(helm, manifest)
		s.delete("Secret/sh.helm.release.v1.shop.v1")

		cleanup, o := s.cleanupScript("-n", s.ns)
		cleanup.tools = toolboxes[slices.Index(helms, helm)]
		equal(t, "steps", len(o.Findings), len(cleanup.ids()))

		s.deploy(helm, manifest)

		contains(t, cleanup.mustFail("--apply"), "SKIPPED "+s.ns+" ConfigMap/c", "the release shop has been installed since the sweep")
		s.audit().wantFindings()
	})
}

func TestCleanupTwiceAndWithAStepThatIsRefused(t *testing.T) {
	s := newSpace(t)
	s.await("ServiceAccount/default")

	s.apply(flux, yamlList(configMap("c, "+fluxLabels, ""), `{apiVersion: v1, kind: Pod, metadata: {name: p},
		spec: {hostname: old, containers: [{name: app, image: i, env: [{name: DB_PASSWORD, value: must-not-print}]}]}}`))
	s.apply(argo, `{apiVersion: v1, kind: Pod, metadata: {name: p},
		spec: {containers: [{name: app, image: i, env: [{name: DB_PASSWORD, value: must-not-print}]}]}}`)

	cleanup, o := s.cleanupScript("-n", s.ns, "--dead", flux)
	contains(t, cleanup.mustRun("--apply"), "removed "+s.ns+" ConfigMap/c "+fluxName)
	contains(t, cleanup.mustRun("--apply"), "already removed "+s.ns+" ConfigMap/c "+fluxName)

	// The server's refusal holds a diff of the pod's spec.
	contains(t, cleanup.mustFail("--apply", o.find("dead-manager-field Pod/p spec.hostname").ID), "refused the change as invalid")
	contains(t, readFile(t, cleanup.path+".saved/errors"), "pod updates may not change")
}

// The server ties some fields to each other, and fills some in.
func TestLongUndoAndRestoreOfFieldsThatGoTogether(t *testing.T) {
	long(t)
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.deploy(helm, yamlList(databaseWithClaims,
			`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
				template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: i, ports: [{name: http, containerPort: 80}]}]}}}}`,
			`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}}`))

		for name, patch := range map[string]string{
			"statefulset/db": `{"op": "replace", "path": "/spec/updateStrategy", "value": {"type": "OnDelete"}}`,
			"deployment/web": `{"op": "replace", "path": "/spec/strategy", "value": {"type": "Recreate"}},
				{"op": "replace", "path": "/spec/template/spec/containers/0/name", "value": "renamed"}`,
			"service/web": `{"op": "replace", "path": "/spec/type", "value": "ExternalName"},
				{"op": "add", "path": "/spec/externalName", "value": "example.com"}`,
		} {
			s.do("kubectl", "patch", name, "--type=json", "--patch", "["+patch+"]")
		}

		specs := func() string {
			return s.do("kubectl", "get", "statefulset/db", "deployment/web", "service/web", "-o", "jsonpath={.items[*].spec}")
		}
		edited := specs()

		undo, _, _ := s.undoAll(helm)
		s.audit().wantFindings()
		undo.mustRun("--restore")
		equal(t, "the restored objects", edited, specs())
		equal(t, "what Git ignores", "*\n", readFile(t, undo.path+".saved/.gitignore"))
	})
}

func TestStepsThatWorkOnlyTogetherRunBesideOneThatIsRefused(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", `{apiVersion: v1, kind: PodTemplate, metadata: {name: web},
		template: {spec: {containers: [{name: app, image: declared, readinessProbe: {httpGet: {port: 80}}}]}}}`)
	s.patch("k9s", "PodTemplate/web", `template: {spec: {containers: [{name: app, image: edited,
		readinessProbe: {httpGet: null, tcpSocket: {port: 80}}}]}}`)

	undo, _ := s.scriptOf("helm3", "--plan")
	undo.wrapper = `for word; do if [ -f "$word" ] && grep -q '"declared"' "$word"; then echo refused >&2; exit 1; fi; done; exec "$real" "$@"`

	contains(t, undo.mustFail("--apply"), "FAILED")
	s.audit().wantFindings("field-changed PodTemplate/web template.spec.containers[name=app].image")
}
