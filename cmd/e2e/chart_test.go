//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

var ownChart = filepath.Join(testcluster.Root(), "deploy", "chart")

// podRun is what a kubelet would give a CronJob's container.
type podRun struct {
	corev1.Container
	// root holds its mounts, with its service account's token.
	root string
	env  []string
}

// podOf takes a CronJob or a Job, as Kind/name.
func (s *space) podOf(name string) podRun {
	t := s.t
	tree := s.get(name).Object
	if template, found, _ := unstructured.NestedMap(tree, "spec", "jobTemplate"); found {
		tree = template
	}

	var job batchv1.Job
	must(t, json.Unmarshal(got(json.Marshal(tree))(t), &job))

	pod := job.Spec.Template.Spec
	container := pod.Containers[0]
	account := "var/run/secrets/kubernetes.io/serviceaccount/"
	files := map[string]string{
		account + "token":  s.do("kubectl", "create", "token", pod.ServiceAccountName),
		account + "ca.crt": string(s.Config.CAData), account + "namespace": s.ns,
		container.TerminationMessagePath: "",
	}
	for i, mount := range container.VolumeMounts {
		if volume := pod.Volumes[i]; volume.EmptyDir != nil {
			files[mount.MountPath+"/.keep"] = ""
		} else if volume.ConfigMap != nil {
			for key, content := range got(s.Client.CoreV1().ConfigMaps(s.ns).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{}))(t).Data {
				files[mount.MountPath+"/"+key] = content
			}
		} else {
			data := got(s.Client.CoreV1().Secrets(s.ns).Get(t.Context(), volume.Secret.SecretName, metav1.GetOptions{}))(t).Data
			files[mount.MountPath+"/"+volume.Secret.Items[0].Path] = string(data[volume.Secret.Items[0].Key])
		}
	}

	server := got(url.Parse(s.Config.Host))(t)
	run := podRun{container, writeTree(t, files),
		[]string{"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}}

	for _, env := range container.Env {
		run.env = append(run.env, env.Name+"="+env.Value)
	}

	return run
}

// runPod runs a CronJob's container in a root that holds the static binary and its mounts, and nothing else.
func (s *space) runPod(name string) (o *outcome, termination string) {
	t := s.t
	pod := s.podOf(name)
	must(t, os.Link(got(binary())(t), filepath.Join(pod.root, pod.Command[0])))

	cmd := exec.CommandContext(t.Context(), pod.Command[0], pod.Args...)
	cmd.Dir = "/"
	cmd.Env = pod.env
	cmd.Stdin = strings.NewReader("")
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: pod.root}

	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	o = runProgram(t, cmd)
	return o, readFile(t, filepath.Join(pod.root, pod.TerminationMessagePath))
}

// allowed lists which of the requests, given as "verb resource[/subresource] [namespace]", the chart's account may make.
func (s *space) allowed(requests ...string) []string {
	return slices.DeleteFunc(requests, func(request string) bool {
		words := append(strings.Fields(request), "")
		resource, subresource, _ := strings.Cut(words[1], "/")
		resource, group, _ := strings.Cut(resource, ".")
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + s.ns + ":driftaudit", Groups: []string{"system:authenticated", "system:serviceaccounts"},
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: words[0], Group: group, Resource: resource, Subresource: subresource, Namespace: words[2],
			},
		}}
		return !got(s.Client.AuthorizationV1().SubjectAccessReviews().Create(s.t.Context(), review, metav1.CreateOptions{}))(s.t).Status.Allowed
	})
}

