package helm

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"reflect"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"
	loader4 "helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Values are a user's values, put together as Helm does: what comes later wins, map by map.
type Values struct {
	// Helm4 means that the values are read as Helm 4 does, which merges the documents of a file. Helm 3 reads only the first.
	Helm4 bool
	// Unread names the files that have a second document which Helm 3 does not read.
	Unread []string

	tree object.Tree
}

// maxValuesFile bounds a values file, with its aliases expanded. Parsing YAML takes some fifty times its size in memory.
// Helm has the same limit for a chart's own values file.
const maxValuesFile = 5 << 20

// AddFile adds the content of a values file. name is what an error calls the file.
func (v *Values) AddFile(name string, data []byte) error {
	if len(data) > maxValuesFile {
		return document.ReadError(name, document.ErrTooLarge, maxValuesFile)
	}

	if document.ExpandsPast(data, maxValuesFile) {
		return refusal.New(report.ReasonLimit, "%s: YAML aliases expand the document too far.", name)
	}

	values, err := loader4.LoadValues(bytes.NewReader(data))

	if !v.Helm4 {
		all := values
		if values, err = chartutil.ReadValues(data); err == nil && len(all) > 0 && !reflect.DeepEqual(all, values) {
			v.Unread = append(v.Unread, name)
		}
	}

	switch {
	case document.IsTooDeepToParse(err), object.Depth(values) > document.MaxDepth:
		return refusal.New(report.ReasonLimit, "%s: nested more than %d levels deep.", name, document.MaxDepth)
	case err != nil:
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

	return refusal.New(report.ReasonUnreadable,
		"Helm cannot parse a value of %s. Write it as KEY=VALUE, and put a backslash before each comma in the value.", flag)
}

func (v *Values) addFiles(names []string, stdin io.Reader) error {
	for _, name := range names {
		data, err := document.ReadFile(name, stdin, document.MaxManifest)
		if err = cmp.Or(err, v.AddFile(name, data)); err != nil {
			return err
		}
	}

	return nil
}

// valuesOf puts the values of a command line together, in Helm's order.
func valuesOf(u source.Upgrade, isHelm4 bool) (*Values, error) {
	v := &Values{Helm4: isHelm4}

	// The file is taken byte for byte. Its name is not shown, because people put the value there by mistake.
	readValue := func(name string) ([]byte, error) {
		if strings.Contains(name, "://") {
			return downloadFile(name)
		}

		return document.ReadBytes("a file of --set-file", name, u.Stdin, document.MaxManifest)
	}

	read := func(name string) ([]byte, error) {
		if strings.Contains(name, "://") {
			return downloadFile(name)
		}

		return document.ReadFile(name, u.Stdin, document.MaxManifest)
	}

	var errs []error

	for _, name := range u.ValueFiles {
		data, err := read(name)
		errs = append(errs, err, v.AddFile(withoutURL(name), data))
	}

	for _, group := range []struct {
		expressions []string
		set         func(string) error
	}{
		{u.SetJSON, v.setJSON},
		{u.Set, v.Set},
		{u.SetString, v.SetString},
		{u.SetFile, func(expression string) error { return v.SetFile(expression, readValue) }},
		{u.SetLiteral, func(expression string) error { return v.parse("--set-literal", expression, strvals.ParseLiteralInto) }},
	} {
		for _, expression := range group.expressions {
			errs = append(errs, group.set(expression))
		}
	}

	return v, cmp.Or(errs...)
}

// setJSON is --set-json, which since Helm 4 also takes a whole object.
func (v *Values) setJSON(expression string) error {
	if v.Helm4 && strings.HasPrefix(strings.TrimSpace(expression), "{") {
		return v.AddFile("--set-json", []byte(expression))
	}

	return v.parse("--set-json", expression, strvals.ParseJSON)
}

// notes says which files were read only in part.
func (v *Values) notes(release source.ReleaseID) (notes []finding.Draft) {
	for _, name := range v.Unread {
		note := finding.About(releaseObject(release), report.NotCompared,
			"The values file "+name+" has a second document. It was left out, as Helm 3 does. Helm 4 would merge it.")
		note.Name = name
		notes = append(notes, note)
	}

	return notes
}
