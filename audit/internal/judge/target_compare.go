package judge

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/hazard"
	"github.com/driftaudit/driftaudit/audit/internal/judge/remedy"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/audit/internal/judge/workload"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// comparison is a declared object and its live side, which is nil if it is absent.
type comparison struct {
	diff.Input
	declared source.Object
	// written is the manifest as the source has it. It is nil if the source gives only the object's identity.
	written object.Tree
	rules   *rules.Set
	// known means that we know whether the live object exists. readable means that it can also be compared.
	known, readable bool
	// ownAdvice, if set, replaces advice that would speak of a source.
	ownAdvice string
	// ranIn is the revision from which a hook's content was taken, if that is not the deployed revision.
	ranIn string
	// remedy is nil unless remedies are wanted.
	remedy *remedy.Object
}

func (t *targetAudit) newComparison(declared source.Object) *comparison {
	return &comparison{
		declared: declared,
		written:  declared.Tree,
		rules:    t.rules,
		Input:    diff.Input{Deployer: t.applier.Managers, FirstDeploy: t.applier.FirstDeploy, System: rules.System},
	}
}

// against gives the input for comparing the live object with one declared version of it.
func (c *comparison) against(declared source.Object) diff.Input {
	in := c.Input
	in.Desired = declared.Tree
	in.Approximate = declared.Approximate || c.inAnotherVersion(declared)

	return in
}

func (c *comparison) inAnotherVersion(declared source.Object) bool {
	return !c.Guessed && declared.Version != c.Live.Version
}

// compare judges one declared object.
func (t *targetAudit) compare(c *comparison) error {
	if err := t.settleHook(c); err != nil {
		return err
	}

	if c.Live == nil {
		t.judgeAbsent(c)
		return nil
	}

	if !c.declared.Hook {
		t.judgeDeleting(c)
	}

	// A live object that has the sops block was applied still encrypted, for a controller to decrypt.
	if c.declared.Tree != nil && c.Live.Tree["sops"] == nil && c.Schema.Fields["sops"] == nil {
		c.declared.Tree = source.Decrypted(c.declared.Tree)
	}

	c.UnknownByOwnership = t.snapshot.Desired.Inventoried || t.snapshot.Desired.Volatile

	if t.snapshot.Desired.Inventoried {
		t.noteUnknownValues(c)
		t.inferContent(c)
	}

	if c.declared.Tree == nil {
		return nil
	}

	if c.inAnotherVersion(c.declared) {
		// A deploy in an API version that is gone fails before it gets to the fields.
		c.declared.Method = source.UnknownMethod
		t.add(finding.About(c.Live.Report(), report.VersionRemoved,
			"The source declares this object as "+c.declared.Version+
				", and the cluster gave it as "+c.Live.Version+
				". So only the fields that others have written were checked. If the declared version is gone, update the manifest."))
	}

	c.Input = c.against(c.declared)
	c.remedy = t.remediable(c)

	drift, notes, err := t.judgeFields(c)

	t.add(drift...)
	t.add(notes...)
	t.judgePlainSecrets(c, drift)

	return err
}

func (t *targetAudit) judgePlainSecrets(c *comparison, drift []finding.Draft) {
	for _, f := range workload.PlainSecrets(c.Live, c.Own, drift) {
		// Without manifests, a credential that nobody added by hand may have come from a Secret, by variable
		// substitution.
		if f.Severity == report.High || !t.result.ContentUnknown {
			t.add(f)
		}

		if f.Severity == report.High && c.remedy != nil {
			c.remedy.Credentials = append(c.remedy.Credentials, f.Path)
		}
	}
}

// judgeAbsent judges a declared object that a successful list did not return.
func (t *targetAudit) judgeAbsent(c *comparison) {
	declared := c.declared
	if declared.MayBeAbsent || expires(declared) {
		return
	}

	f := finding.About(declared.Report(), report.ObjectMissing,
		"The source declares this object, and the cluster lacks it. Deploy again to create it, or take it out of the source.")
	f.Severity = rules.SeverityOf(declared.GroupKind(), nil, nil)

	switch {
	case !t.Catalog.Serves(declared.GroupKind()):
		f.OnUpgrade = report.Conflicts
		f.Severity = report.High
		f.Advice = "The cluster does not serve this object's kind, so the next deploy will fail. " +
			"Install the CRD, or take the object out of the source."
	case t.isNewInSource(declared.Ref) && t.snapshot.Desired.MadeByHand && !declared.Hook:
		f.OnUpgrade = report.Reverted
		t.markMadeByHand(&f)
	case t.isNewInSource(declared.Ref) && !t.snapshot.Desired.MadeByHand:
		f.Advice = t.adviceOnNewObject(declared.Ref)
	case declared.Method == source.Untouched:
		f.OnUpgrade = report.Survives
	case declared.Method != source.UnknownMethod:
		f.OnUpgrade = report.Reverted
	}

	f.OnReconcile = t.onReconcile(declared, f.OnUpgrade == report.Reverted)

	if loss := hazard.LossOfAdopting(declared.GroupKind(), declared.Tree); loss != "" {
		f.Advice += " Take care when you create it again. " + loss
	}

	t.add(f)

	if o := t.remediable(c); o != nil {
		o.Edits = []remedy.Edit{{Finding: f}}
		t.recordFailedRevisions(o)
	}
}

func (t *targetAudit) judgeDeleting(c *comparison) {
	if !c.Live.Deleting || expires(c.declared) {
		return
	}

	f := finding.About(c.Live.Report(), report.PruneHazard,
		"Someone has deleted this declared object, and only a finalizer still keeps it. Save its data before the finalizer lets go.")
	f.Severity = report.High
	t.add(f)
}

// expires reports whether an object is meant to be removed once it has done its work.
func expires(declared source.Object) bool {
	return declared.GroupKind() == object.Job && object.Get(declared.Tree, "spec", "ttlSecondsAfterFinished") != nil
}

// differences compares the object. Where our Go types may be newer than the server, it compares again with the server's
// own schema.
func (t *targetAudit) differences(c *comparison) (diffs []diff.Difference, err error) {
	diffs = diff.Compare(c.Input)

	hasServedSchema := !t.Catalog.Dump && !c.Schema.Custom && schema.Versioned(c.Live.GVK())
	if !hasServedSchema || !slices.ContainsFunc(diffs, mayBeTooNew) {
		return diffs, nil
	}

	if c.Served, err = t.ServedSchema(c.Live.GVK()); err != nil {
		return nil, err
	}

	return diff.Compare(c.Input), nil
}

// mayBeTooNew reports whether a field that looks removed may instead have been dropped by an older server. That can
// happen to a named field of a struct, and to a field inside an atomic list.
func mayBeTooNew(d diff.Difference) bool {
	_, isList := d.Desired.([]any)
	isMapKey := slices.Contains([]string{"data", "labels", "annotations"}, d.Path.Parent().Last())
	isNamedField := !d.Path.IsListItem() && !isMapKey

	return d.Change == diff.Missing && isNamedField || d.Change == diff.Changed && isList
}
