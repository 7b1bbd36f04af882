package result

import (
	"errors"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/report"
)

func TestAFindingIsResolvedOnlyIfTheLaterRunLooked(t *testing.T) {
	run := func(findings ...finding.Draft) *Result {
		r := New("gitops", time.Time{})
		r.Coverage.Audited = []string{"ConfigMap"}
		r.File(report.Target{Type: report.TargetKustomization, Name: "a", Evidence: []string{"manifests"}}, findings)
		r.Finish()
		return r
	}
	missing := finding.Draft{Type: report.FieldMissing, Object: report.Object{Kind: "ConfigMap", Name: "c"}, Path: object.NewPath("data", "a")}
	for name, c := range map[string]struct {
		alter func(*Result)
		want  report.Type
	}{
		"it looked":             {func(*Result) {}, report.Resolved},
		"it was refused":        {func(r *Result) { r.Refuse("", errors.New("")) }, report.NotRechecked},
		"at another target":     {func(r *Result) { r.Targets[0].Name = "b" }, report.NotRechecked},
		"not at that kind":      {func(r *Result) { r.Coverage.Audited = nil }, report.NotRechecked},
		"with weaker evidence":  {func(r *Result) { r.Targets[0].Evidence = []string{"managed-fields"} }, report.NotRechecked},
		"for another question":  {func(r *Result) { r.Command = "prune" }, report.NotRechecked},
		"and its lists are cut": {func(r *Result) { r.Truncated = true }, report.NotRechecked},
	} {
		later := run()
		c.alter(later)
		later.Finish()
		if later.CompareWith(run(missing)); len(later.Notes) != 1 || later.Notes[0].Type != c.want {
			t.Errorf("%s: got %v, want %s", name, later.Notes, c.want)
		}
	}
}
