package format

import (
	"io"

	"github.com/invopop/jsonschema"

	"github.com/driftaudit/driftaudit/report"
)

// Schema writes the JSON Schema of the report, or of the hosting payload. It allows properties
// that it does not name, since later releases may add some. A payload is a report with more
// fields, so the report's schema also describes those, as optional.
func Schema(w io.Writer, payload bool) error {
	reflector := jsonschema.Reflector{AllowAdditionalProperties: true, ExpandedStruct: true, Anonymous: true}
	schema := reflector.Reflect(&report.Hosting{})

	schema.Title = "driftaudit hosting payload"
	if !payload {
		schema.Title = "driftaudit report"
		schema.Required = reflector.Reflect(&report.Report{}).Required
	}
	schema.Description = "Names of what lives only on a Kubernetes cluster. " +
		"The properties from namespace on are in the ::hosting:: payload alone."

	return indented(w, schema)
}
