package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/report"
)

// This file words a preview for people.

// previewLead says what a previewed upgrade comes to. It is "" for any other report.
func previewLead(r report.Report) string {
	if r.Command != "preview" || r.Verdict == report.Refused {
		return ""
	}

	var failures, objects, edits, others, moves int

	for _, f := range r.Findings {
		switch {
		case f.Type == report.UpgradeFails:
			failures++
		case f.Type == report.UpgradeDeletes && f.Path == "":
			objects++
		case f.Type == report.UpgradeReverts && f.Underlying == "":
			edits++
		case f.Type == report.UpgradeDeletes, f.Type == report.UpgradeReverts:
			others++
		case f.Type == report.PruneHazard:
			moves++
		}
	}

	subject := "The upgrade"
	if isMerge := len(r.Targets) != 1 || r.Targets[0].Type != report.TargetHelm; isMerge {
		subject = fmt.Sprintf("The merge changes %d of %s", len(r.Targets), plural(len(r.Targets)+r.Coverage.Unchanged, "target"))
		if len(r.Targets) == 0 {
			return subject + "."
		}

		subject += ", and"
	}

	lead := subject + " should succeed"
	if failures > 0 {
		lead = subject + " will fail in " + plural(failures, "place")
	}

	lead += fmt.Sprintf(". It deletes %s and wipes out %s.", someOrNo(objects, "object"), someOrNo(edits, "hand edit"))

	if others > 0 {
		lead += " It loses a stored value or an address in " + plural(others, "place") + "."
	}

	if moves > 0 {
		lead += " It may delete " + plural(moves, "object") + " on the way to another target."
	}

	if r.Narrowed != nil || slices.ContainsFunc(r.Coverage.Skipped, func(s report.Skipped) bool { return s.Reason == report.SkipExcluded }) {
		lead += " These counts lack what you have filtered out or excluded."
	}

	if r.Coverage.DryRuns > 0 {
		return lead + " The server has tried " + plural(r.Coverage.DryRuns, "write") + ". Hooks were not run."
	}

	return lead + " Webhooks, quotas and hooks were not tried."
}

func someOrNo(n int, noun string) string {
	if n == 0 {
		return "no " + noun
	}

	return plural(n, noun)
}

// objectChange is what the new source does to one object.
type objectChange struct {
	object report.Object
	// whole is a sentence for an object that the new source adds. restarts means that the object's pods are replaced.
	whole    string
	restarts bool
	fields   []fieldChange
}

type fieldChange struct{ verb, path string }

// versionLabels change on every object with each version of a chart.
var versionLabels = []string{"helm.sh/chart", "app.kubernetes.io/version", "chart", "version"}

func isVersionLabel(path string) bool {
	parsed := object.ParsePath(path)
	return parsed.Parent().Last() == "labels" && slices.Contains(versionLabels, parsed.Last())
}

// isSourceChange reports whether a note is one that sourceChanges shows.
func isSourceChange(n report.Finding) bool {
	return n.Type == report.UpgradeChanges || n.Type == report.UpgradeRestarts
}

// sourceChanges groups a preview's notes by object. folded is one sentence on the chart and version labels, or "".
func sourceChanges(notes []report.Finding) (changes []objectChange, folded string) {
	relabelled := 0

	for _, n := range notes {
		if !isSourceChange(n) {
			continue
		}

		if len(changes) == 0 || changes[len(changes)-1].object != n.Object {
			changes = append(changes, objectChange{object: n.Object})
		}

		switch change := &changes[len(changes)-1]; {
		case n.Type == report.UpgradeRestarts:
			change.restarts = true
		case len(n.Paths) == 0:
			change.whole = n.Advice
		default:
			if change.fields = fieldChanges(n); len(change.fields) < len(n.Paths) {
				relabelled++
			}
		}
	}

	if relabelled > 0 {
		folded = "The chart and version labels change on " + plural(relabelled, "object") + "."
	}

	return slices.DeleteFunc(changes, func(c objectChange) bool { return c.whole == "" && !c.restarts && len(c.fields) == 0 }), folded
}

func fieldChanges(n report.Finding) (fields []fieldChange) {
	verbs := map[string]string{}

	for _, path := range n.PathsAdded {
		verbs[path] = "adds"
	}

	for _, path := range n.PathsRemoved {
		verbs[path] = "removes"
	}

	for _, path := range n.Paths {
		if verbs[path] != "" || !isVersionLabel(path) {
			fields = append(fields, fieldChange{cmp.Or(verbs[path], "changes"), path})
		}
	}

	return fields
}

// remark is what there is to say of the object as a whole, or "".
func (c objectChange) remark() string {
	if c.restarts {
		return strings.TrimSpace(c.whole + " Its pods are replaced.")
	}

	return c.whole
}
