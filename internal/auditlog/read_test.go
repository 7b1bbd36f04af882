package auditlog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"
)

const line = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","verb":"patch","stage":"ResponseComplete",` +
	`"responseStatus":{"code":200},"user":{"username":"a"},"requestObject":{"data":"must-not-print"}}`

func gzipped(text string) string {
	var packed bytes.Buffer

	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()

	return packed.String()
}

func TestRead(t *testing.T) {
	two := line + "\n" + line + "\n"

	for name, c := range map[string]struct{ content, refusal, gap string }{
		"plain":                      {content: two},
		"gzipped":                    {content: gzipped(two)},
		"two gzip files, joined":     {content: gzipped(line+"\n") + gzipped(line)},
		"as Windows saves it":        {content: "\ufeff" + line + "\r\n\r\n" + line},
		"as a webhook gets it":       {content: `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[` + line + "," + line + "]}"},
		"cut in a line":              {content: two + line[:9], gap: "cut short: 1. Writes that name no user: 0"},
		"cut by a log service":       {content: line[:70] + "[Truncated...]\n" + two, gap: "cut short: 1."},
		"with a write by no user":    {content: two + strings.Replace(line, `"username":"a"`, "", 1), gap: "name no user: 1."},
		"with other text in it":      {content: two + "must-not-print", refusal: "line 3: this is not one whole"},
		"cut while gzipped":          {content: gzipped(two)[:60], refusal: "damaged or cut short"},
		"in a platform's own format": {content: `{"protoPayload":{"note":"must-not-print"}}`, refusal: "line 1: this is not one whole"},
		"with an endless line":       {content: strings.Repeat("x", maxLine+1), refusal: "more than 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			patches := 0

			var lines tally

			err := lines.read(t.Context(), "-", strings.NewReader(c.content), func(e *event) { patches += strings.Count(e.Verb, "patch") })
			if gap := lines.gap("-"); c.refusal == "" && (err != nil || patches != 2 || !strings.Contains(gap, c.gap) || c.gap == "" && gap != "") {
				t.Errorf("read %d events, with the gap %q: %v", patches, gap, err)
			}

			if said := fmt.Sprint(err); !strings.Contains(said, c.refusal) || strings.Contains(said, "must-not-print") {
				t.Errorf("the error is %q, and should say %q", said, c.refusal)
			}
		})
	}
}
