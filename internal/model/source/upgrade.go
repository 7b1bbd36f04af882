package source

import (
	"io"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
)

// Upgrade is an upgrade of a release that someone means to run. Its fields are Helm's flags.
type Upgrade struct {
	// Chart is a folder, an archive, REPO/NAME or a URL. It is empty where Manifests are given in its place.
	Chart     string
	Download  Download
	Manifests Local

	ValueFiles                                   []string
	Set, SetString, SetFile, SetJSON, SetLiteral []string
	ReuseValues, ResetValues, ResetThenReuse     bool
	SkipSchema                                   bool

	PostRenderer     string
	PostRendererArgs []string

	// ServerSide is auto, true or false.
	ServerSide                                  string
	TakeOwnership, ForceConflicts, ForceReplace bool
	Install, SkipCRDs, NoHooks                  bool

	Stdin io.Reader
}

// Download says which version of a chart to fetch, and how.
type Download struct {
	Version, Repository                  string
	Username, Password                   string
	CertFile, KeyFile, CAFile            string
	Insecure, PlainHTTP, PassCredentials bool
}

// Proposer is a target for which another source has been proposed.
type Proposer interface {
	Propose(look *lookup.Lookup) (Proposal, error)
}

// Proposal is what a deploy of another source would apply.
type Proposal struct {
	// Objects are in the order in which they are applied. A hook's Stage says whether it comes before or after the rest.
	Objects []Object
	// Definitions are the kinds whose CRDs are installed before anything else is applied.
	Definitions []object.Kind
	// Manager is the field manager name under which the deploy writes. With Migrates, an apply first takes over the
	// fields of that manager's updates.
	Manager  string
	Migrates bool

	// Stamps are what an existing object must already have before the target may adopt it. With AdoptsAny, the deploy
	// adopts an object without them.
	Stamps    []object.Path
	AdoptsAny bool
	// Keep is the annotation, with its value, that keeps a live object when the object leaves the source.
	Keep struct{ Key, Value string }

	// Obstacles stop the deploy before it starts. LateObstacles stop it after its first hooks have run.
	Obstacles, LateObstacles []finding.Draft
	// Remarks are the notes that only the deployer can give.
	Remarks []finding.Draft
}
