package helm

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/driftaudit/driftaudit/internal/object"
)

// Serve is the worker. Its templates get no lookup, no DNS and no environment.
func Serve(in io.Reader, out io.Writer) error {
	go exitPastMemoryLimit()

	requests, replies := json.NewDecoder(in), json.NewEncoder(out)

	var j job
	if err := requests.Decode(&j); err != nil {
		return errNotRendered
	}

	now := rendering{chart: j.Chart.unpack(), defaults: j.Defaults, release: j.Release, capabilities: j.Capabilities, validate: offlineSchemas{}.validate}
	earlier := now
	earlier.chart = atAnotherTime(now.chart)

	// Some charts refuse an upgrade in which they cannot look up their password.
	if now.values = j.Config; !now.renders() {
		now.release.IsInstall, now.release.IsUpgrade = true, false
		earlier.release = now.release
	}

	for {
		var t trial
		if err := requests.Decode(&t); err != nil {
			return errNotRendered
		}

		r := now
		if t.Again {
			r = earlier
		}

		r.values = chartutil.CoalesceTables(overlay(nil, t.Values), overlay(nil, j.Config))
		files, _ := r.files()

		if err := replies.Encode(files); err != nil {
			return err
		}
	}
}

func (r rendering) renders() bool {
	_, err := r.files()
	return err == nil
}

func exitPastMemoryLimit() {
	debug.SetMemoryLimit(maxRenderMemory / 2)
	debug.SetMaxStack(maxRenderMemory / 2)

	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}

	for range time.Tick(5 * time.Millisecond) {
		if metrics.Read(heap); heap[0].Value.Uint64() > maxRenderMemory {
			os.Exit(1)
		}
	}
}

// offlineSchemas holds the compiled schemas by their text. Helm's own check fetches what a schema refers to.
type offlineSchemas map[string]*jsonschema.Schema

// Load takes whatever is elsewhere to allow anything.
func (offlineSchemas) Load(string) (any, error) { return true, nil }

func (s offlineSchemas) validate(c *chart.Chart, values object.Tree) error {
	var errs []error

	if schema := s.compiled(c.Schema); schema != nil {
		errs = append(errs, schema.Validate(values))
	}

	for _, sub := range c.Dependencies() {
		errs = append(errs, s.validate(sub, object.Map(values, sub.Name())))
	}

	return errors.Join(errs...)
}

// compiled is nil where there is no schema, or none that can be used without the network.
func (s offlineSchemas) compiled(text []byte) *jsonschema.Schema {
	const name = "file:///values.schema.json"

	if schema, known := s[string(text)]; known {
		return schema
	}

	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(s)

	if document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text)); err == nil && compiler.AddResource(name, document) == nil {
		s[string(text)], _ = compiler.Compile(name)
	}

	return s[string(text)]
}
