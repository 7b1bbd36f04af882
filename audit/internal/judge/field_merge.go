package judge

import (
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/report"
)

// onePerThing joins neighbouring findings that are really one edit. Examples are several members of one set, and a
// variable whose value was swapped for a reference.
func onePerThing(findings []finding.Draft) []finding.Draft {
	var joined []finding.Draft

	for _, f := range findings {
		if len(joined) == 0 || !join(&joined[len(joined)-1], f) {
			joined = append(joined, f)
		}
	}

	return joined
}

// join merges a finding into the finding before it, if the two are one edit. It reports whether they were.
func join(last *finding.Draft, f finding.Draft) bool {
	variable := f.Path.ItemOf("env")
	sameVariable := f.Subject == report.SubjectEnv && len(f.Path) > len(variable) && last.Path.HasPrefix(variable)

	switch {
	case last.Type == f.Type && last.Path.Equal(f.Path) && last.Name == f.Name:
	case sameVariable && f.Type.Info().OfField && last.Type.Info().OfField:
		last.Type = report.FieldChanged
		last.Path = variable

		switch blocks := func(d finding.Draft) bool { return strings.Contains(d.Advice, adviceBlocks) }; {
		case blocks(*last), blocks(f):
			last.Advice = adviceBlocks
		case last.Advice != adviceSourceChanged && last.Advice != adviceContested:
			last.Advice = adviceChanged
		}
	default:
		return false
	}

	last.Managers = unite(last.Managers, f.Managers)

	if f.Severity == report.High {
		last.Severity = report.High
	}

	if last.OnUpgrade == report.Reverted {
		last.OnUpgrade = f.OnUpgrade
	}

	if last.OnReconcile == report.RevertedByReconcile {
		last.OnReconcile = f.OnReconcile
	}

	return true
}

func unite(a, b []report.Manager) []report.Manager {
	for _, m := range b {
		if !slices.Contains(a, m) {
			a = append(slices.Clip(a), m)
		}
	}

	return a
}
