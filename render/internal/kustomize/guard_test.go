package kustomize

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/model/source"
)

const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {url: 'https://127.0.0.1:1/must-not-print'}}"

// writeFiles gives the folder that holds the files.
func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()

	root, err := filepath.EvalSymlinks(t.TempDir())
	for name, content := range files {
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}

	if err != nil {
		t.Fatal(err)
	}

	return root
}

func TestTheGuardWithholdsWhatWouldFetchOrRunSomething(t *testing.T) {
	const (
		url         = "http://127.0.0.1:1/must-not-print"
		remotePatch = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '" + url + "'}"
		isRemote    = "has a remote base or file"
	)

	for name, c := range map[string]struct{ kustomization, other, want string }{
		"local files are built":          {"resources: [c.yaml]", "", "ConfigMap/c"},
		"a URL may be a value":           {"configMapGenerator: [{name: g, literals: ['a=" + url + "']}]", "", "ConfigMap/g-"},
		"a remote resource":              {"resources: ['" + url + "']", "", isRemote},
		"a remote base over SSH":         {"resources: ['git@127.0.0.1:a/b']", "", isRemote},
		"a field in another letter case": {"Resources: ['" + url + "']", "", isRemote},
		"a remote component":             {"components: ['" + url + "']", "", isRemote},
		"a remote patch":                 {"patches: [{path: '" + url + "'}]", "", isRemote},
		"a generator's remote file":      {"configMapGenerator: [{name: g, files: ['a=" + url + "']}]", "", isRemote},
		"a remote schema":                {"openapi: {path: '" + url + "'}", "", isRemote},
		"a base that has a remote base":  {"resources: [base]", "resources: ['" + url + "']", isRemote},
		"a transformer in a file":        {"transformers: [base/kustomization.yaml]", remotePatch, isRemote},
		"a transformer that is inline":   {`transformers: ["` + remotePatch + `"]`, "", isRemote},
		"a chart":                        {"helmCharts: [{name: c}]", "", "runs helm"},
		"a plugin": {
			`transformers: ["{apiVersion: example.com/v1, kind: Run, metadata: {name: r}}"]`, "", "runs a plugin",
		},
		"a file outside the checkout":      {"resources: [../outside.yaml]", "", "does not build"},
		"a kustomization that is not YAML": {"resources: [must-not-print", "", "does not build"},
	} {
		t.Run(name, func(t *testing.T) {
			root := filepath.Join(writeFiles(t, map[string]string{
				"outside.yaml": settings, "checkout/c.yaml": settings, "checkout/base/kustomization.yaml": c.other,
			}), "checkout")

			folder := Folder{Root: root, Dir: root, File: filepath.Join(root, "kustomization.yaml"), Content: []byte(c.kustomization)}
			objects, err := folder.Build()

			if got := outcome(objects, err); !strings.Contains(got, c.want) || strings.Contains(got, "must-not-print") {
				t.Errorf("got %q, want %q", got, c.want)
			}

			if _, err := os.Stat(folder.File); err == nil {
				t.Error("the build wrote to the folder")
			}
		})
	}
}

func outcome(objects []source.Object, err error) string {
	if err != nil {
		return err.Error()
	}

	return objects[0].String()
}
