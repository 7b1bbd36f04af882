package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

const adviceSourceChanged = "This is no hand edit. The source has changed since the release was deployed. " +
	"Run driftaudit preview to see what the upgrade will do."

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

// adviceOnSourceChange says why the source differs from what was deployed.
func (a *fieldAudit) adviceOnSourceChange(d diff.Difference) string {
	if with, found := byRef(a.target.snapshot.Desired.WithOwnValues)[a.declared.Ref]; found &&
		!slices.ContainsFunc(diff.Compare(a.against(with)), d.Overlaps) {
		return a.target.adviceOwnValues()
	}

	return adviceSourceChanged
}

// adviceOnNewObject is for an object that the source has, and that the release has never applied.
func (t *targetAudit) adviceOnNewObject(ref object.Ref) string {
	if _, stays := byRef(t.snapshot.Desired.WithOwnValues)[ref]; len(t.snapshot.Desired.OwnValues) > 0 && !stays {
		return t.adviceOwnValues()
	}

	return adviceSourceChanged
}

func (t *targetAudit) adviceOwnValues() string {
	const mostNamed = 10

	keys := t.snapshot.Desired.OwnValues

	named := strings.Join(keys[:min(len(keys), mostNamed)], ", ")
	if len(keys) > mostNamed {
		named += fmt.Sprintf(" and %d more", len(keys)-mostNamed)
	}

	return "The release has values that these files lack or set differently: " + named + ". A rebuild from the files loses them. " +
		"helm get values shows them."
}

// noteOwnValues also covers the values whose only effect is an object that the source lacks.
func (t *targetAudit) noteOwnValues() {
	if release := t.snapshot.Desired.Release; len(t.snapshot.Desired.OwnValues) > 0 {
		subject := report.Object{Kind: "Release", Namespace: release.Namespace, Name: release.Name}
		note := finding.About(subject, report.NotCompared, t.adviceOwnValues())
		note.Name = "values"
		t.add(note)
	}
}

// isNewInSource reports whether a release is known, and has never applied the object.
func (t *targetAudit) isNewInSource(ref object.Ref) bool {
	_, found := t.deployed(ref)
	return !found && len(t.snapshot.Desired.Deployed) > 0
}
