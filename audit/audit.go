// Package audit names what lives only on a Kubernetes cluster, for programs that attach
// driftaudit's report to records of their own.
//
// It only ever lists, and neither the report, nor an error, nor anything that it logs holds a
// value from a manifest or a live object.
package audit

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/driftaudit/driftaudit/internal/config"
	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/report"
)

// Options say what to audit. Config is required, and so is one of Namespace and AllNamespaces.
// Later releases may add fields, so set them by name.
type Options struct {
	// Config is the connection. Its user needs only the RBAC verb list. It is not changed.
	Config *rest.Config

	// Namespace holds the Helm releases to audit.
	Namespace string
	// AllNamespaces audits every release, and looks for hand-made objects everywhere else.
	AllNamespaces bool
	// Release is the one release of Namespace to audit. Empty means all of them.
	Release string
	// ExpectRevision, unless it is 0, makes it a refusal if another revision of Release is deployed.
	ExpectRevision int
	// HelmDriver is what HELM_DRIVER would be: "secret", which is the default, or "configmap".
	HelmDriver string

	// StandardKinds lists only 18 common kinds and the kinds that the manifests use, as --kinds standard does.
	StandardKinds bool
	// ExcludeKinds are left out and recorded as not audited, each given as KIND[.GROUP].
	ExcludeKinds []string
	// Settings is the content of a configuration file, such as its exemptions.
	Settings []byte
}

// Run audits Helm releases against the live cluster, until it is done or ctx ends.
//
// An error means that the options are wrong. Anything that could not be measured is a refusal in the report, and the
// report's verdict is then [report.Refused]. Examples are a release that does not exist, and a kind that may not be
// listed.
func Run(ctx context.Context, o Options) (*report.Report, error) {
	req, err := o.request()
	if err != nil {
		return nil, err
	}

	r, err := Execute(ctx, req)
	if err != nil {
		return nil, err
	}

	return &r.Report, nil
}

func (o Options) check() error {
	switch {
	case o.Config == nil:
		return errors.New("audit: Config is nil")
	case o.AllNamespaces && (o.Namespace != "" || o.Release != ""):
		return errors.New("audit: AllNamespaces does not go with Namespace or Release")
	case !o.AllNamespaces && o.Namespace == "":
		return errors.New("audit: set Namespace or AllNamespaces")
	case o.ExpectRevision < 0, o.ExpectRevision > 0 && o.Release == "":
		return errors.New("audit: ExpectRevision needs a revision number and Release")
	case slices.Contains(o.ExcludeKinds, ""):
		return errors.New("audit: ExcludeKinds holds an empty name")
	}

	return nil
}

func (o Options) request() (request.Request, error) {
	storage, storageErr := request.StorageOf(o.HelmDriver)
	settings, settingsErr := config.Read("Settings", o.Settings)

	if err := errors.Join(o.check(), storageErr, settingsErr); err != nil {
		return request.Request{}, err
	}

	req := request.Request{
		Command: request.Release,
		Cluster: request.Cluster{
			Connect: func() (*rest.Config, error) { return rest.CopyConfig(o.Config), nil },
			Limits:  cluster.Limits{Concurrency: cluster.DefaultConcurrency, RequestTimeout: cluster.DefaultRequestTimeout},
		},
		Namespace:      o.Namespace,
		AllNamespaces:  o.AllNamespaces,
		Name:           o.Release,
		NamesRelease:   o.Release != "",
		StandardKinds:  o.StandardKinds,
		Exclude:        slices.Clone(o.ExcludeKinds),
		ReleaseStorage: storage,
		Settings:       *settings,
		Now:            time.Now(),
		Log:            zerolog.Nop(),
	}

	if o.ExpectRevision > 0 {
		req.ExpectRevision = strconv.Itoa(o.ExpectRevision)
	}

	return req, nil
}
