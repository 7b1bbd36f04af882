package source

import (
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Target is one thing that a deployer delivers. Its methods look the cluster up in the inquiry, and
// are called again once what they lacked has been read. What they give is plain data for the judge.
type Target interface {
	Identity() Identity
	// Declare says what should exist. manifests is the target's rendered output, if the user gave
	// that. With an error it still gives what it had found out.
	Declare(look *lookup.Lookup, manifests *Manifests) (Desired, error)
	// Refine settles what depends on the live object, which is nil if it is absent.
	Refine(look *lookup.Lookup, declared Object, live *object.Object) (Object, error)
	// Fate says what it does about a live object that has left its source.
	Fate(look *lookup.Lookup, live *object.Meta) (Fate, error)
	// Revision gives what another revision of the declaration's History declared.
	Revision(look *lookup.Lookup, name string) ([]Object, error)
	// Delivery says how its delivery stands. objects are those that it declares.
	Delivery(look *lookup.Lookup, objects []object.Ref) Delivery
	// Version is a text that changes whenever a deploy lands.
	Version(look *lookup.Lookup) (string, error)
}

// Static is embedded by a Target that has no history and no delivery to diagnose, or adds its own.
type Static struct{}

// Refine changes nothing.
func (Static) Refine(_ *lookup.Lookup, declared Object, _ *object.Object) (Object, error) {
	return declared, nil
}

// Fate is never to delete.
func (Static) Fate(*lookup.Lookup, *object.Meta) (Fate, error) { return Fate{}, nil }

// Revision is never asked for, since there is no history.
func (Static) Revision(*lookup.Lookup, string) ([]Object, error) { return nil, nil }

// Delivery is healthy.
func (Static) Delivery(*lookup.Lookup, []object.Ref) Delivery { return Delivery{} }

// Version never changes.
func (Static) Version(*lookup.Lookup) (string, error) { return "", nil }

// Identity says which target it is.
type Identity struct {
	report.Target
	// Resource is the custom resource that is the target, if it is one. It has no UID if it does not exist.
	Resource report.Object
	// Release is the release whose stamps its objects carry, if they carry any.
	Release ReleaseID
	// Stored is that release by the namespace of its records, where a controller manages it.
	Stored ReleaseID
	// Destination holds the names of the cluster that it delivers to, unless that is its own.
	Destination []string
	// Labels are those of the release, or of the custom resource.
	Labels map[string]string
	// TakesManifests means that a user can give its rendered output.
	TakesManifests bool
}

// Remote reports whether its objects are, or may be, in another cluster.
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
	// Revision is the deploy that it describes.
	Revision string
	// ContentFrom is where the objects' content comes from. It is empty where they have none.
	ContentFrom string
	// Namespace is where objects that name none go.
	Namespace string
	Objects   []Object
	Applier   Applier

	// Release is the release that it describes, if it describes one, and ChartVersion that of its chart.
	Release      ReleaseID
	ChartVersion *string
	// Record is the newest of the release's records, by which a script can tell that no deploy has come since.
	Record report.Object
	// Persistence is the part of the release's values that sizes volumes.
	Persistence object.Tree
	// History lists the revisions that the deployer remembers, newest first.
	History []Revision

	// Deployed is what a release last applied, where the objects come from elsewhere. It is nil if there is none.
	Deployed []Object
	// Volatile means that a value which is not known differs at each rendering, so only a write by someone else changes it.
	Volatile bool

	// Inventoried means that the deployer keeps a list of the objects, and prunes by it.
	Inventoried bool
	// NoInventory is set if that list has not been written, or could not be worked out.
	NoInventory *refusal.Error
	// Dropped are on that list as part of the source, and the manifests lack them.
	Dropped []Object
	// Departed are on that list, which itself says that they have left the source.
	Departed []Object
	// Unnamed are the kinds of which the manifests hold an object whose name is not known.
	Unnamed []object.Kind

	// Concealed holds the stand-in for each text that came from a Secret, and may have ended up in a name.
	Concealed map[string]string

	// Remarks are what only the deployer can tell, such as that its newest revision failed.
	Remarks []finding.Draft
}

// Applier describes the deployer as it writes one target's objects.
type Applier struct {
	Managers object.Managers
	// Anyone means that any deployer, or kubectl apply, may have applied the objects.
	Anyone bool
	// Stamps are the paths that it adds, which are not drift although the manifests lack them.
	Stamps object.Patterns
	// Rewrites are the paths that BuiltinPatch writes on any kind at each deploy.
	Rewrites []object.Path
	// Absorbs are the managers whose fields a Takeover makes its own.
	Absorbs object.Managers
	// DryRunsFirst means that it tries a whole stage before it applies, or takes over, any of it.
	DryRunsFirst bool
	// ResolvesKindsFirst means that it applies nothing if the cluster does not serve one of the declared kinds.
	ResolvesKindsFirst bool
	// Migrates means that it goes over to server-side apply, and first takes over the fields of its own updates.
	Migrates bool
	// FirstDeploy means that no earlier revision can have left a default behind.
	FirstDeploy bool
}

// LookBack bounds how many revisions are searched for the origin of something. It is Helm's default history.
const LookBack = 10

// Revision is one entry of a target's history.
type Revision struct {
	Name string
	// Failed is set for another revision than the declared one that may have been applied in part.
	Failed bool
	// Older means that it came before the declared one.
	Older bool
}

// Delivery is how a target's delivery stands. The zero Delivery is healthy.
type Delivery struct {
	// Cause is set if it is blocked.
	Cause report.Cause
	// Says is a clause in our own words. With no cause, it says what is under way.
	Says string
	// ShownBy is the object that shows it, if that is not the target.
	ShownBy report.Object
	// Path is the field at fault, and Name the policy, webhook or quota.
	Path object.Path
	Name string
	// Through are the dependencies that lead to the fault.
	Through []string
}

// Blocked reports whether it has a fault.
func (d Delivery) Blocked() bool { return d.Cause != "" }

// InProgress is the refusal for a target that is being deployed.
func InProgress(name string) error {
	return refusal.New(report.ReasonInProgress, "%s is being deployed; audit it again when that has finished.", name)
}

// NoManifests is the refusal for manifests that hold no object.
func NoManifests() error {
	return refusal.New(report.ReasonEmptyManifest, "The manifests hold no object, so there is nothing to compare.")
}
