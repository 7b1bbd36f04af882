// Package document turns files and stored manifests into JSON documents, within limits.
// Its errors give a file and a line, and none of the content.
package document

import (
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Text decodes a file as people save it: UTF-8, or whatever its byte-order mark says.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(encoding.UTF8Validator))
}

// ReadError explains an error from a reader made by Text or Budget.
func ReadError(name string, err error, limit int) error {
	switch {
	case errors.Is(err, ErrTooLarge):
		return refusal.New(report.ReasonLimit, "%s holds a document of more than %d MiB.", name, limit>>20)
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return refusal.New(report.ReasonUnreadable, "%s is not UTF-8 text, nor UTF-16 with a byte-order mark. Save it as UTF-8.", name)
	}

	return refusal.File("read", name, err)
}
