package judge

import (
	"reflect"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// ignoreRule is one of the user's rules, and the differences that remain after it.
type ignoreRule struct {
	source.Ignore
	left []diff.Difference
	// live is the live object without what the rule covers.
	live object.Tree
}

// ignoreRules applies the rules as a deployer does. It takes the ignored paths out of both sides, and sees which
// differences are left.
func (c *comparison) ignoreRules() []ignoreRule {
	all := make([]ignoreRule, len(c.declared.Ignores))

	for i, rule := range c.declared.Ignores {
		in := c.Input
		in.Live = &object.Object{Meta: c.Live.Meta, Version: c.Live.Version, Tree: rule.Without(c.Live.Tree)}

		switch {
		case c.Guessed:
			in.Desired = diff.Project(in.Live.Tree, c.Own, c.Schema, c.Deployer.Has)
		case c.Desired["stringData"] != nil:
			// A rule names a Secret's keys under data, where the server stores them.
			in.Desired = rule.Without(c.Stored())
		default:
			in.Desired = rule.Without(c.Desired)
		}

		all[i] = ignoreRule{Ignore: rule, left: diff.Compare(in), live: in.Live.Tree}
	}

	return all
}

// coveredByRules gives the index of each difference that the deployer does not count as drift, and of each that a deploy
// leaves alone because of an ignore rule.
func (a *fieldAudit) coveredByRules() (ignored, kept map[int]bool) {
	ignored = map[int]bool{}
	kept = map[int]bool{}

	for i, d := range a.diffs {
		rule, isIgnored := ignoredBy(a.ignored, d)
		ignored[i] = isIgnored || a.isStamp(d)
		kept[i] = rule.Kept || slices.ContainsFunc(a.ignored, func(rule ignoreRule) bool { return a.keepsListOf(rule, d) })
	}

	return ignored, kept
}

// keepsListOf reports whether a difference lies in a live list that a deploy keeps whole, since a rule covers a part of that list.
func (a *fieldAudit) keepsListOf(rule ignoreRule, d diff.Difference) bool {
	if !rule.KeepsLists {
		return false
	}

	// The deploy can merge the keyed lists of built-in kinds, and no list of a custom resource.
	list := d.Unit
	for end := len(d.Path); end > 0 && a.Schema.Custom; end-- {
		if object.List(d.Path[:end].In(a.Live.Tree)) != nil {
			list = d.Path[:end]
		}
	}

	live := object.List(list.In(a.Live.Tree))

	return live != nil && !d.Reordered && !reflect.DeepEqual(live, object.List(list.In(rule.live)))
}

// ignoredBy finds the rule that covers a difference.
func ignoredBy(all []ignoreRule, d diff.Difference) (rule source.Ignore, found bool) {
	for _, rule := range all {
		byManager := d.Change != diff.Missing && rule.Managers.Any(d.Owners)
		byPath := !slices.ContainsFunc(rule.left, d.Overlaps)

		if rule.All || byManager || byPath {
			return rule.Ignore, true
		}
	}

	return source.Ignore{}, false
}

func (a *fieldAudit) noteUnusedRules() {
	if i := slices.IndexFunc(a.declared.Ignores, source.Ignore.HasUnusedExpression); i >= 0 {
		advice := "A jq expression in " + a.declared.Ignores[i].Why +
			" was not run, and exempts nothing. driftaudit runs only expressions that are a path, with or without select."
		a.notes = append(a.notes, finding.About(a.Live.Report(), report.NotCompared, advice))
	}
}
