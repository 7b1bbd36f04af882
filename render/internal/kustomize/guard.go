package kustomize

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
)

// guard looks at each file before kustomize does. kustomize has no option that keeps it from
// running git or fetching a URL, so a file that would make it do so is withheld.
type guard struct {
	filesys.FileSystem
	offline bool
	// inflate and check are as in Folder. inherited holds, by folder, the namespace of the kustomization above that folder.
	inflate   Inflater
	check     func(path string, isVerbatim bool) error
	inherited map[string]string
	// dir is the folder of the file that is being inspected.
	dir string

	// resources holds the path of each resource that a kustomization has named.
	resources []string
	// refused says why a file was withheld.
	refused error
	// hasSchema means that a kustomization brings a schema of its own.
	hasSchema bool
	// stderr is the standard error of the process while kustomize is kept from writing there, and otherwise nil.
	stderr *os.File
}

// references are the fields, in lower case, whose values kustomize loads.
var references = []string{
	"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
	"patches", "patchesstrategicmerge", "path", "paths", "targetfilepath", "files", "env", "envs",
}

// remote matches what kustomize takes for a URL or a repository, also after the key of a generator's file.
var remote = regexp.MustCompile(`(?i)://|^git::|^github\.com[/:]|^[a-z][a-z0-9-]*@`)

// ReadFile reads a file unless it is refused.
func (g *guard) ReadFile(path string) ([]byte, error) {
	data, err := g.FileSystem.ReadFile(path)
	if err != nil {
		return nil, err
	}

	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
	if isKustomization && g.inflate != nil && g.refused == nil {
		data, g.refused = g.inflated(path, data)
	}

	if isKustomization || bytes.Contains(data, []byte(konfig.BuiltinPluginApiVersion)) {
		g.dir = filepath.Dir(path)
		g.inspect(data, isKustomization)
	}

	if isKustomization {
		g.silenceWarnings(data)
	}

	return data, g.refused
}

// silenceWarnings keeps kustomize from warning of deprecated fields. kustomize writes those warnings straight to standard error,
// and has no option against that.
func (g *guard) silenceWarnings(kustomization []byte) {
	var k types.Kustomization
	if g.stderr == nil && k.Unmarshal(kustomization) == nil && len(*k.CheckDeprecatedFields()) > 0 {
		g.stderr = os.Stderr
		os.Stderr = nil // A write to no file fails, and kustomize ignores that.
	}
}

func (g *guard) restoreStderr() {
	if g.stderr != nil {
		os.Stderr = g.stderr
	}
}

// inspect goes through a kustomization, or the settings of its built-in transformers and generators.
func (g *guard) inspect(data []byte, isKustomization bool) {
	decoder := kyaml.NewYAMLToJSONDecoder(bytes.NewReader(data))

	for {
		var tree object.Tree
		if decoder.Decode(&tree) != nil {
			return
		}

		if isKustomization || tree["apiVersion"] == konfig.BuiltinPluginApiVersion {
			g.walk("", tree)
		}
	}
}

func (g *guard) walk(field string, v any) {
	switch {
	case field == "openapi":
		g.hasSchema = true
	case (field == "helmcharts" || field == "helmchartinflationgenerator") && len(object.List(v)) > 0:
		g.refused = source.Unrenderable("its kustomization runs helm")
	}

	switch v := v.(type) {
	case object.Tree:
		for key, item := range v {
			g.walk(strings.ToLower(key), item)
		}
	case []any:
		for _, item := range v {
			g.walk(field, item)
		}
	case string:
		g.reference(field, v)
	}
}

func (g *guard) reference(field, text string) {
	if !slices.Contains(references, field) {
		return
	}

	if field == "resources" {
		g.resources = append(g.resources, filepath.Join(g.dir, text))
	}

	// A field can hold the document itself in place of a path.
	var inline object.Tree

	switch {
	case kyaml.Unmarshal([]byte(text), &inline) == nil && inline["kind"] != nil && !remote.MatchString(strings.Fields(text)[0]):
		g.inspect([]byte(text), false)
	case g.offline && remote.MatchString(text):
		g.refused = source.Unrenderable("its kustomization has a remote base or file")
	case g.check != nil && g.refused == nil:
		// A generator's file may have its key before it.
		g.refused = g.check(filepath.Join(g.dir, text[strings.Index(text, "=")+1:]), field == "files")
	}
}
