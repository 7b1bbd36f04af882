package judge

import (
	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/upgrade"
)

const (
	adviceChanged  = "Changed on the cluster; move the change into the source, or put the declared value back."
	adviceManyHeld = "Its declared fields match, but another manager owns several; a server-side apply that changes one will conflict."
)

func (c *comparison) advice(d diff.Difference, outcome upgrade.Outcome) string {
	byDeployer := c.Deployer.Only(d.Owners)
	switch {
	case d.Change == diff.Dropped:
		return "The API server never stored this field; check its spelling, its indentation and the cluster's version."
	case d.Change == diff.Unexplained:
		return "There is no schema for this field and nobody but the deployer owns it, so it is taken for a server default."
	case d.Change == diff.Held:
		return "It has its declared value, but another manager owns it; a server-side apply that changes it will conflict."
	case outcome.Blocks:
		return "The next deploy will fail on this field; move the change into the source, or undo it first."
	case d.Change == diff.Missing:
		return "Declared, and removed on the cluster; restore it, or take it out of the source."
	case d.Change == diff.Changed && byDeployer && !d.Reordered:
		return "The deployer still owns this field, so admission is the likely cause, or a tool that uses the deployer's name."
	case d.Change == diff.Changed:
		return adviceChanged
	case len(d.Owners) == 0:
		return "Nobody owns this field: admission added it, or its ownership was stripped; declare, remove or exempt it."
	case byDeployer:
		return "Not declared, though held in the deployer's name: left by an earlier deploy, or by a tool using that name."
	case c.guessed:
		return "Set by someone other than the deployer, who may have added it or overwritten a declared value."
	}

	return "Only on the cluster; declare it in the source, or remove it."
}
