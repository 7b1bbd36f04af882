package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// fault answers a request in the real server's place.
type fault struct {
	inject func(w http.ResponseWriter, r *http.Request, server http.Handler)
	// passing means that a single such fault must be retried, and so must change nothing.
	passing bool
}

func status(code int, headers ...string) func(http.ResponseWriter, *http.Request, http.Handler) {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Warning", `299 - "`+marker+`"`)
		if len(headers) == 2 {
			w.Header().Set(headers[0], headers[1])
		}
		w.WriteHeader(code)
		_, _ = fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","message":%q,"code":%d}`, marker, code)
	}
}

// cutShort sends half of the real reply. If honest, the framing shows that it is not whole.
func cutShort(honest bool) func(http.ResponseWriter, *http.Request, http.Handler) {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		r.Header.Del("Accept-Encoding")
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
		if honest {
			w.Header().Set("Content-Length", fmt.Sprint(reply.Body.Len()))
		}
		_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
	}
}

var faults = map[string]fault{
	"401": {status(401), false}, "403": {status(403), false}, "404": {status(404), false}, "410": {status(410), false},
	"429": {status(429, "Retry-After", "1"), true}, "500": {status(500), true},
	"503": {status(503), true}, "200 that is no list": {status(200), false},
	"cut short": {cutShort(true), true}, "cut short unseen": {cutShort(false), false},
	"reset": {func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = conn.(*net.TCPConn).SetLinger(0)
			_ = conn.Close()
		}
	}, true},
	"hang": {func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }, false},
}

func TestLastingFaults(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", configMap("c", ""))
	at := func(inject func(http.ResponseWriter, *http.Request, http.Handler), args ...string) (*outcome, int64) {
		var attempts atomic.Int64
		o := s.auditAs(s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/services") {
				attempts.Add(1)
				inject(w, r, server)
			} else {
				server.ServeHTTP(w, r)
			}
		}), append(args, "--kinds", "standard")...)
		return o, attempts.Load()
	}
	for code, want := range map[int]int64{500: 4, 410: 3, 404: 1} {
		o, attempts := at(status(code))
		equal(t, fmt.Sprint("attempts at ", code), want, attempts)
		equal(t, "kind", "Service", o.wantRefusal(report.ReasonUnreadable).Refusals[0].Kind)
	}
	// With no limit on the request, only --timeout can end these.
	o, _ := at(faults["hang"].inject, "--timeout", "2s", "--request-timeout", "0")
	o.wantRefusal(report.ReasonInterrupted, "--timeout")
	o, _ = at(status(429, "Retry-After", "3600"), "--timeout", "2s")
	o.wantRefusal(report.ReasonInterrupted)
}

func TestAnExpiredContinueToken(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", configMap("c", ""))
	for i := range 520 {
		s.create("kubectl-create", configMap(fmt.Sprint("stray-", i), ""))
	}
	sound := s.audit("--kinds", "standard")
	var expired atomic.Bool
	o := s.auditAs(s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Has("continue") && !expired.Swap(true) {
			status(http.StatusGone)(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}), "--kinds", "standard")
	equal(t, "expired, findings and objects", []any{true, 520, sound.Coverage.Objects},
		[]any{expired.Load(), o.FindingCount, o.Coverage.Objects})
}

func TestConcurrencyIsBounded(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", configMap("c", ""))
	var inFlight, over atomic.Int64
	s.auditAs(s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if inFlight.Add(1) > 2 {
			over.Add(1)
		}
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		inFlight.Add(-1)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}), "--concurrency", "2", "--qps", "500").wantFindings()
	equal(t, "requests past the bound", 0, over.Load())
	// At this pace the run cannot finish.
	s.audit("--qps", "0.1", "--timeout", "1s").wantRefusal(report.ReasonInterrupted)
}

// withEmptyGroup adds to discovery what an aggregated API with no resources would.
func withEmptyGroup(w http.ResponseWriter, r *http.Request, server http.Handler) {
	r.Header.Del("Accept-Encoding")
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, r)
	body := reply.Body.String()
	if r.URL.Path == "/apis" {
		body = strings.Replace(body, `"items":[`,
			`"items":[{"metadata":{"name":"empty.example.com"},"versions":[{"version":"v1","freshness":"Current"}]},`, 1)
	}
	w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
	w.WriteHeader(reply.Code)
	_, _ = w.Write([]byte(body))
}

