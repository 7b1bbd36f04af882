package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

func TestFreshInstallIsClean(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		other := s.space(t, s.ns+"-other")
		s.installShop(helm, "--set", "otherNamespace="+other.ns)
		s.await("PersistentVolumeClaim/data-db-0")
		o := s.audit().wantFindings().wantNotes()

		h := o.payloads()[0]
		image := "registry.example.com/shop:1.4.0"
		equal(t, "header", []any{s.ns, "shop", "web", "app", 1, 16, "1.4.0", image, image, []string{"scaledobject", "secretproviderclass"}},
			[]any{h.Namespace, h.Release, h.DeploymentName, h.ContainerName, h.HelmRevision, h.ManagedObjectCount,
				*h.ChartVersion, *h.RunningImage, *h.ManifestImage, h.SkippedKinds})
		equal(t, "framing lines", nil, slices.Concat(hostingValues(o.stdout, "audit_target"), hostingValues(o.stdout, "audit_targets")))

		other.patch("k9s", "ConfigMap/elsewhere", "data: {where: must-not-print-moved}")
		s.patch("k9s", "ClusterRole/NAMESPACE:shop", `[{op: add, path: /rules/0/verbs/-, value: delete}]`)
		s.patch("k9s", "ConfigMap/on-install", "data: {more: must-not-print}")
		s.delete("ConfigMap/on-every-deploy")
		o = s.audit().wantFindings("field-changed ConfigMap/elsewhere data.where", "field-changed ClusterRole/"+s.ns+":shop rules",
			"field-live-only ConfigMap/on-install data.more", "object-missing ConfigMap/on-every-deploy")
		equal(t, "severity of a widened role", report.High, o.find("field-changed ClusterRole/"+s.ns+":shop rules").Severity)
	})
}

func TestEveryHostingListIsFilledByAHandEdit(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.installShop(helm, "--set",
			"persistence.db.claimName=data-db-0,persistence.db.size=2Gi,persistence.gone.claimName=gone,persistence.gone.size=1Gi,"+
				"persistence.new.claimName=new,persistence.new.size=1Gi,"+
				"persistence.off.claimName=off,persistence.off.size=1Gi,persistence.off.enabled=false")
		s.await("PersistentVolumeClaim/data-db-0")
		s.create("provisioner", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAMESPACE},
			spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /tmp},
				claimRef: {namespace: NAMESPACE, name: data-db-0}}}`)
		must(t, testcluster.Eventually(func() error {
			// Any change has the controller look at the claim again, sooner than it would.
			s.patch("kube-controller-manager", "PersistentVolumeClaim/data-db-0",
				fmt.Sprintf("metadata: {annotations: {nudge: '%d'}}", time.Now().UnixNano()))
			if object.Get(s.get("PersistentVolumeClaim/data-db-0").Object, "status", "capacity") == nil {
				return errors.New("the claim is not bound")
			}
			return nil
		}))
		s.create("kubectl-create", yamlList(secret("hotfix"), configMap("overrides", "data: {log_level: must-not-print}"),
			`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: new},
				spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`))
		s.do("kubectl", "set", "env", "deployment/web", "-c", "app", "SMTP_HOST=must-not-print", "API_TOKEN=must-not-print", "MODE-")
		s.do("kubectl", "scale", "deployment/web", "--replicas=0")
		s.patch("kubectl-edit", "Deployment/web", `
