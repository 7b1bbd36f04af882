package e2e

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	commands "github.com/driftaudit/driftaudit/cmd/internal/cli"
	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// flagSamples gives each flag a value, or "true", and then the other arguments that it needs in order to matter.
// A key may start with a command. Words in capitals are filled in.
var flagSamples = map[string]string{
	"all-namespaces": "true", "namespace": "other",
	"release": "other", "revision": "9 --release=shop", "since": "1d --release=shop",
	"expect-revision": "9", "deployment": "other", "container": "other",
	"chart": "CHART", "values": "DEPLOYED --chart=CHART", "filename": "MANIFEST", "kustomize": "absent",
	"checkout": "CHART", "fetch-charts": "example.com", "gitops": "true",
	"skip-release": "shop/shop", "gitops skip-release": "shop",
	"to": "kustomization/other=MANIFEST", "manifests": "MANIFEST", "days": "1", "hosting": "true",

	"config": "CONFIG", "dead": "k9s", "managers dead": "helm", "unmanaged": "used", "baseline": "REPORT", "fail-on": "any",
	"severity": "high", "only": "volume-undersized", "selector": "a=b", "include-namespace": "other", "exclude-namespace": "*",
	"output": "yaml", "label": "a=b -o=json", "owner-label": "purpose", "audit-log": "CONFIG", "plan": "OUT", "adopt": "OUT",

	"record": "true", "record-history": "0 --record", "record-namespace": "other --record", "show record-namespace": "other -A",
	"post-url": "RECEIVER", "post-token-file": "URLFILE --post-url=RECEIVER",
	"pushgateway": "RECEIVER", "notify-url-file": "CONFIG --baseline=REPORT",
	"post-timeout": "1ns --post-url=RECEIVER", "delivery-timeout": "1ns --post-url=RECEIVER", "termination-log": "OUT",

	"from": "absent", "kinds": "all", "exclude-kind": "ConfigMap", "destination": "a=b --from=absent", "destination-kubeconfig": "a",
	"concurrency": "0", "qps": "-1", "timeout": "1ns", "request-timeout": "1ns", "show request-timeout": "1ns -l=a",
	"log-level": "loud", "log-format": "xml", "help": "true", "driftaudit version": "true",

	"as": "a", "as-group": "a --as=a", "as-uid": "a --as=a", "as-user-extra": "a=b --as=a", "token": "a", "user": "other", "cluster": "other",
	"context": "other", "kubeconfig": "absent", "server": "https://127.0.0.1:1", "proxy-url": "http://127.0.0.1:1", "tls-server-name": "other",
	"certificate-authority": "absent", "client-certificate": "absent",
	"client-key": "PRIVATE --client-certificate=CERT", "disable-compression": "true",
	"insecure-skip-tls-verify": "true --tls-server-name=other", "kube-insecure-skip-tls-verify": "true --tls-server-name=other",

	"prune filename": "absent", "trace exclude-kind": "Kustomization",
	"preview baseline": "REPORT --set=stray=1", "preview config": "CONFIG --set=stray=1", "preview fail-on": "any --set=stray=1",
	"preview values": "VALUES", "set": "a=2", "set-string": "a=2", "set-json": "a=2", "set-literal": "a=2", "set-file": "a=VALUES",
	"reuse-values": "true --set=b=1", "reset-then-reuse-values": "true --set=b=1",
	"reset-values": "true", "skip-schema-validation": "true --set=refused=1",
	"install": "true -n=other", "skip-crds": "true --install -n=other --set=gadget=1",
	"no-hooks": "true --set=hook=1", "take-ownership": "true --set=stray=1",
	"server-side": "false --set=a=2", "force-conflicts": "true --set=a=2", "force-replace": "true",
	"create-namespace": "true --install -n=other", "labels": "owner=a", "color": "always", "server-check": "true",
	"enable-dns": "true --set=host=1", "dependency-update": "true INCOMPLETE", "verify": "true", "keyring": "absent",
	"repository-config": "REPOSITORIES NAMED --repository-cache=CACHE", "repository-cache": "CACHE NAMED --repository-config=REPOSITORIES",
	"registry-config": "LOGINS OCI --plain-http",
	"post-renderer":   "absent", "post-renderer-args": "-c1 --post-renderer=cat",

	"preview version": "9 REMOTE", "devel": "true REMOTE", "repo": "TLS REMOTE",
	"username": "a REMOTE --password=a", "password": "a REMOTE --username=a",
	"ca-file": "absent REMOTE", "cert-file": "absent REMOTE --key-file=absent", "key-file": "absent REMOTE --cert-file=absent",
	"preview insecure-skip-tls-verify": "true REMOTE --repo=TLS", "plain-http": "true OCI",
	"pass-credentials": "true REMOTE --username=a --password=a",
}

