package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/driftaudit/driftaudit/cmd/internal/output/format"
	"github.com/driftaudit/driftaudit/report"
)

// This file plays the consumer of the ::hosting:: lines, which knows only their contract.

var payloadSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	var text bytes.Buffer
	if err := format.Schema(&text, true); err != nil {
		return nil, err
	}
	doc, err := jsonschema.UnmarshalJSON(&text)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("payload.json", doc); err != nil {
		return nil, err
	}
	return compiler.Compile("payload.json")
})

// hostingValues gives the values of the lines with that key.
func hostingValues(log, key string) []string {
	var values []string
	for line := range strings.Lines(log) {
		if value, ok := strings.CutPrefix(line, "::hosting:: "+key+"="); ok {
			values = append(values, strings.TrimSuffix(value, "\n"))
		}
	}
	return values
}

func (o *outcome) payloads() []report.Hosting {
	o.t.Helper()
	var payloads []report.Hosting
	for _, encoded := range hostingValues(o.stdout, "audit") {
		data := got(base64.StdEncoding.DecodeString(encoded))(o.t)
		must(o.t, got(payloadSchema())(o.t).Validate(got(jsonschema.UnmarshalJSON(bytes.NewReader(data)))(o.t)))
		var h report.Hosting
		must(o.t, json.Unmarshal(data, &h))
		payloads = append(payloads, h)
	}
	return payloads
}

// consumerVerdict works the verdict out from the lists alone.
func consumerVerdict(h report.Hosting) report.Verdict {
	n := len(h.EnvLiveOnly) + len(h.EnvManifestOnly) + len(h.EnvFromLiveOnly) + len(h.MountsLiveOnly) + len(h.VolumesLiveOnly) +
		len(h.ContainersLiveOnly) + len(h.PodAnnotationsLiveOnly) + len(h.PodSpecDiffs) + len(h.UnmanagedObjects) +
		len(h.UnmanagedSecrets) + len(h.PlainSecretEntries) + len(h.VolumeCapacityBelowRecord)
	for _, c := range h.ConfigMaps {
		if n += len(c.LiveOnlyKeys) + len(c.ManifestOnlyKeys) + len(c.DifferingKeys); c.MissingLive {
			n++
		}
	}
	if n > 0 {
		return report.Drift
	}
	return report.Clean
}

// checkHosting checks every report of every test against the contract of the hosting lines.
func checkHosting(t *testing.T, o *outcome) {
	t.Helper()
	var verdicts, derived, counts []string
	for _, target := range o.Targets {
		if target.Verdict != report.Refused {
			verdicts = append(verdicts, string(target.Verdict))
		}
	}
	for _, h := range o.payloads() {
		derived = append(derived, string(consumerVerdict(h)))
		counts = append(counts, strconv.Itoa(h.FindingCount))
	}
	equal(t, "verdicts derived from the lists", verdicts, derived)
	equal(t, "audit_verdict lines", verdicts, hostingValues(o.stdout, "audit_verdict"))
	equal(t, "audit_findings lines", counts, hostingValues(o.stdout, "audit_findings"))
	inBlock := false
	for line := range strings.Lines(o.stdout) {
		isHosting := strings.HasPrefix(line, "::hosting:: ")
		if strings.Count(line, "::hosting::") != map[bool]int{true: 1}[isHosting] || inBlock && !isHosting {
			t.Errorf("the marker is out of place, or the hosting lines are not last: %.200q", line)
		}
		inBlock = inBlock || isHosting
	}
	if strings.Contains(o.stderr, "::hosting::") {
		t.Errorf("the marker is in the log:\n%s", o.stderr)
	}
}
