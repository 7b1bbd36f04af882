package report

import "slices"

//go:generate go run ../internal/gendocs ../docs/report.md

// TypeInfo describes one type of finding or note. Later releases may add fields.
type TypeInfo struct {
	Type Type
	// Note is set for a type that never changes the verdict.
	Note bool
	// OfField is set for a difference in one field of a declared object.
	OfField bool
	// OfTarget is set for a finding about the target as a whole, whichever object shows it.
	OfTarget bool
	// BlocksDeploy is set where nothing else gets deployed until the finding is mended.
	BlocksDeploy bool
	// OwnAdvice is set where the advice is written for the single finding, and so carries the finding's main message.
	OwnAdvice bool
	// Meaning is one sentence for the manual, in Markdown.
	Meaning string
}

// types is the one table of types. A new finding goes last among the findings, since its place picks its colour on the page.
var types = []TypeInfo{
	{Type: FieldLiveOnly, OfField: true, Meaning: "The field is on the cluster, and the source never declared it"},
	{Type: FieldChanged, OfField: true, Meaning: "The field is declared, and differs on the cluster"},
	{Type: FieldMissing, OfField: true, Meaning: "The field is declared, and absent from the cluster"},
	{Type: ObjectMissing, Meaning: "The object is declared, and absent from the cluster"},
	{Type: ObjectUnmanaged, Meaning: "The object is on the cluster, and nothing delivers it"},
	{Type: SecretUnmanaged, Meaning: "A workload reads a Secret that nothing renders, syncs or issues"},
	{Type: SecretInPlain, Meaning: "An inline env var or a declared ConfigMap's key is [named like a credential](#credentials-in-plain-text)"},
	{Type: VolumeUndersized,
		Meaning: "The release's values name a claim under `persistence.<volume>.claimName`, with a `size`. " +
			"The claim is absent or smaller, or reports no capacity"},
	{Type: DeadManagerField, Meaning: "[Only dead managers own the field](managers.md)"},
	{Type: ReleaseStuck, OfTarget: true, BlocksDeploy: true, OwnAdvice: true,
		Meaning: "[The newest revision failed or hangs](releases.md#after-a-failed-upgrade)"},
	{Type: DeliveryBlocked, OfTarget: true, BlocksDeploy: true, OwnAdvice: true,
		Meaning: "[Flux or Argo CD](gitops.md) is not delivering, for the `cause` given"},
	{Type: PruneHazard, OwnAdvice: true, Meaning: "The object is being deleted or would be, or was left behind when it left the source"},
	{Type: OwnerConflict, OwnAdvice: true, Meaning: "Two deployers claim the object"},
	{Type: DependencyUndeclared, OfTarget: true, OwnAdvice: true,
		Meaning: "A Kustomization needs a Namespace or CRD from another that it does not depend on"},
	{Type: ExemptionUnmatched, OfTarget: true, OwnAdvice: true, Meaning: "A `required` [exemption](configuration.md) matched nothing"},
	{Type: UpgradeFails, BlocksDeploy: true, OwnAdvice: true, Meaning: "From [`preview`](preview.md): the upgrade fails here"},
	{Type: UpgradeDeletes, OwnAdvice: true, Meaning: "From `preview`: the upgrade deletes the object, or changing the field loses " +
		"something, such as an address"},
	{Type: UpgradeReverts, Meaning: "From `preview`: the upgrade wipes out a hand edit, or a value that only the cluster has"},
	{Type: CRDOutdated, OwnAdvice: true,
		Meaning: "A CRD in the chart's `crds/` is absent or differs, and Helm leaves it so. In an audit this is a note"},

	{Type: ControllerWritten, Note: true,
		Meaning: "[Evidence](how-it-works.md#people-and-controllers) shows that a controller wrote the field or made the object"},
	{Type: Delivered, Note: true, Meaning: "Another deployer, such as Flux or Terraform, delivers the object"},
	{Type: Exempted, Note: true, Meaning: "An exemption or an ignore rule covers a finding"},
	{Type: ExemptionExpired, Note: true,
		Meaning: "An exemption covered the finding until it expired, or until the finding was written after its `asOf`"},
	{Type: NeverAccepted, Note: true, Meaning: "The field is declared, and the API server never stored it"},
	{Type: UnknownField, Note: true, Meaning: "There is no schema for the field, which is taken for a server default"},
	{Type: VersionRemoved, Note: true, Meaning: "The declared API version is no longer served"},
	{Type: NotCompared, Note: true, Meaning: "Something could not be compared exactly, and the advice says why"},
	{Type: UpgradeConflict, Note: true, Meaning: "The field has its declared value, but another manager owns the field"},
	{Type: Kept, Note: true, Meaning: "Helm left the object because its resource policy says so"},
	{Type: HookLeftover, Note: true, Meaning: "The object is a Helm hook of another release, or of an earlier revision"},
	{Type: HookHazard, Note: true, Meaning: "A hook needs a CRD that its own release installs, which can make Helm fail"},
	{Type: PhantomPath, Note: true, Meaning: "A dead manager owns a path that the object does not have"},
	{Type: ManagerSuspected, Note: true, Meaning: "The manager may be gone, but the evidence is not conclusive"},
	{Type: ManagerNotFound, Note: true, Meaning: "No object has an entry of a manager that was named as dead"},
	{Type: DeliveryPending, Note: true, Meaning: "Delivery has not finished yet"},
	{Type: PruneSkipped, Note: true, Meaning: "The object left the source, and would not be deleted"},
	{Type: AuditLogIncomplete, Note: true, Meaning: "A file of `--audit-log` is empty, or has events that could not be used"},
	{Type: Resolved, Note: true, Meaning: "From `compare` and `show --since`: the later audit looked, and no longer finds it"},
	{Type: NotRechecked, Note: true, Meaning: "From `compare` and `show --since`: the later audit could not have found it"},
	{Type: RevisionNotAudited, Note: true, Meaning: "From `show --since`: no run saw the Helm `revision`"},
	{Type: HistoryCut, Note: true, Meaning: "From `show --since`: the records have lost part of that time"},
	{Type: Recreated, Note: true, Meaning: "From `compare`: the object has a new UID"},
	{Type: HandedOver, Note: true, Meaning: "From `compare`: the object has a new owner and the same UID"},
	{Type: UpgradeChanges, Note: true, Meaning: "From `preview`: the new source adds the object, or changes its `paths`"},
	{Type: UpgradeRestarts, Note: true, Meaning: "From `preview`: the workload's pods are replaced"},
	{Type: UpgradeNotReached, Note: true,
		Meaning: "From `preview`: the upgrade would delete or revert this, but fails earlier"},
	{Type: EditSurvives, Note: true, Meaning: "From `preview`: the upgrade leaves this hand edit alone"},
	{Type: EditDeclared, Note: true, Meaning: "From `preview`: the new source declares this hand edit"},
}

// Types describes every type that this release knows, findings first.
func Types() []TypeInfo { return slices.Clone(types) }

// Info describes the type. For one from a later release, it holds only the type itself.
func (t Type) Info() TypeInfo {
	for _, info := range types {
		if info.Type == t {
			return info
		}
	}

	return TypeInfo{Type: t}
}
