package plan

import (
	_ "embed"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

//go:embed adopt.sh
var adoptPrelude string

// adoptStep is what the script needs to know about one object.
type adoptStep struct {
	State       *object.State        `json:"state"`
	Assignments []finding.Assignment `json:"assignments,omitempty"`
	// File is where its manifest goes.
	File string `json:"file,omitempty"`
}

// Adopt writes the script that prints values which declare the edits to a result's one release.
func Adopt(r *result.Result) []byte {
	s := newReleaseScript(adoptPrelude)
	remedies := r.Remedies[0]
	target := r.Targets[0]
	s.release(remedies)
	s.WriteString(command("read_values", target.Revision))

	for _, a := range remedies.Adoptions {
		ref := object.RefOf(a.Finding.Object)
		what := title(ref) + " " + describe(a.Finding.Written(""))

		s.WriteString("\n")

		if a.Key == nil {
			s.say("NOT ADOPTED " + what + ": " + a.WhyNot)
			continue
		}

		s.comment("%s: declared as %s", what, a.Key)

		if len(a.Assignments) > 0 {
			s.WriteString(commandOn("adopt", ref, a.Version, string(toJSON(adoptStep{State: a.State, Assignments: a.Assignments}))))
		}
	}

	for _, f := range r.Findings {
		if ref := object.RefOf(f.Object); f.Type == report.ObjectUnmanaged {
			s.manifest(ref, r.States[ref], target)
		}
	}

	s.WriteString("\nprint_values\n")

	return []byte(s.String())
}

func (s *script) say(text string) {
	s.WriteString(strings.TrimSuffix(command(`printf '%s\n'`, printable.Line(text)), "\n") + " >&2\n")
}

// manifest has an unmanaged object's manifest written, and the commands shown by which Helm takes the object over.
func (s *script) manifest(ref object.Ref, state *object.State, release report.Target) {
	mark := func(verb string, marks ...string) string {
		args := append([]string{ref.GroupKind().String(), printable.Line(ref.Name)}, marks...)
		return "  " + command("kubectl "+verb+" --overwrite --namespace "+release.Namespace+" --", args...)
	}

	commands := mark("label", "app.kubernetes.io/managed-by=Helm") +
		mark("annotate", "meta.helm.sh/release-name="+release.Name, "meta.helm.sh/release-namespace="+release.Namespace)

	s.WriteString("\n")
	s.comment("%s: nothing delivers it", title(ref))
	s.WriteString(commandOn("manifest", ref, "", string(toJSON(adoptStep{State: state, File: fileName(ref, state.UID) + ".yaml"})), commands))

	if ref.GroupKind() == object.Secret {
		s.say("  Its data is left out. Have the chart, or whatever issues your Secrets, supply that.")
	}
}
