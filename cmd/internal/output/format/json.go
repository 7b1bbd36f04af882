package format

import (
	"encoding/json"
	"io"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
)

func writeJSON(w io.Writer, r *result.Result, _ Options) error { return indented(w, r.Report) }

func indented[T any](w io.Writer, v T) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	_, err = w.Write(append(printable.JSON(data), '\n'))

	return err
}
