package e2e

import (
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
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

func requestKey(r *http.Request) string {
	query := r.URL.Query()
	if query.Has("continue") {
		query.Set("continue", "yes")
	}

	return fmt.Sprint(r.URL.Path, "?", query.Encode(), " ", strings.Contains(r.Header.Get("Accept"), "PartialObject"))
}

// faultSweep is one command, which is run with each fault at each of its requests.
type faultSweep struct {
	*space
	args []string
	// replies are what the real server said in a run without faults. Reusing them saves thousands of requests.
	replies sync.Map
}

func (f *faultSweep) replay(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Accept-Encoding")

		fetch, _ := f.replies.LoadOrStore(requestKey(r), sync.OnceValue(func() *httptest.ResponseRecorder {
			reply := httptest.NewRecorder()
			server.ServeHTTP(reply, r.WithContext(f.t.Context()))

			return reply
		}))

		reply := fetch.(func() *httptest.ResponseRecorder)()
		if reply.Code != http.StatusOK {
			f.replies.Delete(requestKey(r)) // The real server was not ready yet.
		}

		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	})
}

// said is all that a run gives, but for the time.
type said struct {
	Code            int
	Report, Scripts string
}

var timeOfRun = regexp.MustCompile(`"auditedAt": "[^"]*"`)

func (s said) isRefusal() bool {
	return s.Code == exitFailed && (s.Report == "" || strings.Contains(s.Report, "\n  \"verdict\": \"refused\""))
}

func (f *faultSweep) run(intercept func(http.ResponseWriter, *http.Request, http.Handler)) said {
	proxy := got(f.NewProxy(f.lister, intercept))(f.t)
	defer proxy.Close()

	dir := f.t.TempDir()
	args := append(slices.Clone(f.args), "--kubeconfig", proxy.Kubeconfig, "--request-timeout", "4s", "-o", "json")

	for i := range args {
		args[i] = strings.Replace(args[i], "=OUT", "="+dir, 1)
	}

	o := cli(f.t, args...)
	result := said{Code: o.code, Report: timeOfRun.ReplaceAllString(o.stdout, "")}

	for _, file := range got(os.ReadDir(dir))(f.t) {
		result.Scripts += readFile(f.t, filepath.Join(dir, file.Name()))
	}

	return result
}

// sound runs the command without faults, and counts its requests.
func (f *faultSweep) sound() (result said, counts map[string]int) {
	var mu sync.Mutex

	for range 2 { // The first run may have had to try a request again.
		counts = map[string]int{}
		result = f.run(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			mu.Lock()
			counts[requestKey(r)]++
			mu.Unlock()

			f.replay(server).ServeHTTP(w, r)
		})
	}

	return result, counts
}

// with runs the command with one fault at the nth of the requests with that key.
func (f *faultSweep) with(injected fault, key string, nth int) (result said, reached bool) {
	var seen atomic.Int64

	result = f.run(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if requestKey(r) == key && seen.Add(1) == int64(nth+1) {
			injected.inject(w, r, f.replay(server))
		} else {
			f.replay(server).ServeHTTP(w, r)
		}
	})

	return result, seen.Load() > int64(nth)
}

// sweep gives each request so many of the faults, taking them in turn.
func (f *faultSweep) sweep(each int) {
	sound, counts := f.sound()
	if sound.Code != exitMeasured {
		f.t.Fatalf("%v without faults:\n%s", f.args, sound.Report)
	}

	var runs errgroup.Group
	var refused atomic.Int64

	runs.SetLimit(12)
	names := slices.Sorted(maps.Keys(faults))
	total := 0

	for _, key := range slices.Sorted(maps.Keys(counts)) {
		for i := range counts[key] * each {
			name := names[total%len(names)]
			total++

			runs.Go(func() error {
				what := fmt.Sprintf("%v with %s at %s", f.args, name, key)

				switch result, reached := f.with(faults[name], key, i/each); {
				case !reached:
					f.t.Errorf("%s: the fault was never injected", what)
				case result.isRefusal() && !faults[name].passing:
					refused.Add(1)
				default:
					equal(f.t, what, sound, result)
				}

				return nil
			})
		}
	}

	_ = runs.Wait()

	f.t.Logf("%v: %d runs with a fault, of which %d were refused and the rest unchanged", f.args, total, refused.Load())
}

// stageDrift makes a release, a Kustomization and a record with something to find in each, and gives the chart.
func stageDrift(s *space) (chart string) {
	s.create("bootstrap", definition("kustomize.toolkit.fluxcd.io", "Kustomization", "v1"))
	s.create("bootstrap",
		strings.ReplaceAll(definition("source.toolkit.fluxcd.io", "GitRepository", "v1"), "gitrepositorys", "gitrepositories"))

	chart = writeTree(s.t, map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: shop, version: 0.1.0}", "values.yaml": "a: must-not-print",
		"templates/all.yaml": yamlList(deployment("", "envFrom: [{configMapRef: {name: c}}]"), configMap("c", "data: {a: {{ .Values.a }}}"),
			widget("{backends: [{name: must-not-print}]}"), `{{ if lookup "v1" "Secret" .Release.Namespace "absent" }}{{ fail "found" }}{{ end }}`),
	})

	s.do("helm4", "install", "shop", chart)
	s.patch("k9s", "Deployment/web",
		"spec: {replicas: 2, template: {spec: {containers: [{name: app, env: [{name: A, value: must-not-print}]}]}}}")
	s.patch("k9s", "ConfigMap/c", "data: {a: must-not-print-either}")
	s.create("kubectl-create", secret("stray"))

	s.apply(flux, configMap("flux, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: shop}",
		"data: {a: must-not-print}"))
	s.patch("k9s", "ConfigMap/flux", "data: {b: must-not-print}")
	s.kustomization("apps", "targetNamespace: shop", readyStatus("shop_flux__ConfigMap", "shop_missing__ConfigMap"))

	s.auditAs(s.Kubeconfig, "--record")

	return chart
}

func TestLongAFaultChangesNothingOrIsARefusal(t *testing.T) {
	t.Parallel()

	s := ownPlane(t, testcluster.Options{}).space(t, "shop")
	chart := stageDrift(s)
	manifest := writeTemp(t, "all.yaml", configMap("flux", "data: {a: must-not-print}"))

	// Kinds with no objects all take one path through the code, so most are left out to keep this quick.
	const few = " --kinds=standard --exclude-kind=*.batch,*.networking.k8s.io,*.rbac.authorization.k8s.io,*.policy,ds,sts,svc,sa,pvc"

	for _, line := range []string{
		"-n shop --release shop" + few,
		"-n shop --release shop --plan=OUT/plan.sh --adopt=OUT/adopt.sh --owner-label=purpose" + few,
		"-n shop --release shop --chart " + chart + few,
		"-n shop -f " + manifest + few,
		"-A --gitops" + few,
		"gitops -n shop" + few,
		"gitops -n shop --checkout " + filepath.Dir(manifest) + few,
		"managers -n shop --dead k9s --plan=OUT/plan.sh" + few,
		"preview -n shop shop " + chart + " --set a=must-not-print-again",
		"prune -n shop kustomization/apps -f " + writeTemp(t, "other.yaml", configMap("other", "")),
		"trace -n shop configmap/flux",
		"show -n shop --release shop",
		"show -A --record-namespace shop -l name=shop",
	} {
		(&faultSweep{space: s, args: strings.Fields(line)}).sweep(sample(1, len(faults)))
	}
}
