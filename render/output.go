package render

import (
	"errors"
	"path/filepath"

	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/urlpattern"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
	"github.com/driftaudit/driftaudit/render/internal/files"
	"github.com/driftaudit/driftaudit/render/internal/helm"
	"github.com/driftaudit/driftaudit/report"
)

// sourceBuilder is a target that can work out its own output from files, as its deployer would.
type sourceBuilder interface {
	// Repositories gives the URLs that the target is delivered from. They are never shown.
	Repositories(look *lookup.Lookup) []string
	RenderCheckout(look *lookup.Lookup, checkouts *checkout.Set, charts *helm.Fetcher) (*source.Manifests, error)
	// RenderFolder renders a folder as if it were the target's path.
	RenderFolder(look *lookup.Lookup, dir string) (*source.Manifests, error)
}

// Output gives a target's rendered output from the files, or the kustomization, that the user named for it.
func Output(look *lookup.Lookup, t source.Target, local source.Local) (*source.Manifests, error) {
	r, renders := t.(sourceBuilder)
	if !renders || len(local.Kustomizations) == 0 {
		objects, err := files.Read(local, hookAnnotations())
		return &source.Manifests{Objects: objects}, err
	}

	dir, err := filepath.Abs(local.Kustomizations[0])
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}

	if err != nil {
		return nil, refusal.File("read", local.Kustomizations[0], err)
	}

	manifests, err := r.RenderFolder(look, dir)
	if why, unrenderable := errors.AsType[source.Unrenderable](err); unrenderable {
		return nil, refusal.New(report.ReasonUnreadable,
			"driftaudit cannot build %s, because %s. Build it yourself, and give the output with -f.", local.Kustomizations[0], why)
	}

	return manifests, err
}

// Checkouts are the local repositories of one run, and the charts that the run may fetch.
type Checkouts struct {
	set    *checkout.Set
	charts *helm.Fetcher
}

// OpenCheckouts looks at the folders. Charts are fetched only from the URLs that a pattern allows.
func OpenCheckouts(given []source.Checkout, allowed urlpattern.Patterns) *Checkouts {
	set := checkout.NewSet(given)
	return &Checkouts{set, helm.NewFetcher(allowed, set)}
}

// Close ends the downloads, and removes what rendering has left in the temporary folder.
func (c *Checkouts) Close() {
	c.charts.Close()
	c.set.Close()
}

// Expect tells the checkouts of all the targets, before any is rendered.
func (c *Checkouts) Expect(look *lookup.Lookup, targets []source.Target) {
	var urls []string

	for _, t := range targets {
		if r, renders := t.(sourceBuilder); renders {
			urls = append(urls, r.Repositories(look)...)
		}
	}

	if look.Pending() == nil {
		c.set.Expect(urls)
	}
}

// Render gives what a target has applied, or nil for a target that needs no checkout. The error is a
// [source.Unrenderable] if the checkouts cannot be expected to give that.
func (c *Checkouts) Render(look *lookup.Lookup, t source.Target) (*source.Manifests, error) {
	if r, renders := t.(sourceBuilder); renders {
		return r.RenderCheckout(look, c.set, c.charts)
	}

	return nil, nil
}
