package format

import (
	"io"

	"github.com/prometheus/common/expfmt"

	"github.com/driftaudit/driftaudit/cmd/internal/output/metrics"
	"github.com/driftaudit/driftaudit/internal/result"
)

func writePrometheus(w io.Writer, r *result.Result, _ Options) error {
	families, err := metrics.Gather(r).Gather()
	for _, family := range families {
		if err == nil {
			_, err = expfmt.MetricFamilyToText(w, family)
		}
	}

	return err
}
