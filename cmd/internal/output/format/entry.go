package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// This file joins the findings that are one matter to a reader. The formats for programs keep each finding apart.

// entry is what people are shown for one or more findings.
type entry struct {
	// Finding stands for the whole entry. It has the highest severity among the entry's findings, and the advice of them all.
	report.Finding
	// Spelt holds the findings that are shown one by one. Counted holds those that are only counted.
	Spelt, Counted []report.Finding
}

// matter is what the findings of one entry have in common.
type matter struct {
	target string
	// revision is set for what a failed revision has left behind.
	revision string
	// object and path are set for one variable, one key or one Secret.
	object object.Ref
	path   string
	// crowd is set for unmanaged objects that differ only in their names.
	crowd [6]string
	// id is set for a finding that stands alone.
	id string
}

// leastCrowd is the number of like objects from which on they are one entry.
const leastCrowd = 10

func crowdOf(f report.Finding) matter {
	if f.Type != report.ObjectUnmanaged || f.Writer == "" {
		return matter{}
	}

	return matter{target: f.Target, crowd: [6]string{f.Writer, f.Object.Kind, f.Object.Namespace, string(f.Severity), f.Advice, novelty(f)}}
}

// matters gives the matter of each finding.
func matters(findings []report.Finding, targets []report.Target) []matter {
	crowds := map[matter]int{}
	for _, f := range findings {
		crowds[crowdOf(f)]++
	}

	deployed := map[string]string{}
	for _, t := range targets {
		deployed[t.ID()] = t.Revision
	}

	all := make([]matter, len(findings))

	for i, f := range findings {
		ref, crowd := object.RefOf(f.Object), crowdOf(f)

		// A finding can also name the deployed revision, if someone has made that revision behind Flux's back. It has not failed.
		hasFailed := f.Revision != "" && deployed[f.Target] != "" && f.Revision != deployed[f.Target]

		switch {
		case hasFailed, f.Type == report.ReleaseStuck:
			all[i] = matter{target: f.Target, revision: f.Revision}
		case crowd != matter{} && crowds[crowd] >= leastCrowd:
			all[i] = crowd
		case ref.GroupKind() == object.Secret:
			all[i] = matter{target: f.Target, object: ref}
		case f.Subject == report.SubjectEnv || f.Subject == report.SubjectKey:
			all[i] = matter{target: f.Target, object: ref, path: object.ParsePath(f.Path).Container().String() + " " + f.Name}
		default:
			all[i] = matter{id: f.ID}
		}
	}

	return all
}

// entriesOf joins findings that are sorted worst first. An entry takes the place of its first finding.
func entriesOf(findings []report.Finding, targets []report.Target) (entries []entry) {
	places := map[matter]int{}

	for i, m := range matters(findings, targets) {
		f := findings[i]

		at, isKnown := places[m]
		if !isKnown {
			at = len(entries)
			places[m] = at
			entries = append(entries, entry{Finding: f})
		}

		if e := &entries[at]; m.crowd != [6]string{} || m.revision != "" && f.Type != report.ReleaseStuck {
			e.Counted = append(e.Counted, f)
		} else {
			e.Spelt = append(e.Spelt, f)
		}
	}

	for i := range entries {
		entries[i].complete()
	}

	return entries
}

func (e *entry) complete() {
	if len(e.Spelt) == 0 && len(e.Counted) == 1 {
		e.Spelt = e.Counted
		e.Counted = nil
	}

	all := slices.Concat(e.Spelt, e.Counted)

	e.Finding = all[0]
	e.Severity = slices.MinFunc(all, bySeverityAlone).Severity
	e.New = slices.ContainsFunc(all, func(f report.Finding) bool { return f.New })
	e.Changed = slices.ContainsFunc(all, func(f report.Finding) bool { return f.Changed })

	if e.isOfRevision() && len(e.Spelt) == 0 {
		e.Advice = "None of this is a hand edit, so the undo script leaves it alone. If the release still needs it, declare it. " +
			"Otherwise find out whether anything else needs it, before you remove it by hand."
	} else if len(e.Spelt) > 1 {
		e.Advice = jointAdvice(e.Spelt)
	}
}

// jointAdvice has each sentence of some findings' advice once.
func jointAdvice(findings []report.Finding) string {
	var sentences []string

	for _, f := range findings {
		// The finding about the missing Secret says all that the finding about the unmanaged object says, and more.
		isSaid := f.Type == report.ObjectUnmanaged && f.Object.Kind == object.Secret.Kind && !f.WriterUnknown &&
			slices.ContainsFunc(findings, func(other report.Finding) bool { return other.Type == report.SecretUnmanaged })

		for sentence := range strings.SplitAfterSeq(f.Advice+" ", ". ") {
			if !isSaid && !slices.Contains(sentences, sentence) {
				sentences = append(sentences, sentence)
			}
		}
	}

	return strings.TrimSpace(strings.Join(sentences, ""))
}

