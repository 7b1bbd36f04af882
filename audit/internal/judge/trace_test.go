package judge

import (
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/report"
)

func TestTraceFollowsOwnersAndIssuers(t *testing.T) {
	w := testworld.New(t)
	w.Write("someone", "Widget/w", "metadata: {ownerReferences: [{apiVersion: cert-manager.io/v1, kind: Certificate, name: c, uid: a}]}")
	w.Write("someone", "Certificate/c",
		"spec: {secretName: tls}, metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: w, uid: b}]}")
	w.Write("controller", "Secret/tls", "type: Opaque")

	for asked, want := range map[[2]string]string{
		{"secrets", "tls"}: "Secret Certificate Widget",
		{"widget", "nope"}: "refused no-target",
		{"nonsense", "w"}:  "refused no-target",
	} {
		s := TraceSnapshot{Kind: asked[0], Namespace: testworld.Namespace, Name: asked[1]}

		var result TraceResult
		settle(w, &s.Inputs, func() (needs Needs) {
			result, needs = Trace(s, testRules())
			return needs
		})

		got := reasons(result.Coverage.Gaps)
		for _, o := range result.Trace.Chain {
			got = append(got, o.Kind)
		}

		w.Expect([]string{want}, []string{strings.Join(got, " ")})
	}
}

func TestThatNobodyDeliversIsSaidOnlyOfWhatWasRead(t *testing.T) {
	s := &scene{world: testworld.New(t)}
	s.bundle("inner", "ConfigMap/c")
	s.bundle("outer", "Bundle/home/inner")
	s.Inventories = append(s.Inventories, source.Inventory{Denied: refusal.New(report.ReasonForbidden, "")})

	ids, err := DeliveredBy(s.Ref("ConfigMap/c"), nil, s.Inventories)
	if got := strings.Join(ids, " "); err != nil || got != "bundle/home/inner bundle/home/outer" {
		t.Errorf("got %s, %v", got, err)
	}

	if _, err := DeliveredBy(object.NewRef(object.Secret, "a", "b"), nil, s.Inventories); !refusal.Is(err, report.ReasonForbidden) {
		t.Errorf("got %v", err)
	}
}
