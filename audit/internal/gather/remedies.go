package gather

import (
	"context"

	"github.com/driftaudit/driftaudit/audit/internal/judge"
	"github.com/driftaudit/driftaudit/audit/internal/judge/remedy"
	"github.com/driftaudit/driftaudit/internal/finding"
)

// findRemedies works out the ways to undo or keep a release's edits, and then lets go of its objects.
func (r *run) findRemedies(ctx context.Context, t *target, snapshot *judge.Snapshot) {
	objects := t.result.Remediable
	t.result.Remediable = nil

	remedies := finding.Remedies{Target: t.id(), Release: snapshot.Declaration.Release.Name, Record: snapshot.Declaration.Record}

	for _, o := range objects {
		if len(o.Edits)+len(o.Held) > 0 {
			remedies.Undo = append(remedies.Undo, remedy.Undo(o))
		}
	}

	r.ledger.addRemedies(remedies)
}
