package diff

import (
	"maps"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
)

type walker struct {
	*Input
	// shared means that a manager other than the deployer owns something besides the status.
	shared bool
	found  []Difference
}

// place is a position in the walk.
type place struct {
	node *schema.Node
	path object.Path
	// unit is the path of the atomic value that the place is in, or nil.
	unit object.Path
	// applied means that the manifest sets the unit. Outside a unit, it means that the manifest sets this field.
	applied  bool
	inSchema bool
	// defaults are the values that the server may have filled in here.
	defaults []any
}

func (p place) owned() object.Path {
	if p.unit != nil {
		return p.unit
	}

	return p.path
}

// atomic is the same place, as the root of a value that is owned as a whole.
func (p place) atomic() place {
	p.unit = p.owned()
	return p
}

func (w *walker) walk(at place, want, got any) {
	if at.node.Form == schema.Ignored {
		return
	}

	if at.node.Atomic {
		at = at.atomic()
	}

	noWant := blank(at.node, want)
	noGot := blank(at.node, got)

	// An unknown value could be anything, even a zero that the server does not store.
	_, opaque := want.(object.Opaque)
	mayMatch := opaque && (!noGot || !at.node.KeepsZero)

	switch {
	case opaque && !noGot && w.UnknownByOwnership && w.takenFromDeployer(at):
		w.changed(at, want, got)
	case noWant && noGot, mayMatch:
	case !noWant && !noGot, w.holdsThings(at, want, got):
		w.compare(at, want, got)
	case noWant:
		w.liveOnly(at, want, got)
	default:
		w.missing(at, want, got)
	}
}

// holdsThings reports whether a value that one side lacks is only a container. Each thing in a container is reported by
// itself.
func (w *walker) holdsThings(at place, want, got any) bool {
	n := at.node
	v := got
	if v == nil {
		v = want
	}

	switch v := v.(type) {
	case []any:
		hasItems := n.Set || listKeys(n, at.path, w.Own) != nil || references[at.path.Last()] != nil

		return hasItems && len(at.defaults) == 0

	case object.Tree:
		_, defaulted := firstOf(at.defaults).(object.Tree)
		isHeading := n.Form == schema.Map || !n.KeepsZero || defaulted && got != nil
		isTopLevel := len(at.path) == 1 && n.Custom
		looksLikeMap := (n.Form == schema.Free || n.Form == schema.Unknown) && at.path.Last() != "" && isDictionary(v)

		return at.inSchema && (isHeading || isTopLevel || looksLikeMap)
	}

	return false
}

func firstOf(values []any) any {
	if len(values) == 0 {
		return nil
	}

	return values[0]
}

// compare handles two values of which at most one is absent.
func (w *walker) compare(at place, want, got any) {
	wantTree, isTree := want.(object.Tree)
	gotTree, gotIsTree := got.(object.Tree)
	wantList, isList := want.([]any)

	gotList, gotIsList := got.([]any)
	switch {
	case (isTree || want == nil) && (gotIsTree || got == nil):
		w.fields(at, wantTree, gotTree)
	case (isList || want == nil) && (gotIsList || got == nil):
		w.list(at, wantList, gotList)
	case sameScalar(at, want, got):
		w.same(at)
	default:
		w.changed(at, want, got)
	}
}

func (w *walker) fields(at place, want, got object.Tree) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(got))
	slices.Sort(names)

	for _, name := range slices.Compact(names) {
		wanted, set := want[name]
		node, inSchema := at.node.Field(name)
		// A null map entry is stored as the zero value of its type.
		storedAsZero := got[name] == "" || node.Form == schema.Quantity && got[name] == "0"
		if set && wanted == nil && at.node.Form == schema.Map && storedAsZero {
			continue
		}

		child := place{node: node, path: at.path.Field(name), unit: at.unit, applied: at.applied, inSchema: at.inSchema && inSchema}
		if at.unit == nil {
			child.applied = set
		}

		if blank(node, wanted) || node.Form == schema.Map || node.Form == schema.Struct {
			child.defaults = w.defaults(at, name, want, got)
		}
		w.walk(child, wanted, got[name])
	}
}

// defaults lists the values that the server may have filled in for a field. A default can depend on the neighbouring
// fields. Those may have been edited too, so both their declared and their live values are tried.
func (w *walker) defaults(parent place, name string, want, got object.Tree) []any {
	var values []any
	// A custom resource's default applies only to a field that is absent altogether.
	if want == nil || !parent.node.Custom {
		for _, d := range parent.defaults {
			values = append(values, object.Get(d, name))
		}
	}

	field, _ := parent.node.Field(name)
	if d := field.Default; d != nil {
		values = append(values, d.For(w.Live.Kind, got))
		if d.Derived != "" && want != nil {
			values = append(values, d.For(w.Live.Kind, want))
		}
	}

	return slices.DeleteFunc(values, func(v any) bool { return v == nil })
}

// probe compares two values without recording anything. It gives the most serious change that it found, or 0.
func (w *walker) probe(at place, want, got any) Change {
	side := &walker{Input: w.Input}
	at.defaults = nil
	side.walk(at, want, got)

	var gravest Change
	for _, d := range side.found {
		if gravest == 0 || d.Change < gravest {
			gravest = d.Change
		}
	}

	return gravest
}
