package audit_test

import (
	"context"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/driftaudit/driftaudit/audit"
	"github.com/driftaudit/driftaudit/report"
)

// nowhere is a loopback port that nothing listens on.
var nowhere = &rest.Config{Host: "https://127.0.0.1:1"}

func TestWrongCallsAreErrors(t *testing.T) {
	for want, o := range map[string]audit.Options{
		"Config is nil":         {Namespace: "shop"},
		"does not go with":      {Config: nowhere, AllNamespaces: true, Release: "shop"},
		"ExpectRevision needs":  {Config: nowhere, Namespace: "shop", ExpectRevision: 1},
		"an empty name":         {Config: nowhere, Namespace: "shop", ExcludeKinds: []string{""}},
		"Secrets or ConfigMaps": {Config: nowhere, Namespace: "shop", HelmDriver: "sql"},
		"Settings, line 2":      {Config: nowhere, Namespace: "shop", Settings: []byte("\nmistyped: must-not-print")},
	} {
		r, err := audit.Run(t.Context(), o)
		if r != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "must-not-print") {
			t.Errorf("want an error with %q, got %v and %v", want, r, err)
		}
	}
}

func TestWhatCannotBeMeasuredIsARefusal(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()

	for want, ctx := range map[report.Reason]context.Context{report.ReasonUnreadable: t.Context(), report.ReasonInterrupted: stopped} {
		r, err := audit.Run(ctx, audit.Options{Config: nowhere, Namespace: "shop", Release: "shop", ExpectRevision: 1})
		if err != nil || r.Verdict != report.Refused || r.Refusals[0].Reason != want || r.Findings == nil {
			t.Errorf("want %s, got %+v and %v", want, r, err)
		}
	}
}
