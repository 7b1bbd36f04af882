package e2e

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rivo/uniseg"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// estateArgs audit the recorded cluster of a dozen releases.
func estateArgs(more ...string) []string {
	return append([]string{"-A", "--from", fixture("dumps", "estate.json")}, more...)
}

func TestTextForATerminal(t *testing.T) {
	t.Parallel()

	coloured := call{args: demoArgs(), terminal: true}.run(t).stdout
	plain := call{args: demoArgs(), terminal: true, env: map[string]string{"NO_COLOR": "1"}}.run(t).stdout

	contains(t, coloured, "\x1b[1;31mhigh")
	equal(t, "the text without its colours", plain, regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(coloured, ""))

	if strings.Contains(plain, "::hosting::") || !strings.HasSuffix(plain, "Verdict: drift: 7 findings (2 high, 5 medium)\n") {
		t.Errorf("want text that ends in the verdict, got:\n%s", plain)
	}
}

func textAt(t *testing.T, columns int, args ...string) string {
	t.Helper()
	return call{args: append(slices.Clone(args), "-o", "text"), env: map[string]string{"COLUMNS": strconv.Itoa(columns)}}.run(t).stdout
}

func TestTextFitsItsWidthAndLosesNoWord(t *testing.T) {
	t.Parallel()

	estate := writeTemp(t, "estate.json", cli(t, estateArgs("-o", "json")...).stdout)
	dump := fixture("dumps", "estate.json")

	for _, args := range [][]string{
		estateArgs(), estateArgs("--owner-label", "team", "--baseline", fixture("v1", "report.json")), estateArgs("--from", "absent.json"),
		{"managers", "--from", dump, "--dead", "kubectl-set"}, {"trace", "deployment/checkout", "-n", "team-pay", "--from", dump},
		{"compare", fixture("v1", "report.json"), estate}, {"show", synthetic(t, 30)},
	} {
		for _, columns := range []int{40, 80, 100} {
			text := textAt(t, columns, args...)
			equal(t, "words", strings.Fields(textAt(t, 0, args...)), strings.Fields(text))

			for line := range strings.Lines(text) {
				if uniseg.StringWidth(line) > columns && len(strings.Fields(line)) > 1 {
					t.Errorf("%v passes %d columns:\n%s", args, columns, line)
				}
			}
		}
	}
}

func TestTheFirstScreenSaysWhatToFixFirst(t *testing.T) {
	t.Parallel()

	text := textAt(t, 80, estateArgs()...)
	o := reportOf(t, estateArgs()...)
	overview, _, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(regexp.MustCompile(` +`).ReplaceAllString(overview, " "), "\n")

	equal(t, "lines for targets", len(o.Targets), len(lines))
	equal(t, "the worst targets", []string{
		"drift helm/team-pay/checkout 3 high, 3 medium next deploy fails", "drift helm/team-pay/ledger 1 high, 1 medium stuck",
		"drift helm/team-web/storefront 1 high, 1 medium next deploy fails", "drift cluster 1 high, 1 medium",
	}, lines[:4])

	screen := strings.Join(strings.SplitAfter(text, "\n")[:24], "")
	contains(t, screen, "namespace team-pay", "high    Deployment/checkout: env REGION", "→ Another manager owns this field")
	contains(t, readFile(t, filepath.Join(testcluster.Root(), "README.md")), screen)

	unwrapped := textAt(t, 0, estateArgs()...)
	contains(t, unwrapped, "Release/ledger\n", "Mend the cause, and upgrade again.", "object-missing; created again by the next deploy")
	equal(t, "ids", []string{"cluster//cluster", "namespace/team-pay/team-pay"},
		[]string{o.find("object-unmanaged Namespace/scratch").Target,
			o.find("object-unmanaged Secret/bank-certificate-from-the-migration-weekend").Target})

	_, cluster, _ := strings.Cut(unwrapped, "\n\ncluster\n")
	cluster, _, _ = strings.Cut(cluster, "\nhelm/")
	equal(t, "findings of the cluster, and forecasts among them", []int{2, 0},
		[]int{strings.Count(cluster, "object-unmanaged"), strings.Count(cluster, "deploy")})

	rows := regexp.MustCompile(`<tr id="f-(\w+)"`).FindAllStringSubmatch(cli(t, estateArgs("-o", "html")...).stdout, -1)
	equal(t, "the page's first finding",
		o.find("field-changed Deployment/checkout containers[name=app].env[name=REGION].value").ID, rows[0][1])
}

func TestCompareLeadsWithWhatChanged(t *testing.T) {
	t.Parallel()

	without := func(exemption string) string {
		config := writeTemp(t, "config.yaml", "exemptions: [{reason: r, "+exemption+"}]")

		r := reportOf(t, estateArgs("--config", config)...).Report
		r.Notes = nil

		return writeTemp(t, "report.json", string(got(json.Marshal(r))(t)))
	}

	lead, _, _ := strings.Cut(textAt(t, 0, "compare", without("name: gateway"), without("name: images")), "\n\n")

	equal(t, "the lead", `Since the earlier report: 1 new, 0 changed, 1 resolved
  new       Service/gateway: spec.externalIPs in helm/team-ops/gateway
  resolved  Service/images in helm/team-web/images`, lead)
}
