package source

import (
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Target is one thing that a deployer delivers. Its methods ask the Lookup about the cluster, and are called again once
// the pending queries have been read. They return plain data for the judge.
type Target interface {
	Identity() Identity
	// Declare says what should exist. manifests is the target's rendered output, if the user gave that. With an error,
	// Declare still returns what it had found out.
	Declare(look *lookup.Lookup, manifests *Manifests) (Desired, error)
	// Refine fills in the parts of a declared object that depend on the live object. live is nil if the object is
	// absent.
	Refine(look *lookup.Lookup, declared Object, live *object.Object) (Object, error)
	// Fate says what the deployer does with a live object that has left the source.
	Fate(look *lookup.Lookup, live *object.Meta) (Fate, error)
	// Revision gives the objects that another revision in Desired.History declared.
	Revision(look *lookup.Lookup, name string) ([]Object, error)
	// Delivery says whether delivery works. objects are the objects that the target declares.
	Delivery(look *lookup.Lookup, objects []object.Ref) Delivery
	// Version is a text that changes whenever a deploy lands.
	Version(look *lookup.Lookup) (string, error)
}

// Inventoried is a target that keeps a list of its objects.
type Inventoried interface{ Inventory() []object.Ref }

// Static gives a Target the defaults for having no history and no delivery to diagnose. A Target embeds it, and
// overrides what it needs.
type Static struct{}

// Refine changes nothing.
func (Static) Refine(_ *lookup.Lookup, declared Object, _ *object.Object) (Object, error) {
	return declared, nil
}

// Fate says that nothing is deleted.
func (Static) Fate(*lookup.Lookup, *object.Meta) (Fate, error) { return Fate{}, nil }

// Revision is never asked for, since there is no history.
func (Static) Revision(*lookup.Lookup, string) ([]Object, error) { return nil, nil }

// Delivery is healthy.
func (Static) Delivery(*lookup.Lookup, []object.Ref) Delivery { return Delivery{} }

// Version never changes.
func (Static) Version(*lookup.Lookup) (string, error) { return "", nil }

// Identity says which target a Target is.
type Identity struct {
	report.Target
	// Resource is the custom resource that is the target, if it is one. It has no UID if it does not exist.
	Resource report.Object
	// Release is the release whose stamps the target's objects carry, if they carry any.
	Release ReleaseID
	// Stored identifies that release by the namespace of its records. It is set when a controller manages the release.
	Stored ReleaseID
	// Destination holds the names of the cluster that the target delivers to. It is empty if that is the target's own
	// cluster.
	Destination []string
	// Labels are the labels of the release or of the custom resource.
	Labels map[string]string
	// TakesManifests means that a user can supply the target's rendered output.
	TakesManifests bool
}

// Remote reports whether the target's objects are, or may be, in another cluster.
func (i Identity) Remote() bool { return len(i.Destination) > 0 }

// The sorts of evidence by which fields are judged, as a report names them.
const (
	FromRecord        = "release-record"
	FromManifests     = "manifests"
	FromLastApplied   = "last-applied"
	FromManagedFields = "managed-fields"
)

// Desired is what one target says should exist.
type Desired struct {
	// Revision is the deploy that this describes.
	Revision string
	// Unfinished means that this deploy failed, and no other deploy has worked. It may have been applied only in part.
	Unfinished bool
	// ContentFrom says where the objects' content comes from. It is empty if the objects have identities but no
	// content.
	ContentFrom string
	// Namespace is the namespace of the objects that name none.
	Namespace string
	Objects   []Object
	Applier   Applier

	// Release is the Helm release that this describes, if there is one. ChartVersion is the version of that release's
	// chart.
	Release      ReleaseID
	ChartVersion *string
	// Record is the release's newest record. A script uses it to check that no deploy has happened since the audit.
	Record report.Object
	// Persistence is the part of the release's values that sizes volumes.
	Persistence object.Tree
	// History lists the revisions that the deployer remembers, newest first.
	History []Revision
	// Installed is when the release's first revision was deployed.
	Installed time.Time

	// Deployed is what a release last applied. It is set only when Objects come from another source, such as --chart.
	Deployed []Object
	// Reconciler is the custom resource for which an engine may undo drift between two deploys, if there is one.
	Reconciler object.Ref
	// Redeploys means that the next reconcile deploys the source again.
	Redeploys bool
	// MadeByHand means that someone other than the reconciler has made the revision. Deployed then holds that revision's
	// objects, and Objects holds those that the reconciler has deployed last.
	MadeByHand bool
	// OwnValues names the values that the release has, and that the other source lacks or sets differently. WithOwnValues is
	// what the other source renders if it is given those values too.
	OwnValues     []string
	WithOwnValues []Object
	// Definitions are the CRDs that came with the source.
	Definitions Definitions
	// Volatile means that each unknown value differs from one rendering to the next. Such a value has drifted only if
	// someone else wrote it.
	Volatile bool

	// Inventoried means that the deployer keeps a list of the objects, and prunes by it.
	Inventoried bool
	// IsChanging means that a deploy is under way, so the inventory and the cluster may not agree yet.
	IsChanging bool
	// NoInventory is set if the inventory has not been written yet, or could not be worked out.
	NoInventory *refusal.Error
	// Dropped are the objects that the inventory lists as part of the source, but that the manifests lack.
	Dropped []Object
	// Departed are the objects that the inventory itself marks as having left the source.
	Departed []Object
	// Unnamed are the kinds of which the manifests hold an object whose name is not known.
	Unnamed []object.Kind

	// Remarks are what only the deployer can tell, such as that its newest revision failed.
	Remarks []finding.Draft
}

// Applier describes the deployer as it writes one target's objects.
type Applier struct {
	Managers object.Managers
	// Anyone means that any deployer, or kubectl apply, may have applied the objects.
	Anyone bool
	// Stamps are the paths that the deployer adds. They are not drift, although the manifests lack them.
	Stamps object.Patterns
	// Rewrites are the paths that BuiltinPatch writes on any kind at each deploy.
	Rewrites []object.Path
	// Absorbs are the managers whose fields a Takeover makes its own.
	Absorbs object.Managers
	// DryRunsFirst means that the deployer tries a whole stage as a dry run, before it applies or takes over any object
	// of that stage.
	DryRunsFirst bool
	// ResolvesKindsFirst means that the deployer applies nothing if the cluster does not serve one of the declared
	// kinds.
	ResolvesKindsFirst bool
	// Migrates means that the deployer switches to server-side apply, and first takes over the fields of its own
	// earlier updates.
	Migrates bool
	// FirstDeploy means that no earlier revision can have left a default behind.
	FirstDeploy bool
}

// LookBack bounds how many revisions are searched for the origin of something. It is Helm's default history.
const LookBack = 10

// Revision is one entry of a target's history.
type Revision struct {
	Name string
	// UID and Created are those of the object in which the deployer keeps the revision.
	UID     string
	Created time.Time
	// Failed is set for a revision that may have been applied in part, and is not the declared revision.
	Failed bool
	// Older means that the revision came before the declared revision.
	Older bool
}

// Delivery says whether a target's delivery works. The zero Delivery is healthy.
type Delivery struct {
	// Cause is set if delivery is blocked.
	Cause report.Cause
	// Says is a clause in our own words that describes the fault. If there is no Cause, it describes what is under way.
	Says string
	// ShownBy is the object that shows the fault, if that object is not the target.
	ShownBy report.Object
	// Path is the field at fault, and Name the policy, webhook or quota.
	Path object.Path
	Name string
	// Through are the dependencies that lead to the fault.
	Through []string
}

// Blocked reports whether delivery has a fault.
func (d Delivery) Blocked() bool { return d.Cause != "" }

// InProgress is the refusal for a target that is being deployed.
func InProgress(name string) error {
	return refusal.New(report.ReasonInProgress, "%s is being deployed. Run driftaudit again when the deploy has finished.", name)
}

// NoManifests is the refusal for manifests that hold no object.
func NoManifests() error {
	return refusal.New(report.ReasonEmptyManifest,
		"The manifests hold no object, so there is nothing to compare. Check the files, or the command that made them.")
}
