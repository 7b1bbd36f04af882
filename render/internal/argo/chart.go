package argo

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render/internal/checkout"
	"github.com/driftaudit/driftaudit/render/internal/helm"
	"github.com/driftaudit/driftaudit/report"
)

type helmOptions struct {
	ReleaseName, Namespace, KubeVersion string
	APIVersions                         []string
	SkipCrds                            bool

	ValueFiles              []string
	IgnoreMissingValueFiles bool
	Values                  string
	ValuesObject            json.RawMessage

	Parameters []struct {
		Name, Value string
		ForceString bool
	}
	FileParameters []struct{ Name, Path string }
}

// chart renders the chart that the source's folder holds.
func (r rendering) chart(look *lookup.Lookup) ([]source.Object, error) {
	options := *cmp.Or(r.Helm, &helmOptions{})

	version := r.app.settings(look).version(look)

	values, err := r.values(options, version != nil && version.AtLeast(firstWithHelm4))
	if err != nil {
		return nil, err
	}

	if version == nil && len(values.Unread) > 0 {
		return nil, source.Unrenderable("its values have a second YAML document, which only Argo CD 3.5 and later read, " +
			"and nothing on the cluster shows the version of Argo CD")
	}

	return r.template(look, helm.InRepository{
		Tree: r.tree, Dir: r.dir, Values: values, WithCRDs: !options.SkipCrds,
		Release:     source.ReleaseID{Name: cmp.Or(options.ReleaseName, r.app.Name), Namespace: cmp.Or(options.Namespace, r.app.destination())},
		KubeVersion: options.KubeVersion, APIVersions: options.APIVersions,
	})
}

func (r rendering) template(look *lookup.Lookup, in helm.InRepository) ([]source.Object, error) {
	in.Fetch = r.fetch
	return r.app.engine.Template(look, in)
}

const errValuesFromURL = source.Unrenderable("it takes values from a URL or a plugin")

// values merges the values in Argo CD's order: the files, then the inline values, then the parameters.
func (r rendering) values(options helmOptions, isHelm4 bool) (*helm.Values, error) {
	values := &helm.Values{Helm4: isHelm4}

	files, err := r.valueFiles(options)
	if err != nil {
		return nil, err
	}

	for _, file := range files {
		data, err := file.tree.Read(file.path)
		if err = cmp.Or(err, values.AddFile(file.tree.Name(file.path), data)); err != nil {
			return nil, err
		}
	}

	err = values.AddFile("Its inline values", []byte(cmp.Or(string(options.ValuesObject), options.Values)))

	for _, p := range options.Parameters {
		set := values.Set
		if p.ForceString {
			set = values.SetString
		}

		err = cmp.Or(err, set(p.Name+"="+escapeCommas(r.expand(p.Value))))
	}

	for _, p := range options.FileParameters {
		file, notFound := r.find(p.Path)
		err = cmp.Or(err, notFound, file.tree.CheckBytes(file.path))
		err = cmp.Or(err, values.SetFile(p.Name+"=file", func(string) ([]byte, error) { return file.tree.Read(file.path) }))
	}

	return values, err
}

var bareComma = regexp.MustCompile(`\\?,`)

// escapeCommas keeps a parameter's value in one piece, unless the value is written as a list.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}

	return bareComma.ReplaceAllLiteralString(value, `\,`)
}

// treeFile is a file in one of the sources.
type treeFile struct {
	tree checkout.Tree
	path string
}

// find resolves the path of a file. The path is relative to the chart or, if it starts with $NAME, to the top of
// another source.
func (r rendering) find(name string) (file treeFile, err error) {
	if strings.Contains(name, "://") {
		return file, errValuesFromURL
	}

	ref, rest, _ := strings.Cut(name, "/")

	file.tree = r.tree
	if lent, isRef := r.refs[ref]; isRef {
		file.tree = lent
		name = "/" + rest
	}

	file.path, err = file.tree.Path(r.dir, r.expand(name))

	return file, cmp.Or(err, file.tree.CheckSubmodule(file.path))
}

// valueFiles expands the patterns among the values files. A file that is also named explicitly takes the position at
// which it is named.
func (r rendering) valueFiles(options helmOptions) ([]treeFile, error) {
	named := make([]treeFile, len(options.ValueFiles))

	for i, name := range options.ValueFiles {
		var err error
		if named[i], err = r.find(name); err != nil {
			return nil, err
		}
	}

	var files []treeFile

	for _, pattern := range named {
		matches, _ := doublestar.Glob(os.DirFS(pattern.tree.Root), pattern.tree.Name(pattern.path))
		if len(matches) == 0 && !options.IgnoreMissingValueFiles {
			return nil, refusal.New(report.ReasonUnreadable,
				"One of the Application's valueFiles is not in the checkout. Commit the file, or correct its path.")
		}

		for _, match := range matches {
			file := treeFile{pattern.tree, filepath.Join(pattern.tree.Root, match)}
			if !slices.Contains(files, file) && (file == pattern || !slices.Contains(named, file)) {
				files = append(files, file)
			}
		}
	}

	return files, nil
}
