package judge

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/audit/internal/judge/upgrade"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
)

const (
	adviceChanged = "Someone changed this on the cluster. Make the same change in the source, or put the declared value back."
	adviceBlocks  = "The next deploy will fail on this field, because the API server will refuse the result. " +
		"Change the source to fit the edit, or undo the edit first."
	adviceOptOut = "This mark changes how the deployer treats the object, and the source does not declare it. Declare it, or remove it."

	adviceManyForeign = "The object has its declared values, but another manager owns several of its fields. " +
		"A server-side apply that changes one of them will fail. " + adviceHandBack
	adviceHandBack  = "The script that --plan writes gives the ownership back to Helm."
	adviceContested = "Another manager owns this field, so the next deploy will fail on it. To keep the edit, declare it. " +
		"To drop it, use the script that --plan writes. Putting the value back by hand leaves the field with that manager."
)

func (c *comparison) advice(d diff.Difference, outcome upgrade.Outcome) string {
	byDeployer := c.Deployer.Only(d.Owners)
	switch {
	case d.Change == diff.Dropped:
		return "The source declares this field, and the API server never stored it. " +
			"Check its spelling and its indentation, and that the cluster's version has it."
	case d.Change == diff.Unexplained:
		return "This field is probably a default of the server. No schema describes it, and nobody but the deployer owns it."
	case d.Change == diff.Padded:
		return "Written at admission: a webhook has added only empty blocks to this value."
	case d.Change == diff.ForeignOwned && outcome.Contested:
		return "The field has its declared value, but another manager owns it. The next deploy will fail on it. " + adviceHandBack
	case d.Change == diff.ForeignOwned:
		return "The field has its declared value, but another manager owns it. A server-side apply that changes it will fail. " + adviceHandBack
	case c.ownAdvice != "":
		return c.ownAdvice
	case outcome.Recreates:
		return "To revert this edit, the next deploy deletes the object with all that it holds, and creates it again. " +
			"To prevent that, make the same change in the source."
	case outcome.Contested:
		return adviceContested
	case outcome.Blocks:
		return adviceBlocks
	case d.Change == diff.Missing:
		return "The source declares this, and someone removed it on the cluster. Restore it, or take it out of the source."
	case d.Change == diff.Changed && byDeployer && !d.Reordered:
		return "The value differs from the source, though the deployer still owns the field. " +
			"Look for a mutating webhook, or for a tool that writes under the deployer's name."
	case d.Change == diff.Changed:
		return adviceChanged
	case len(d.Owners) == 0:
		return "Nobody owns this field. Either a webhook added it, or someone stripped its ownership. Declare it, remove it or exempt it."
	case byDeployer:
		return "The source does not declare this, though the deployer owns it. " +
			"An earlier deploy left it, or a tool wrote it under the deployer's name. Declare it, or remove it."
	case c.Guessed:
		return "Someone other than the deployer added this, or overwrote a declared value. Declare it in the source, or undo the edit."
	}

	return "This is only on the cluster. Declare it in the source, or remove it."
}

// adviseOnWriters adds to a finding's advice what is known of who else may have written it.
func (a *fieldAudit) adviseOnWriters(f *finding.Draft, d diff.Difference, outcome upgrade.Outcome) {
	if a.mayBeAdmitted(d) {
		if names := a.mutators().names; len(names) > 0 {
			f.Advice += " These webhooks or policies can change the object: " + strings.Join(names, ", ") + "."
			return
		}
	}

	unknown := func(e object.Entry) bool {
		return a.rules.IsUnknown(e) && !a.Deployer.Has(e) && e.Name != object.BeforeFirstApply
	}
	if len(d.Owners) != 1 || !unknown(d.Owners[0]) || outcome.Recreates {
		return
	}

	f.Writer = d.Owners[0].Name
	f.WriterUnknown = true
	f.Advice = "Nothing shows that " + f.Writer + " is a controller of this field. If it is not, declare the field in the source. If it is, " +
		offerRule(d.Owners[0], a.Live.Kind, d.Path)

	if outcome.Contested {
		f.Advice = adviceContested + " " + f.Advice
	} else if outcome.Blocks {
		f.Advice = "The next deploy will fail on this field. " + f.Advice
	}
}

// risk says, as a sentence with a space after it, why an edit matters apart from the next deploy. It is "" for most edits.
func (a *fieldAudit) risk(d diff.Difference) string {
	switch kind := a.Live.GroupKind(); {
	case rules.BearsOnAccess(kind, d.Path, d.Live):
		return "This setting decides who has access, and it has not been through a review. "
	case rules.ConfiguresTraffic(kind, d.Path):
		return "A load balancer or a proxy may take a setting from it, so a rebuilt cluster could route or expose traffic differently. "
	case d.Path.Equal(object.NewPath("spec", "replicas")):
		return "The workload does not run the number of pods that its source asks for. "
	}

	return ""
}

// offerRule spells out the writers rule that would accept a write. With no path, the rule is for creating objects.
func offerRule(by object.Entry, kind string, path object.Path) string {
	place := "makes: true"
	if path != nil {
		place = "path: " + yamlString(path.String())
	}

	return fmt.Sprintf("add this rule to your configuration file, under writers: {manager: %s, role: controller, kind: %s, %s, reason: WHY}.",
		yamlString(by.Name), kind, place)
}

var needsNoQuotes = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)

func yamlString(s string) string {
	if needsNoQuotes.MatchString(s) {
		return s
	}

	return "'" + strings.ReplaceAll(s, "'", "''") + "'"
}
