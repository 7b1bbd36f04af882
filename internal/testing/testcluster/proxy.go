package testcluster

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"
)

// Proxy is a loopback server in front of the API server, which it calls as one user.
type Proxy struct {
	*httptest.Server
	Kubeconfig string
}

// NewProxy starts a proxy that hands each request, and the way to the real server, to intercept.
func (c *Cluster) NewProxy(as *rest.Config, intercept func(w http.ResponseWriter, r *http.Request, server http.Handler)) (*Proxy, error) {
	target, err := url.Parse(as.Host)
	if err != nil {
		return nil, err
	}
	server := httputil.NewSingleHostReverseProxy(target)

	server.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	if server.Transport, err = rest.TransportFor(as); err != nil {
		return nil, err
	}
	p := &Proxy{Server: httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, server) }))}
	p.Kubeconfig, err = c.WriteKubeconfig(&rest.Config{Host: p.URL})

	return p, err
}
