package argo

import (
	"fmt"
	"slices"
	"time"

	// The image has no time zone database.
	_ "time/tzdata"

	"github.com/robfig/cron/v3"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/wildcard"
)

var projectKind = object.Kind{Group: "argoproj.io", Kind: "AppProject"}

// closedWindow names the sync window that keeps the Application from syncing now, or gives "". A window has no name,
// and its schedule and description are values. So the window is named by its index.
func (a *application) closedWindow(look *lookup.Lookup) string {
	project := object.NewRef(projectKind, a.controllerNamespace(), object.String(a.Spec("project")))
	if project.Name == "" {
		return ""
	}

	found, err := look.Optional(project)
	if look.DoWithout(err) || len(found) == 0 {
		return ""
	}

	var unopened string
	var allowed bool

	for i, window := range object.List(found[0].Spec("syncWindows")) {
		place := fmt.Sprintf("spec.syncWindows[%d] of %s", i, project)
		kind := object.String(window, "kind")

		switch active := isActive(window, look.Present()); {
		case !a.isIn(window):
		case kind == "deny" && active:
			return "the deny window " + place
		case kind == "allow" && active:
			allowed = true
		case kind == "allow" && unopened == "":
			unopened = "the allow window " + place + ", which is not open"
		}
	}

	if allowed {
		return ""
	}

	return unopened
}

// isIn reports whether a window selects the Application. One of the window's lists must match or, with andOperator, all
// of them.
func (a *application) isIn(window any) bool {
	var matches []bool

	for list, names := range map[string][]any{
		"applications": {a.Name},
		"namespaces":   {a.Spec("destination", "namespace")},
		"clusters":     {a.Spec("destination", "name"), a.Spec("destination", "server")},
	} {
		if patterns := object.Strings(window, list); len(patterns) > 0 {
			matches = append(matches, slices.ContainsFunc(names, func(name any) bool { return wildcard.Any(patterns, object.String(name)) }))
		}
	}

	needsAll := object.Bool(window, "andOperator")

	return slices.Contains(matches, true) && (!needsAll || !slices.Contains(matches, false))
}

func isActive(window any, now time.Time) bool {
	schedule, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(object.String(window, "schedule"))
	if err != nil {
		return false
	}

	// Argo CD also uses UTC for a time zone that it does not know.
	zone, err := time.LoadLocation(object.String(window, "timeZone"))
	if err != nil {
		zone = time.UTC
	}

	opened := schedule.Next(now.In(zone).Add(-object.Duration(window, "duration")))

	return !opened.IsZero() && opened.Before(now)
}
