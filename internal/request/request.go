// Package request holds what the commands ask of the audit package.
package request

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/driftaudit/driftaudit/internal/config"
	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/urlpattern"
)

// Command is what is asked, as a report names it.
type Command string

// The commands.
const (
	Release   Command = "release"
	Manifests Command = "manifests"
	GitOps    Command = "gitops"
	Managers  Command = "managers"
	Prune     Command = "prune"
	Trace     Command = "trace"
	Preview   Command = "preview"
	// Merge is the preview of a pull request. A report calls it a preview too.
	Merge Command = "merge"
	// Labels only finds the labels of the releases and GitOps targets, which no saved report holds.
	Labels Command = "labels"
)

// Reported is the command as a report names it.
func (c Command) Reported() string {
	if c == Merge {
		return string(Preview)
	}

	return string(c)
}

// Request is one run.
type Request struct {
	Command Command
	Cluster Cluster

	// Namespace is ignored if AllNamespaces is set.
	Namespace     string
	AllNamespaces bool
	// Name is the one release, NAME or KIND/NAME that was asked for, if one was.
	Name string
	// NamesRelease means that Name was given as that of a Helm release, even if it is empty.
	NamesRelease bool
	Local        source.Local
	Upgrade      source.Upgrade
	// SkipRelease is left out, whoever manages it.
	SkipRelease source.ReleaseID
	// GitOps adds the GitOps targets to an audit of all releases.
	GitOps    bool
	Checkouts []source.Checkout
	// FetchCharts allows the URLs from which a rendering may fetch charts.
	FetchCharts  urlpattern.Patterns
	Destinations []Destination
	// Moves are the outputs of other targets, to which a prune's objects may be moving.
	Moves []Output

	// Undo and Adopt ask for the ways to undo or to keep each release's edits. AdoptChart replaces the chart in the
	// release's record.
	Undo, Adopt bool
	AdoptChart  string

	// OwnerLabel is the label that names a finding's owner. It may be empty.
	OwnerLabel string
	// AuditLogs are files of the API server's audit log.
	AuditLogs []string

	StandardKinds bool
	Exclude       []string
	// Unmanaged is empty, report.UnmanagedAll or report.UnmanagedUsed.
	Unmanaged string
	// ReleaseStorage is the kind in which Helm keeps its records.
	ReleaseStorage        object.Kind
	ExpectRevision        string
	Deployment, Container string
	Settings              config.Config

	Now time.Time
	Log zerolog.Logger
	// Progress, if set, is told the number of objects seen so far.
	Progress func(objects int)
	// SearchProgress, if set, is told for how many of the edits the search for a values key has ended.
	SearchProgress func(done, all int)
}

// Cluster says where to read the cluster: from dumps if there are any, else from its API server.
type Cluster struct {
	// Connect is called only once the names have been checked.
	Connect func() (*rest.Config, error)
	// ConnectTo is Connect for the context of a destination.
	ConnectTo func(context string) (*rest.Config, error)
	Limits    cluster.Limits
	Dumps     []string
	Stdin     io.Reader
}

// Destination maps the name by which targets know another cluster to a context. The name may be a URL, and is never shown.
type Destination struct{ Name, Context string }

// Output is a target, as KIND/NAME, and the manifests that it would render.
type Output struct {
	Name  string
	Local source.Local
}

// StorageOf is the kind in which a Helm driver keeps its records.
func StorageOf(driver string) (object.Kind, error) {
	switch strings.ToLower(driver) {
	case "", "secret", "secrets":
		return object.Secret, nil
	case "configmap", "configmaps":
		return object.ConfigMap, nil
	}

	return object.Kind{}, fmt.Errorf(
		"HELM_DRIVER is %q, and driftaudit can read only the releases that Helm keeps in Secrets or ConfigMaps", driver)
}
