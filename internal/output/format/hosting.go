package format

import (
	"io"

	"github.com/driftaudit/driftaudit/internal/output/hosting"
	"github.com/driftaudit/driftaudit/internal/result"
)

func writeHosting(w io.Writer, r *result.Result, o Options) error {
	if err := writeText(w, r, o); err != nil {
		return err
	}

	return hosting.Write(w, r.Blocks(), r.Framed || len(r.Targets) > 1)
}
