package judge

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

const adviceSourceChanged = "The source has changed since the release was deployed, and the cluster has not; " +
	"driftaudit preview says what the upgrade will do."

// deployed finds what the release last applied for an object that a local source declares.
func (t *targetAudit) deployed(ref object.Ref) (source.Object, bool) {
	if t.deployedByRef == nil {
		t.deployedByRef = byRef(t.snapshot.Desired.Deployed)
	}

	o, found := t.deployedByRef[ref]

	return o, found
}

func byRef(objects []source.Object) map[object.Ref]source.Object {
	index := make(map[object.Ref]source.Object, len(objects))
	for _, o := range objects {
		index[o.Ref] = o
	}

	return index
}

// isSourceChange reports whether the live field is still as the release deployed it. The difference then comes from the
// source.
func (a *fieldAudit) isSourceChange(d diff.Difference) bool {
	deployed, found := a.target.deployed(a.declared.Ref)
	if !found {
		return false
	}

	if a.sinceDeploy == nil {
		a.sinceDeploy = append([]diff.Difference{}, diff.Compare(a.against(deployed))...)
	}

	return !slices.ContainsFunc(a.sinceDeploy, d.Overlaps)
}

// isNewInSource reports whether a release is known, and has never applied the object.
func (t *targetAudit) isNewInSource(ref object.Ref) bool {
	_, found := t.deployed(ref)
	return !found && len(t.snapshot.Desired.Deployed) > 0
}
