package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

// forPeople gives a saved report in each format that people read.
func forPeople(t *testing.T, r *outcome) map[string]string {
	file := writeTemp(t, "report.json", string(got(json.Marshal(r.Report))(t)))
	shown := map[string]string{}

	for _, format := range []string{"text", "markdown", "html"} {
		shown[format] = cli(t, "show", file, "-o", format).stdout
	}

	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		must(t, json.NewDecoder(r.Body).Decode(&message))
		shown["chat"] = message.Text
	}))
	defer chat.Close()

	cli(t, "show", file, "--baseline", fixture("v1", "report.json"), "--notify-url-file", writeTemp(t, "url", chat.URL))

	return shown
}

var entryIn = map[string]*regexp.Regexp{
	"text": regexp.MustCompile(`(?m)^  (high|medium|low) `), "markdown": regexp.MustCompile(`(?m)^\| (high|medium|low) `),
	"html": regexp.MustCompile(`<tr id="f-`), "chat": regexp.MustCompile(`(?m)^new, `),
}

// wantEntries checks that each format has so many entries, and says those things.
func wantEntries(t *testing.T, want int, shown map[string]string, says ...string) {
	t.Helper()

	for format, entry := range entryIn {
		equal(t, "entries in "+format, want, len(entry.FindAllString(shown[format], -1)))
		contains(t, shown[format], says...)
	}
}

func TestWhatFailedUpgradesLeftIsOneEntry(t *testing.T) {
	s := newSpace(t)

	manifest := func(version, port int) string {
		documents := []string{service(fmt.Sprintf("{ports: [{port: %d}]}", port))}
		for i := range 12 {
			documents = append(documents, configMap(fmt.Sprintf("c%d, labels: {helm.sh/chart: app-%d}", i, version), ""))
		}

		return yamlList(documents...)
	}

	s.deploy("helm3", manifest(0, 80))

	for version := range 3 {
		if _, err := s.tryDeploy("helm3", manifest(version+1, 99999)+yamlList(configMap("added", ""))); err == nil {
			t.Fatal("the upgrade did not fail")
		}
	}

	o := s.audit()
	equal(t, "findings in the JSON", 14, len(o.Findings))

	shown := forPeople(t, o)
	wantEntries(t, 1, shown, "Release/shop", "13 changes")

	for _, f := range o.Findings {
		contains(t, shown["html"], `id="f-`+f.ID+`"`)
	}
}

func TestTwoFindingsAboutOneVariableOrOneSecretAreOneEntry(t *testing.T) {
	s := newSpace(t)
	s.deploy("helm3", deployment("", "envFrom: [{secretRef: {name: s}}]"))
	s.create("kubectl-create", secret("s"))
	s.patch("k9s", "Deployment/web", inApp("env: [{name: API_TOKEN, value: must-not-print}, {name: A, value: a}, {name: B, value: b}]"))

	o := s.audit()
	equal(t, "findings in the JSON", 6, len(o.Findings))

	shown := forPeople(t, o)
	wantEntries(t, 4, shown, "secret-in-plain and field-live-only", "object-unmanaged and secret-unmanaged")

	onlyHere := o.find("field-live-only Deployment/web containers[name=app].env[name=A]").Advice
	contains(t, shown["text"], "→ For both: "+onlyHere, "Move the value to a Secret. "+onlyHere)
	equal(t, "advice that Markdown shares", 1, strings.Count(shown["markdown"], "As in the row above."))
	lacks(t, shown["text"], "Not served", "ScaledObject")
}

func TestARollbackIsAdvisedOnlyIfItWorksAndLosesNothing(t *testing.T) {
	t.Parallel()

	withB := deployment("", "env: [{name: A, value: must-not-print}, {name: B, value: a}]")

	for name, c := range map[string]struct{ failing, edit, says string }{
		"the same objects":    {failing: yamlList(webApp, settings)},
		"an edited field":     {failing: yamlList(webApp, settings), edit: "image: other", says: "hand edit"},
		"an edit to a change": {failing: yamlList(withB, settings), edit: "env: [{name: B, value: must-not-print}]", says: "hand edit"},
		"a new claim":         {failing: yamlList(webApp, settings, claim), says: "only this revision has: PersistentVolumeClaim/data"},
		"a dropped object":    {failing: yamlList(webApp)},
	} {
		for _, helm := range helms {
			t.Run(name+"/"+helm, func(t *testing.T) {
				s := newSpace(t)
				s.deploy(helm, yamlList(webApp, settings, service("{ports: [{port: 80}]}")))

				if _, err := s.tryDeploy(helm, c.failing+yamlList(service("{ports: [{port: 99999}]}"))); err == nil {
					t.Fatal("the upgrade did not fail")
				}

				if c.edit != "" {
					s.patch("k9s", "Deployment/web", inApp(c.edit))
				}

				advice := s.audit().find("release-stuck Secret/sh.helm.release.v1.shop.v2").Advice
				contains(t, advice, c.says)

				_, err := s.try(helm, "rollback", "shop", "1")
				equal(t, "the rollback is advised", err == nil && c.says == "", strings.Contains(advice, "helm rollback"))
			})
		}
	}
}
