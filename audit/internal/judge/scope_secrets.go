package judge

import (
	"github.com/driftaudit/driftaudit/audit/internal/judge/unmanaged"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/report"
)

// judgeSecrets finds the Secrets that a target's workloads read and nothing delivers.
func (a *scopeAudit) judgeSecrets(t *TargetResult) {
	if !a.Readable(object.Secret) || !t.Measured {
		return
	}

	for ref, use := range t.Uses {
		if ref.GroupKind() == object.Secret && a.judges(ref) && !a.declared[ref] && !a.scope.Metadata.SystemObjects[ref] {
			a.RefuseFor(t.Target.ID(), a.judgeSecret(t, ref, use))
		}
	}
}

func (a *scopeAudit) judgeSecret(t *TargetResult, ref object.Ref, use Use) error {
	live, err := a.lookUpSecret(ref)

	switch {
	case err != nil:
		return err
	case live == nil:
		return a.judgeAbsentSecret(t, ref, use)
	case unmanaged.IsSystemObject(live, a.rules) || !a.verdictOn(live).unmanaged():
		return nil
	}

	f := unmanagedSecret(live.Report(), use,
		"and nothing creates it. So a rebuilt cluster would lack the Secret. Have a chart, an operator or a repository create it.")
	f.Managers = object.Reported(live.Entries)
	a.add(t, f)

	return nil
}

// lookUpSecret gives a Secret's metadata, or nil if it is absent.
func (a *scopeAudit) lookUpSecret(ref object.Ref) (*object.Meta, error) {
	if a.scope.Metadata.Swept.Saw(ref) {
		return a.scope.Metadata.Undecided[ref], nil
	}

	o, err := a.Object(ref, "")
	if o == nil {
		return nil, err
	}

	return o.Meta, nil
}

func (a *scopeAudit) judgeAbsentSecret(t *TargetResult, ref object.Ref, use Use) error {
	if use.Optional || t.ContentUnknown {
		return nil
	}

	if err := a.readIssuers(ref); err != nil {
		return err
	}

	if _, issued := a.issued.By(ref, nil, a.rules); issued {
		return nil
	}

	if inventories, _ := a.inventories(); len(inventories.DeliverersOf(ref)) == 0 {
		a.add(t, unmanagedSecret(ref.Report(), use,
			"which does not exist, and which nothing will create. Have a chart, an operator or a repository create it."))
	}

	return nil
}

func unmanagedSecret(secret report.Object, use Use, state string) finding.Draft {
	f := finding.About(secret, report.SecretUnmanaged, use.By.String()+" reads this Secret, "+state)
	f.OnUpgrade = report.Survives

	return f
}