func bySeverityAlone(a, b report.Finding) int {
	return slices.Index(result.Severities, b.Severity) - slices.Index(result.Severities, a.Severity)
}

func (e entry) isOfRevision() bool { return e.Revision != "" && len(e.Counted) > 0 }

// Title is the object that the entry is about, with its namespace if that is not the one given.
func (e entry) Title(namespace string) string {
	switch {
	case len(e.Spelt) > 0:
		return objectName(shownObject(e.Finding), namespace)
	case e.isOfRevision():
		return "Revision " + e.Revision
	case e.Object.Namespace != namespace && e.Object.Namespace != "":
		return fmt.Sprintf("%d %s objects made by %s in %s", len(e.Counted), e.Object.Kind, e.Writer, e.Object.Namespace)
	}

	return fmt.Sprintf("%d %s objects made by %s", len(e.Counted), e.Object.Kind, e.Writer)
}

// each words each finding that is spelt out, and gives the distinct words that are not empty.
func (e entry) each(word func(report.Finding) string) (words []string) {
	findings := e.Spelt
	if len(findings) == 0 && !e.isOfRevision() {
		findings = e.Counted[:1]
	}

	for _, f := range findings {
		if w := word(f); w != "" && !slices.Contains(words, w) {
			words = append(words, w)
		}
	}

	return words
}

// What names the things within the object that the entry is about.
func (e entry) What() string { return strings.Join(e.each(what), ", ") }

// Kinds names the types of the entry's findings.
func (e entry) Kinds() string { return cmp.Or(strings.Join(e.each(kindOf), " and "), "left behind") }

// Types lists the types of all the entry's findings.
func (e entry) Types() (types []report.Type) {
	for _, f := range slices.Concat(e.Spelt, e.Counted) {
		types = append(types, f.Type)
	}

	return slices.Compact(slices.Sorted(slices.Values(types)))
}

// Who names the managers that wrote what the entry is about.
func (e entry) Who() string {
	all := strings.Split(strings.Join(e.each(who), ", "), ", ")
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(all))), ", ")
}

// Outcome says what the next deploy does.
func (e entry) Outcome() string { return strings.Join(e.each(outcome), "; ") }

// place is the object, and the things within it.
func (e entry) place(namespace string) string {
	return strings.TrimSuffix(e.Title(namespace)+": "+e.What(), ": ")
}

// Count counts the findings that are not spelt out, and names the first of them. It is "" if there are none.
func (e entry) Count() string {
	const mostNamed = 3

	var names []string

	for _, f := range e.Counted[:min(len(e.Counted), mostNamed)] {
		if e.isOfRevision() {
			names = append(names, strings.TrimSuffix(objectName(f.Object, f.Object.Namespace)+" ("+what(f)+")", " ()"))
		} else {
			names = append(names, f.Object.Name)
		}
	}

	text := strings.Join(names, ", ")
	if more := len(e.Counted) - mostNamed; more > 0 {
		text += fmt.Sprintf(" and %d more. -o json names them all", more)
	}

	switch {
	case len(names) == 0:
		return ""
	case e.isOfRevision():
		return fmt.Sprintf("The unfinished revision left %s behind: %s.", plural(len(e.Counted), "change"), text)
	}

	return text + "."
}

// groupBy groups the items that have the same key. A group takes the place of its first item.
func groupBy[Item any, Key comparable](items []Item, keyOf func(Item) Key) (groups [][]Item) {
	places := map[Key]int{}

	for _, item := range items {
		key := keyOf(item)

		at, isKnown := places[key]
		if !isKnown {
			at = len(groups)
			places[key] = at
			groups = append(groups, nil)
		}

		groups[at] = append(groups[at], item)
	}

	return groups
}

// sharingAdvice groups the entries that are equally grave, and have the same advice.
func sharingAdvice(entries []entry) [][]entry {
	return groupBy(entries, func(e entry) string { return fmt.Sprint(gravity(e.Finding), e.Advice) })
}

// shared leads in the advice that is given once for so many items.
func shared(items int, advice string) string {
	switch items {
	case 1:
		return advice
	case 2:
		return "For both: " + advice
	}

	return fmt.Sprintf("For each of these %d: %s", items, advice)
}
