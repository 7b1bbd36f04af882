package result

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/report"
)

func TestConcealReplacesASecretInAName(t *testing.T) {
	for name, c := range map[string]struct {
		standIns   map[string]string
		text, want string
	}{
		"a whole word":                     {map[string]string{"abc": "${A}"}, "db-abc-tls", "db-${A}-tls"},
		"a long secret inside a word":      {map[string]string{"must-not-print": "${A}"}, "xmust-not-printx", "x${A}x"},
		"each place":                       {map[string]string{"abc": "${A}"}, "abc.abc", "${A}.${A}"},
		"the longer of two secrets first":  {map[string]string{"abc": "${A}", "abc-def": "${B}"}, "abc-def abc", "${B} ${A}"},
		"a secret is no pattern":           {map[string]string{"a.c": "${A}"}, "abc a.c", "abc ${A}"},
		"a secret that a path has quoted":  {map[string]string{`must"not-print`: "${A}"}, `data["must\"not-print"]`, `data["${A}"]`},
		"a stand-in is not replaced again": {map[string]string{"abc": "${def}", "def": "${B}"}, "abc", "${def}"},
	} {
		t.Run(name, func(t *testing.T) {
			r := New("gitops", time.Time{})
			r.Findings = []report.Finding{{Target: "ours", Path: c.text}, {Target: "another", Path: c.text}}
			r.Conceal(map[string]map[string]string{"ours": c.standIns})

			if ours, another := r.Findings[0].Path, r.Findings[1].Path; ours != c.want || another != c.text {
				t.Errorf("got %q, and %q for a target that has no secrets", ours, another)
			}
		})
	}
}

func TestConcealReachesEveryPlaceThatHoldsAName(t *testing.T) {
	const secret = "must-not-print"

	named := report.Object{Namespace: secret, Name: secret}
	target := report.Target{Type: "kustomization", Name: "k", Deployment: secret, Container: secret, Objects: []report.Object{named}}
	f := report.Finding{Target: target.ID(), Object: named, Path: secret, Name: secret, Shadows: secret, Advice: secret, Owner: secret}

	r := New("gitops", time.Time{})
	r.Targets = []report.Target{target}
	r.Findings = []report.Finding{f}
	r.Notes = []report.Finding{f}
	r.Refusals = []report.Refusal{{Target: target.ID(), Advice: secret}}
	r.Details[target.ID()] = Details{
		RunningImage: new(secret), ManifestImage: new(secret), Settings: map[string]Sides{"spec": {Live: secret, Declared: secret}},
	}
	r.Conceal(map[string]map[string]string{target.ID(): {secret: "${TOKEN}"}})

	written, err := json.Marshal([]any{r.Report, r.Details})
	if err != nil || strings.Contains(string(written), secret) || !strings.Contains(string(written), "${TOKEN}") {
		t.Errorf("got %s, %v", written, err)
	}
}
