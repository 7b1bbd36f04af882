package judge

import (
	"slices"
	"strconv"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

func deploysOf(d source.Desired) result.Deploys {
	deploys := result.Deploys{Installed: d.Installed.UTC(), Kept: map[int]result.Deploy{}}

	for _, r := range d.History {
		if number, err := strconv.Atoi(r.Name); err == nil {
			deploys.Kept[number] = result.Deploy{UID: r.UID, Created: r.Created}
		}
	}

	return deploys
}

// revisions looks up what other revisions declared, all in one go.
func (t *targetAudit) revisions(wanted []source.Revision) ([]Revision, error) {
	found := make([]Revision, len(wanted))

	var err error
	for i, r := range wanted {
		var read bool
		if found[i], read = t.snapshot.Revisions[r.Name]; !read {
			t.lacking.Revisions = append(t.lacking.Revisions, r.Name)
			err = lookup.ErrPending
		}
	}

	return found, err
}

// failedRevisionWith names the newest failed revision that declares a field as it now is, or gives "".
func (t *targetAudit) failedRevisionWith(c *comparison, d diff.Difference) string {
	if d.Change != diff.Missing && !c.Deployer.Only(d.Owners) {
		return ""
	}

	failed := slices.DeleteFunc(slices.Clone(t.snapshot.Desired.History), func(r source.Revision) bool { return !r.Failed })
	failed = failed[:min(len(failed), source.LookBack)]

	revisions, err := t.revisions(failed)
	if err != nil {
		return ""
	}

	for i, revision := range revisions {
		if revision.Refusal != nil {
			t.Refuse(revision.Refusal)
			return ""
		}

		at := slices.IndexFunc(revision.Objects, func(o source.Object) bool { return o.Ref == c.declared.Ref && !o.Hook })

		// If an older revision lacks a field, that says nothing about who removed the field.
		if at < 0 || d.Change == diff.Missing && failed[i].Older {
			continue
		}

		if !slices.ContainsFunc(diff.Compare(c.against(revision.Objects[at])), d.Overlaps) {
			return failed[i].Name
		}
	}

	return ""
}

// settleHook compares a hook with the newest revision in which it ran. Older revisions are asked
// for only if that could matter.
func (t *targetAudit) settleHook(c *comparison) error {
	if !c.declared.Run.Unsettled || c.hookIsAsDeclared() {
		return nil
	}

	// An install hook ran in the oldest revision, however many came after.
	candidates := t.snapshot.Desired.History
	if len(candidates) > source.LookBack {
		candidates = append(slices.Clone(candidates[:source.LookBack-1]), candidates[len(candidates)-1])
	}

	revisions, err := t.revisions(candidates)
	if err != nil {
		return err
	}

	for age, revision := range revisions {
		if revision.Refusal != nil {
			return revision.Refusal
		}

		if i := slices.IndexFunc(revision.Objects, func(o source.Object) bool { return o.Ref == c.declared.Ref && o.Run.Ran }); i >= 0 {
			c.declared.Tree = revision.Objects[i].Tree
			c.declared.MayBeAbsent = revision.Objects[i].MayBeAbsent
			c.ranIn = candidates[age].Name

			return nil
		}
	}

	if c.Live != nil {
		c.declared.Approximate = true
		t.add(finding.About(c.Live.Report(), report.NotCompared,
			"The revision in which this hook ran is no longer in Helm's history, so only the fields that others have written were checked."))
	}

	return nil
}

func (c *comparison) hookIsAsDeclared() bool {
	if c.Live == nil {
		return c.declared.Run.Transient
	}

	return !slices.ContainsFunc(diff.Compare(c.against(c.declared)), diff.Difference.IsDrift)
}
