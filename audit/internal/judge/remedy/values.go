package remedy

import (
	"maps"
	"regexp"
	"slices"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
)

// values are a release's values, with some assignments made. The adoption script makes the same assignments in jq.
type values struct {
	all object.Tree
	// assigned are the keys that make up the values file.
	assigned [][]string
}

// with is a copy in which the assignments have been made from a live object.
func (v values) with(assignments []finding.Assignment, live object.Tree) values {
	for _, a := range assignments {
		value := partOf(a.From.In(live), a.Part)

		// Helm replaces a list, so the file must hold all of it.
		switch list := slices.Clone(object.List(v.all, a.Key...)); {
		case a.Action == finding.Drop:
			value = slices.Delete(list, a.Index, a.Index+1)
		case a.Action == finding.Put && a.Index == len(list):
			value = slices.Insert(list, a.Index, value)
		case a.Action == finding.Put:
			list[a.Index] = value
			value = list
		}

		v.all = object.With(v.all, value, a.Key...)
		v.assigned = append(slices.Clip(v.assigned), a.Key)
	}

	return v
}

// file is the content of the values file.
func (v values) file() object.Tree {
	file := object.Tree{}
	for _, key := range v.assigned {
		file = object.With(file, object.Get(v.all, key...), key...)
	}

	return file
}

var imageReference = regexp.MustCompile(`^(?P<repository>[^@]*?)(?::(?P<tag>[^:/@]+))?(?:@(?P<digest>.*))?$`)

func partOf(v any, part finding.Part) any {
	switch part {
	case "":
		return v
	case finding.Unnamed:
		item := maps.Clone(object.Map(v))
		delete(item, "name")

		return item
	}

	if parts := imageReference.FindStringSubmatch(object.String(v)); parts != nil {
		return parts[imageReference.SubexpIndex(string(part))]
	}

	return ""
}
