package argo

import (
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

func TestWhichWindowHoldsASyncBack(t *testing.T) {
	const night, day = "schedule: '0 22 * * *', duration: 4h", "schedule: '0 9 * * *', duration: 8h"

	for _, c := range []struct{ name, windows, want string }{
		{"a deny window that began yesterday", "{kind: deny, " + night + ", applications: ['*']}", "the deny window spec.syncWindows[0]"},
		{"one that is over", "{kind: deny, " + day + ", applications: ['*']}", ""},
		{"one that is open in its own zone", "{kind: deny, " + day + ", timeZone: Asia/Tokyo, clusters: [in-cluster]}",
			"the deny window spec.syncWindows[0]"},
		{"one for another Application", "{kind: deny, " + night + ", applications: [b]}", ""},
		{"one that needs all its lists to match", "{kind: deny, " + night + ", applications: [a], clusters: [other], andOperator: true}", ""},
		{"an allow window that is shut", "{kind: allow, " + day + ", applications: [a]}", "the allow window spec.syncWindows[0]"},
		{"beside one that is open", "{kind: allow, " + day + ", applications: [a]}, {kind: allow, " + night + ", applications: [a]}", ""},
		{"a denial outranks it", "{kind: allow, " + night + ", applications: [a]}, {kind: deny, " + night + ", applications: [a]}",
			"the deny window spec.syncWindows[1]"},
		{"a schedule that does not parse", "{kind: deny, schedule: never, duration: 1h, applications: [a]}", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, "spec: {project: p}")
			w.Write("admin", "AppProject/argocd/p", "spec: {syncWindows: ["+c.windows+"]}")

			var window string
			with(w, func(look *lookup.Lookup, t source.Target) { window = t.(*application).closedWindow(look) })

			window, _, _ = strings.Cut(window, " of AppProject/p")
			w.Expect([]string{c.want}, []string{window})
		})
	}
}
