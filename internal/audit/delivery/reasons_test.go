package delivery

import (
	"strings"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// objects is a world that holds only what a test puts in it.
type objects map[object.Ref]*object.Object

func (w objects) Get(ref object.Ref) (*object.Object, bool) { return w[ref], true }

func (objects) List(object.Kind, string) []*object.Object { return nil }

func with(ref object.Ref, spec object.Tree, conditionType, status, reason string) *object.Object {
	condition := object.Tree{"type": conditionType, "status": status, "reason": reason}
	return &object.Object{Meta: &object.Meta{Ref: ref}, Tree: object.Tree{"spec": spec, "status": object.Tree{"conditions": []any{condition}}}}
}

func causeOf(w objects, target *object.Object) report.Cause {
	for _, f := range Diagnose(Input{World: w, Now: time.Time{}}, gitops.NewTarget(target), nil).Findings {
		return f.Cause
	}
	return ""
}

func TestCauseOfEachReason(t *testing.T) {
	release, app := object.NewRef(gitops.HelmRelease, "a", "a"), object.NewRef(gitops.Application, "a", "a")
	repository := object.Ref{Group: gitops.SourceGroup, Kind: "GitRepository", Namespace: "a", Name: "a"}
	for _, c := range []struct {
		want                   report.Cause
		targets, sources, argo string
	}{
		{want: "", targets: "Progressing AwaitingTests HealthCheckCanceled", sources: "Progressing NewRevision NewChart IncludeChange",
			argo: "SharedResourceWarning RepeatedResourceWarning ExcludedResourceWarning OrphanedResourceWarning"},
		{want: source,
			targets: `BuildFailed HealthCheckFailed InvalidCELExpression FeatureGateDisabled RollbackSucceeded UninstallSucceeded InstallFailed UpgradeFailed TestFailed
				RollbackFailed ValuesError ChartMutateError RetriesExceeded MissingRollbackTarget`,
			sources: `InvalidPath VerificationError SourceIgnoreError EmptyGitRepository InvalidCommitSignature InvalidTagSignature InvalidGitObject InvalidVerificationMode
				IllegalPath CopyFailure OCIArtifactLayerOperationFailed UnsupportedSourceKind InvalidChartReference MetadataPatchError ValuesFilesError DependencyBuildError
				ChartPackageError ChartVerificationError`},
		{want: rejected, targets: "PruneFailed UninstallFailed", argo: "DeletionError"},
		{want: access, targets: "ArtifactFailed AccessDenied DirectoryCreationFailed PendingRelease SourceNotReady RESTClientError ResourceManagerError FactoryError ConfigFactoryErr StateError",
			sources: `Failed AuthenticationFailed URLInvalid StatOperationFailed ReadOperationFailed ArchiveOperationFailed GitOperationFailed InvalidProviderConfiguration NotFound
				NoArtifact OCIArtifactPullFailed IndexationFailed BucketOperationFailed InvalidSTSConfiguration SourceUnavailable NoSourceArtifact AcquireLockFailed ChartPullError`,
			argo: "ComparisonError InvalidSpecError"},
		{want: unknown, targets: "ReconciliationFailed ReconcileError NeverHeardOf UpgradeSucceeded", sources: "Unknown NeverHeardOf", argo: "SyncError UnknownError NeverHeardOfWarning"},
	} {
		check := func(name string, got report.Cause) {
			if got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		}
		for _, name := range strings.Fields(c.targets) {
			check(name, causeOf(nil, with(release, nil, "Ready", "False", name)))
		}
		for _, name := range strings.Fields(c.sources) {
			waits := with(release, object.Tree{"chartRef": object.Tree{"kind": "GitRepository", "name": "a"}}, "Ready", "False", "SourceNotReady")
			check(name, causeOf(objects{repository: with(repository, nil, "Ready", "False", name)}, waits))
		}
		for _, name := range strings.Fields(c.argo) {
			check(name, causeOf(nil, with(app, nil, name, "", "")))
		}
	}
}
