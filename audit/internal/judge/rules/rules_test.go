package rules

import (
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/report"
)

func TestMadeByPerson(t *testing.T) {
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		// writes holds how long after the object's creation each manager last wrote.
		writes map[string]time.Duration
		want   bool
	}{
		"created by hand":                        {map[string]time.Duration{"kubectl-create": 0}, true},
		"in a console, and edited there later":   {map[string]time.Duration{"Mozilla": time.Hour}, true},
		"by hand, and at once given a finalizer": {map[string]time.Duration{"k9s": 0, "some-operator": 0}, true},
		"by a program, and applied over by hand later": {
			map[string]time.Duration{"some-operator": 0, "kubectl-client-side-apply": time.Hour}, false,
		},
		"by the server, and applied over at once": {map[string]time.Duration{"kube-apiserver": 0, "kubectl": 0}, false},
		"only labelled by hand":                   {map[string]time.Duration{"kubectl-label": 0}, false},
		"with no entries":                         {nil, false},
	} {
		m := &object.Meta{Created: created}
		for manager, after := range c.writes {
			m.Entries = append(m.Entries, object.Entry{Manager: report.Manager{Name: manager, Time: created.Add(after)}})
		}
		if got := New(nil, InForce(nil), nil).MadeByPerson(m); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
