package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// fits reports whether one key of the exemption matches. A key that is not set matches everything.
func (e *Exemption) fits(pattern, text string) bool { return pattern == "" || e.is(pattern, text) }

func (e *Exemption) is(pattern, text string) bool {
	return pattern == text || !e.Exact && wildcard.Match(pattern, text)
}

func (e *Exemption) matches(f report.Finding) bool {
	byManager := e.Manager == "" || slices.ContainsFunc(f.Managers, func(m report.Manager) bool { return e.is(e.Manager, m.Name) })
	ofType := e.fits(e.Type, string(f.Type)) || f.Underlying != "" && e.fits(e.Type, string(f.Underlying))

	ofOwner := e.Owner == "" || f.Owner != "" && e.is(e.Owner, f.Owner)

	return e.matchesObject(f.Object) && e.matchesPlace(f) && ofType && byManager && ofOwner && e.fits(e.Target, f.Target)
}

func (e *Exemption) matchesObject(o report.Object) bool {
	return e.fits(e.Name, o.Name) &&
		e.fits(strings.ToLower(e.Kind), strings.ToLower(o.Kind)) &&
		(e.Group == nil || e.is(*e.Group, o.Group)) &&
		(e.Namespace == nil || e.is(*e.Namespace, o.Namespace))
}

func (e *Exemption) matchesPlace(f report.Finding) bool {
	if e.Exact {
		return e.Path == f.Path && e.Entry == entryOf(f)
	}

	return e.fits(e.Entry, f.Name) && (e.Path == "" || e.Path == f.Path || e.pattern.Cover(object.ParsePath(f.Path)))
}

// entryOf is the finding's name. It is empty if that name only repeats the object's name.
func entryOf(f report.Finding) string {
	if f.Subject == report.SubjectObject && f.Name == f.Object.Name {
		return ""
	}

	return f.Name
}

func (e *Exemption) expired(now time.Time) bool { return e.Expires != "" && !now.Before(e.expires) }

// lapse says why an exemption no longer covers a finding that it matches, or gives "".
func (e *Exemption) lapse(f report.Finding, now time.Time) string {
	switch {
	case e.expired(now):
		return "This finding's exemption expired on " + e.expires.Format(time.DateOnly) + "."
	case e.AsOf != "" && result.LastWrite(f).After(e.asOf):
		return e.writtenAgain()
	}

	return ""
}

func (e *Exemption) writtenAgain() string {
	return "This finding's exemption is as " +
		"of " + e.asOf.UTC().Format(time.RFC3339) +
		", and someone has written the object since. Review the finding, and then set asOf to a later time."
}

// Exempts reports whether an exemption in force covers a finding.
func (c *Config) Exempts(f report.Finding, now time.Time) bool {
	return slices.ContainsFunc(c.index.candidates(f), func(i int) bool {
		return c.Exemptions[i].matches(f) && c.Exemptions[i].lapse(f, now) == ""
	})
}

// index holds the positions of the exemptions by their literal namespace, name and path. With it, thousands of
// exemptions cost no more than a few.
type index map[indexKey][]int

// A field of an indexKey is empty where the exemption has a pattern, or does not set that key.
type indexKey struct{ namespace, name, path string }

func indexOf(exemptions []Exemption) index {
	x := index{}

	for i, e := range exemptions {
		literal := func(pattern string) string {
			if !e.Exact && strings.Contains(pattern, "*") {
				return ""
			}

			return pattern
		}

		key := indexKey{name: literal(e.Name)}
		if e.Namespace != nil {
			key.namespace = literal(*e.Namespace)
		}

		if e.Exact {
			key.path = e.Path
		}

		x[key] = append(x[key], i)
	}

	return x
}

// candidates are the exemptions that may match, in their order.
func (x index) candidates(f report.Finding) (found []int) {
	for _, namespace := range []string{"", f.Object.Namespace} {
		for _, name := range []string{"", f.Object.Name} {
			found = append(append(found, x[indexKey{namespace, name, ""}]...), x[indexKey{namespace, name, f.Path}]...)
		}
	}

	slices.Sort(found)

	return slices.Compact(found)
}

// Apply turns exempted findings into notes, and reports required exemptions that matched nothing.
func (c *Config) Apply(r *result.Result, now time.Time) {
	matched := make([]bool, len(c.Exemptions))

	r.Findings = slices.DeleteFunc(r.Findings, func(f report.Finding) bool {
		var inForce, lapsed *Exemption
		for _, i := range c.index.candidates(f) {
			e := &c.Exemptions[i]
			if !e.matches(f) {
				continue
			}

			matched[i] = true

			if e.lapse(f, now) != "" {
				lapsed = cmp.Or(lapsed, e)
			} else if inForce == nil || e.outlasts(inForce) {
				inForce = e
			}
		}

		switch {
		case inForce != nil:
			r.Notes = append(r.Notes, inForce.note(f, report.Exempted, f.Advice))

			if inForce.AsOf != "" && f.ObjectState != nil {
				note := inForce.note(f, report.ExemptionExpired, inForce.writtenAgain())
				r.Revocable = append(r.Revocable, result.Revocable{Finding: f, AsOf: inForce.asOf, Lapsed: note})
			}
		case lapsed != nil:
			r.Notes = append(r.Notes, lapsed.note(f, report.ExemptionExpired, lapsed.lapse(f, now)))
		}

		return inForce != nil
	})
	for i, e := range c.Exemptions {
		// After a refusal, the exemption might have matched something that could not be read.
		if e.Required && !matched[i] && !e.expired(now) && len(r.Refusals) == 0 && len(r.Targets) > 0 {
			r.Findings = append(r.Findings, e.unmatched(r.Targets))
		}
	}
	r.Finish()
}

// outlasts reports whether an exemption covers later writes than another does.
func (e *Exemption) outlasts(other *Exemption) bool {
	return other.AsOf != "" && (e.AsOf == "" || e.asOf.After(other.asOf))
}

// note is what a report says of a finding that the exemption matches.
func (e *Exemption) note(f report.Finding, sort report.Type, advice string) report.Finding {
	f.ID = ""
	f.Underlying = f.Type
	f.Type = sort
	f.Reason = e.Reason
	f.Advice = advice

	return f
}

func (e *Exemption) unmatched(targets []report.Target) report.Finding {
	f := report.Finding{
		Type: report.ExemptionUnmatched, Severity: report.Medium, Subject: report.SubjectObject,
		Object: report.Object{Kind: cmp.Or(e.Kind, "*"), Name: cmp.Or(e.Name, "*")}, Path: e.Path, Name: e.Reason, Reason: e.Reason,
		Advice: "A required exemption matched nothing. Check whether its object has been changed or removed, and whether the exemption is " +
			"mistyped.",
	}
	if e.Group != nil {
		f.Object.Group = *e.Group
	}

	if e.Namespace != nil {
		f.Object.Namespace = *e.Namespace
	}

	i := slices.IndexFunc(targets, func(t report.Target) bool { return t.Namespace == f.Object.Namespace || e.is(e.Target, t.ID()) })
	f.Target = targets[max(i, 0)].ID()

	return f
}
