// Package saved reads reports back: from JSON or YAML files, and from pod logs that hold hosting lines.
package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	kyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/driftaudit/driftaudit/cmd/internal/output/hosting"
	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// MaxFile bounds a saved report or log.
const MaxFile = 256 << 20

// Load reads files, or stdin if there is none, and merges all the reports in them.
func Load(files []string, stdin io.Reader) (*result.Result, error) {
	if len(files) == 0 {
		files = []string{"-"}
	}

	var all []*result.Result
	for _, name := range files {
		data, err := document.ReadFile(name, stdin, MaxFile)
		if err != nil {
			return nil, err
		}

		results, err := Parse(data)
		if err != nil && name == "-" {
			return nil, fmt.Errorf("standard input: %w", err)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, results...)
	}

	return result.Merge(all), nil
}

// Parse reads the reports of one file.
func Parse(data []byte) ([]*result.Result, error) {
	if bytes.Contains(data, []byte(hosting.Marker)) {
		return parseLog(data)
	}

	var results []*result.Result
	var invalid error

	add := func(raw json.RawMessage) error {
		if len(raw) == 0 || string(raw) == "null" {
			return nil
		}

		var r *result.Result
		r, invalid = Report(raw)
		results = append(results, r)

		return invalid
	}

	each := eachJSON
	if json.Valid(data) {
		// The usual file has one report, of which a decoder would make two more copies.
		each = func(string, io.Reader, func(json.RawMessage) error) error { return add(data) }
	} else if !kyaml.IsJSONBuffer(data) {
		each = document.EachAsJSON
	}

	switch err := each("the report", bytes.NewReader(data), add); {
	case invalid != nil, refusal.Is(err, report.ReasonLimit):
		return nil, err
	case err != nil, len(results) == 0:
		return nil, errNoReport
	}

	return results, nil
}

func eachJSON(_ string, text io.Reader, visit func(json.RawMessage) error) error {
	for decoder := json.NewDecoder(text); ; {
		var raw json.RawMessage

		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return nil
		}

		if err != nil {
			return err
		}

		if err := visit(raw); err != nil {
			return err
		}
	}
}

var errNoReport = errors.New("it holds no whole report; give a file that -o json or -o yaml wrote, or the log of an audit")

// Report reads one report in JSON, checks it, and derives its verdicts again.
func Report(data []byte) (*result.Result, error) {
	var stored report.Report
	if err := decode(data, &stored); err != nil {
		return nil, err
	}

	return checked(stored)
}

// decode reads the version first, since a newer format may have retyped anything.
func decode[T any](data []byte, into *T) error {
	var head struct {
		SchemaVersion int             `json:"schemaVersion"`
		Findings      json.RawMessage `json:"findings"`
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil, head.SchemaVersion < 1:
		return errNoReport
	case head.SchemaVersion > report.SchemaVersion:
		return fmt.Errorf("the report has schema version %d, and this driftaudit reads up to %d; upgrade it",
			head.SchemaVersion, report.SchemaVersion)
	case head.Findings == nil, json.Unmarshal(data, into) != nil:
		return errors.New("the report does not fit its schema")
	}

	return nil
}

var gravity = []report.Verdict{report.Clean, report.Drift, report.Refused}

// checked derives the verdicts from the lists. If a report claims a worse verdict than its lists show, it has lost
// something, and must not come out clean.
func checked(stored report.Report) (*result.Result, error) {
	r := result.New(stored.Command, stored.AuditedAt)

	r.Report = stored
	if lost := stored.FindingCount - len(stored.Findings); lost > 0 && stored.Truncated && len(stored.Findings) > 0 {
		r.Omitted[stored.Findings[len(stored.Findings)-1].Target] = lost
	} else if lost > 0 {
		return nil, errors.New("the report lists fewer findings than it counts")
	}

	targets := r.TargetsByID()

	for _, f := range stored.Findings {
		if targets[f.Target] == nil {
			return nil, errors.New("the report has a finding for a target that it does not list")
		}
	}
	r.Finish()

	if slices.Index(gravity, stored.Verdict) > slices.Index(gravity, r.Verdict) || len(r.Targets)+len(r.Refusals) == 0 && r.Narrowed == nil {
		return nil, errors.New("the report's verdict contradicts its targets, findings and refusals, so the report has been damaged or edited")
	}

	return r, nil
}