func TestChart(t *testing.T) {
	t.Parallel()
	p := ownPlane(t, testcluster.Options{})
	shop := p.space(t, "shop")
	s := p.space(t, "driftaudit")
	s.patch("bootstrap", "Namespace/driftaudit",
		"metadata: {labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}}")
	shop.deploy("helm4", deployment("", ""))
	shop.patch("k9s", "Deployment/web", inApp("env: [{name: ADDED, value: must-not-print}]"))
	shop.installGitOpsKinds()
	p.space(t, "gitops").kustomization("apps", "", readyStatus())
	posted := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { posted <- r.Header.Get("Authorization") }))
	defer receiver.Close()
	s.create("external-secrets", "apiVersion: v1\nkind: Secret\nmetadata: {name: receiver}\nstringData: {token: \"must-not-print\\n\"}")

	// One target delivers to another cluster, which is this one under another name.
	p.space(t, "gitops").kustomization("remote", "kubeConfig: {secretRef: {name: edge}}", readyStatus())
	s.do("kubectl", "create", "secret", "generic", "edge", "--from-file=kubeconfig="+s.listerKubeconfig)
	s.patch("bootstrap", "Secret/edge",
		"metadata: {ownerReferences: [{apiVersion: v1, kind: Namespace, name: driftaudit, uid: '1'}], managedFields: [{}]}")

	urlFile, messages := chat(t)
	s.create("external-secrets",
		fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: chat}, stringData: {url: %q}}", readFile(t, urlFile)))

	var dangerous []string
	for _, verb := range []string{
		"get", "create", "update", "patch", "delete", "deletecollection", "watch", "escalate", "bind", "impersonate",
	} {
		for _, what := range []string{"pods/exec shop", "nodes/proxy", "secrets shop", "configmaps shop", "configmaps driftaudit",
			"deployments.apps shop", "clusterroles.rbac.authorization.k8s.io", "serviceaccounts/token driftaudit"} {
			dangerous = append(dangerous, verb+" "+what)
		}
	}
	everything := "record.enabled=true,failOn={medium},labels.cluster=eu,job.enabled=true,post.tokenSecret=receiver,post.url=" +
		receiver.URL + ",config.exemptions[0].reason=r,config.exemptions[0].kind=Nothing" +
		",severity=medium,only={new},selector=name=shop,includeNamespaces={sh*},excludeNamespaces={kube-*},ownerLabel=name,notify.urlSecret=chat"
	for i, mode := range []struct {
		values, cronJob string
		code            int
		verdict         string
		writes          []string
	}{
		{"", "driftaudit", exitMeasured, "drift: 1 finding", nil},
		{"rbac.kinds=standard", "driftaudit", exitMeasured, "drift: 1 finding", nil},
		{"rbac.namespaces={shop,gitops}", "driftaudit-shop", exitMeasured, "drift: 1 finding", nil},
		{"rbac.namespaces={shop},rbac.kinds=standard,namespace=shop,name=shop," + everything, "driftaudit", exitMatched, "drift: 1 finding",
			[]string{"create configmaps driftaudit", "update configmaps driftaudit", "delete configmaps driftaudit"}},
		{"command=managers,rbac.kinds=standard", "driftaudit", exitMeasured, "clean", nil},
		{"command=gitops,rbac.kinds=standard,fetchCharts={https://charts.example.com/*}", "driftaudit", exitMeasured, "clean", nil},
		{"gitops=true,rbac.kinds=standard,checkout.dirs={/checkout},destinations.contexts.edge=test,destinations.kubeconfigSecret=edge",
			"driftaudit", exitMeasured, "drift: 1 finding", nil},
		{"rbac.namespaces={gitops},namespace=shop", "driftaudit", exitFailed, "refused", nil},
	} {
		t.Log(mode.values)
		install := s.Command(testcluster.Tool(helms[i%2]), "install", "driftaudit", ownChart, "-n", s.ns, "--set", mode.values)
		if said := string(got(install.CombinedOutput())(t)); strings.Contains(strings.ToLower(said), "warn") {
			t.Errorf("the install warns:\n%s", said)
		}
		s.command("-n", s.ns, "--release", "driftaudit").report(t).wantFindings()
		equal(t, "what else the account may do", mode.writes, s.allowed(slices.Clone(dangerous)...))

		o, termination := s.runPod("CronJob/" + mode.cronJob)
		equal(t, "exit code", mode.code, o.code)
		contains(t, o.stdout, "Verdict: "+mode.verdict)
		contains(t, termination, mode.verdict)
		if strings.Contains(mode.values, "destinations") {
			contains(t, o.stdout, "kustomization/gitops/remote", "audited without its manifests")
		}

		if strings.Contains(mode.values, "fetchCharts") {
			contains(t, s.do("kubectl", "get", "cronjob/driftaudit", "-o", "json"), "--fetch-charts=https://charts.example.com/*", `"/tmp"`)
		}

		if mode.writes != nil {
			contains(t, o.stdout, "owner shop",
				"--severity=medium --only=new --selector=name=shop --include-namespace=sh* --exclude-namespace=kube-*")
			equal(t, "messages", 1, len(messages()))
			equal(t, "token", "Bearer "+marker, <-posted)
			record := s.command("show", "-n", "shop", "--release", "shop", "--record-namespace", s.ns).report(t)
			equal(t, "the record", []any{report.Drift, "eu"}, []any{record.Verdict, record.Labels["cluster"]})
		}
		s.do(helms[i%2], "uninstall", "driftaudit")
	}

	_, documented, _ := strings.Cut(readFile(t, filepath.Join(testcluster.Root(), "docs", "checkout.md")), "```yaml\ncommand: gitops")
	documented, _, _ = strings.Cut(documented, "```")

	withClone := s.Command(testcluster.Tool("helm4"), "install", "driftaudit", ownChart, "-n",
		s.ns, "-f", writeTemp(t, "values.yaml", "command: gitops"+documented))
	equal(t, "the manual's clone step draws a warning", false,
		strings.Contains(strings.ToLower(string(got(withClone.CombinedOutput())(t))), "warn"))
	contains(t, s.do("kubectl", "get", "cronjob/driftaudit", "-o", "json"), `"name": "clone"`, "--checkout=/checkout/apps")
	s.do("helm4", "uninstall", "driftaudit")

	if said := string(got(s.Command(testcluster.Tool("kubectl"), "create", "deployment", "lax", "--image=a", "-n",
		s.ns, "--dry-run=server").CombinedOutput())(t)); !strings.Contains(said, "Warning") {
		t.Errorf("Pod Security does not warn here, so its silence on the chart means nothing:\n%s", said)
	}
	for _, values := range []string{"command=other", "notify.urlSecret=chat", "shedule=x",
		"rbac.extraRules[0].apiGroups={a},rbac.extraRules[0].resources={a},rbac.extraRules[0].verbs={get}"} {
		if _, err := s.try("helm3", "template", ownChart, "--set", values); err == nil {
			t.Errorf("the values schema accepts %s", values)
		}
	}
	manifests := filepath.Join(ownChart, "..", "manifests")
	s.patch("bootstrap", "Namespace/driftaudit", "metadata: {labels: null}")
	got(s.Run("kubectl", "apply", "-k", manifests))(t)
	s.command("-n", s.ns, "-k", manifests).report(t).wantFindings()
}

