package format

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/report"
)

// This file groups findings by who wrote them, so that each writer costs the reader one decision.

// unknownProgram is a writer of which nothing is known, with all its findings.
type unknownProgram struct {
	Name     string
	Findings []report.Finding
}

func isOfUnknownProgram(f report.Finding) bool { return f.WriterUnknown }

// unknownPrograms gives the programs by name, and keeps the order of each one's findings.
func unknownPrograms(findings []report.Finding) (programs []unknownProgram) {
	byName := map[string][]report.Finding{}

	for _, f := range findings {
		if isOfUnknownProgram(f) {
			byName[f.Writer] = append(byName[f.Writer], f)
		}
	}

	for _, name := range slices.Sorted(maps.Keys(byName)) {
		programs = append(programs, unknownProgram{name, byName[name]})
	}

	return programs
}

// Title counts the program's findings.
func (u unknownProgram) Title() string {
	return "Unknown program " + u.Name + ": " + plural(len(u.Findings), "finding")
}

// Decision says what the reader can do, and ends in the one row that accepts all of the program's findings.
func (u unknownProgram) Decision() string {
	// In a rule these would be patterns, and would accept other managers too.
	if strings.ContainsAny(u.Name, "*(") {
		return "Nothing shows that this program is a controller, and no rule can name it. Declare its changes in a source, or undo them."
	}

	var kinds, paths []string

	for _, f := range u.Findings {
		kinds = append(kinds, object.RefOf(f.Object).GroupKind().String())
		paths = append(paths, f.Path)
	}

	// One row cannot have both makes and path.
	reach, warning := "", " The rule accepts all that the program writes to these kinds."

	switch {
	case !slices.Contains(paths, ""):
		reach, warning = " path: "+quotedList(paths)+",", ""
	case slices.Max(paths) == "":
		reach, warning = " makes: true,", ""
	}

	return fmt.Sprintf("Nothing shows that this program is a controller. If it is not, declare its changes in a source, or undo them. "+
		"If it is, add a rule to your configuration file.%s "+
		"writers: {manager: %s, role: controller, kind: %s,%s reason: WHY}", warning, strconv.Quote(u.Name), quotedList(kinds), reach)
}

func quotedList(texts []string) string {
	var quoted []string
	for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
		quoted = append(quoted, strconv.Quote(text))
	}

	return "[" + strings.Join(quoted, ", ") + "]"
}
