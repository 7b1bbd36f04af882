package fields

import (
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/report"
)

// onePerThing joins findings that are one edit: members of one set, and a variable whose value
// was swapped for a reference.
func onePerThing(findings []report.Finding) []report.Finding {
	var out []report.Finding
	for _, f := range findings {
		if len(out) == 0 {
			out = append(out, f)
			continue
		}
		last := &out[len(out)-1]
		item, inside := envItem(f)
		lastItem, _ := envItem(*last)
		switch {
		case last.Type == f.Type && last.Path == f.Path && last.Name == f.Name:
		case inside && item == lastItem && isField(f.Type) && isField(last.Type):
			last.Type, last.Path, last.Advice = report.FieldChanged, item, adviceChanged
		default:
			out = append(out, f)
			continue
		}
		last.Managers = unite(last.Managers, f.Managers)
		if f.Severity == report.High {
			last.Severity = report.High
		}
		if last.OnUpgrade == report.Reverted {
			last.OnUpgrade = f.OnUpgrade
		}
	}
	return out
}

func isField(t report.Type) bool { return strings.HasPrefix(string(t), "field-") }

// envItem is the path of the variable that a finding is about, and whether it is about a part of it.
func envItem(f report.Finding) (string, bool) {
	end := strings.LastIndex(f.Path, "]") + 1
	if f.Subject != report.SubjectEnv {
		return "", false
	}
	return f.Path[:end], end < len(f.Path)
}

func unite(a, b []report.Manager) []report.Manager {
	for _, m := range b {
		if !slices.Contains(a, m) {
			a = append(slices.Clip(a), m)
		}
	}
	return a
}
