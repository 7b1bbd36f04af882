// Package render says what should exist on a cluster, for each deployer that driftaudit knows.
//
// It is here for the audit package. Its functions take and give internal types, so a program
// outside this module has no use for it.
package render

import (
	"io"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/argo"
	"github.com/driftaudit/driftaudit/render/internal/files"
	"github.com/driftaudit/driftaudit/render/internal/flux"
	"github.com/driftaudit/driftaudit/render/internal/helm"
)

// Deployer is a tool that keeps objects in line with a source. It never reads the cluster itself. It asks a Lookup, and
// is called again once its pending queries have been read.
type Deployer interface {
	// Profile says how the deployer writes and marks objects.
	Profile() source.Profile
	// Keeps reports whether an object is one of its own records, which nothing is expected to declare.
	Keeps(m *object.Meta) bool
	// Targets finds the deployer's targets that are selected.
	Targets(look *lookup.Lookup, selected source.Selection) ([]source.Target, error)
	// Index builds what the deployer knows about objects beyond the audited targets.
	Index(look *lookup.Lookup, reach source.Reach) source.Index
}

// Templates runs the templates of the user's charts, in a process that has a limit on memory.
type Templates = helm.Engine

// NewTemplates starts no process yet. The caller must close the result.
func NewTemplates() *Templates { return helm.NewEngine() }

// Deployers lists the deployers.
func Deployers(settings source.Settings, templates *Templates) []Deployer {
	releases := helm.New(settings, templates)

	return []Deployer{releases, flux.New(releases), argo.New(templates), files.New(releases, hookAnnotations())}
}

func hookAnnotations() []string { return []string{helm.HookAnnotation, argo.HookAnnotation} }

// WorkerCommand is the argument with which this program starts itself to run a chart's templates.
const WorkerCommand = helm.WorkerCommand

// ServeTemplates is what the program must run when it is started with WorkerCommand.
func ServeTemplates(in io.Reader, out io.Writer) error { return helm.Serve(in, out) }

// Digest is the part of a target that its deployer's index uses. A cluster can have thousands of targets, and most of
// each is status.
func Digest(o *object.Object) *object.Object { return argo.Digest(o) }
