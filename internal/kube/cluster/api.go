package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // This lets a kubeconfig use an auth-provider, as Helm and kubectl do.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// These limits apply when the user sets none.
const (
	DefaultConcurrency    = 16
	DefaultRequestTimeout = 30 * time.Second
)

// Limits say how hard the API server is pressed.
type Limits struct {
	Concurrency int
	// QPS of 0 leaves pacing to the server.
	QPS            float32
	RequestTimeout time.Duration
}

// API reads a cluster from its API server.
type API struct {
	config    *rest.Config
	base      *url.URL
	transport *transport
	catalog   atomic.Pointer[discovery.Catalog]
	documents sync.Map

	rediscovery singleflight.Group
	vanished    sync.Map
}

// NewAPI prepares a reader. It makes no request yet.
func NewAPI(config *rest.Config, limits Limits, log zerolog.Logger) (*API, error) {
	next, err := rest.TransportFor(config)

	base, _, urlErr := rest.DefaultServerUrlFor(config)
	if err != nil || urlErr != nil {
		return nil, refusal.New(report.ReasonUnreadable,
			"The kubeconfig's server address, certificates or credentials cannot be used. Try the same context with kubectl.")
	}

	t := &transport{next: next, slots: make(chan struct{}, limits.Concurrency), timeout: limits.RequestTimeout, log: log}
	if limits.QPS > 0 {
		t.limiter = flowcontrol.NewTokenBucketRateLimiter(limits.QPS, max(1, int(limits.QPS)))
	}

	return &API{config: config, base: base, transport: t}, nil
}

// Traffic counts the requests made and the bytes of their replies.
func (a *API) Traffic() (requests, bytes int64) {
	return a.transport.requests.Load(), a.transport.bytes.Load()
}

// get sends one request. It follows no redirect, because it uses the transport directly and not an http.Client.
func (a *API) get(ctx context.Context, accept string, query url.Values, path ...string) (data []byte, contentType string, err error) {
	u := a.base.JoinPath(path...)
	u.RawQuery = query.Encode()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, "", err
	}
	req.Header.Set("Accept", accept)

	resp, err := a.transport.RoundTrip(req) //nolint:bodyclose // The transport has read and closed it.
	if err != nil {
		return nil, "", err
	}

	return resp.Body.(body).Bytes(), resp.Header.Get("Content-Type"), nil
}

// explain describes a failed request in our own words. The text of the server or the network may quote a value.
func (a *API) explain(ctx context.Context, what string, err error) *refusal.Error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)

	reason := report.ReasonUnreadable
	why := "the connection failed or the reply was not understood"
	switch code := statusOf(err); {
	case ctx.Err() != nil:
		return &refusal.Error{Refusal: refusal.Of(ctx.Err())}
	case errors.Is(err, document.ErrTooLarge):
		reason = report.ReasonLimit
		why = fmt.Sprintf("a reply was larger than %d MiB", maxResponse>>20)
	case code == http.StatusUnauthorized:
		reason = report.ReasonForbidden
		why = "the API server did not accept the credentials"
	case code == http.StatusForbidden:
		reason = report.ReasonForbidden
		why = "the API server forbids it"
	case code == http.StatusGone:
		why = "the list kept expiring between pages"
	case code != 0:
		why = fmt.Sprintf("the API server answered %d %s", code, http.StatusText(code))
	case refusal.PluginFailed(err):
		why = refusal.OfPlugin(a.config.ExecProvider)
	case errors.Is(err, errStalled):
		why = "no answer came within --request-timeout"
	case untrusted:
		why = "the API server's certificate is not trusted"
	case errors.Is(err, syscall.ECONNREFUSED):
		why = "the connection was refused; check --context and --kubeconfig"
	}

	return refusal.New(reason, "Cannot %s: %s.", what, why)
}
