// Package manifest turns YAML and JSON documents into declared objects.
package manifest

import (
	"io"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Parse reads a manifest that Helm or kustomize made. name is what an error calls it.
func Parse(name, text string) ([]source.Object, error) {
	c := &collector{name: name}
	err := document.Each(name, strings.NewReader(text), c.add)

	return c.objects, err
}

// ParseFile reads a file as people save it, or standard input for "-".
func ParseFile(name string, stdin io.Reader) ([]source.Object, error) {
	c := &collector{name: name}
	err := document.InFile(document.Each, name, stdin, c.add)

	return c.objects, err
}

// collector gathers the objects of one named input.
type collector struct {
	name    string
	objects []source.Object
}

func (c *collector) add(doc document.Document) error {
	var tree object.Tree
	if kjson.Unmarshal(doc.JSON, &tree) != nil {
		return c.notAnObject(doc)
	}

	return c.addTree(doc, tree)
}

func (c *collector) notAnObject(doc document.Document) error {
	return refusal.New(report.ReasonUnreadable,
		"%s, line %d: not a Kubernetes object with an apiVersion, a kind and a name.", c.name, doc.Line)
}

func (c *collector) addTree(doc document.Document, tree object.Tree) error {
	if items, isList := tree["items"].([]any); isList {
		for _, item := range items {
			if err := c.addTree(doc, object.Map(item)); err != nil {
				return err
			}
		}

		return nil
	}

	// Encrypted values stay as they are, but an encrypted value cannot be an object's name.
	metadata := object.Get(source.Decrypted(tree), "metadata")
	gvk := kschema.FromAPIVersionAndKind(object.String(tree, "apiVersion"), object.String(tree, "kind"))
	name := object.String(metadata, "name")
	namespace := object.Get(metadata, "namespace")
	namedByServer := name == "" && object.String(metadata, "generateName") != ""

	switch {
	case tree == nil, gvk.Group == "kustomize.config.k8s.io", namedByServer:
		// There is nothing to look up.
	case name == "", gvk.Kind == "", gvk.Version == "", namespace == object.Opaque{}:
		return c.notAnObject(doc)
	default:
		ref := object.NewRef(gvk.GroupKind(), object.String(namespace), name)
		c.objects = append(c.objects, source.Object{Ref: ref, Version: gvk.Version, Tree: tree})
	}

	return nil
}
