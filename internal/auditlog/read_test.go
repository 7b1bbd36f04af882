package auditlog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"
)

const line = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","verb":"patch",` +
	`"user":{"username":"a"},"requestObject":{"data":"must-not-print"}}`

func gzipped(text string) string {
	var packed bytes.Buffer

	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()

	return packed.String()
}

func TestRead(t *testing.T) {
	two := line + "\n" + line + "\n"

	for name, c := range map[string]struct{ content, refusal string }{
		"plain":                      {content: two},
		"gzipped":                    {content: gzipped(two)},
		"two gzip files, joined":     {content: gzipped(line+"\n") + gzipped(line)},
		"as Windows saves it":        {content: "\ufeff" + line + "\r\n\r\n" + line},
		"as a webhook gets it":       {content: `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[` + line + "," + line + "]}"},
		"cut in a line":              {two[:len(two)-9], "line 2: not one whole"},
		"cut while gzipped":          {gzipped(two)[:60], "damaged or cut short"},
		"in a platform's own format": {`{"protoPayload":{"note":"must-not-print"}}`, "line 1: not one whole"},
		"with an endless line":       {strings.Repeat("x", maxLine+1), "more than 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			patches := 0

			err := read(t.Context(), "-", strings.NewReader(c.content), func(e *event) { patches += strings.Count(e.Verb, "patch") })
			if c.refusal == "" && (err != nil || patches != 2) {
				t.Errorf("read %d events: %v", patches, err)
			}

			if said := fmt.Sprint(err); !strings.Contains(said, c.refusal) || strings.Contains(said, "must-not-print") {
				t.Errorf("the error is %q, and should say %q", said, c.refusal)
			}
		})
	}
}
