package workload

import (
	"regexp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/report"
)

var harmless = regexp.MustCompile(`(?i)^(?:|true|false|\$\([^()]+\))$`)

// LooksSecret reports whether an entry of that name and value looks like a credential.
func LooksSecret(name, value string) bool {
	return object.NamedLikeCredential(name) && !harmless.MatchString(strings.TrimSpace(value))
}

// entry is an inline variable or a key of a ConfigMap.
type entry struct {
	path        object.Path
	name, value string
}

func entriesOf(live *object.Object) []entry {
	var entries []entry

	if live.GroupKind() == object.ConfigMap {
		for _, field := range []string{"data", "binaryData"} {
			for key, v := range object.Map(live.Tree, field) {
				entries = append(entries, entry{object.NewPath(field, key), key, object.String(v)})
			}
		}
	}

	for _, c := range object.Containers(live.GroupKind(), live.Tree) {
		for _, env := range object.List(c.Tree, "env") {
			name := object.String(env, "name")
			entries = append(entries, entry{c.Path.Field("env").Item(object.Tree{"name": name}), name, object.String(env, "value")})
		}
	}

	return entries
}

// PlainSecrets finds credentials in inline variables and ConfigMap keys. drift holds the object's other findings. A
// credential that was added by hand is more serious than one that the chart declares.
func PlainSecrets(live *object.Object, own object.Ownership, drift []finding.Draft) []finding.Draft {
	var found []finding.Draft

	for _, e := range entriesOf(live) {
		if !LooksSecret(e.name, e.value) {
			continue
		}

		f := finding.Draft{
			Type:      report.SecretInPlain,
			Severity:  report.Low,
			Object:    live.Report(),
			Path:      e.path,
			Managers:  object.Reported(own.Owners(e.path)),
			OnUpgrade: report.Survives,
			Advice:    "The name suggests a credential, and the value is in plain text. Move the value to a Secret.",
		}
		f.Subject, f.Name = rules.SubjectOf(live.GroupKind(), e.path)

		if i := slices.IndexFunc(drift, e.setBy); i >= 0 {
			f.Severity = report.High
			f.OnUpgrade = drift[i].OnUpgrade
			f.OnReconcile = drift[i].OnReconcile
		}

		found = append(found, f)
	}

	return found
}

// setBy reports whether a finding is about the entry, its value, or a container around it.
func (e entry) setBy(f finding.Draft) bool {
	return f.Path.Equal(e.path) || f.Path.Equal(e.path.Field("value")) || f.Path.IsListItem() && e.path.HasPrefix(f.Path)
}
