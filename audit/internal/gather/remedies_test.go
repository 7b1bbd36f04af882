package gather

import (
	"testing"

	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

func TestRemediesOfTheRecordedRelease(t *testing.T) {
	r := auditDump(t, request.Request{
		Command: request.Release, Namespace: "shop", Name: "shop", Exclude: []string{"ClusterRole"}, Undo: true, Adopt: true,
	}, shop)

	var undone, adopted []string

	for _, undo := range r.Remedies[0].Undo {
		undone = append(undone, undo.String())
	}

	for _, adoption := range r.Remedies[0].Adoptions {
		adopted = append(adopted, adoption.Finding.Object.Kind+" "+adoption.Finding.Name+": "+adoption.Key.String()+adoption.WhyNot)
	}

	w := testworld.New(t)
	w.Expect([]string{"ConfigMap/web", "Deployment/web", "Secret/web"}, undone)

	// The chart has no key for variables, sidecars or further data.
	const noKey = ": none of those that were tried declares it and changes nothing else"

	w.Expect([]string{
		"ConfigMap FEATURE_CHECKOUT" + noKey, "Deployment REGION" + noKey, "Deployment SMTP_HOST" + noKey, "Deployment debug" + noKey,
		"Secret password: the data of a Secret is never put in a values file",
	}, adopted)
}
