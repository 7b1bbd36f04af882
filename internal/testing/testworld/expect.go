package testworld

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// Brief is a finding in one line: its type, object and path and then, where it has them,
// "high", its cause and what the next deploy does. The way to the pod spec is left out.
func Brief(f report.Finding) string {
	words := []string{string(f.Type), f.Object.Kind + "/" + f.Object.Name, strings.TrimPrefix(f.Path, "spec.template.spec.")}
	if f.Severity == report.High {
		words = append(words, "high")
	}

	words = append(words, string(f.Cause), string(f.OnUpgrade))

	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// Briefs gives each draft's brief.
func Briefs(drafts []finding.Draft) []string {
	var briefs []string
	for _, d := range drafts {
		briefs = append(briefs, Brief(d.Written("")))
	}

	return briefs
}

// Expect checks that two lists hold the same lines, in any order.
func (w *World) Expect(want, got []string) {
	w.t.Helper()

	if d := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)), cmpopts.EquateEmpty()); d != "" {
		w.t.Errorf("(-want +got):\n%s", d)
	}
}

// Record stores one revision of the Helm release "shop". fields are those of the record's JSON, in YAML.
func (w *World) Record(revision int, status, fields string) {
	w.t.Helper()
	w.RecordOf("shop", revision, status, fields)
}

// RecordOf is Record for a release of any name.
func (w *World) RecordOf(release string, revision int, status, fields string) {
	w.t.Helper()

	record := w.Tree(fmt.Sprintf("{name: %s, namespace: %s, version: %d, %s}", release, Namespace, revision, fields))
	record = object.With(record, status, "info", "status")

	// Helm encodes the record in base64, and the Secret encodes it once more.
	encoded := base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString(w.toJSON(record))))
	labels := fmt.Sprintf("{owner: helm, name: %s, version: '%d', status: %s}", release, revision, status)
	name := fmt.Sprintf("Secret/sh.helm.release.v1.%s.v%d", release, revision)

	w.Write("helm", name, "metadata: {labels: "+labels+"}, data: {release: "+encoded+"}")
}

// Quoted is Manifest as a quoted string, for a field of a record.
func (w *World) Quoted(name, fields string) string {
	return fmt.Sprintf("%q", w.toJSON(w.Manifest(name, fields)))
}

// HelmStamps are the fields that Helm adds to an object of the release "shop".
const HelmStamps = "metadata: {labels: {app.kubernetes.io/managed-by: Helm}, " +
	"annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: shop}}"

// InPod is the fields of a workload whose pod spec has those.
func InPod(fields string) string { return "spec: {template: {spec: {" + fields + "}}}" }

// InApp is the fields of a workload whose container "app" has those.
func InApp(fields string) string { return InPod("containers: [{name: app, " + fields + "}]") }

// BriefDelivery is a delivery in one line: its cause, the object that shows it and the dependencies that lead there.
func BriefDelivery(d source.Delivery) string {
	if !d.Blocked() && d.Says != "" {
		return "pending"
	}

	brief := string(d.Cause)
	if d.ShownBy.Name != "" {
		brief += " at " + d.ShownBy.Name
	}

	for _, dependency := range d.Through {
		brief += " through " + dependency
	}

	return brief
}
