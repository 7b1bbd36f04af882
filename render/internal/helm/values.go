package helm

import (
	"cmp"
	"errors"
	"io"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"

	"github.com/driftaudit/driftaudit/internal/document"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Values are a user's values, put together as Helm does: what comes later wins, map by map.
type Values struct{ tree object.Tree }

// AddFile adds the content of a values file. name is what an error calls it.
func (v *Values) AddFile(name string, data []byte) error {
	if document.ExpandsPast(data, document.MaxManifest) {
		return refusal.New(report.ReasonLimit, "%s: YAML aliases expand the document too far.", name)
	}

	values, err := chartutil.ReadValues(data)
	if err != nil {
		return refusal.New(report.ReasonUnreadable, "%s, line %d: not a valid YAML map.", name, document.ErrorLine(err))
	}

	v.tree = overlay(v.tree, values)

	return nil
}

// Set is --set.
func (v *Values) Set(expression string) error { return v.parse("--set", expression, strvals.ParseInto) }

// SetString is --set-string.
func (v *Values) SetString(expression string) error {
	return v.parse("--set-string", expression, strvals.ParseIntoString)
}

// SetFile is --set-file, with the way to read a file.
func (v *Values) SetFile(expression string, read func(name string) ([]byte, error)) error {
	return v.parse("--set-file", expression, func(expression string, into map[string]any) error {
		return strvals.ParseIntoFile(expression, into, func(name []rune) (any, error) {
			data, err := read(string(name))
			return string(data), err
		})
	})
}

func (v *Values) parse(flag, expression string, into func(string, map[string]any) error) error {
	v.tree = overlay(v.tree, nil)

	err := into(expression, v.tree)
	if _, isOurs := errors.AsType[*refusal.Error](err); err == nil || isOurs {
		return err
	}

	return refusal.New(report.ReasonUnreadable, "A value that is given as by %s is not KEY=VALUE in Helm's syntax.", flag)
}

func readValues(files []string, stdin io.Reader) (*Values, error) {
	values := &Values{}

	for _, name := range files {
		data, err := document.ReadFile(name, stdin, document.MaxManifest)
		if err = cmp.Or(err, values.AddFile(name, data)); err != nil {
			return nil, err
		}
	}

	return values, nil
}
