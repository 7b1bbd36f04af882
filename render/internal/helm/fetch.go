package helm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/urlpattern"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
	"github.com/driftaudit/driftaudit/report"
)

// Remote is a chart in a repository or a registry. Its fields come from the cluster or from a checkout, so they are not trusted.
type Remote struct {
	// Repository is a URL, or the name of one of the user's repositories after @ or alias:. With no scheme, it is a registry.
	Repository string
	// Name is empty if Repository names the chart too.
	Name string
	// Version is a version, a range of versions or a digest.
	Version string
}

// Fetched is a chart that has been fetched.
type Fetched struct {
	checkout.Tree
	// IsGuess means that several versions fit what was asked for, and the newest was taken.
	IsGuess bool
}

// Fetcher fetches the charts that GitOps targets use, from the places that the user has allowed. It fetches each chart once.
// A Fetcher is safe for several goroutines.
type Fetcher struct {
	allowed  urlpattern.Patterns
	settings func() *cli.EnvSettings

	// alive ends when the fetcher is closed, which ends the requests that are under way.
	alive context.Context
	stop  context.CancelFunc

	// trees holds the files of the charts.
	trees *checkout.Set

	charts  onceEach[Remote, checkout.Tree]
	tags    onceEach[string, []string]
	indexes onceEach[string, chartIndex]
}

// NewFetcher makes a fetcher. With no patterns, it fetches nothing. The caller must close it.
func NewFetcher(allowed urlpattern.Patterns, trees *checkout.Set) *Fetcher {
	f := &Fetcher{allowed: allowed, trees: trees, settings: sync.OnceValue(cli.New)}
	f.alive, f.stop = context.WithCancel(context.Background())

	return f
}

// Close ends the requests that are under way.
func (f *Fetcher) Close() { f.stop() }

// onceEach works out the result for each key once.
type onceEach[Key comparable, Result any] struct{ results sync.Map }

func (o *onceEach[Key, Result]) get(key Key, work func() (Result, error)) (Result, error) {
	result, _ := o.results.LoadOrStore(key, sync.OnceValues(work))
	return result.(func() (Result, error))()
}

// Fetch gives the files of a chart. The error is a [source.Unrenderable] if the user has not allowed the chart's repository.
func (f *Fetcher) Fetch(wanted Remote) (Fetched, error) {
	if len(f.allowed) == 0 {
		return Fetched{}, source.Unrenderable("it uses a chart from a repository or a registry, which only --fetch-charts lets driftaudit fetch")
	}

	address, err := f.addressOf(wanted.Repository)
	if err != nil {
		return Fetched{}, err
	}

	fetch := f.fromRepository
	if address.Scheme == registry.OCIScheme {
		fetch = f.fromRegistry
		address = address.JoinPath(wanted.Name)
	}

	if !f.allows(address) {
		return Fetched{}, source.Unrenderable("it uses a chart from a repository or a registry that no pattern of --fetch-charts matches")
	}

	fetched, err := fetch(address, wanted)

	return fetched, explainFetch(err)
}

// addressOf gives the URL of a repository. A password in the URL is the engine's own, and is left out.
func (f *Fetcher) addressOf(repository string) (*url.URL, error) {
	if alias := strings.TrimPrefix(strings.TrimPrefix(repository, "@"), "alias:"); alias != repository {
		entry := f.configured(func(e *repo.Entry) bool { return e.Name == alias })
		if repository = entry.URL; repository == "" {
			return nil, source.Unrenderable("it names a chart's repository by an alias that your Helm configuration lacks")
		}
	}

	if !strings.Contains(repository, "://") {
		repository = registry.OCIScheme + "://" + repository
	}

	address, err := url.Parse(repository)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" && address.Scheme != registry.OCIScheme {
		return nil, source.Unrenderable("it uses a chart from a place that is neither a Helm repository nor an OCI registry")
	}

	return &url.URL{Scheme: address.Scheme, Host: address.Host, Path: "/" + strings.Trim(address.Path, "/")}, nil
}

// allows reports whether a pattern matches the address. A registry is reached by HTTP, so a pattern may name it in that way too.
func (f *Fetcher) allows(address *url.URL) bool {
	return f.allowed.Match(address) || address.Scheme == registry.OCIScheme && f.allowed.Match(withScheme(address, "https")) ||
		address.Scheme == registry.OCIScheme && f.allowed.Match(withScheme(address, "http"))
}

func withScheme(address *url.URL, scheme string) *url.URL {
	other := *address
	other.Scheme = scheme

	return &other
}

// configured finds one of the user's own repositories. The entry is empty if there is none.
func (f *Fetcher) configured(isWanted func(*repo.Entry) bool) repo.Entry {
	// A user who has never added a repository has no such file.
	known, _ := repo.LoadFile(f.settings().RepositoryConfig)

	for _, entry := range known.Repositories {
		if entry != nil && isWanted(entry) {
			return *entry
		}
	}

	return repo.Entry{}
}

// unpacked fetches an archive and unpacks it, unless that has been done before.
func (f *Fetcher) unpacked(exactly Remote, download func() ([]byte, error)) (checkout.Tree, error) {
	return f.charts.get(exactly, func() (checkout.Tree, error) {
		archive, err := download()
		if err != nil {
			return checkout.Tree{}, err
		}

		files, err := loader.LoadArchiveFiles(bytes.NewReader(archive))
		if err != nil {
			return checkout.Tree{}, fetchFault("what the server sent is no chart archive, or unpacks to too much")
		}

		content := map[string][]byte{}
		for _, file := range files {
			content[file.Name] = file.Data
		}

		return f.trees.Unpacked(fmt.Sprintf("%q", exactly), content)
	})
}

// fetchFault is a clause in our own words that says why a chart could not be fetched.
type fetchFault string

func (f fetchFault) Error() string { return string(f) }

const errNoSuchVersion = fetchFault("the repository has no such chart, or no such version of it")

// explainFetch leaves out the words of Helm and of the server, which quote URLs.
func explainFetch(err error) error {
	_, isUnrenderable := errors.AsType[source.Unrenderable](err)
	if _, isOurs := errors.AsType[*refusal.Error](err); err == nil || isUnrenderable || isOurs {
		return err
	}

	why, _ := errors.AsType[fetchFault](err)

	return refusal.New(report.ReasonUnreadable,
		"A chart that the target uses could not be fetched: %s.", cmp.Or(why, "helm pull gives the reason"))
}
