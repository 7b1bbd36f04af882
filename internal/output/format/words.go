package format

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

// This file words a report for people, in the same way for every format that they read.

const minutes = "2006-01-02 15:04Z"

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}

	return fmt.Sprintf("%d %ss", n, noun)
}

// objectName is Kind/name, with the namespace if it is not the one given.
func objectName(o report.Object, namespace string) string {
	name := o.Kind + "/" + o.Name
	if o.Namespace != namespace && o.Namespace != "" {
		name += " in " + o.Namespace
	}

	return name
}

// what names the thing within the object that a finding is about, or gives "".
func what(f report.Finding) string {
	path := object.ParsePath(f.Path)
	container := path.Container()
	isUnnamedField := f.Subject == report.SubjectField && f.Name == ""
	endsAtSubject := path.IsListItem() || path.Last() == f.Name || path.Last() == "value" || f.Subject == report.SubjectEnvFrom
	isMark := f.Subject == report.SubjectLabel || f.Subject == report.SubjectAnnotation

	switch {
	case isUnnamedField && container != nil && len(path) > len(container):
		return fmt.Sprintf("%s (container %s)", path[len(container):], container.Key())
	case f.Subject == report.SubjectObject, isUnnamedField, f.Path != "" && (!endsAtSubject || f.Name == ""):
		return f.Path
	case f.Subject == report.SubjectField:
		return f.Path + " " + f.Name
	case container != nil && f.Subject != report.SubjectContainer:
		return fmt.Sprintf("%s %s (container %s)", f.Subject, f.Name, container.Key())
	case isMark && path.Root() != "metadata":
		return fmt.Sprintf("template %s %s", f.Subject, f.Name)
	}

	return string(f.Subject) + " " + f.Name
}

// kindOf is the finding's type, with its cause.
func kindOf(f report.Finding) string {
	if f.Cause != "" {
		return string(f.Type) + " (" + string(f.Cause) + ")"
	}

	return string(f.Type)
}

// who says which managers wrote it, and when.
func who(f report.Finding) string {
	if len(f.Managers) == 0 && (f.Type == report.FieldLiveOnly || f.Type == report.FieldChanged) {
		return "nobody"
	}

	names := make([]string, len(f.Managers))
	for i, m := range f.Managers {
		names[i] = managerName(m)
	}

	return strings.Join(names, ", ")
}

func managerName(m report.Manager) string {
	name := m.Name
	if m.Subresource != "" {
		name += " (" + m.Subresource + ")"
	}

	if !m.Time.IsZero() {
		name += " " + m.Time.UTC().Format(minutes)
	}

	if m.Operation == "Delete" {
		name = "deleted with " + name
	}

	if m.Users != nil {
		name += " (" + strings.Join(*m.Users, " or ") + ")"
	}

	return name
}

var upgradeWords = map[report.OnUpgrade]string{
	report.Survives: "survives the next deploy", report.Reverted: "reverted by the next deploy", report.Conflicts: "the next deploy fails",
}

// forecast says what the next deploy does to a finding, or gives "".
func forecast(f report.Finding) string {
	if f.Recreates {
		return "the next deploy deletes and recreates the object"
	}

	return upgradeWords[f.OnUpgrade]
}

// outcome is the same in a word or two, for a column.
func outcome(f report.Finding) string {
	if f.Recreates {
		return "object recreated"
	}

	return string(f.OnUpgrade)
}

// noteText is what a note has to say.
func noteText(n report.Finding) string {
	if n.Type == report.Exempted {
		return n.Reason
	}

	return n.Advice
}

// Summary is the verdict in one line.
func Summary(r report.Report) string { return string(r.Verdict) + ": " + counts(r) }

// counts says how many findings and refusals there are.
func counts(r report.Report) string {
	bySeverity := map[report.Severity]int{}

	fresh := 0
	for _, f := range r.Findings {
		bySeverity[f.Severity]++
		if f.New {
			fresh++
		}
	}

	var parts []string
	for _, s := range []report.Severity{report.High, report.Medium, report.Low} {
		if bySeverity[s] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", bySeverity[s], s))
		}
	}

	if fresh > 0 {
		parts = append(parts, fmt.Sprintf("%d new", fresh))
	}

	findings := plural(r.FindingCount, "finding")
	if len(parts) > 0 {
		findings += " (" + strings.Join(parts, ", ") + ")"
	}

	switch r.Verdict {
	case report.Refused:
		return fmt.Sprintf("%s; %s in what was measured", plural(len(r.Refusals), "refusal"), findings)
	case report.Drift:
		return findings
	default:
		return "no findings"
	}
}

// coverage says how much was looked at, and what was not.
func coverage(c report.Coverage) []string {
	lines := []string{fmt.Sprintf("Looked at %s of %s; %d had managedFields.", plural(c.Objects, "object"), plural(c.Kinds, "kind"), c.ObjectsWithManagedFields)}
	if c.FromDump {
		lines = append(lines, "Read from a dump: only the dump's kinds were audited.")
	}

	if c.Unattributed > 0 {
		lines = append(lines, counted(c))
	}

	for _, row := range [][2]string{
		{report.SkipExcluded, "Excluded"}, {report.SkipNotServed, "Not served"}, {report.SkipNotPermitted, "Not permitted, and not needed for the verdict"},
		{report.SkipRemoteCluster, "Skipped, in another cluster"}, {report.SkipGitOpsTarget, "Seen and not audited (see driftaudit gitops)"},
	} {
		var names []string
		for _, s := range c.Skipped {
			if s.Reason == row[0] {
				names = append(names, cmp.Or(s.Target, s.Kind))
			}
		}

		if len(names) > 0 {
			lines = append(lines, row[1]+": "+strings.Join(names, ", ")+".")
		}
	}

	return lines
}

// counted says who made the objects that were not named.
func counted(c report.Coverage) string {
	const mostShown = 8

	var parts []string
	for _, creator := range c.Creators[:min(len(c.Creators), mostShown)] {
		parts = append(parts, fmt.Sprintf("%d by %s", creator.Objects, cmp.Or(creator.Manager, "nobody known")))
	}

	if more := len(c.Creators) - mostShown; more > 0 {
		parts = append(parts, "and those of "+plural(more, "more manager"))
	}

	line := "Only counted: " + plural(c.Unattributed, "undeclared object")
	if len(parts) > 0 {
		line += " (" + strings.Join(parts, ", ") + ")"
	}

	if c.Unmanaged == report.UnmanagedAll {
		return line + ", which something explains."
	}

	return line + "; --unmanaged all names those that nothing explains."
}

// targetTitle names a target with its revision.
func targetTitle(t report.Target) string {
	if t.Revision == "" {
		return t.ID()
	}

	return t.ID() + ", revision " + t.Revision
}

// previewLead says what a previewed upgrade comes to. It is "" for any other report.
func previewLead(r report.Report) string {
	if r.Command != "preview" || r.Verdict == report.Refused {
		return ""
	}

	count := map[report.Type]int{}
	for _, f := range r.Findings {
		count[f.Type]++
	}

	lead := "The upgrade should succeed"
	if n := count[report.UpgradeFails]; n > 0 {
		lead = "The upgrade will fail in " + plural(n, "place")
	}

	return fmt.Sprintf("%s. It deletes %s and wipes out %s. Webhooks, quotas and hooks were not tried.",
		lead, plural(count[report.UpgradeDeletes], "object"), plural(count[report.UpgradeReverts], "hand edit"))
}
