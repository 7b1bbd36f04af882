package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	kdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// discoveryDocument recognises a real reply. client-go takes any other JSON for a cluster that serves nothing.
var discoveryDocument = regexp.MustCompile(`"(?:APIGroupDiscoveryList|APIGroupList|APIVersions|APIResourceList|groupVersion)"`)

// finalErrors hides the cause of a failure from client-go. Otherwise client-go would retry what our transport has
// already retried, and would take a 404 for an empty API group.
type finalErrors struct {
	ctx  context.Context
	next http.RoundTripper
	mu   sync.Mutex
	last error
}

func (f *finalErrors) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := f.next.RoundTrip(req.WithContext(f.ctx))
	if err == nil && !discoveryDocument.Match(resp.Body.(body).Bytes()) {
		err = errNotAList
	}

	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.last = err

		return nil, errors.New("failed")
	}

	return resp, nil
}

// discoveryLag is how long discovery may still name a kind whose definition has gone.
const discoveryLag = 150 * time.Millisecond

// hasVanished reports whether a kind is no longer served. It asks discovery again, because a 404 may also come from a
// proxy.
func (a *API) hasVanished(ctx context.Context, kind object.Kind) bool {
	if _, known := a.vanished.Load(kind); known {
		return true
	}

	if sleep(ctx, discoveryLag) != nil {
		return false
	}

	kinds, err, _ := a.rediscovery.Do("", func() (any, error) { return a.Discover(ctx) })
	if err != nil || !kinds.(*discovery.Catalog).KnownAbsent(kind) {
		return false
	}

	a.vanished.Store(kind, true)

	return true
}

// Vanished lists the kinds that discovery named, but that were no longer served when they were listed. Such a kind has
// no objects.
func (a *API) Vanished() (kinds []object.Kind) {
	for kind := range a.vanished.Range {
		kinds = append(kinds, kind.(object.Kind))
	}

	return kinds
}

// Discover asks what the cluster serves. It uses no disk cache, because a cache would hide new kinds for hours.
func (a *API) Discover(ctx context.Context) (*discovery.Catalog, error) {
	config := rest.CopyConfig(a.config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}

	through := &finalErrors{ctx: ctx, next: a.transport}

	client, err := kdiscovery.NewDiscoveryClientForConfigAndClient(config, &http.Client{Transport: through})
	if err != nil {
		return nil, a.explain(ctx, "discover the cluster's kinds", err)
	}
	groups, lists, err := kdiscovery.ServerGroupsAndResources(client)
	failed, partial := kdiscovery.GroupDiscoveryFailedErrorGroups(err)

	served := newCatalog(groups, lists)
	if _, hasCore := served.Find(object.Secret); err != nil && !partial || !hasCore || ctx.Err() != nil {
		return nil, a.explain(ctx, "discover the cluster's kinds", through.last)
	}

	for gv := range failed {
		served.Broken = append(served.Broken, gv.Group)
	}
	served.Sort()
	a.catalog.Store(served)

	return served, nil
}

func newCatalog(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) *discovery.Catalog {
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}

	served := &discovery.Catalog{Unlistable: map[object.Kind]bool{}}
	for _, group := range groups {
		for _, v := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			served.APIs = append(served.APIs, v.GroupVersion)

			for _, r := range byVersion[v.GroupVersion] {
				served.APIs = append(served.APIs, v.GroupVersion+"/"+r.Kind)

				gvk := kschema.GroupVersionKind{Group: group.Name, Version: v.Version, Kind: r.Kind}
				switch {
				case strings.Contains(r.Name, "/"):
				case slices.Contains(r.Verbs, "list"):
					isRequest := slices.Contains(r.Verbs, "create") && !slices.Contains(r.Verbs, "get")
					served.Add(discovery.Resource{
						GroupVersionKind: gvk, Plural: r.Name, Namespaced: r.Namespaced, ShortNames: r.ShortNames, StoresNothing: isRequest,
					})
				default:
					served.Unlistable[gvk.GroupKind()] = true
				}
			}
		}
	}

	return served
}

// Version asks for the server's version.
func (a *API) Version(ctx context.Context) (version.Info, error) {
	var info version.Info

	data, _, err := a.get(ctx, "application/json", nil, "version")
	if err == nil {
		err = json.Unmarshal(data, &info)
	}

	if err != nil {
		return info, a.explain(ctx, "read the server's version", err)
	}

	return info, nil
}

// publishDelay is how long the server may take to add a new definition to its OpenAPI documents.
const publishDelay = 1500 * time.Millisecond

// Schema reads the OpenAPI document, which any user may read. If that lacks the kind, Schema reads the kind's CRD.
func (a *API) Schema(ctx context.Context, gvk kschema.GroupVersionKind) (*schema.Node, error) {
	node, err := a.openAPI(ctx, gvk)
	if node != nil {
		return node, nil
	}

	if code := statusOf(err); err != nil && code != http.StatusNotFound && code != http.StatusForbidden || schema.Builtin(gvk) != nil {
		return nil, a.explain(ctx, "read the schema of "+gvk.GroupKind().String(), err).For(gvk.GroupKind().String())
	}
	resource, _ := a.catalog.Load().Find(gvk.GroupKind())

	node, err = crdSchema(ctx, a, a.catalog.Load(), gvk, resource.Plural+"."+gvk.Group)
	if refusal.Is(err, report.ReasonForbidden) && sleep(ctx, publishDelay) == nil {
		a.documents.Delete(gvk.GroupVersion())

		if node, _ := a.openAPI(ctx, gvk); node != nil {
			return node, nil
		}
	}

	return node, err
}

func (a *API) openAPI(ctx context.Context, gvk kschema.GroupVersionKind) (*schema.Node, error) {
	fetch, _ := a.documents.LoadOrStore(gvk.GroupVersion(), sync.OnceValues(func() (*schema.OpenAPI, error) {
		data, _, err := a.get(ctx, "application/json", nil, append([]string{"openapi", "v3"}, groupPath(gvk)...)...)
		if err != nil {
			return nil, err
		}

		return schema.ParseOpenAPI(data)
	}))

	doc, err := fetch.(func() (*schema.OpenAPI, error))()
	if err != nil {
		return nil, err
	}

	return doc.Kind(gvk), nil
}

func groupPath(gvk kschema.GroupVersionKind) []string {
	if gvk.Group == "" {
		return []string{"api", gvk.Version}
	}

	return []string{"apis", gvk.Group, gvk.Version}
}
