package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestAListKeyThatIsAValueIsHidden(t *testing.T) {
	t.Parallel()

	s := extendedPlane(t).freshSpace(t)
	keyedBy := func(key string) string {
		return fmt.Sprintf(`{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name, %s],
			items: {type: object, required: [name, %[1]s],
			properties: {name: {type: string}, %[1]s: {type: string}, note: {type: string}}}}`, key)
	}

	s.create("bootstrap", strings.Replace(definition("keys.example.com", "Route", "v1"), "x-kubernetes-preserve-unknown-fields: true",
		"properties: {spec: {type: object, properties: {headers: "+keyedBy("value")+", logins: "+keyedBy("apiToken")+"}}}", 1))

	route := func(spec string) string {
		return "{apiVersion: keys.example.com/v1, kind: Route, metadata: {name: r}, spec: " + spec + "}"
	}

	got(s.Resource(s.parse(route("{}"))[0]))(t)
	s.deploy("helm4", route("{headers: [{name: a, value: must-not-print-1}, {name: a, value: must-not-print-2, note: a}]}"))
	s.audit("--kinds", "standard").wantFindings()

	s.apply("k9s", route("{headers: [{name: a, value: must-not-print-2, note: b}], logins: [{name: b, apiToken: must-not-print}]}"))

	plan := filepath.Join(t.TempDir(), "plan.sh")
	s.command("managers", "-n", s.ns, "--dead", "k9s", "--plan", plan).report(t)
	checkNoLeak(t, readFile(t, plan))
	s.command("trace", "route.keys.example.com/r", "-n", s.ns).run(t)

	undo, o := s.scriptOf("helm4", "--plan", "--kinds", "standard")
	o.wantFindings("field-changed Route/r spec.headers[name=a,value=…].note", "field-live-only Route/r spec.logins[apiToken=…,name=b]")

	undo.mustRun(append([]string{"--apply"}, undo.ids()...)...)
	s.audit("--kinds", "standard").wantFindings()

	undo.mustRun("--restore")
	equal(t, "the findings once restored", withManagers(o), withManagers(s.audit("--kinds", "standard")))
}

func TestAPlanEscapesNamesInItsMessages(t *testing.T) {
	s := newSpace(t)
	s.apply(flux, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role,
		metadata: {name: "a\n::error::b", labels: {kustomize.toolkit.fluxcd.io/name: apps}}}`)

	plan, _ := s.cleanupScript("-n", s.ns, "--dead", flux)
	contains(t, plan.mustRun(), `would remove `+s.ns+` Role/a\n:\:error:\:b`)
}

func TestAnExpressionThatWouldRunAwayIsOnlyNoted(t *testing.T) {
	t.Parallel()

	recorded := readFile(t, recording("Application", "edited"))
	audit := func(dump string) *outcome {
		return reportOf(t, "gitops", "-A", "--from", writeTemp(t, "dump.json", dump))
	}
	honoured := audit(recorded)

	for _, expression := range []string{`.data[("x"*1000000000)]`, `repeat(.)`} {
		o := audit(strings.ReplaceAll(recorded, strconv.Quote(`.spec.template.spec.containers[].env[] | select(.name == "IGNORED")`),
			strconv.Quote(expression)))

		equal(t, "refusals, and findings more than under a plain path", []int{0, 1},
			[]int{len(o.Refusals), o.FindingCount - honoured.FindingCount})
		contains(t, o.stdout, "was not run, and exempts nothing")
	}
}
