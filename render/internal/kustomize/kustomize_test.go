package kustomize

import (
	"path/filepath"
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// The schema gives the parts of a Widget a key, so that a patch adds to the list and does not replace it.
const keyedParts = `{"definitions": {"v1.Widget": {"type": "object",
	"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Widget"}],
	"properties": {"parts": {"type": "array", "items": {"type": "object"},
		"x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}`

func TestEachKustomizationIsMergedByItsOwnSchema(t *testing.T) {
	widget := func(part string) string {
		return "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, parts: [{name: " + part + "}]}"
	}
	pod := func(name string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: " + name + "}]}}"
	}
	patched := `resources: [../base], patches: [{patch: "` + widget("b") + `"}, {patch: "` + pod("b") + `"}]`

	root := writeFiles(t, map[string]string{
		"base/kustomization.yaml": "resources: [widget.yaml, pod.yaml]", "base/widget.yaml": widget("a"), "base/pod.yaml": pod("a"),
		"own/kustomization.yaml": "{openapi: {path: schema.json}, " + patched + "}", "own/schema.json": keyedParts,
		"builtin/kustomization.yaml": "{" + patched + "}",
	})

	// A kustomization's own schema replaces the built-in one, so the two folders merge opposite lists.
	want := map[string][2]int{"own": {2, 1}, "builtin": {1, 2}}

	for _, folder := range []string{"own", "builtin", "own"} {
		objects, err := Plain(filepath.Join(root, folder))
		if err != nil {
			t.Fatal(err)
		}

		got := [2]int{len(object.List(objects[0].Tree, "parts")), len(object.List(objects[1].Tree, "spec", "containers"))}
		if got != want[folder] {
			t.Errorf("%s has %v parts and containers, want %v", folder, got, want[folder])
		}
	}
}
