package helm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

func writeProgram(t *testing.T, dir, script string) string {
	t.Helper()

	path := filepath.Join(dir, "run.sh")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700)); err != nil {
		t.Fatal(err)
	}

	return path
}

func TestWhatAPostRendererIsGiven(t *testing.T) {
	plugins := t.TempDir()
	t.Setenv("HELM_PLUGINS", plugins)

	program := writeProgram(t, filepath.Join(plugins, "swap"), `sed "s/before/$1/"`)
	description := `{name: swap, type: postrenderer/v1, runtimeConfig: {platformCommand: [
		{command: "false"}, {os: ` + runtime.GOOS + `, command: "${HELM_PLUGIN_DIR}/run.sh"}, {os: plan9, arch: mips, command: "false"}]}}`

	if err := os.WriteFile(filepath.Join(plugins, "swap", "plugin.yaml"), []byte(description), 0o600); err != nil {
		t.Fatal(err)
	}

	files := map[string]string{
		"object": "{apiVersion: v1, kind: ConfigMap, metadata: {name: object}, data: {a: before}}",
		"hook":   "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}}, data: {a: before}}",
	}

	for _, c := range []struct {
		name, renderer string
		isHelm4        bool
		want           string
	}{
		{"Helm 3 keeps the hooks from it", program, false, "object=after hook=before"},
		{"Helm 4 passes the hooks too", program, true, "object=after hook=after"},
		{"a plugin runs the command for this platform", "swap", true, "object=after hook=after"},
		{"an unknown name is refused", "absent", true, "is no program"},
		{"its own error is not repeated", writeProgram(t, t.TempDir(), "echo must-not-print >&2; exit 1"), false, "failed or wrote nothing"},
		{"empty output is no empty release", writeProgram(t, t.TempDir(), "cat >/dev/null"), false, "failed or wrote nothing"},
	} {
		out, err := postRender(c.renderer, []string{"after"}, files, c.isHelm4)

		var got []string
		for _, o := range out.all() {
			got = append(got, o.Name+"="+object.String(o.Tree, "data", "a"))
		}

		if said := fmt.Sprint(got, err); !strings.Contains(said, c.want) || strings.Contains(said, "must-not-print") {
			t.Errorf("%s: got %s, want %q", c.name, said, c.want)
		}
	}
}
