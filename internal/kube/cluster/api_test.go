package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// These tests are about the reader's own handling of HTTP. The tests of whole command lines show how a real server answers.

var configMaps = discovery.Resource{GroupVersionKind: object.ConfigMap.WithVersion("v1"), Plural: "configmaps", Namespaced: true}

// scriptedServer answers each request with the next reply, and repeats the last reply.
type scriptedServer struct {
	mu       sync.Mutex
	replies  []http.HandlerFunc
	requests []*http.Request
}

func (s *scriptedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	reply := s.replies[min(len(s.requests), len(s.replies)-1)]
	s.requests = append(s.requests, r)
	s.mu.Unlock()

	reply(w, r)
}

// tokens lists the continue token of each request, with "-" for none.
func (s *scriptedServer) tokens() string {
	s.mu.Lock()
	defer s.mu.Unlock()

	var tokens []string

	for _, r := range s.requests {
		if token := r.URL.Query().Get("continue"); token != "" {
			tokens = append(tokens, token)
		} else {
			tokens = append(tokens, "-")
		}
	}

	return strings.Join(tokens, " ")
}

func serve(t *testing.T, timeout time.Duration, replies ...http.HandlerFunc) (*API, *scriptedServer) {
	script := &scriptedServer{replies: replies}
	server := httptest.NewServer(script)
	t.Cleanup(server.Close)

	api, err := NewAPI(&rest.Config{Host: server.URL}, Limits{Concurrency: 1, RequestTimeout: timeout}, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}

	return api, script
}

func listPage(next string, names ...string) http.HandlerFunc {
	items := make([]string, len(names))
	for i, name := range names {
		items[i] = fmt.Sprintf(`{"metadata": {"name": %q, "namespace": "shop"}}`, name)
	}

	return text(fmt.Sprintf(`{"kind": "ConfigMapList", "metadata": {"continue": %q}, "items": [%s]}`, next, strings.Join(items, ",")))
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.URL.Path+"/elsewhere")
		http.Error(w, "must-not-print", code)
	}
}

func cutShort(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "1000")
	_, _ = w.Write([]byte(`{"kind": "ConfigMapList", "items": []}`))
}

func TestRetriesAndPaging(t *testing.T) {
	type replies = []http.HandlerFunc

	gone := status(http.StatusGone)
	broken := status(http.StatusInternalServerError)

	for name, c := range map[string]struct {
		replies replies
		// tokens has one word for each request that is expected.
		tokens  string
		want    []string
		refusal report.Reason
	}{
		"pages are followed":            {replies{listPage("2", "a"), listPage("3"), listPage("", "b")}, "- 2 3", []string{"a", "b"}, ""},
		"a page is tried again":         {replies{listPage("2", "a"), broken, listPage("", "b")}, "- 2 2", []string{"a", "b"}, ""},
		"a cut reply is tried again":    {replies{cutShort, listPage("", "a")}, "- -", []string{"a"}, ""},
		"a broken server gets four":     {replies{broken}, "- - - -", nil, report.ReasonUnreadable},
		"a denial is final":             {replies{status(http.StatusForbidden)}, "-", nil, report.ReasonForbidden},
		"so are bad credentials":        {replies{status(http.StatusUnauthorized)}, "-", nil, report.ReasonForbidden},
		"a redirect is not followed":    {replies{status(http.StatusFound)}, "-", nil, report.ReasonUnreadable},
		"a built-in kind cannot vanish": {replies{status(http.StatusNotFound)}, "-", nil, report.ReasonUnreadable},
		"a proxy's page is no list":     {replies{text("<html>must-not-print")}, "-", nil, report.ReasonUnreadable},
		"nor is other JSON":             {replies{text(`{"kind": "Status"}`)}, "-", nil, report.ReasonUnreadable},
		"a busy server gets more than four": {
			replies{status(429), status(429), status(429), status(429), listPage("", "a")}, "- - - - -", []string{"a"}, "",
		},
		"an expired list starts again, and repeats no object": {
			replies{listPage("2", "a"), gone, listPage("3", "a"), listPage("", "b")}, "- 2 - 3", []string{"a", "b"}, "",
		},
		"a list that keeps expiring is refused": {
			replies{listPage("2", "a"), gone, listPage("2", "a"), gone, listPage("2", "a"),
				gone}, "- 2 - 2 - 2", []string{"a"}, report.ReasonUnreadable,
		},
	} {
		for _, how := range []string{"objects", "metadata"} {
			t.Run(name+"/"+how, func(t *testing.T) {
				t.Parallel()

				api, script := serve(t, time.Minute, c.replies...)
				got, err := names(t.Context(), api, how, ListRequest{Resource: configMaps, Namespace: "shop"})

				if d := cmp.Diff(c.want, got, cmpopts.EquateEmpty()); d != "" || script.tokens() != c.tokens {
					t.Errorf("the requests had the tokens %q, want %q; objects (-want +got):\n%s", script.tokens(), c.tokens, d)
				}

				if (err != nil) != (c.refusal != "") || err != nil && !refusal.Is(err, c.refusal) {
					t.Errorf("got %v, want the refusal %q", err, c.refusal)
				}

				if err != nil && strings.Contains(err.Error(), "must-not-print") {
					t.Errorf("the server's text is shown: %v", err)
				}
			})
		}
	}
}

