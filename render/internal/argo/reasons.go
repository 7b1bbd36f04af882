package argo

import (
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/report"
)

// conditionTypes holds the condition types of an Application. Its conditions have no status, so every condition that is
// present is true.
var conditionTypes = gitops.Reasons{
	"ComparisonError": gitops.Failure(report.CauseAccess, "the controller cannot load the source or the live state", gitops.InMessage),
	"InvalidSpecError": gitops.Failure(report.CauseAccess,
		"its source, destination or project is not accessible as specified", gitops.Stop),
	"SyncError":     gitops.Failure(report.CauseUnknown, "syncing failed, with a message that is not known", gitops.InMessage),
	"DeletionError": gitops.Failure(report.CauseRejected, "its objects cannot be deleted", gitops.InMessage),
	"UnknownError": gitops.Failure(report.CauseUnknown,
		"it fails for a reason that its controller does not know", gitops.InMessage),
	"SharedResourceWarning":   {Next: gitops.Harmless},
	"RepeatedResourceWarning": {Next: gitops.Harmless},
	"ExcludedResourceWarning": {Next: gitops.Harmless},
	"OrphanedResourceWarning": {Next: gitops.Harmless},
}
