package format

import (
	"cmp"
	"io"

	"github.com/driftaudit/driftaudit/cmd/internal/output/hosting"
	"github.com/driftaudit/driftaudit/internal/result"
)

func writeHosting(w io.Writer, r *result.Result, o Options) error {
	if err := writeText(w, r, o); err != nil {
		return err
	}

	// The reader of these lines would take what a filter left out for clean.
	whole := cmp.Or(r.Whole, r)

	return hosting.Write(w, whole.Blocks(), whole.MultiTarget || len(whole.Targets) > 1)
}
