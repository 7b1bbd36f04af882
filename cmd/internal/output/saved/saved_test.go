package saved

import (
	"os"
	"testing"

	"github.com/driftaudit/driftaudit/report"
)

// Whatever parses has a verdict that its own lists bear out.
func FuzzParse(f *testing.F) {
	for _, name := range []string{"hosting.log", "report.json"} {
		data, err := os.ReadFile("../../../../fixtures/v1/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
		f.Add(data[:len(data)-40])
	}
	f.Add([]byte("::hosting:: audit_target=a/b/c\n::hosting:: audit_refused=x\n::hosting:: audit_targets=1\n"))
	f.Add([]byte("t stdout P ::hosting:: audit=\n{\"log\":\"::hosting::\"}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		results, err := Parse(data)
		if err == nil && len(results) == 0 {
			t.Error("neither a report nor an error")
		}
		for _, r := range results {
			if clean := len(r.Findings)+len(r.Refusals) == 0 && len(r.Targets) > 0; clean != (r.Verdict == report.Clean) {
				t.Errorf("verdict %s with %d findings and %d refusals", r.Verdict, len(r.Findings), len(r.Refusals))
			}
		}
	})
}