// A page is decoded while the next is fetched. An error in it must still fail the list, whichever page it is.
func TestAnItemThatCannotBeDecodedFailsTheList(t *testing.T) {
	const broken = `{"kind": "ConfigMapList", "metadata": {"continue": %q}, "items": [{"metadata": {"name": ["must-not-print"]}}]}`

	for name, replies := range map[string][]http.HandlerFunc{
		"first page": {text(fmt.Sprintf(broken, "2")), listPage("", "a")},
		"last page":  {listPage("2", "a"), text(fmt.Sprintf(broken, ""))},
	} {
		api, _ := serve(t, time.Minute, replies...)

		_, err := names(t.Context(), api, "objects", ListRequest{Resource: configMaps, Namespace: "shop"})
		if !refusal.Is(err, report.ReasonUnreadable) || strings.Contains(err.Error(), "must-not-print") {
			t.Errorf("%s: got %v, want a refusal in our own words", name, err)
		}
	}
}

func names(ctx context.Context, reader Reader, how string, req ListRequest) (found []string, _ error) {
	var errs []error

	if how == "objects" {
		errs = reader.Objects(ctx, []ListRequest{req}, func(_ int, o *object.Object) { found = append(found, o.Name) })
	} else {
		errs = reader.Metadata(ctx, []ListRequest{req}, func(_ int, m *object.Meta) { found = append(found, m.Name) })
	}

	return found, errs[0]
}

func TestOneObjectIsListedByName(t *testing.T) {
	// An aggregated API may ignore the field selector.
	api, script := serve(t, time.Minute, listPage("", "a", "b"))

	got, err := names(t.Context(), api, "objects", ListRequest{Resource: configMaps, Namespace: "shop", Name: "b"})
	if err != nil || !cmp.Equal(got, []string{"b"}) {
		t.Errorf("got %v, %v", got, err)
	}

	if url := script.requests[0].URL; url.Path != "/api/v1/namespaces/shop/configmaps" ||
		url.Query().Get("fieldSelector") != "metadata.name=b" {
		t.Errorf("it asked for %s", url)
	}
}

func TestADenialGivesTheRuleThatIsLacking(t *testing.T) {
	api, _ := serve(t, time.Minute, status(http.StatusForbidden))

	_, err := names(t.Context(), api, "metadata", ListRequest{Resource: configMaps, Namespace: "shop"})
	if denied := refusal.Denied(err); denied == nil || *denied.Rule != (report.Rule{Resource: "configmaps", Namespace: "shop"}) {
		t.Errorf("got %+v", denied)
	}
}

func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestAServerThatNeverAnswersIsTriedTwice(t *testing.T) {
	api, _ := serve(t, 20*time.Millisecond, stall)

	_, err := names(t.Context(), api, "objects", ListRequest{Resource: configMaps})
	if requests, _ := api.Traffic(); requests != 2 || err == nil || !strings.Contains(err.Error(), "--request-timeout") {
		t.Errorf("got %v after %d requests", err, requests)
	}
}

func TestAStoppedRunDoesNotWaitToRetry(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	api, script := serve(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
		stop()
	})

	if _, err := names(ctx, api, "objects", ListRequest{Resource: configMaps}); !refusal.Is(err, report.ReasonInterrupted) ||
		script.tokens() != "-" {
		t.Errorf("got %v after the requests %q", err, script.tokens())
	}
}

func TestTheTransportSendsOnlyGET(t *testing.T) {
	api, script := serve(t, time.Minute, listPage(""))

	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		//nolint:bodyclose // There is no response.
		if _, err := api.transport.RoundTrip(httptest.NewRequestWithContext(t.Context(),
			method, api.base.String(), nil)); !errors.Is(err, errNotRead) {
			t.Errorf("%s: got %v", method, err)
		}
	}

	if script.tokens() != "" {
		t.Error("a request reached the server")
	}
}

func TestReadingInBulk(t *testing.T) {
	for name, c := range map[string]struct {
		among    string
		replies  []http.HandlerFunc
		requests int
	}{
		"one list answers every name, and shows which is absent": {"", []http.HandlerFunc{listPage("", "a", "b", "c")}, 1},
		"what a narrowed list lacks is asked for by name":        {"owner!=helm", []http.HandlerFunc{listPage("", "a", "b", "c")}, 2},
		"a list that fails only costs requests":                  {"", []http.HandlerFunc{status(403), listPage("", "a", "b", "c")}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			api, script := serve(t, time.Minute, c.replies...)

			var requests []ListRequest
			for _, name := range []string{"a", "b", "c", "absent"} {
				requests = append(requests, ListRequest{Resource: configMaps, Namespace: "shop", Name: name, Among: c.among})
			}

			got := make([]string, len(requests))
			errs := api.InBulk("shop", len(requests)).Objects(t.Context(), requests, func(i int, o *object.Object) { got[i] = o.Name })

			if err := errors.Join(errs...); err != nil || !cmp.Equal(got, []string{"a", "b", "c", ""}) || len(script.requests) != c.requests {
				t.Errorf("got %q and %v, in %d requests", got, err, len(script.requests))
			}
		})
	}
}
