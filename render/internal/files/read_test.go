package files

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

func TestRead(t *testing.T) {
	configMap := func(metadata string) string { return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}" }

	dir := t.TempDir()
	for name, content := range map[string]string{
		"a.yaml":             configMap("name: a"),
		"deep/b.YML":         "{items: [" + configMap("name: b, annotations: {hook: any}") + ", " + configMap("generateName: c-") + "]}",
		"kustomization.yaml": "{resources: [a.yaml], namePrefix: built-}",
		"notes.txt":          "not a manifest",
		".git/d.yaml":        configMap("name: d"),
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}

		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	for _, c := range []struct {
		name  string
		local source.Local
		want  []string
	}{
		{"a folder gives its manifests at any depth", source.Local{Files: []string{dir}}, []string{"a", "b, a hook"}},
		{"a kustomization is built", source.Local{Kustomizations: []string{dir}}, []string{"built-a"}},
		{"a file that is named must be a manifest", source.Local{Files: []string{filepath.Join(dir, "notes.txt")}}, []string{"an error"}},
		{"a folder with no kustomization does not build",
			source.Local{Kustomizations: []string{filepath.Join(dir, "deep")}}, []string{"an error"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			objects, err := Read(c.local, []string{"hook"})

			var got []string
			for _, o := range objects {
				got = append(got, fmt.Sprint(o.Name, map[bool]string{true: ", a hook"}[o.Hook]))
			}

			if err != nil {
				got = append(got, "an error")
			}

			testworld.New(t).Expect(c.want, got)
		})
	}
}
