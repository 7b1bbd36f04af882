package e2e

import (
	"encoding/json"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/driftaudit/driftaudit/cmd/internal/output/publish"
	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// The files in fixtures/v1 were written by the first release. They are never written again.

func parsed(t *testing.T, text string) (v any) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &v))
	return v
}

// keeps checks that all that is in old is in now, unchanged.
func keeps(t *testing.T, at string, old, now any) {
	t.Helper()
	switch old := old.(type) {
	case map[string]any:
		nowMap, _ := now.(map[string]any)
		for key, v := range old {
			keeps(t, at+"."+key, v, nowMap[key])
		}
	case []any:
		nowList, _ := now.([]any)
		equal(t, at+": length", len(old), len(nowList))
		for i := range min(len(old), len(nowList)) {
			keeps(t, at, old[i], nowList[i])
		}
	default:
		equal(t, at, old, now)
	}
}

func TestVersion1StillOpens(t *testing.T) {
	t.Parallel()
	stored := parsed(t, readFile(t, fixture("v1", "report.json")))
	for _, name := range []string{"report.json", "hosting.log"} {
		keeps(t, name, stored, parsed(t, cli(t, "show", fixture("v1", name), "-o", "json").stdout))
	}

	var record corev1.ConfigMap
	must(t, json.Unmarshal([]byte(readFile(t, fixture("v1", "record.json"))), &record))
	r, seen, err := publish.DecodeRecord(&record)
	must(t, err)
	keeps(t, "record", parsed(t, record.Data["report.json"]), parsed(t, string(got(json.Marshal(r.Report))(t))))
	equal(t, "first-seen times", r.FindingCount, len(seen))

	// A finding keeps its id, or every baseline and record would call it new.
	equal(t, "against the stored baseline", exitMeasured,
		cli(t, append(demoArgs(), "--config", fixture("v1", "config.yaml"), "--baseline",
			fixture("v1", "report.json"), "--fail-on", "new")...).code)
}

func TestAVersion1RecordIsFoundInACluster(t *testing.T) {
	s := newSpace(t)
	record := s.parse(readFile(t, fixture("v1", "record.json")))[0]
	got(s.Create("driftaudit", record))(t)
	equal(t, "findings", 6,
		s.command("show", "-n", "shop", "--release", "shop", "--revision", "1", "--record-namespace", s.ns).report(t).FindingCount)
}

// shapeOnly keeps only the names and the types of a schema.
func shapeOnly(v any) any {
	m, ok := v.(map[string]any)
	if list, isList := v.([]any); isList {
		for i := range list {
			list[i] = shapeOnly(list[i])
		}
	}
	for key, item := range m {
		if _, isProperty := item.(map[string]any); !isProperty && (key == "description" || key == "title" || key == "required" || key == "enum") {
			delete(m, key)
		} else if ok {
			m[key] = shapeOnly(item)
		}
	}
	return v
}

func TestNoJSONNameIsRemovedOrRetyped(t *testing.T) {
	t.Parallel()
	now := cli(t, "schema").stdout
	keeps(t, "schema", shapeOnly(parsed(t, readFile(t, fixture("v1", "schema.json")))), parsed(t, now))
	equal(t, "the committed schema", readFile(t, filepath.Join(testcluster.Root(), "report", "schema.json")), now)
}
