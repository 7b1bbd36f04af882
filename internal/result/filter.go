package result

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// Filter narrows what is shown of a result. A finding stays if it passes each part that is set.
type Filter struct {
	// Severity is the lowest severity that is shown.
	Severity report.Severity
	// Only holds "new", "changed" and finding types. A finding must match one of them.
	Only []string
	// Selector is for the labels of targets.
	Selector string
	// Include and Exclude are patterns for namespaces.
	Include, Exclude []string
}

// Flags spells the filter as it was given. It is empty for one that lets everything through.
func (f Filter) Flags() (flags []string) {
	for _, part := range [][2]string{
		{"--severity", string(f.Severity)}, {"--only", strings.Join(f.Only, ",")}, {"--selector", f.Selector},
		{"--include-namespace", strings.Join(f.Include, ",")}, {"--exclude-namespace", strings.Join(f.Exclude, ",")},
	} {
		if part[1] != "" {
			flags = append(flags, part[0]+"="+part[1])
		}
	}

	return flags
}

// Check refuses a term that could never match, since a typo must not read as a pass.
func (f Filter) Check() error {
	isUnknown := func(term string) bool { return !IsAboutBaseline(term) && report.Type(term).Info().Meaning == "" }
	_, errSelector := labels.Parse(f.Selector)

	switch i := slices.IndexFunc(f.Only, isUnknown); {
	case f.Severity != "" && !slices.Contains(Severities, f.Severity):
		return fmt.Errorf("--severity %q is not one of %v", f.Severity, Severities)
	case i >= 0:
		return fmt.Errorf("--only %q is not new, changed, the type of a note, or one of %v", f.Only[i], FindingTypes())
	case errSelector != nil:
		return errors.New("-l is not a label selector such as team=pay")
	case slices.Contains(f.Include, "") || slices.Contains(f.Exclude, ""):
		return errors.New("--include-namespace and --exclude-namespace need a pattern")
	}

	return nil
}

func (f Filter) showsNamespace(name string) bool {
	return (len(f.Include) == 0 || wildcard.Any(f.Include, name)) && !wildcard.Any(f.Exclude, name)
}

func (f Filter) shows(finding report.Finding) bool {
	isGraveEnough := f.Severity == "" || meets(finding, string(f.Severity))
	isOfASort := len(f.Only) == 0 || slices.ContainsFunc(f.Only, func(term string) bool { return meets(finding, term) })

	return isGraveEnough && isOfASort && f.showsNamespace(HomeOf(finding.Target, finding.Object))
}

// HomeOf is the namespace under which an object is counted. A cluster-scoped object is counted under its target's
// namespace.
func HomeOf(target string, o report.Object) string {
	if object.RefOf(o).GroupKind() == object.Namespace {
		return o.Name
	}

	t, _ := ParseTarget(target)

	return cmp.Or(o.Namespace, t.Namespace)
}

// Apply gives what the filter leaves of a finished result. It does not change that result. Every refusal remains, with
// its target.
func (f Filter) Apply(whole *Result) *Result {
	if len(f.Flags()) == 0 {
		return whole
	}

	selector, _ := labels.Parse(f.Selector)
	isSelected := func(target string) bool { return selector.Matches(labels.Set(whole.TargetLabels[target])) }
	isHidden := func(finding report.Finding) bool { return !isSelected(finding.Target) || !f.shows(finding) }

	r := new(*whole)
	r.Whole = whole
	r.Findings = slices.DeleteFunc(slices.Clone(r.Findings), isHidden)
	r.Notes = slices.DeleteFunc(slices.Clone(r.Notes), isHidden)
	r.Targets = nil

	had := byTarget(whole.Findings)
	has := byTarget(r.Findings)
	notes := byTarget(r.Notes)

	for _, t := range whole.Targets {
		id := t.ID()
		t.LeftOut += len(had[id]) - len(has[id])
		hasNews := len(has[id])+len(notes[id])+r.Omitted[id] > 0 || t.Verdict == report.Refused

		if hasNews || isSelected(id) && f.showsNamespace(t.Namespace) {
			r.Targets = append(r.Targets, t)
		}
	}

	r.Narrowed = addNarrowed(whole.Narrowed, &report.Narrowed{
		Filters: f.Flags(), Findings: len(whole.Findings) - len(r.Findings),
		Notes: len(whole.Notes) - len(r.Notes), Targets: len(whole.Targets) - len(r.Targets),
	})
	r.Finish()

	return r
}

func addNarrowed(a, b *report.Narrowed) *report.Narrowed {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}

	return &report.Narrowed{
		Filters:  slices.Compact(slices.Concat(a.Filters, b.Filters)),
		Findings: a.Findings + b.Findings, Notes: a.Notes + b.Notes, Targets: a.Targets + b.Targets,
	}
}
