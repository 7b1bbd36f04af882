package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

const (
	addedKey = "field-live-only ConfigMap/c data.added"
	replicas = "field-changed Deployment/web spec.replicas"
	admins   = "object-unmanaged RoleBinding/admins"
)

// shopNightly audits the release "shop".
func (s *space) shopNightly() *nightly { return s.newNightly("-n", s.ns, "--release", "shop") }

func TestAnAlertOutlivesAFailedRun(t *testing.T) {
	t.Parallel()

	// A run lists the records twice. It then writes one, beside the message and the post. Last it lists and writes again.
	for name, m := range map[string]mishap{
		"chat answers 503":                     {chat: http.StatusServiceUnavailable},
		"the post is refused":                  {post: http.StatusForbidden},
		"the record is refused":                {record: http.StatusForbidden},
		"the URL file is missing":              {lacksURLFile: true},
		"killed among the deliveries":          {kill: 4, afterAnswer: true},
		"killed when all of them have arrived": {kill: 6},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			s.deploy("helm3", settings)

			job := s.shopNightly()
			job.run(0, mishap{}).wantNews()
			s.patch("k9s", "ConfigMap/c", "data: {added: must-not-print}")

			failed := job.run(0, m)
			equal(t, "whether the run failed", true, failed.wasKilled || failed.code == exitFailed)

			contains(t, job.run(0, mishap{}).wantNews("new " + addedKey).messages[0], "ConfigMap/c: key added")
			job.run(0, mishap{}).wantNews()
		})
	}
}

func TestAnAlertOutlivesTheLossOfTheHistory(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", settings)
	s.patch("k9s", "ConfigMap/c", "data: {added: must-not-print}")

	job := s.shopNightly()
	job.run(0, mishap{chat: http.StatusForbidden})

	record := s.do("kubectl", "get", "configmaps", "-l", "driftaudit/record", "-o", "jsonpath={.items[0].metadata.name}")
	s.patch("driftaudit", "ConfigMap/"+record, "binaryData: null")

	contains(t, job.run(0, mishap{}).wantNews("new "+addedKey).stderr, "is damaged")
	job.show("--since", "1d").report(t).wantNotes("history-cut Release/shop")
}

func TestAFilterDoesNotUseUpAnAlert(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", settings)
	s.patch("k9s", "ConfigMap/c", "data: {added: must-not-print}")

	job := s.shopNightly()
	job.run(0, mishap{}, "--severity", "high").wantNews()
	job.run(0, mishap{}).wantNews("new " + addedKey)
}

func TestARefusalDoesNotUseUpAnotherTargetsAlert(t *testing.T) {
	t.Parallel()

	p := ownPlane(t, testcluster.Options{})
	shop := p.space(t, "shop")
	blog := p.space(t, "blog")
	shop.deploy("helm4", settings)
	blog.deploy("helm3", settings)

	job := p.space(t, "records").newNightly("-A")
	job.run(0, mishap{}).wantNews()

	shop.patch("k9s", "ConfigMap/c", "data: {added: must-not-print}")
	leavePending(blog)

	refused := job.run(0, mishap{})
	equal(t, "exit code and reason", []any{exitFailed, report.ReasonInProgress}, []any{refused.code, refused.Refusals[0].Reason})

	blog.do("helm3", "rollback", "shop", "1")
	job.run(0, mishap{}).wantNews("new " + addedKey)
	job.run(0, mishap{}).wantNews()
}

var scalable = withReplicas("2", deployment("", ""))

func TestASecondScaleIsAChange(t *testing.T) {
	eachHelm(t, func(_ *testing.T, s *space, helm string) {
		s.deploy(helm, scalable)
		s.await("Deployment/web")

		job := s.shopNightly()
		scale := func(count string) { s.do("kubectl", "scale", "deployment/web", "--replicas", count) }

		scale("8")
		job.run(0, mishap{}).wantNews("new " + replicas)
		job.run(0, mishap{}).wantNews()

		for _, count := range []string{"5", "0", "3"} {
			scale(count)
			job.run(0, mishap{}).wantNews("changed " + replicas)
			job.run(0, mishap{}).wantNews()
		}

		// This write moves the generation too, and its time explains that.
		nextSecond()
		s.do("kubectl", "set", "env", "deployment/web", "MODE=must-not-print")
		job.run(0, mishap{}).wantNews("new field-live-only Deployment/web containers[name=app].env[name=MODE]")
	})
}

