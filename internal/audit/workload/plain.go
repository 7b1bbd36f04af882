package workload

import (
	"regexp"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

var (
	// A word ends where letters end, or where a capital starts the next word.
	secretWord = regexp.MustCompile(`(?i:token|secret|key|password)(?:$|[^A-Za-z]|[A-Z][a-z])|(?i:toke|secre|ke|passwor)[ntyd][A-Z]`)
	pointsAway = regexp.MustCompile(`(?i)(?:name|path|file|dir|url|ttl)$`)
	harmless   = regexp.MustCompile(`(?i)^(?:|true|false|\$\([^()]+\))$`)
)

// LooksSecret reports whether an entry of that name and value looks like a credential.
func LooksSecret(name, value string) bool {
	return secretWord.MatchString(name) && !pointsAway.MatchString(name) && !harmless.MatchString(strings.TrimSpace(value))
}

// PlainSecrets finds credentials in inline variables and ConfigMap keys. drift holds the object's
// other findings: a credential that was put there by hand is graver than one the chart ships.
func PlainSecrets(live *object.Object, own object.Ownership, drift []report.Finding) audit.Sheet {
	var sheet audit.Sheet
	check := func(at object.Path, name, value string) {
		if !LooksSecret(name, value) {
			return
		}
		f := report.Finding{
			Type: report.SecretInPlain, Severity: report.Low, Object: live.Report(), Path: at.String(),
			Managers: object.Reported(own.Owners(at)), OnUpgrade: report.Survives,
			Advice: "Its name suggests a credential in plain text; move it to a Secret.",
		}
		f.Subject, f.Name = audit.SubjectOf(live.GroupKind(), at)
		if i := slices.IndexFunc(drift, func(d report.Finding) bool { return overlap(d.Path, f.Path) }); i >= 0 {
			f.Severity, f.OnUpgrade = report.High, drift[i].OnUpgrade
		}
		sheet.Add(f)
	}
	if live.GroupKind() == object.ConfigMap {
		for _, field := range []string{"data", "binaryData"} {
			for key, v := range object.Map(live.Tree, field) {
				check(object.NewPath(field, key), key, object.String(v))
			}
		}
	}
	for _, c := range object.Containers(live.GroupKind(), live.Tree) {
		for _, env := range object.List(c.Tree, "env") {
			name := object.String(env, "name")
			check(c.Path.Field("env").Item(object.Tree{"name": name}), name, object.String(env, "value"))
		}
	}
	return sheet
}

// overlap reports whether a finding's path is the entry's, its value's, or that of a container around it.
func overlap(drift, entry string) bool {
	return drift == entry || drift == entry+".value" || strings.HasSuffix(drift, "]") && strings.HasPrefix(entry, drift+".")
}
