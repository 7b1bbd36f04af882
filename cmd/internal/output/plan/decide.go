package plan

import (
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/report"
)

// steps is the narrowest thing to do about one object.
type steps struct {
	finding.DeadObject
	// remove are the tracking marks to delete.
	remove []finding.DeadField
	// strip are the entries that alone hold nothing but what the server puts back.
	strip []object.Entry
	// decide are the fields that are real configuration. undecided are the entries that hold those fields.
	decide    []finding.DeadField
	undecided []object.Entry
	// residue is what a sweep will still report, with the reason.
	residue []residue
}

type residue struct{ why, path string }

func sameEntry(a object.Entry) func(object.Entry) bool {
	return func(b object.Entry) bool { return a.Manager == b.Manager && a.APIVersion == b.APIVersion }
}

func with(entries []object.Entry, more []object.Entry) []object.Entry {
	for _, e := range more {
		if !slices.ContainsFunc(entries, sameEntry(e)) {
			entries = append(entries, e)
		}
	}

	return entries
}

func decide(o finding.DeadObject, exempt func(report.Finding) bool) steps {
	s := steps{DeadObject: o}
	isExempt := func(f finding.DeadField) bool {
		f.Type = report.DeadManagerField // An exemption protects an object from the plan, including its phantom paths.
		return exempt(f.Written(""))
	}

	var held, strippable []object.Entry
	for _, f := range o.Fields {
		switch {
		case isExempt(f):
			held = with(held, f.Owners)
		case f.Class == finding.Configuration:
			s.decide = append(s.decide, f)
			s.undecided = with(s.undecided, f.Owners)
			held = with(held, f.Owners)
		case f.Class != finding.TrackingMark:
			strippable = with(strippable, f.Owners)
		}
	}
	// Without its marks the manager would look alive, and the open decisions would no longer be reported.
	keepMarks := o.KeepMarks && len(held) > 0

	s.strip = slices.DeleteFunc(strippable, func(e object.Entry) bool { return slices.ContainsFunc(held, sameEntry(e)) })
	for _, f := range o.Fields {
		stays := slices.ContainsFunc(f.Owners, func(e object.Entry) bool { return !slices.ContainsFunc(s.strip, sameEntry(e)) })
		switch {
		case f.Class == finding.Phantom:
		case isExempt(f):
			s.residue = append(s.residue, residue{"exempt", f.Path.String()})
		case f.Class == finding.TrackingMark && !keepMarks:
			s.remove = append(s.remove, f)
		case f.Class == finding.Configuration:
			s.residue = append(s.residue, residue{"decide", f.Path.String()})
		case stays:
			s.residue = append(s.residue, residue{"waits", f.Path.String()})
		}
	}

	return s
}