func TestANewFindingExplainsItsManagersWrite(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", deployment("", ""))

	job := s.shopNightly()
	variable := func(name string) string {
		return "field-live-only Deployment/web containers[name=app].env[name=" + name + "]"
	}
	set := func(pairs ...string) {
		nextSecond()
		s.do("kubectl", append([]string{"set", "env", "deployment/web"}, pairs...)...)
	}

	set("A=must-not-print", "B=must-not-print")
	job.run(0, mishap{}).wantNews("new "+variable("A"), "new "+variable("B"))

	set("C=must-not-print")
	job.run(0, mishap{}).wantNews("new " + variable("C"))

	// Nothing shows which of its fields the manager has written now.
	set("A=must-not-print-2")
	job.run(0, mishap{}).wantNews("changed "+variable("A"), "changed "+variable("B"), "changed "+variable("C"))
}

func TestAnExemptionLapsesWhenItsFindingIsWrittenAgain(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", yamlList(settings, scalable))
	s.patch("k9s", "ConfigMap/c", "{metadata: {labels: {a: must-not-print}}, data: {added: must-not-print}}")
	s.do("kubectl", "create", "rolebinding", "admins", "--clusterrole=admin", "--user=must-not-print-1")

	job := s.newNightly("-n", s.ns, "--release", "shop", "--unmanaged", "all")
	starter := cli(t, "exemptions", writeTemp(t, "first.json", job.run(0, mishap{}).stdout)).stdout

	equal(t, "the comments, and the keys asOf", []string{"# severity: high", "asOf:", "# severity: medium", "# severity: low"},
		regexp.MustCompile(`# severity: \w+|asOf:`).FindAllString(starter, -1))

	config := writeTemp(t, "driftaudit.yaml", starter)
	equal(t, "findings", nil, job.run(0, mishap{}, "--config", config).wantNews().Findings)

	nextSecond()
	s.do("kubectl", "set", "subject", "rolebinding", "admins", "--user=must-not-print-2")
	s.patch("k9s", "ConfigMap/c", "data: {added: must-not-print-2}")

	lapsed := job.run(0, mishap{}, "--config", config).wantNews("new " + admins)
	contains(t, lapsed.find("exemption-expired RoleBinding/admins").Advice, "has written the object since")
	s.audit("--unmanaged", "all", "--config", config).wantFindings(admins)
}

func TestAnExemptionLapsesWhenItsFindingIsScaledAgain(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", scalable)
	s.do("kubectl", "scale", "deployment/web", "--replicas", "8")

	job := s.shopNightly()
	first := job.run(0, mishap{}).wantNews("new " + replicas)
	config := writeTemp(t, "driftaudit.yaml", "exemptions: [{reason: a sale, path: spec.replicas, asOf: "+
		first.AuditedAt.Format("2006-01-02T15:04:05Z")+"}]")

	equal(t, "findings", nil, job.run(0, mishap{}, "--config", config).wantNews().Findings)

	s.do("kubectl", "scale", "deployment/web", "--replicas", "0")
	job.run(0, mishap{}, "--config", config).wantNews("new " + replicas)
	equal(t, "findings a night later", []string{replicas}, briefs(job.run(0, mishap{}, "--config", config).wantNews().Findings))
}

func TestChatStartsWithTheWorstAndNamesOwners(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", settings, "--labels", "team=pay")

	labels := make([]string, 51)
	for i := range labels {
		labels[i] = fmt.Sprintf("label-%d: must-not-print", i)
	}

	s.patch("k9s", "ConfigMap/c", "metadata: {labels: {"+strings.Join(labels, ", ")+"}}")
	s.do("kubectl", "create", "rolebinding", "admins", "--clusterrole=admin", "--user=must-not-print")
	s.do("kubectl", "label", "rolebinding", "admins", "team=security")

	lines := strings.Split(s.shopNightly().run(0, mishap{}, "--unmanaged", "all", "--owner-label", "team").messages[0], "\n")

	contains(t, lines[0], "52 new")
	contains(t, lines[2], "new, high, for security", "RoleBinding/admins")
	contains(t, lines[3], "new, low, for pay")
	equal(t, "the last line", "and 42 more, 42 for pay", lines[len(lines)-2])
}