func TestAnInstallThatWaitsForItsJob(t *testing.T) {
	t.Parallel()

	// The Job's binary is built first, since Helm's wait has begun by the time that it runs.
	p := ownPlane(t, testcluster.Options{})
	got(binary())(t)
	p.space(t, "shop").deploy("helm3", settings)

	s := p.space(t, "driftaudit")
	installed := make(chan error)

	go func() {
		_, err := s.try("helm3", "install", "driftaudit", ownChart, "--set", "job.enabled=true,failOn={any}", "--wait", "--wait-for-jobs")
		installed <- err
	}()

	s.await("CronJob/driftaudit")

	nightly, _ := s.runPod("CronJob/driftaudit")
	equal(t, "the CronJob's refusal, while the release is pending", []string{"in-progress"}, hostingValues(nightly.stdout, "audit_refused"))

	o, _ := s.runPod("Job/driftaudit-1")
	equal(t, "the Job's exit code", exitMeasured, o.code)
	contains(t, o.stdout, "Left out by --skip-release: helm/driftaudit/driftaudit")

	// There is no kubelet to say that the pod has ended.
	now := time.Now().UTC().Format(time.RFC3339)
	s.patch("kube-controller-manager", "Job/driftaudit-1", fmt.Sprintf(`status: {succeeded: 1, startTime: %q, completionTime: %[1]q,
		conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`, now), "status")
	must(t, <-installed)
}
