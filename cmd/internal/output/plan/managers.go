package plan

import (
	_ "embed"
	"encoding/json"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/report"
)

//go:embed managers.sh
var managersPrelude string

// Managers writes the script that clears what dead managers hold. It touches nothing that is exempt.
func Managers(objects []finding.DeadObject, exempt func(report.Finding) bool) []byte {
	var out, left script
	out.WriteString(managersPrelude)

	for _, o := range objects {
		s := decide(o, exempt)
		if len(s.remove)+len(s.strip)+len(s.decide) > 0 {
			out.object(s)
		}

		for _, r := range s.residue {
			left.comment("  %-6s  %s %s", r.why, title(o.Ref), r.path)
		}
	}
	out.WriteString("\n")
	out.comment("Predicted residue: what a sweep will still report once this has been applied.")
	out.comment("(exempt: left alone; decide: an open decision; waits: goes once the rest of its entry is settled)")

	if left.Len() == 0 {
		left.comment("  none")
	}
	out.WriteString(left.String())
	out.WriteString(ending)

	return []byte(out.String())
}

func (s *script) object(st steps) {
	s.WriteString("\n")
	s.comment("%s", title(st.Ref))

	if len(st.remove) > 0 {
		s.comment("Remove the dead tool's own marks.")
		s.WriteString(removal(st.DeadObject, st.remove...))
	}

	for _, e := range st.strip {
		s.comment("Strip the entry of %s: all that it alone holds is what the server puts back.", e.Name)
		s.WriteString(strip(st.DeadObject, e))
	}

	for _, f := range st.decide {
		s.comment("DECIDE %s: real configuration. Declare it in Git, or remove it:", f.Path.String())

		switch {
		case st.Replicated && (f.Path.FieldAt(0) == "data" || f.Path.FieldAt(0) == "binaryData"):
			s.comment("  no removal is offered: this object is a replication source, and its copies would lose the data too")
		case f.Path.HoldsValue():
			s.comment("  by hand, with kubectl edit: this item cannot be named without showing its value")
		default:
			s.disabled(removal(st.DeadObject, f))
		}
	}

	for _, e := range st.undecided {
		s.comment("Once that is settled, strip the entry of %s. Before then, a strip would only hide it:", e.Name)
		s.disabled(strip(st.DeadObject, e))
	}
}

type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// removal deletes fields. Each list item on the way is tested by its keys, as it may have moved.
func removal(o finding.DeadObject, fields ...finding.DeadField) string {
	patch := []operation{{"test", "/metadata/uid", toJSON(o.UID)}}
	for _, f := range fields {
		for i, e := range f.Path {
			if e.Key == nil {
				continue
			}

			for _, key := range *e.Key {
				patch = append(patch,
					operation{"test", object.Pointer(append(slices.Clone(f.Steps[:i+1]), key.Name)), toJSON(key.Value.Unstructured())})
			}
		}
		patch = append(patch, operation{Op: "remove", Path: object.Pointer(f.Steps)})
	}

	return commandOn("patch_object", o.Ref, o.Version, string(toJSON(patch)))
}

func strip(o finding.DeadObject, e object.Entry) string {
	return commandOn("strip_entry", o.Ref, o.Version, string(toJSON(o.UID)), string(toJSON(e.Name)),
		string(toJSON(e.Operation)), string(toJSON(e.APIVersion)), string(toJSON(e.Subresource)))
}
