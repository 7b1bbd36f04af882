package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/driftaudit/driftaudit/report"
)

// wholeCluster audits everything. What the tests set up under the name "bootstrap" counts as delivered.
func (s *space) wholeCluster(args ...string) *outcome {
	s.t.Helper()

	config := writeTemp(s.t, "config.yaml", "writers: [{manager: bootstrap, role: deployer, reason: the tests' own set-up}]")

	return s.command(append([]string{"-A", "--config", config}, args...)...).report(s.t)
}

func testEditsToWhatNothingDeclares(t *testing.T, s *space) {
	before := briefs(s.wholeCluster().Findings)

	made := &space{s.plane, t, "made"}
	made.do("helm3", "install", "made", writeTree(t, map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: made, version: 0.1.0}", "templates/c.yaml": configMap("c", ""),
		"crds/g.yaml": definition("example.org", "Gadget", "v1"),
	}), "--create-namespace")
	made.await("ServiceAccount/default")

	elsewhere := s.space(t, "elsewhere")
	elsewhere.create("HashiCorp", configMap("from-terraform", "data: {a: must-not-print}"))
	elsewhere.create("some-operator", configMap("by-a-program", "data: {a: must-not-print}"))
	s.wholeCluster().wantFindings(before...)

	binding := `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s},
		roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: must-not-print}]}`
	s.create("OpenAPI-Generator", fmt.Sprintf(binding, "by-a-script"))
	s.create("no-such-tool", fmt.Sprintf(binding, "by-who-knows, labels: {app.kubernetes.io/managed-by: no-such-tool}"))
	s.patch("no-such-tool", "ClusterRoleBinding/cluster-admin", "[{op: add, path: /subjects/-, value: {kind: User, name: must-not-print}}]")
	// The server records no manager for this one, because the account was made with no fields.
	made.patch("kubectl-patch", "ServiceAccount/default", "imagePullSecrets: [{name: regcred}]")
	made.do("kubectl", "label", "namespace", "made", "pod-security.kubernetes.io/enforce=privileged")
	made.patch("kubectl-edit", "CustomResourceDefinition/gadgets.example.org", "spec: {names: {shortNames: [gd]}}")
	elsewhere.patch("kubectl-patch", "ConfigMap/from-terraform", "data: {a: other}")

	want := append(slices.Clone(before),
		"object-unmanaged ClusterRoleBinding/by-a-script", "object-unmanaged ClusterRoleBinding/by-who-knows",
		"field-live-only ClusterRoleBinding/cluster-admin subjects", "field-live-only ServiceAccount/default imagePullSecrets regcred",
		`field-live-only Namespace/made metadata.labels["pod-security.kubernetes.io/enforce"]`,
		"field-live-only CustomResourceDefinition/gadgets.example.org spec.names.shortNames", "field-live-only ConfigMap/from-terraform data.a",
	)
	o := s.wholeCluster().wantFindings(want...)
	equal(t, "a patched admin binding", report.High, o.find("field-live-only ClusterRoleBinding/cluster-admin subjects").Severity)

	if !slices.ContainsFunc(o.Coverage.Creators, func(c report.Creator) bool { return c.Manager == "some-operator" }) {
		t.Errorf("a program's objects are not counted under its name: %v", o.Coverage.Creators)
	}

	all := briefs(s.wholeCluster("--unmanaged", "all").Findings)
	equal(t, "what --unmanaged all adds", []string{
		"object-unmanaged Application/app", "object-unmanaged ConfigMap/by-a-program", "object-unmanaged ConfigMap/made-by-a-program",
	},
		slices.DeleteFunc(all, func(brief string) bool { return slices.Contains(want, brief) }))
}

func TestWhichUnmanagedObjectsAreNamed(t *testing.T) {
	s := newSpace(t)
	s.command("-n", s.ns, "--unmanaged", "all").report(t).wantFindings()

	s.create("some-operator", configMap("stray", "data: {a: b}"))
	s.command("-n", s.ns, "--unmanaged", "all").report(t).wantFindings("object-unmanaged ConfigMap/stray")
	s.audit("--unmanaged", "all").wantRefusal(report.ReasonNoRelease)

	s.deploy("helm4", deployment("", "envFrom: [{configMapRef: {name: used}}]"))
	s.create("kubectl-create", configMap("used", "data: {a: b}"))

	everything := filepath.Join(t.TempDir(), "a.json")
	used := filepath.Join(t.TempDir(), "b.json")
	s.audit("-o", "json="+everything).wantFindings("object-unmanaged ConfigMap/stray", "object-unmanaged ConfigMap/used")
	s.audit("--unmanaged", "used", "-o", "json="+used).wantFindings("object-unmanaged ConfigMap/used")
	reportOf(t, "compare", everything, used).find("not-rechecked ConfigMap/stray")
}

