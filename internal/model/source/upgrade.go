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
	SkipSchema, EnableDNS                        bool

	PostRenderer     string
	PostRendererArgs []string

	// ServerSide is auto, true or false.
	ServerSide                                  string
	TakeOwnership, ForceConflicts, ForceReplace bool
	Install, CreateNamespace, SkipCRDs, NoHooks bool
	// Labels are for the release's record.
	Labels map[string]string

	// ByHelm4 means that the command line has a flag that only Helm 4 takes.
	ByHelm4 bool
	// ServerCheck asks for each write to be tried on the server.
	ServerCheck bool

	Stdin io.Reader
}

// Download says which version of a chart to fetch, and how.
type Download struct {
	Version, Repository                  string
	Username, Password                   string
	CertFile, KeyFile, CAFile            string
	Insecure, PlainHTTP, PassCredentials bool
	// The user's own Helm settings are used for those of these that are empty.
	RepositoryConfig, RepositoryCache, RegistryConfig string
	// Keyring is set if the chart's signature is to be verified.
	Keyring string
	// Dependencies means that a chart's dependencies are fetched if one of them is missing.
	Dependencies bool
}

// Proposer is a target for which another source has been proposed.
type Proposer interface {
	Propose(look *lookup.Lookup) (Proposal, error)
}

// Proposal is what a deploy of another source would apply.
type Proposal struct {
	// Objects are in the order in which they are applied. A hook's Stage says whether it comes before or after the rest.
	Objects []Object
	// Prerequisites are written before all the objects, and are no part of the target. With the method Untouched, one is
	// created only if it is absent.
	Prerequisites []Object
	// Record is the object that the deployer creates next, as its record of the deploy. Its tree is nil if there is none.
	// LastRecord names the record that the deployer updates once the deploy has succeeded.
	Record     Object
	LastRecord string
	// Definitions are the CRDs that come with the source, whether or not the deploy writes them.
	Definitions Definitions
	// Redrawn holds a second rendering of each Secret. A key that differs there is drawn anew at each deploy. Redrawn is nil
	// if the source cannot be rendered again.
	Redrawn map[object.Ref]object.Tree
	// NewValues are the texts that the user gives this deploy, and did not give the last. DroppedValues are those that the last
	// deploy was given under a key for which this deploy is given nothing. Neither may leave the audit.
	NewValues, DroppedValues []string
	// Repeated holds the objects that the manifest has twice. With CreatesOnce, the deploy fails when it meets an object that is
	// new to the target, and that the same deploy has already created.
	Repeated    map[object.Ref]bool
	CreatesOnce bool
	// WatchesHooks means that the deployer watches every hook, and not only Jobs and Pods.
	WatchesHooks bool
	// MustDelete means that the deploy fails if the server refuses to delete an object that has left the source.
	MustDelete bool
	// ReplacesStrictly means that a replacement is refused if it has a field that the server does not know.
	ReplacesStrictly bool
	// Manager is the field manager name under which the deploy writes. With Migrates, an apply first takes over the
	// fields of that manager's updates.
	Manager  string
	Migrates bool

	// Stamps are what an existing object must already have before the target may adopt it. With AdoptsAny, the deploy
	// adopts an object without them.
	Stamps    []object.Path
	AdoptsAny bool
	// Keep is the annotation, with its value, that keeps a live object when the object leaves the source.
	Keep   struct{ Key, Value string }
	Advice Advice

	// Reconcile is set if an engine applies the objects by itself, and not through Helm.
	Reconcile *Reconcile
	// Leaving holds the fate of each live object that the engine no longer deploys. IsRemoval means that the target itself is
	// deleted. Reinstalls means that Helm uninstalls the release before it installs the objects.
	Leaving               map[object.Ref]Fate
	IsRemoval, Reinstalls bool
	// Provided are the objects that other targets create in the same merge, and the CRDs that they change. MovesTo holds, for each
	// object that another changed target deploys, that target.
	Provided []Object
	MovesTo  map[object.Ref]object.Ref

	// Obstacles stop the deploy before it starts. LateObstacles stop it after its first hooks have run, and
	// LastObstacles after it has written the manifest.
	Obstacles, LateObstacles, LastObstacles []finding.Draft
	// AfterFailure is what the deployer does once Helm has recorded a failed revision.
	AfterFailure Remediation
	// Remarks are the notes that only the deployer can give.
	Remarks []finding.Draft
}

// Remediation is how a controller reacts to a failed upgrade.
type Remediation int

// The remediations.
const (
	LeavesFailed Remediation = iota
	RollsBack
	Uninstalls
)

// Definitions are CRDs that a source ships, and that its deploys do not keep up to date.
type Definitions struct {
	Objects []Object
	// Commands holds, by the name of each CRD, a shell command that prints the file that has it.
	Commands map[string]string
}

// Add adds the objects of one file.
func (d *Definitions) Add(objects []Object, command string) {
	d.Objects = append(d.Objects, objects...)

	for _, o := range objects {
		d.Commands[o.Name] = command
	}
}

// InstalledDefinitions takes the place of a revision's name, to ask a target for the CRDs that its first deploy shipped.
const InstalledDefinitions = "crds/"