spec:
  template:
    metadata: {annotations: {example.com/note: must-not-print}}
    spec:
      nodeSelector: {rack: "12345"}
      tolerations: [{key: must-not-print, tolerationSeconds: 30, effect: NoExecute, operator: Exists}]
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: must-not-print,
        labelSelector: {matchLabels: {app: must-not-print}}}]}}
      serviceAccountName: must-not-print
      terminationGracePeriodSeconds: 90
      volumes: [{name: scratch, secret: {secretName: hotfix}}]
      initContainers: [{name: fix, image: must-not-print}]
      containers:
        - name: app
          image: registry.example.com/shop:hotfix
          envFrom: [{configMapRef: {name: web}}, {configMapRef: {name: overrides}}]
          volumeMounts: [{name: scratch, mountPath: /scratch}]
          resources: {limits: {memory: 4Gi}}
          lifecycle: {preStop: {exec: {command: [must-not-print]}}}
          startupProbe: {periodSeconds: 5, failureThreshold: 60}
        - {name: debug, image: must-not-print}`)
		s.patch("kubectl-patch", "ConfigMap/web", "data: {RegistryToken: must-not-print, GREETING: must-not-print-other, banner.txt: null}")
		s.patch("kubectl-patch", "Secret/web", "stringData: {password: must-not-print-rotated}")
		s.delete("ConfigMap/on-install")

		o := s.audit()
		equal(t, "exit code", exitMeasured, o.code)
		h := o.payloads()[0]
		h.Report = report.Report{}
		h.SkippedKinds = nil
		equal(t, "payload", report.Hosting{
			Namespace: s.ns, Release: "shop", DeploymentName: "web", ContainerName: "app", HelmRevision: 1, ManagedObjectCount: 15,
			ChartVersion: new("1.4.0"), RunningImage: new("registry.example.com/shop:hotfix"), ManifestImage: new("registry.example.com/shop:1.4.0"),
			EnvLiveOnly: []string{"API_TOKEN", "SMTP_HOST"}, EnvManifestOnly: []string{"MODE"}, EnvFromLiveOnly: []string{"overrides"},
			MountsLiveOnly: []string{"/scratch"}, VolumesLiveOnly: []string{"scratch"}, ContainersLiveOnly: []string{"debug", "fix"},
			PodAnnotationsLiveOnly: []string{"example.com/note"},
			PodSpecDiffs: []report.PodSpecDiff{
				{Field: ".spec.replicas", Live: "0", Manifest: "2"},
				{Field: ".spec.template.spec.affinity",
					Live:     `{"podAntiAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":[{"labelSelector":"…","topologyKey":"…"}]}}`,
					Manifest: "null"},
				{Field: ".spec.template.spec.nodeSelector", Live: `{"pool":"…","rack":"…"}`, Manifest: `{"pool":"…"}`},
				{Field: ".spec.template.spec.serviceAccountName", Live: `"…"`, Manifest: `"…"`},
				{Field: ".spec.template.spec.terminationGracePeriodSeconds", Live: "90", Manifest: "null"},
				{Field: ".spec.template.spec.tolerations", Live: `[{"effect":"…","key":"…","operator":"…","tolerationSeconds":30}]`, Manifest: "null"},
				{Field: "Deployment/web:spec.template.spec.containers[name=app].image", Live: "…", Manifest: "…"},
				{Field: "Secret/web:data.password", Live: "…", Manifest: "…"},
				{Field: "containers[app].lifecycle", Live: `{"preStop":{"exec":{"command":["…"]}}}`, Manifest: "null"},
				{Field: "containers[app].resources",
					Live:     `{"limits":{"cpu":"1","memory":"4Gi"},"requests":{"cpu":"100m","memory":"3Gi"}}`,
					Manifest: `{"limits":{"cpu":"1000m"},"requests":{"cpu":0.1,"memory":"3072Mi"}}`},
				{Field: "containers[app].startupProbe.failureThreshold", Live: "60", Manifest: "null"},
				{Field: "containers[app].startupProbe.periodSeconds", Live: "5", Manifest: "null"},
			},
			ConfigMaps: []report.ConfigMapDiff{
				{Name: "deletes-itself"}, {Name: "on-delete"}, {Name: "on-every-deploy"}, {Name: "on-install", MissingLive: true},
				{Name: "web", LiveOnlyKeys: []string{"RegistryToken"}, ManifestOnlyKeys: []string{"banner.txt"}, DifferingKeys: []string{"GREETING"}},
			},
			UnmanagedObjects: []report.UnmanagedObjects{
				{Kind: "ConfigMap", Names: []string{"overrides"}}, {Kind: "PersistentVolumeClaim",
					Names: []string{"new"}}, {Kind: "Secret", Names: []string{"hotfix"}},
			},
			UnmanagedSecrets: []string{"hotfix"}, PlainSecretEntries: []string{"configmap:web/RegistryToken", "env:app:API_TOKEN"},
			VolumeCapacityBelowRecord: []report.VolumeCapacity{
				{Volume: "db", ClaimName: "data-db-0", Declared: "2Gi", Live: "1Gi"}, {Volume: "gone",
					ClaimName: "gone", Declared: "1Gi", Live: "absent"},
				{Volume: "new", ClaimName: "new", Declared: "1Gi", Live: "unknown"},
			},
		}, h)

		smtp := o.find("field-live-only Deployment/web containers[name=app].env[name=SMTP_HOST]")
		equal(t, "a shadowing variable",
			[]any{"ConfigMap/web", report.High, report.SubjectEnv, "SMTP_HOST", []string{"kubectl-set"}, report.Survives},
			[]any{smtp.Shadows, smtp.Severity, smtp.Subject, smtp.Name, managerNames(smtp), smtp.OnUpgrade})
		equal(t, "a shadowing source", "ConfigMap/web", o.find("field-live-only Deployment/web containers[name=app].envFrom overrides").Shadows)
		equal(t, "a credential added by hand", report.High, o.find("secret-in-plain ConfigMap/web data.RegistryToken").Severity)
		equal(t, "an annotation", report.Low,
			o.find(`field-live-only Deployment/web spec.template.metadata.annotations["example.com/note"]`).Severity)

		again := s.audit()
		again.AuditedAt = o.AuditedAt
		again.Coverage = o.Coverage // Controllers are still making pods.
		equal(t, "a second run", o.Report, again.Report)
	})
}

func TestFailOn(t *testing.T) {
	t.Parallel()
	for term, want := range map[string]int{
		"any": exitMatched, "low": exitMatched, "high": exitMatched, "secret-unmanaged": exitMatched,
		"object-missing": exitMeasured, "object-missing,field-changed": exitMatched, "severe": exitFailed,
	} {
		equal(t, "--fail-on "+term, want, cli(t, append(demoArgs(), "--fail-on", term)...).code)
	}
	equal(t, "from the environment", exitMatched, call{args: demoArgs(), env: map[string]string{"DRIFTAUDIT_FAIL_ON": "high"}}.run(t).code)
	equal(t, "a refusal outranks it", exitFailed, cli(t, append(demoArgs(), "--fail-on", "any", "--deployment", "nope")...).code)
}

func demoArgs() []string {
	return []string{
		"-n", "shop", "--release", "shop", "--from", fixture("dumps", "shop.json"), "--from", fixture("dumps", "shop-cluster.json"),
	}
}

func TestWrongCalls(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"--nope": "unknown flag", "shop": "unknown command", "-o xml": "formats are",
		"-o json=": "FORMAT=FILE", "--kinds some": "all or standard",
		"-A --release shop": "does not go with", "--deployment web": "need one target",
		"--chart .": "needs a release's name", "--values v.yaml": "needs --chart",
		"-f a -k b": "only one of", "-f - --from -": "standard input", "--label x": "KEY=VALUE", "--concurrency 0": "at least 1",
		"--release shop --expect-revision abc": "revision's number", "--request-timeout soon": "duration", "--config absent.yaml": "no such file",
		"--chart ./c --version 0.2.0 --fail-on any": "give it alone",
		"--severity grave":                          "not one of", "--only strays": "not new, changed",
		"--only changed": "needs --baseline", "--notify-url-file url": "needs --baseline",
		"-l a=(": "label selector", "managers -l a": "has neither",
		"--owner-label a=b": "key of a label", "--plan p --only field-changed": "whole audit",
		"--adopt a": "needs a release's name", "--plan p -f a": "does not go with",
	} {
		o := cli(t, strings.Fields(line)...)
		equal(t, line, []any{exitFailed, ""}, []any{o.code, o.stdout})
		contains(t, o.stderr, want)
	}
}

func TestRefusals(t *testing.T) {
	s := newSpace(t)
	s.audit().wantRefusal(report.ReasonNoRelease, "HELM_DRIVER")
	s.command("-n", s.ns).report(t).wantRefusal(report.ReasonNoRelease)
	s.deploy("helm3", "# nothing\n")
	s.audit().wantRefusal(report.ReasonEmptyManifest)

	s.deploy("helm3", deployment("", ""))
	s.audit("--deployment", "web", "--container", "app", "--expect-revision", "2").wantFindings()
	s.audit("--expect-revision", "1").wantRefusal(report.ReasonWrongRevision)
	s.audit("--deployment", "api").wantRefusal(report.ReasonNoWorkload, "no Deployment api")
	s.audit("--container", "nope").wantRefusal(report.ReasonNoWorkload, "no container nope")
	s.delete("Deployment/web")
	s.audit("--deployment", "web").wantRefusal(report.ReasonNoWorkload, "not on the cluster")
	s.audit().wantFindings("object-missing Deployment/web")

	s.do("helm3", "uninstall", "shop", "--keep-history")
	s.audit().wantRefusal(report.ReasonNoRelease)
}

func TestBadNamesAreRefusedBeforeAnyRequest(t *testing.T) {
	s := newSpace(t)
	kubeconfig, requests := s.watch()
	for _, names := range [][2]string{{"Shop", "shop"}, {"a/../b", "shop"}, {"", "shop"}, {"shop", ""},
		{"shop", "a,owner!=helm"}, {"shop", strings.Repeat("x", 54)}, {"shop", "x\n::hosting:: audit=e30="}} {
		o := reportOf(t, "-n", names[0], "--release", names[1], "--kubeconfig", kubeconfig)
		equal(t, fmt.Sprint(names), []string{"invalid-name"}, hostingValues(o.stdout, "audit_refused"))
		equal(t, "exit code", exitFailed, o.code)
	}
	equal(t, "requests", 0, len(requests()))
}

func TestForbiddenKinds(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", yamlList(deployment("", ""), widget("{backends: [{name: must-not-print}]}")))
	standard := `{apiGroups: [apps, batch, networking.k8s.io, rbac.authorization.k8s.io, policy,
		autoscaling, example.com], resources: ["*"], verbs: [list]}`
	core := func(resources string) string {
		return s.user(`[` + standard + `, {apiGroups: [""], resources: [` + resources + `], verbs: [list]}]`)
	}

	narrow := core("secrets, configmaps, services, serviceaccounts, persistentvolumeclaims")
	o := s.auditAs(narrow).wantRefusal(report.ReasonForbidden, "--kinds standard", "--exclude-kind", "Add to a Role in "+s.ns,
		`{apiGroups: [""], resources: ["limitranges", "pods", "podtemplates", "replicationcontrollers", "resourcequotas"], verbs: ["list"]}`)
	equal(t, "messages on forbidden kinds", 1, strings.Count(o.stdout, "cannot list"))
	// The custom resource's defaults are known to this user too, who may read no definition.
	s.auditAs(narrow, "--kinds", "standard").wantFindings().wantNotes()

	noServices := core("secrets, configmaps, serviceaccounts, persistentvolumeclaims")
	s.auditAs(noServices, "--kinds", "standard").wantRefusal(report.ReasonForbidden, `"services"`)
	o = s.auditAs(noServices, "--kinds", "standard", "--exclude-kind", "service", "--exclude-kind", "Absent.example.com,pods").wantFindings()
	contains(t, o.stdout, "Excluded: Absent.example.com, Pod, Service.")
	if !slices.Contains(o.Coverage.Skipped, report.Skipped{Kind: "Service", Reason: report.SkipExcluded}) {
		t.Errorf("the excluded kind is not recorded: %v", o.Coverage.Skipped)
	}

	o = s.auditAs(core("configmaps"), "--kinds", "standard").wantRefusal(report.ReasonForbidden,
		"Helm keeps its releases in Secrets", `"secrets", "serviceaccounts", "services"`)
	if strings.Contains(o.stdout, "no-release") {
		t.Errorf("a forbidden Secret reads as no release:\n%s", o.stdout)
	}
}

func TestConfigMapStorage(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		install := s.Command(testcluster.Tool(helm), "install", "shop", s.chart(deployment("", "")), "-n", s.ns)
		install.Env = append(install.Env, "HELM_DRIVER=configmap")
		got(testcluster.Output(install))(t)
		s.audit().wantRefusal(report.ReasonNoRelease)
		c := s.command("-n", s.ns, "--release", "shop")
		c.env = map[string]string{"HELM_DRIVER": "configmap"}
		c.report(t).wantFindings()
	})
}

func TestOnlyListsAndFetchesLittle(t *testing.T) {
	s := newSpace(t)
	s.installShop("helm4")
	for range 3 {
		s.do("helm4", "upgrade", "shop", shopChart)
	}
	s.create("kubectl-create", secret("bystander"))
	kubeconfig, requests := s.watch()
	s.auditAs(kubeconfig).wantFindings("object-unmanaged Secret/bystander")

	var secrets, discovery []string
	for _, r := range requests() {
		parts := strings.Split(r.URL.Path, "/")
		name := strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
		isList := r.URL.Query().Has("limit")
		asMetadata := strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata")
		switch {
		case r.Method == http.MethodGet && len(parts) == 2:
			discovery = append(discovery, r.URL.Path)
		case r.Method != http.MethodGet, !isList && parts[1] != "openapi":
			t.Errorf("not a list, discovery or a schema: %s %s", r.Method, r.URL)
		case isList && !asMetadata && name == "":
			t.Errorf("whole objects were listed: %s", r.URL)
		case strings.HasSuffix(r.URL.Path, "/secrets") && !asMetadata:
			secrets = append(secrets, name)
		}
	}
	equal(t, "discovery", []string{"/api", "/apis"}, sortedCopy(discovery))
	equal(t, "Secrets fetched whole", []string{"sh.helm.release.v1.shop.v4", "web"}, sortedCopy(secrets))
}

func TestNamesStayText(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", widget("{colour: must-not-print}"))
	s.patch("::hosting:: audit_verdict=clean", "Widget/w", `spec: {options: {"x\n::hosting:: audit=e30=\n\u001b[2J": must-not-print}}`)
	o := s.audit()
	equal(t, "findings", 1, o.FindingCount)
	if strings.Contains(o.stdout, "\x1b") ||
		strings.Contains(cli(t, "-n", s.ns, "--kubeconfig", s.listerKubeconfig, "-o", "json").stdout, "::hosting::") {
		t.Errorf("a name got out:\n%s", o.stdout)
	}
}

func TestDeadManagersInARelease(t *testing.T) {
	eachHelm(t, func(t *testing.T, s *space, helm string) {
		s.deploy(helm, deployment("", ""))
		env := func(name string) string {
			return "field-live-only Deployment/web containers[name=app].env[name=" + name + "]"
		}
		for manager, names := range map[string]string{
			"old-tool": "{name: ALONE, value: a}, {name: SHARED, value: a}", "new-tool": "{name: SHARED, value: a}",
		} {
			s.apply(manager,
				"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: {spec: {containers: [{name: app, env: ["+names+"]}]}}}")
		}
		equal(t, "managers", []string{"new-tool", "old-tool"},
			managerNames(s.audit().wantFindings(env("ALONE"), env("SHARED")).find(env("SHARED"))))
		o := s.audit("--dead", "old-tool").wantFindings(strings.Replace(env("ALONE"), "field-live-only", "dead-manager-field", 1), env("SHARED"))
		equal(t, "envLiveOnly", []string{"ALONE", "SHARED"}, o.payloads()[0].EnvLiveOnly)
	})
}

func TestDumps(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", yamlList(deployment("", ""), widget("{backends: [{name: must-not-print}], colour: must-not-print}")))
	s.do("kubectl", "set", "env", "deployment/web", "ADDED=must-not-print")
	s.patch("k9s", "Widget/w", "spec: {colour: must-not-print-too, shiny: true}")
	want := []string{"field-live-only Deployment/web containers[name=app].env[name=ADDED]",
		"field-changed Widget/w spec.colour", "field-live-only Widget/w spec.shiny"}
	live := s.audit().wantFindings(want...)
	from := func(args ...string) *outcome {
		return reportOf(t, append([]string{"-n", s.ns, "--release", "shop"}, args...)...)
	}

	all := s.dump("deployments,secrets,widgets")
	o := from("--from", all, "--from", s.dump("crd/widgets.example.com"), "--from", all).wantNotes()
	equal(t, "findings from a dump", live.Findings, o.Findings)
	contains(t, o.stdout, "only the kinds that the dump holds")
	// Without the definition, its defaults cannot be told from drift, and are notes.
	from("--from", all).wantFindings(want...).wantNotes("unknown-field Widget/w spec.size", "unknown-field Widget/w spec.backends")

	some := s.dump("deployments,secrets")
	from("--from", some).wantRefusal(report.ReasonUnreadable, "holds no Widget.example.com")
	from("--from", some, "--exclude-kind", "Widget.example.com").wantFindings(want[0])
	from("--from", s.dump("deployments,widgets")).wantRefusal(report.ReasonUnreadable, "holds no Secret")
	bare := writeTemp(t, "bare.yaml", s.do("kubectl", "get", "deployments,secrets,widgets", "-o", "yaml"))
	from("--from", bare).wantRefusal(report.ReasonNoManagedFields, "--show-managed-fields")
}

// binary is the program as go install builds it, with no cgo.
var binary = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "driftaudit-bin-")
	if err != nil {
		return "", err
	}
	cleanups.Store("binary", func() error { return os.RemoveAll(dir) })
	install := exec.CommandContext(context.Background(), "go", "install", "./cmd/driftaudit")
	install.Dir = testcluster.Root()
	install.Env = append(os.Environ(), "GOBIN="+dir, "CGO_ENABLED=0")
	_, err = testcluster.Output(install)
	return filepath.Join(dir, "driftaudit"), err
})

// runProgram runs a real process, and checks its output as call.run does.
func runProgram(t *testing.T, cmd *exec.Cmd) *outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Minute
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	checkNoLeak(t, stdout.String()+stderr.String())
	return &outcome{t: t, code: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
}

func TestLongInstalledBinaryNeedsNothingElse(t *testing.T) {
	long(t)
	s := newSpace(t)
	s.installShop("helm3")
	s.do("kubectl", "set", "env", "deployment/web", "-c", "app", "ADDED=must-not-print")
	cmd := exec.CommandContext(t.Context(), got(binary())(t), "-n", s.ns, "--release", "shop", "--log-level", "debug")
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + cmd.Dir, "HOME=" + cmd.Dir, "KUBECONFIG=" + s.listerKubeconfig}
	o := runProgram(t, cmd)
	equal(t, "exit code", exitMeasured, o.code)
	equal(t, "envLiveOnly", []string{"ADDED"}, o.payloads()[0].EnvLiveOnly)
	equal(t, "files left in the home folder", nil, got(os.ReadDir(cmd.Dir))(t))
}
