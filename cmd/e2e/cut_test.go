package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// The object that drifts comes last, so that a cut which goes unseen reads as clean.
func TestADumpCutAtAnyLineIsRefused(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm4", configMap("c", "data: {a: must-not-print}"))
	s.create("kubectl-create", configMap("z-stray", `data: {text: "must-not-print\nkind: List\n"}`))

	get := func(format string) string {
		cmd := s.Command(testcluster.Tool("kubectl"), "get", "secrets,configmaps", "-n", s.ns, "--show-managed-fields", "-o", format)
		cmd.Env = append(cmd.Env, "KUBECTL_KYAML=true")

		return got(testcluster.Output(cmd))(t)
	}

	audit := func(dump string) *outcome {
		return call{args: []string{"-n", s.ns, "--release", "shop", "--from", "-"}, stdin: dump}.report(t)
	}

	asYAML := get("yaml")
	items, rest, _ := strings.Cut(strings.TrimPrefix(asYAML, "apiVersion: v1\nitems:\n"), "\nkind: List\n")

	for format, dump := range map[string]string{
		"JSON":                        get("json"),
		"YAML":                        asYAML,
		"YAML with Windows line ends": strings.ReplaceAll(asYAML, "\n", "\r\n"),
		"YAML as yq indents it":       "apiVersion: v1\nitems:\n  " + strings.ReplaceAll(items, "\n", "\n  ") + "\nkind: List\n" + rest,
		"KYAML":                       get("kyaml"),
	} {
		whole := audit(dump).wantFindings("object-unmanaged ConfigMap/z-stray")
		cut := ""

		for line := range strings.Lines(dump) {
			if o := audit(cut); o.Verdict != report.Refused {
				equal(t, fmt.Sprintf("%s, cut before line %d", format, strings.Count(cut, "\n")+1), whole.Findings, o.Findings)
			}

			cut += line
		}
	}

	audit(asYAML[:strings.LastIndex(asYAML, "\n- apiVersion")]).wantRefusal(report.ReasonUnreadable, "cut short")
}
