package format

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// This file words one finding for people, in the same way for every format that they read.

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

// shownObject is the object that people see a finding as being about. For a stuck release that is the release, and not
// its record.
func shownObject(f report.Finding) report.Object {
	if f.Type == report.ReleaseStuck {
		return report.Object{Kind: "Release", Namespace: f.Object.Namespace, Name: f.Name}
	}

	return f.Object
}

// place is the object, and the thing within it.
func place(f report.Finding, namespace string) string {
	name := objectName(shownObject(f), namespace)
	if within := what(f); within != "" {
		return name + ": " + within
	}

	return name
}

// particulars are what is known of a finding beside its place and its advice. sort names its type.
func particulars(f report.Finding, sort string, audited time.Time) string {
	if managers := who(f); strings.HasPrefix(managers, "deleted") {
		sort += ", " + managers
	} else if managers != "" && f.Type == report.UpgradeReverts {
		sort += "; written by " + managers
	} else if managers != "" {
		sort += " by " + managers
	}

	parts := []string{novelty(f), sort}
	if age := openFor(f, audited); age != "" {
		parts = append(parts, "open for "+age)
	}

	if f.Shadows != "" {
		parts = append(parts, "shadows "+f.Shadows)
	}

	parts = append(parts, forecast(f))
	if f.Owner != "" {
		parts = append(parts, "owner "+f.Owner)
	}

	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// novelty says whether a finding is new or changed since the baseline, or gives "".
func novelty(f report.Finding) string {
	switch {
	case f.New:
		return "new"
	case f.Changed:
		return "changed"
	}

	return ""
}

// nextDeploy says what the next deploy does to a finding, both in a word or two and as a clause. Both are "" if there
// is no next deploy, or its effect is not known. Where a reconcile comes first, the words are about the reconcile.
func nextDeploy(f report.Finding) (word, clause string) {
	target, _ := result.ParseTarget(f.Target)

	switch {
	case result.IsScope(target), f.Type == report.UpgradeReverts:
		// The type upgrade-reverts says it already.
	case f.OnReconcile == report.RevertedByReconcile && f.Recreates:
		return "recreated at reconcile", "the next reconcile deletes and recreates the object, with no new commit"
	case f.OnReconcile == report.RevertedByReconcile && f.Type == report.ObjectMissing:
		return "created at reconcile", "created again by the next reconcile, with no new commit"
	case f.OnReconcile == report.RevertedByReconcile:
		return "reverted at reconcile", "reverted by the next reconcile, with no new commit"
	case f.OnReconcile == report.SurvivesReconcile && f.OnUpgrade == "":
		return "survives reconciles", "survives each reconcile"
	case f.OnReconcile == report.SurvivesReconcile && f.OnUpgrade == report.Reverted:
		f.OnReconcile = ""
		word, clause = nextDeploy(f)

		return word, "survives each reconcile; " + clause
	case f.Recreates:
		return "object recreated", "the next deploy deletes and recreates the object"
	case f.OnUpgrade == report.Conflicts && !blocksDeploy(f):
		return "fails on another edit", "the next deploy fails on another edit"
	case f.OnUpgrade == report.Conflicts:
		return "fails", "the next deploy fails"
	case f.Type == report.ObjectMissing && f.OnUpgrade == report.Reverted:
		return "created again", "created again by the next deploy"
	case f.Type == report.ObjectMissing && f.OnUpgrade == report.Survives:
		return "stays missing", "still missing after the next deploy"
	case f.OnUpgrade == report.Reverted:
		return "reverted", "reverted by the next deploy"
	case f.OnUpgrade == report.Survives:
		return "survives", "survives the next deploy"
	}

	return "", ""
}

func forecast(f report.Finding) string {
	_, clause := nextDeploy(f)
	return clause
}

func outcome(f report.Finding) string {
	word, _ := nextDeploy(f)
	return word
}

// noteKind is the note's type. For an exempted finding, it also has the finding's type.
func noteKind(n report.Finding) string {
	if n.Type == report.Exempted {
		return strings.TrimSpace(string(n.Type) + " " + string(n.Underlying))
	}

	return string(n.Type)
}

// noteText is what a note has to say.
func noteText(n report.Finding) string {
	if n.Type == report.Exempted {
		return n.Reason
	}

	return n.Advice
}
