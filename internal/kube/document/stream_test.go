package document

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/refusal"
)

// Any input gives JSON documents or an error of ours, which holds none of the input.
func FuzzEach(f *testing.F) {
	for _, seed := range []string{
		"a: must-not-print\n---\n# b\n---\nitems: [{}]", `{"items": [1, {"a": "must-not-print"}`,
		"a: *must-not-print", "a: &a [*a]", "--- must-not-print",
		"\xff\xfea\x00:\x00", "[{}] null {}", "{a: b}\n---\n{\"a\": 1}", "? [must-not-print]\n: b", `{"items": "must-not-print"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, each := range []func(string, io.Reader, func(Document) error) error{Each, EachOfDump} {
			err := each("file", Text(strings.NewReader(text)), func(d Document) error {
				if !json.Valid(d.JSON) || d.Line < 1 {
					t.Errorf("line %d: %s", d.Line, d.JSON)
				}
				return nil
			})
			if _, ours := errors.AsType[*refusal.Error](err); err != nil && (!ours || strings.Contains(err.Error(), "must-not-print")) {
				t.Errorf("%q gave %v", text, err)
			}
		}
	})
}

func TestNoDocumentIsLostBehindACarriageReturn(t *testing.T) {
	for _, each := range []func(string, io.Reader, func(Document) error) error{Each, EachOfDump} {
		err := each("file", strings.NewReader("a: 1\r---\rb: 2\r"), func(Document) error { return nil })
		if err == nil || !strings.Contains(err.Error(), "carriage return") {
			t.Errorf("got %v", err)
		}
	}
}
