package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// chat is a loopback webhook that takes only what Slack and Mattermost do. It gives a file with its URL, and the messages so far.
func chat(t *testing.T) (urlFile string, take func() []string) {
	messages := make(chan string, 100)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Text string }

		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()

		if r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" || decoder.Decode(&body) != nil || body.Text == "" {
			http.Error(w, "invalid_payload", http.StatusBadRequest)
			return
		}

		checkNoLeak(t, body.Text)
		messages <- body.Text
	}))
	t.Cleanup(server.Close)

	return writeTemp(t, "url", "\ufeff"+server.URL+"/hooks/"+marker+"\r\n"), func() (taken []string) {
		for len(messages) > 0 {
			taken = append(taken, <-messages)
		}

		return taken
	}
}

// nextSecond waits, since a manager's time is kept to the second.
func nextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }

func TestNightlyAudits(t *testing.T) {
	t.Parallel()

	p := ownPlane(t, testcluster.Options{})
	shop := p.space(t, "shop")
	blog := p.space(t, "blog")
	records := p.space(t, "records")
	shop.deploy("helm4", settings, "--labels", "team=pay")
	blog.deploy("helm3", settings)

	urlFile, messages := chat(t)
	hours := 0

	night := func(args ...string) *outcome {
		hours += 24

		line := []string{"-A", "--kinds", "standard", "--kubeconfig", p.Kubeconfig, "--record",
			"--record-namespace", records.ns, "--notify-url-file", urlFile}

		return call{args: append(line, args...), later: time.Duration(hours) * time.Hour}.run(t)
	}

	show := func(args ...string) call {
		return shop.command(append([]string{"show", "-A", "--record-namespace", records.ns}, args...)...)
	}

	night()
	equal(t, "messages on a quiet night", nil, messages())

	shop.patch("k9s", "ConfigMap/c", "data: {added: must-not-print}")
	night()
	night()
	equal(t, "messages after one edit and two nights", []string{
		"driftaudit: 1 new, 0 changed, 0 refusals.\n```\nnew, medium, in helm/shop/shop: ConfigMap/c: key added (field-live-only)\n```",
	}, messages())

	records.do("kubectl", "create", "rolebinding", "admins", "--clusterrole=admin", "--user=must-not-print-1")
	equal(t, "a new finding under --fail-on changed", exitMeasured, night("--fail-on", "changed", "--severity", "high").code)
	contains(t, messages()[0], "new, high, in namespace records: RoleBinding/admins")

	const binding, added = "object-unmanaged RoleBinding/admins", "field-live-only ConfigMap/c data.added"

	// The filter has not reached the records.
	show().report(t).wantFindings(binding, added)

	for range 2 {
		nextSecond()
		records.do("kubectl", "set", "subject", "rolebinding", "admins", fmt.Sprint("--user=must-not-print-", hours))

		equal(t, "a second subject under --fail-on changed", exitMatched, night("--fail-on", "changed").code)
		contains(t, messages()[0], "0 new, 1 changed")
	}

	stored := show().report(t)
	equal(t, "changed", []bool{true, false}, []bool{stored.find(binding).Changed, stored.find(added).Changed})
	equal(t, "the changed", []string{"admins"}, narrowed(t, stored, show("--only", "changed").args...).objectNames())
	equal(t, "the team's", []string{"c"}, narrowed(t, stored, show("-l", "team=pay").args...).objectNames())

	records.delete("RoleBinding/admins")
	night()
	equal(t, "targets in the records", 3, len(show().report(t).wantFindings(added).Targets))

	blog.patch("vandal", "Secret/sh.helm.release.v1.shop.v1", "stringData: {release: must-not-print}")
	night("--include-namespace", "shop")
	contains(t, messages()[0], "1 refusal", "is corrupt")
	contains(t, show().run(t).stdout, "Out of date")
}

func TestNamesStayTextInChat(t *testing.T) {
	t.Parallel()

	urlFile, messages := chat(t)
	file := synthetic(t, 40)
	mentions := writeTemp(t, "report.json", strings.ReplaceAll(readFile(t, synthetic(t, 1)), "onerror", "<!channel> &lt;@U1&gt; ``` @here"))

	equal(t, "exit code", exitMeasured, cli(t, "show", mentions, "--baseline", synthetic(t, 0), "--notify-url-file", urlFile).code)

	message := messages()[0]
	contains(t, message, "!channel")
	equal(t, "what a chat would act on", []string{"```", "```"}, regexp.MustCompile("`+|[<>&]|@\\w|://").FindAllString(message, -1))

	cli(t, "show", file, "--baseline", synthetic(t, 0), "--notify-url-file", urlFile)
	contains(t, messages()[0], "40 new", "and 30 more")

	for _, content := range []string{"", marker, "http://127.0.0.1:1/" + marker} {
		o := cli(t, "show", file, "--baseline", synthetic(t, 0), "--notify-url-file", writeTemp(t, "url", content))
		equal(t, "exit code, and whether the report was written", []any{exitFailed, true}, []any{o.code, o.stdout != ""})
	}
}