// warnedOf are the flags that a released command takes and has no use for. It says so.
var warnedOf = map[string]string{
	"preview": "keyring", "prune": "kinds dead", "trace": "kinds dead config baseline fail-on owner-label severity only",
	"compare": "timeout", "exemptions": "timeout", "rules": "timeout", "schema": "timeout", "version": "timeout",
}

// observer runs command lines, and notes all that each does.
type observer struct {
	t      *testing.T
	fill   *strings.Replacer
	output string

	mu   sync.Mutex
	seen []string
}

func (o *observer) note(r *http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()

	r.Header.Del("Idempotency-Key")
	r.Header.Del("Content-Length")
	o.seen = append(o.seen, fmt.Sprint(r.Method, r.URL, r.Header))
}

var clockInLog = regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d |\S*(duration|timestamp)_seconds.*`)

// observe gives the exit code, the output, the requests and the file of one line.
func (o *observer) observe(line string) string {
	var stdout, stderr strings.Builder

	env := map[string]string{"DRIFTAUDIT_KINDS": "standard"}
	code := commands.Run(o.t.Context(), strings.Fields(o.fill.Replace(line)), commands.Process{
		Name: "driftaudit", Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr,
		Getenv: func(name string) string { return env[name] }, Now: func() time.Time { return time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC) },
	})

	o.mu.Lock()
	defer o.mu.Unlock()

	requests := slices.Compact(sortedCopy(o.seen))
	wroteFile := os.Remove(o.output) == nil
	o.seen = nil

	return fmt.Sprint(code, stdout.String(), clockInLog.ReplaceAllString(stderr.String(), ""), requests, wroteFile)
}

func flagChart(t *testing.T) string {
	return writeTree(t, map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: flags, version: 0.1.0}", "values.schema.json": `{"properties": {"refused": false}}`,
		"crds/gadget.yaml": definition("example.org", "Gadget", "v1"),
		"templates/all.yaml": yamlList(deployment("", ""),
			configMap("c", "data: {a: {{ .Values.a | default 0 | quote }}, held: {{ .Values.a | default 0 | quote }}}"),
			"{{ if .Values.gadget }}\n{apiVersion: example.org/v1, kind: Gadget, metadata: {name: g}}\n{{ end }}",
			"{{ if and .Values.host (getHostByName `127.0.0.1`) }}\n"+configMap("resolved", "")+"\n{{ end }}",
			"{{ if .Values.stray }}\n"+configMap("stray", "")+"\n{{ end }}",
			"{{ if .Values.hook }}\n"+configMap("hook, annotations: {helm.sh/hook: pre-upgrade}", "data: {a: 1}")+"\n{{ end }}"),
	})
}

// newObserver sets up a drifting release and a Kustomization, and the servers that a command may call.
func newObserver(s *space) *observer {
	t := s.t
	chart := flagChart(t)
	o := &observer{t: t, output: filepath.Join(t.TempDir(), "out")}

	s.create("bootstrap", definition("kustomize.toolkit.fluxcd.io", "Kustomization", "v1"))
	s.do("helm4", "install", "shop", chart, "--skip-crds", "--set", "a=1")
	s.patch("k9s", "Deployment/web", inApp("env: [{name: A, value: must-not-print}]"))
	s.patch("k9s", "ConfigMap/c", "data: {held: other}")
	s.patch("k9s", "ConfigMap/c", "data: {held: '1'}")
	s.create("kubectl-create", configMap("stray", "data: {a: b}"))
	s.apply(flux, configMap("flux, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: shop}",
		"data: {a: must-not-print}"))
	s.patch("k9s", "ConfigMap/flux", "data: {b: must-not-print}")
	s.withStatus("Kustomization", "apps", "prune: true", readyStatus("shop_flux__ConfigMap"))

	s.auditAs(s.Kubeconfig, "--record")

	proxy := got(s.NewProxy(s.lister, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		o.note(r)
		server.ServeHTTP(w, r)
	}))(t)

	// client-go sends credentials only over TLS.
	secure := httptest.NewTLSServer(proxy.Config.Handler)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { o.note(r) }))
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.note(r)
		_, _ = fmt.Fprintf(w, `{apiVersion: v1, entries: {flags: [{name: flags, version: 1.0.0, urls: [%q]},
			{name: flags, version: 2.0.0-rc, urls: [rc.tgz]}]}}`, elsewhere.URL+"/a.tgz")
	}))

	for _, server := range []*httptest.Server{proxy.Server, secure, elsewhere, receiver} {
		t.Cleanup(server.Close)
	}

	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	key := pem.EncodeToMemory(&pem.Block{
		Type: "PRIVATE KEY", Bytes: got(x509.MarshalPKCS8PrivateKey(secure.TLS.Certificates[0].PrivateKey))(t),
	})
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")

	must(t, clientcmd.WriteToFile(api.Config{
		CurrentContext: "test", Contexts: map[string]*api.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: s.ns}},
		Clusters:  map[string]*api.Cluster{"test": {Server: secure.URL, CertificateAuthorityData: authority}},
		AuthInfos: map[string]*api.AuthInfo{"test": {Token: "test"}},
	}, kubeconfig))

	o.fill = strings.NewReplacer(
		"KUBECONFIG", kubeconfig, "CHART", chart, "OUT", o.output, "RECEIVER", receiver.URL,
		"TLS", secure.URL, "CERT", writeTemp(t, "cert", string(authority)),
		"REGISTRY", receiver.Listener.Addr().String(), "URLFILE", writeTemp(t, "url",
			receiver.URL), "VALUES", writeTemp(t, "values.yaml", "a: 2"),
		"MANIFEST", writeTemp(t, "manifest.yaml", configMap("flux", "")), "OTHER", writeTemp(t, "other.yaml", configMap("other", "")),
		"CONFIG", writeTemp(t, "config.yaml", "{exemptions: [{reason: all}], writers: [{manager: a, role: person, reason: r}]}"),
		"DEPLOYED", writeTemp(t, "values.yaml", "a: 1"), "PRIVATE", writeTemp(t, "key", string(key)),
		"REPOSITORIES", writeTemp(t, "repositories.yaml", "repositories: [{name: ours, url: '"+receiver.URL+"'}]"),
		"CACHE", writeTree(t, map[string]string{
			"ours-index.yaml": "{apiVersion: v1, entries: {flags: [{name: flags, version: 1.0.0, urls: [a.tgz]}]}}",
		}),
		"LOGINS", writeTemp(t, "logins.json", "not JSON"),
		"INCOMPLETE", writeTree(t, map[string]string{
			"Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0, " +
				"dependencies: [{name: flags, version: 1.0.0, repository: '" + receiver.URL + "'}]}",
		}),
		"REPORT", fixture("v1", "report.json"),
	)

	return o
}

func TestLongEveryFlagHasAnEffectOrIsAnError(t *testing.T) {
	t.Parallel()

	o := newObserver(ownPlane(t, testcluster.Options{}).space(t, "shop"))

	lines := map[string]string{
		"driftaudit": "--release=shop", "preview": "shop CHART", "gitops": "", "managers": "--dead=k9s", "prune": "kustomization/apps -f=OTHER",
		"trace": "configmap/c", "show": "REPORT", "compare": "REPORT REPORT", "exemptions": "REPORT", "rules": "", "schema": "", "version": "",
	}

	// The bare form stands for the command release.
	equal(t, "commands", sortedCopy(append(commandsInHelp(t), "driftaudit")),
		sortedCopy(append(slices.Collect(maps.Keys(lines)), "completion", "release", "options")))

	for _, command := range []string{
		"driftaudit", "compare", "exemptions", "rules", "schema", "version", "show", "preview", "gitops", "managers", "prune", "trace",
	}[:sample(7, len(lines))] {
		o.tryFlagsOf(command, lines[command])
	}
}

func (o *observer) tryFlagsOf(command, arguments string) {
	name := strings.TrimPrefix(command, "driftaudit")
	flags := flagsOf(o.t, name)
	_, kubectls, _ := strings.Cut(cli(o.t, "options").stdout, "as in kubectl")
	kubectls, _, _ = strings.Cut(kubectls, "\n\n")

	if !slices.Contains(flags, "kubeconfig") {
		kubectls = ""
	}

	without := map[string]string{}

	for _, flag := range flags {
		value, needs, _ := strings.Cut(cmp.Or(flagSamples[command+" "+flag], flagSamples[flag]), " ")
		if value == "" {
			o.t.Errorf("%s --%s has no sample", command, flag)
			continue
		}

		line := name + " " + lineFor(command, flag, arguments, needs, kubectls)

		if without[line] == "" {
			without[line] = o.observe(line)
			equal(o.t, "a second run of "+line, without[line], o.observe(line))
		}

		with := o.observe(line + " --" + flag + "=" + value)
		warning := regexp.MustCompile(`WRN --` + flag + ` has no effect.*\n`)

		switch isKnownIdle := slices.Contains(strings.Fields(warnedOf[command]), flag); {
		case isKnownIdle != warning.MatchString(with):
			o.t.Errorf("%s --%s: whether it is warned of should be %v", line, flag, isKnownIdle)
		case with == without[line]:
			o.t.Errorf("%s --%s=%s is ignored:\n%.400s", line, flag, value, with)
		}
	}
}

// lineFor gives the arguments beside which a flag is tried. kubectls lists kubectl's flags, if the command connects to a cluster.
func lineFor(command, flag, arguments, needs, kubectls string) string {
	asksTheCluster := strings.Contains(kubectls, "--"+flag+" ") || slices.Contains([]string{"timeout", "release", "all-namespaces"}, flag)

	switch {
	case command == "show" && (strings.Contains(needs, "--release") || strings.Contains(needs, "-A")):
		arguments = ""
	case command == "show" && asksTheCluster && !strings.Contains(needs, "-l"):
		arguments = "--release=shop"
	case strings.Contains(needs, "REMOTE"):
		arguments = "shop flags --repo=RECEIVER"
		needs = strings.Replace(needs, "REMOTE", "", 1)
	case strings.HasPrefix(needs, "OCI"):
		arguments = "shop oci://REGISTRY/flags --version=1.0.0"
		needs = strings.TrimPrefix(needs, "OCI")
	case strings.HasPrefix(needs, "NAMED"):
		arguments = "shop ours/flags"
		needs = strings.TrimPrefix(needs, "NAMED")
	case needs == "INCOMPLETE":
		arguments = "shop"
	case command == "managers" && flag == "all-namespaces":
		needs = "-n=shop"
	}

	if kubectls != "" {
		arguments += " --kubeconfig=KUBECONFIG"
	}

	return arguments + " " + needs
}