func TestStarterExemptionsCoverTheFindingAndNoMore(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", yamlList(deployment("", ""), widget("{colour: a}")))

	edit := func(envFrom, options string) {
		s.patch("k9s", "Deployment/web", inApp("envFrom: ["+envFrom+"]"))
		s.patch("k9s", "Widget/w", "spec: {options: {"+options+"}}")
	}
	edit("{configMapRef: {name: first}}", "'a*': b")

	saved := filepath.Join(t.TempDir(), "report.json")
	s.audit("-o", "json="+saved)
	starter := writeTemp(t, "starter.yaml", cli(t, "exemptions", saved).stdout)
	s.audit("--config", starter).wantFindings()

	edit("{configMapRef: {name: first}}, {configMapRef: {name: second}}", "'a.b': c")
	s.audit("--config", starter).wantFindings("field-live-only Deployment/web containers[name=app].envFrom second",
		`field-live-only Widget/w spec.options["a.b"]`)
}

func TestRulesPrintsAConfigurationFile(t *testing.T) {
	t.Parallel()

	printed := cli(t, "rules", "--config", writeTemp(t, "c.yaml", "writers: [{manager: ours, role: deployer, reason: our pipeline}]")).stdout
	if !strings.HasPrefix(printed, "writers:\n  - manager: ours\n    role: deployer\n    reason: our pipeline\n") {
		t.Errorf("the user's rule does not come first:\n%.300s", printed)
	}

	contains(t, printed, "OpenAPI-Generator")
	equal(t, "findings with the printed rules as one's own", reportOf(t, demoArgs()...).Findings,
		reportOf(t, append(demoArgs(), "--config", writeTemp(t, "all.yaml", printed))...).Findings)
}

// asOpenShift serves the real server's Roles again under another group, and a kind that only takes requests.
func asOpenShift(w http.ResponseWriter, r *http.Request, server http.Handler) {
	switch {
	case strings.HasPrefix(r.URL.Path, "/apis/authorization.openshift.io/"):
		r.URL.Path = strings.Replace(r.URL.Path, "authorization.openshift.io", "rbac.authorization.k8s.io", 1)
	case strings.HasSuffix(r.URL.Path, "/projectrequests"):
		status(http.StatusOK)(w, r, server)
		return
	case r.URL.Path == "/apis":
		r.Header.Del("Accept-Encoding")
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)

		group := func(name, kind, scope, verbs string) json.RawMessage {
			return fmt.Appendf(nil, `{"metadata": {"name": %q}, "versions": [{"version": "v1", "resources": [
				{"resource": "%ss", "responseKind": {"kind": %q}, "scope": %q, "verbs": [%s]}]}]}`, name, strings.ToLower(kind), kind, scope, verbs)
		}

		var groups struct {
			Kind       string            `json:"kind"`
			APIVersion string            `json:"apiVersion"`
			Items      []json.RawMessage `json:"items"`
		}

		_ = json.Unmarshal(reply.Body.Bytes(), &groups)
		groups.Items = append(groups.Items, group("authorization.openshift.io", "Role", "Namespaced", `"create", "get", "list"`),
			group("project.openshift.io", "ProjectRequest", "Cluster", `"create", "list"`))

		w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
		_ = json.NewEncoder(w).Encode(groups)

		return
	}

	server.ServeHTTP(w, r)
}

func TestWhatOpenShiftServes(t *testing.T) {
	s := newSpace(t)
	role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s},
		rules: [{apiGroups: [a], resources: [b], verbs: [get]}]}`
	s.deploy("helm4", fmt.Sprintf(role, "declared"))

	kubeconfig := s.proxy(asOpenShift)
	s.auditAs(kubeconfig).wantFindings().wantNotes("controller-written Role/declared")

	s.create("kubectl-create", fmt.Sprintf(role, "by-hand"))
	equal(t, "the group that is named", "rbac.authorization.k8s.io",
		s.auditAs(kubeconfig).wantFindings("object-unmanaged Role/by-hand").Findings[0].Object.Group)

	o := reportOf(t, "managers", "--kubeconfig", kubeconfig)
	equal(t, "refusals of a sweep", nil, o.Refusals)

	if !slices.Contains(o.Coverage.Skipped, report.Skipped{Kind: "ProjectRequest.project.openshift.io", Reason: report.SkipNoConfiguration}) {
		t.Errorf("the kind is not recorded as skipped: %v", o.Coverage.Skipped)
	}
}

func TestAKubeconfigWithAnAuthProvider(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", configMap("c", ""))

	// The claims are {"exp":4102444800}, so the provider has no need to ask its issuer for another.
	const token = "e30.eyJleHAiOjQxMDI0NDQ4MDB9.c2ln"

	proxy := got(s.NewProxy(s.lister, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}

		r.Header.Del("Authorization")
		server.ServeHTTP(w, r)
	}))(t)
	t.Cleanup(proxy.Close)

	// A kubeconfig's credentials are sent only over TLS.
	secure := httptest.NewTLSServer(proxy.Config.Handler)
	t.Cleanup(secure.Close)

	config := got(clientcmd.LoadFromFile(proxy.Kubeconfig))(t)
	config.Clusters["test"] = &api.Cluster{Server: secure.URL, InsecureSkipTLSVerify: true}
	config.AuthInfos["test"].AuthProvider = &api.AuthProviderConfig{Name: "oidc", Config: map[string]string{
		"idp-issuer-url": "https://127.0.0.1:1", "client-id": "driftaudit", "id-token": token,
	}}
	must(t, clientcmd.WriteToFile(*config, proxy.Kubeconfig))

	s.auditAs(proxy.Kubeconfig).wantFindings()
}
