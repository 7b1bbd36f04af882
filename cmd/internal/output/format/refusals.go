package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/driftaudit/driftaudit/report"
)

// Refusals words the refusals, each on one line.
func Refusals(r report.Report) []string {
	var messages []string
	for _, lines := range refusals(r) {
		messages = append(messages, strings.ReplaceAll(strings.Join(lines, " "), "\n", " "))
	}

	return messages
}

// refusals gives the lines of each message. All forbidden kinds make one message, which comes first.
func refusals(r report.Report) [][]string {
	var messages [][]string
	var forbidden []report.Refusal

	for _, f := range r.Refusals {
		switch {
		case f.Rule != nil:
			forbidden = append(forbidden, f)
		case f.Target != "" && len(r.Targets) > 1:
			messages = append(messages, []string{fmt.Sprintf("%s: %s: %s", f.Reason, targetNamed(f.Target), f.Advice)})
		default:
			messages = append(messages, []string{fmt.Sprintf("%s: %s", f.Reason, f.Advice)})
		}
	}

	if len(forbidden) == 0 {
		return messages
	}

	return slices.Insert(messages, 0, rulesToAdd(forbidden))
}

// rulesToAdd says which RBAC rules would let the audit list the forbidden kinds.
func rulesToAdd(forbidden []report.Refusal) []string {
	var kinds []string
	resources := map[report.Rule][]string{}

	for _, f := range forbidden {
		group := report.Rule{Group: f.Rule.Group, Namespace: f.Rule.Namespace}
		resources[group] = append(resources[group], strconv.Quote(f.Rule.Resource))
		kinds = append(kinds, f.Kind)
	}

	groups := slices.SortedFunc(maps.Keys(resources), func(a, b report.Rule) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group))
	})
	lines := []string{"forbidden: cannot list " + joinDistinct(kinds) + "."}

	for i, group := range groups {
		switch {
		case i > 0 && group.Namespace == groups[i-1].Namespace:
		case group.Namespace == "":
			lines = append(lines, "Add to a ClusterRole:")
		default:
			lines = append(lines, "Add to a Role in "+group.Namespace+":")
		}

		lines = append(lines, fmt.Sprintf(`- {apiGroups: [%q], resources: [%s], verbs: ["list"]}`, group.Group, joinDistinct(resources[group])))
	}

	if slices.Contains(kinds, "Secret") {
		lines = append(lines, "Helm keeps its releases in Secrets, so none can be audited without listing those.")
	}

	return append(lines, "Or leave kinds out with --exclude-kind. An audit also takes --kinds standard.")
}

func joinDistinct(names []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
}
