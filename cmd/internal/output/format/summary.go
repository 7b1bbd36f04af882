package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// This file words whole reports and targets for people, in the same way for every format that they read.

// Summary is the verdict in one line.
func Summary(r report.Report) string {
	if r.Narrowed != nil && r.Narrowed.Findings > 0 {
		return fmt.Sprintf("%s: %s; %d left out", r.Verdict, counts(r), r.Narrowed.Findings)
	}

	return string(r.Verdict) + ": " + counts(r)
}

// bySeverity counts findings by their severity, and those that are new or changed.
func bySeverity(findings []report.Finding) []string {
	count := map[string]int{}

	for _, f := range findings {
		count[string(f.Severity)]++
		count[novelty(f)]++
	}

	var parts []string

	for _, word := range []string{"high", "medium", "low", "new", "changed"} {
		if count[word] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count[word], word))
		}
	}

	return parts
}

// gone is shown in place of the verdict of a target that is no longer there. The report's own verdicts have no such word.
const gone report.Verdict = "gone"

// shownVerdict does not call a target clean if it is gone, or if its findings were only left out by a filter.
func shownVerdict(b result.Block) report.Verdict {
	switch t := b.Targets[0]; {
	case b.Verdict != report.Clean:
		return b.Verdict
	case !t.GoneSince.IsZero():
		return gone
	case t.LeftOut > 0:
		return report.Drift
	}

	return report.Clean
}

// tally counts one target's findings.
func tally(b result.Block) string {
	parts := bySeverity(b.Findings)
	if leftOut := b.Targets[0].LeftOut; leftOut > 0 {
		parts = append(parts, fmt.Sprintf("%d left out", leftOut))
	}

	return cmp.Or(strings.Join(parts, ", "), whenGone(b.Targets[0]))
}

// headline says in a few words what is most urgent about a target, or gives "". The target's findings must be sorted,
// worst first.
func headline(b result.Block) string {
	if len(b.Refusals) > 0 {
		return string(b.Refusals[0].Reason)
	}

	if len(b.Findings) == 0 || !blocksDeploy(b.Findings[0]) {
		return ""
	}

	words := map[report.Type]string{report.ReleaseStuck: "stuck", report.DeliveryBlocked: "blocked", report.UpgradeFails: "upgrade fails"}

	return cmp.Or(words[b.Findings[0].Type], "next deploy fails")
}

// counts says how many findings and refusals there are.
func counts(r report.Report) string {
	parts := bySeverity(r.Findings)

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
	lines := []string{fmt.Sprintf("Looked at %s of %s, and %d of them had managedFields.", plural(c.Objects, "object"),
		plural(c.Kinds, "kind"), c.ObjectsWithManagedFields)}
	if c.FromDump {
		lines = append(lines, "The audit read a dump, so it saw only the kinds that the dump holds.")
	}

	if c.FilesPassedOver > 0 {
		lines = append(lines, "Passed over "+plural(c.FilesPassedOver, "file")+" with no objects of a cluster.")
	}

	if slices.Contains(c.Skipped, report.Skipped{Kind: "Release", Reason: report.SkipNotInDump}) {
		lines = append(lines, "Helm releases were not audited, because the dump lacks the kind in which Helm keeps them.")
	}

	if c.Installed > 0 {
		lines = append(lines, "Counted and not named: "+plural(c.Installed, "undeclared object")+" from the cluster's installation. "+
			"Add --unmanaged all to name them.")
	}

	if c.Unattributed > 0 {
		lines = append(lines, counted(c))
	}

	// A kind that the cluster does not serve has no objects, so people need not hear of it.
	for _, row := range [][2]string{
		{report.SkipExcluded, "Excluded"},
		{report.SkipNotPermitted, "Not permitted, and not needed for the verdict"},
		{report.SkipRemoteCluster, "Skipped, because they deliver to another cluster (add --destination for these)"},
		{report.SkipGitOpsTarget, "Not audited here (run driftaudit gitops for these)"},
		{report.SkipRelease, "Left out by --skip-release"},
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

	line := "Counted and not named: " + plural(c.Unattributed, "undeclared object")
	if len(parts) > 0 {
		line += " (" + strings.Join(parts, ", ") + ")"
	}

	if c.Unmanaged == report.UnmanagedAll {
		return line + ". Each of them has an explanation."
	}

	return line + ". Add --unmanaged all to name those that have no explanation."
}

// TargetName is what people call a target.
func TargetName(t report.Target) string {
	switch t.Type {
	case report.TargetCluster:
		return strings.TrimSpace("cluster " + t.Cluster)
	case report.TargetNamespace:
		return strings.TrimSuffix("namespace "+t.Name+"@"+t.Cluster, "@")
	default:
		return t.ID()
	}
}

// targetNamed is TargetName for an id.
func targetNamed(id string) string {
	if t, ok := result.ParseTarget(id); ok {
		return TargetName(t)
	}

	return id
}

// targetTitle names a target with its revision, and with its evidence where that is weak.
func targetTitle(t report.Target) string {
	title := TargetName(t)
	if t.Revision != "" {
		title += ", revision " + t.Revision
	}

	if weak := slices.DeleteFunc(slices.Clone(t.Evidence), func(e string) bool {
		return e == "release-record" || e == "manifests"
	}); len(weak) > 0 {
		title += " (fields judged by " + strings.Join(weak, " and ") + ")"
	}

	return title
}

// caveats lists the ways in which a report is incomplete or out of date.
func caveats(r report.Report) (lines []string) {
	if n := r.Narrowed; n != nil {
		lines = append(lines, fmt.Sprintf("Left out by %s: %s, %s and %s.",
			strings.Join(n.Filters, " "), plural(n.Findings, "finding"), plural(n.Notes, "note"), plural(n.Targets, "target")))
	}

	if !r.OutOfDateSince.IsZero() {
		lines = append(lines, "Out of date: an audit on "+r.OutOfDateSince.Format(minutes)+" was refused.")
	}

	if start := historyStart(r); !r.Since.IsZero() && start.After(r.Since) {
		lines = append(lines, "The records cannot answer for the time before "+start.Format(minutes)+".")
	}

	if r.Truncated {
		lines = append(lines, "The report was cut to fit a size limit. Its counts still include everything.")
	}

	return lines
}