func TestABrokenCluster(t *testing.T) {
	t.Parallel()
	s := ownPlane(t, testcluster.Options{}).space(t, "shop")
	s.deploy("helm3", configMap("c", ""))
	s.patch("k9s", "ConfigMap/c", "data: {a: must-not-print}")
	const edit = "field-live-only ConfigMap/c data.a"
	refusedFor := func(kind string, kubeconfig string) {
		t.Helper()
		must(t, testcluster.Eventually(func() error {
			o := s.auditAs(kubeconfig, "--request-timeout", "1s", "--timeout", "4s")
			if o.Verdict != report.Refused || !slices.Equal(briefs(o.Findings), []string{edit}) ||
				!slices.ContainsFunc(o.Refusals, func(r report.Refusal) bool { return r.Kind == kind }) {
				return fmt.Errorf("want a refusal for %s and the rest measured, got %v and %v", kind, o.Refusals, briefs(o.Findings))
			}
			return nil
		}))
	}

	apiService := `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%s}, spec: {group: %[1]s,
		version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {name: a, namespace: a}}}`
	s.create("bootstrap", yamlList(fmt.Sprintf(apiService, "metrics.k8s.io"),
		fmt.Sprintf(apiService, "custom.metrics.k8s.io"), fmt.Sprintf(apiService, "broken.example.com")))
	refusedFor("*.broken.example.com", s.listerKubeconfig)
	s.audit("--exclude-kind", "*.broken.example.com").wantFindings(edit)
	s.audit("--kinds", "standard").wantFindings(edit)
	s.delete("APIService/v1.broken.example.com")
	// A group that answers and has no kinds is no fault.
	must(t, testcluster.Eventually(func() error {
		if o := s.auditAs(s.proxy(withEmptyGroup)); o.Verdict != report.Drift {
			return fmt.Errorf("with an empty group: %v", o.Refusals)
		}
		return nil
	}))

	s.create("bootstrap", definition("example.net", "Relic", "v1"))
	s.create("bootstrap", "{apiVersion: example.net/v1, kind: Relic, metadata: {name: r}}")
	s.patch("bootstrap", "CustomResourceDefinition/relics.example.net", `[
		{op: add, path: /spec/versions/-, value: {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}},
		{op: replace, path: /spec/conversion, value: {strategy: Webhook,
			webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: a}}}}}]`)
	refusedFor("Relic.example.net", s.listerKubeconfig)
}

// Each input would take gigabytes if it were read whole.
func TestLimitsHoldUnderAMemoryCap(t *testing.T) {
	slow(t)
	t.Parallel()
	var bomb bytes.Buffer
	packer := got(gzip.NewWriterLevel(&bomb, gzip.BestSpeed))(t)
	got(packer.Write(bytes.Repeat([]byte(" "), 8<<20)))(t)
	must(t, packer.Close())
	record := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Secret", "data": {"release": %q}, "metadata": {"name": "r", "namespace": "shop",
		"labels": {"owner": "helm", "name": "shop", "version": "1", "status": "deployed"}, "managedFields": [{"manager": "Helm"}]}}`,
		base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString(bytes.Repeat(bomb.Bytes(), 400)))))
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	manifest := func(text string) []string {
		return []string{"--from", fixture("dumps", "shop.json"), "-f", writeTemp(t, "m.yaml", text)}
	}
	for name, args := range map[string][]string{
		"a record":        {"--from", writeTemp(t, "dump.json", record)},
		"nested aliases":  manifest(laughs),
		"one long anchor": manifest("a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 5000) + "]"),
		"nesting":         manifest("a: " + strings.Repeat("[", 500) + strings.Repeat("]", 500)),
		"endless nesting": {"--from", writeTemp(t, "dump.json", `{"a": `+strings.Repeat("[", 1<<20))},
		"an endless file": {"--from", fixture("dumps", "shop.json"), "-f", "/dev/zero"},
	} {
		cmd := exec.CommandContext(t.Context(), "sh", append([]string{
			"-c", `ulimit -d 524288 2>/dev/null; exec "$@"`, "sh", got(binary())(t), "-n", "shop", "--release", "shop",
		}, args...)...)
		o := runProgram(t, cmd)
		equal(t, fmt.Sprintf("%s: %.300s", name, o.stderr), []any{exitFailed, []string{"limit"}},
			[]any{o.code, hostingValues(o.stdout, "audit_refused")})
	}
}
