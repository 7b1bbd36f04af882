package delivery

import (
	"github.com/driftaudit/driftaudit/report"
)

// next says where to look for the root of a failure.
type next int

const (
	// stop means that the reason says it all.
	stop next = iota
	// inMessage means that the message may tell a more exact cause.
	inMessage
	// inSource means that the message or the source object does.
	inSource
	inDependencies
	// inWorkloads means that the message or the workloads do.
	inWorkloads
	// underway is no failure yet.
	underway
	// harmless is no failure.
	harmless
)

type reason struct {
	cause report.Cause
	says  string
	next  next
}

const (
	source    = report.CauseSource
	rejected  = report.CauseRejected
	access    = report.CauseAccess
	stale     = report.CauseStale
	admission = report.CauseAdmission
	unknown   = report.CauseUnknown
)

// reasons is the one table of Flux's Ready and Stalled reasons and of Argo CD's condition types.
// One that is not here is unknown, and never healthy.
var reasons = map[string]reason{
	// Flux, any kind
	"Succeeded":               {next: harmless},
	"Progressing":             {next: underway},
	"ProgressingWithRetry":    {unknown, "it keeps retrying after a failure", inWorkloads},
	"ArtifactFailed":          {access, "the controller cannot get the source's artifact", inSource},
	"DependencyNotReady":      {unknown, "it waits for a dependency", inDependencies},
	"AccessDenied":            {access, "a reference across namespaces is not allowed", stop},
	"InvalidCELExpression":    {source, "a CEL expression in its spec is invalid", stop},
	"FeatureGateDisabled":     {source, "its spec uses a feature that the controller has turned off", stop},
	"HealthCheckCanceled":     {next: underway},
	"DirectoryCreationFailed": {access, "the controller cannot write to its own storage", stop},

	// Kustomization
	"ReconciliationSucceeded": {next: harmless},
	"BuildFailed":             {source, "its manifests do not build", stop},
	"ReconciliationFailed":    {unknown, "applying it failed, with a message that is not known", inMessage},
	"PruneFailed":             {rejected, "an object cannot be pruned", inMessage},
	"HealthCheckFailed":       {source, "its workloads do not become healthy", inWorkloads},

	// HelmRelease
	"InstallSucceeded":      {next: harmless},
	"UpgradeSucceeded":      {next: harmless},
	"TestSucceeded":         {next: harmless},
	"AwaitingTests":         {next: underway},
	"InstallFailed":         {source, "the install failed", inWorkloads},
	"UpgradeFailed":         {source, "the upgrade failed", inWorkloads},
	"TestFailed":            {source, "a Helm test failed", stop},
	"RollbackSucceeded":     {source, "the upgrade failed and was rolled back", inWorkloads},
	"UninstallSucceeded":    {source, "the install failed and was removed", inWorkloads},
	"RollbackFailed":        {source, "the upgrade failed, and so did its rollback", inWorkloads},
	"UninstallFailed":       {rejected, "the release cannot be uninstalled", inMessage},
	"RetriesExceeded":       {source, "the release failed until the controller gave up", inWorkloads},
	"MissingRollbackTarget": {source, "the release failed, with no revision to roll back to", inWorkloads},
	"PendingRelease":        {access, "the release was left pending, as when the controller may not update its Secret", inMessage},
	"SourceNotReady":        {access, "its chart source is not ready", inSource},
	"ValuesError":           {source, "its values cannot be put together", inMessage},
	"ChartMutateError":      {source, "the chart cannot be given the source's revision", stop},
	"RESTClientError":       {access, "the controller cannot make a client for the cluster", inMessage},
	"ResourceManagerError":  {access, "the controller cannot reach the cluster's objects", inMessage},
	"FactoryError":          {access, "the controller cannot open Helm's storage", inMessage},
	"ConfigFactoryErr":      {access, "the controller cannot open Helm's storage", inMessage},
	"StateError":            {access, "the controller cannot read the release's state", inMessage},
	"ReconcileError":        {unknown, "reconciling it failed, with a message that is not known", inMessage},

	// Sources
	"ChartPullSucceeded":              {next: harmless},
	"ChartPackageSucceeded":           {next: harmless},
	"NewRevision":                     {next: underway},
	"NewChart":                        {next: underway},
	"IncludeChange":                   {next: underway},
	"Failed":                          {access, "it cannot be fetched", stop},
	"AuthenticationFailed":            {access, "authentication fails", stop},
	"URLInvalid":                      {access, "its URL is invalid", stop},
	"GitOperationFailed":              {access, "the repository cannot be fetched", stop},
	"InvalidProviderConfiguration":    {access, "its provider is misconfigured", stop},
	"InvalidSTSConfiguration":         {access, "its token service is misconfigured", stop},
	"OCIArtifactPullFailed":           {access, "the artifact cannot be pulled", stop},
	"BucketOperationFailed":           {access, "the bucket cannot be read", stop},
	"IndexationFailed":                {access, "the repository's index cannot be read", stop},
	"ChartPullError":                  {access, "the chart cannot be pulled", stop},
	"NotFound":                        {access, "a repository that it includes does not exist", stop},
	"NoArtifact":                      {access, "a repository that it includes has no artifact", stop},
	"SourceUnavailable":               {access, "the chart's source is unavailable", inSource},
	"NoSourceArtifact":                {access, "the chart's source has no artifact", inSource},
	"StatOperationFailed":             {access, "source-controller cannot read its own storage", stop},
	"ReadOperationFailed":             {access, "source-controller cannot read its own storage", stop},
	"ArchiveOperationFailed":          {access, "source-controller cannot write to its own storage", stop},
	"AcquireLockFailed":               {access, "source-controller cannot lock its own storage", stop},
	"CopyFailure":                     {source, "an included path cannot be copied", stop},
	"InvalidPath":                     {source, "a path in it does not exist", stop},
	"IllegalPath":                     {source, "a path in it is not allowed", stop},
	"SourceIgnoreError":               {source, "its ignore rules cannot be read", stop},
	"EmptyGitRepository":              {source, "the repository is empty", stop},
	"InvalidGitObject":                {source, "the reference is not a commit or tag that can be verified", stop},
	"InvalidVerificationMode":         {source, "its verification mode does not fit the reference", stop},
	"InvalidCommitSignature":          {source, "the commit's signature does not verify", stop},
	"InvalidTagSignature":             {source, "the tag's signature does not verify", stop},
	"VerificationError":               {source, "its signature does not verify", stop},
	"ChartVerificationError":          {source, "the chart's signature does not verify", stop},
	"OCIArtifactLayerOperationFailed": {source, "the artifact's layer cannot be unpacked", stop},
	"UnsupportedSourceKind":           {source, "charts cannot come from that kind of source", stop},
	"InvalidChartReference":           {source, "the chart's name or version is not in the source", stop},
	"MetadataPatchError":              {source, "the chart's version cannot be set", stop},
	"ValuesFilesError":                {source, "a values file cannot be read", stop},
	"DependencyBuildError":            {source, "the chart's dependencies do not build", stop},
	"ChartPackageError":               {source, "the chart cannot be packaged", stop},
	"Unknown":                         {unknown, "it fails for a reason that its controller does not know", stop},

	// Argo CD
	"ComparisonError":         {access, "the controller cannot load the source or the live state", inMessage},
	"InvalidSpecError":        {access, "its source, destination or project is not accessible as specified", stop},
	"SyncError":               {unknown, "syncing failed, with a message that is not known", inMessage},
	"DeletionError":           {rejected, "its objects cannot be deleted", inMessage},
	"UnknownError":            {unknown, "it fails for a reason that its controller does not know", inMessage},
	"SharedResourceWarning":   {next: harmless},
	"RepeatedResourceWarning": {next: harmless},
	"ExcludedResourceWarning": {next: harmless},
	"OrphanedResourceWarning": {next: harmless},
}

func reasonOf(name string) reason {
	if r, ok := reasons[name]; ok {
		return r
	}
	return reason{unknown, "it reports a reason or condition that this version does not know", stop}
}

// fixes says where the fix for each cause belongs.
var fixes = map[report.Cause]string{
	source:    "The fix belongs in the commit.",
	rejected:  "The fix belongs in the manifest, or the object must be created again.",
	access:    "The fix belongs in the controller's credentials or RBAC, not in the commit.",
	stale:     "The fix belongs with the controller: resume or reconcile it.",
	admission: "The fix belongs in the policy or its webhook, or in the manifest if the policy is right.",
	unknown:   "kubectl describe has the controller's own words, which may quote values.",
}
