package testcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// Object is any Kubernetes object.
type Object = unstructured.Unstructured

// Ref makes an object that is only an identity.
func Ref(apiVersion, kind, namespace, name string) *Object {
	o := &Object{}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetNamespace(namespace)
	o.SetName(name)

	return o
}

// Parse reads YAML documents. Objects that name no namespace get the one given.
func Parse(namespace, manifest string) ([]*Object, error) {
	var objects []*Object
	for decoder := kyaml.NewYAMLOrJSONDecoder(strings.NewReader(manifest), 4096); ; {
		o := &Object{}
		if err := decoder.Decode(o); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}

		if o.Object == nil {
			continue
		}

		if o.GetNamespace() == "" {
			o.SetNamespace(namespace)
		}
		objects = append(objects, o)
	}
}

// Resource is the client for an object. It waits for a definition that is new.
func (c *Cluster) Resource(o *Object) (dynamic.ResourceInterface, error) {
	var mapping *meta.RESTMapping
	if err := Eventually(func() (err error) {
		if mapping, err = c.mapper.RESTMapping(o.GroupVersionKind().GroupKind(), o.GroupVersionKind().Version); err != nil {
			c.mapper.Reset()
		}

		return err
	}); err != nil {
		return nil, err
	}

	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		o.SetNamespace("")
	}

	return c.dynamic.Resource(mapping.Resource).Namespace(o.GetNamespace()), nil
}

func (c *Cluster) call(o *Object, f func(context.Context, dynamic.ResourceInterface) (*Object, error)) (*Object, error) {
	r, err := c.Resource(o)
	if err != nil {
		return nil, err
	}

	return f(context.Background(), r)
}

// Get reads an object.
func (c *Cluster) Get(o *Object) (*Object, error) {
	return c.call(o, func(ctx context.Context, r dynamic.ResourceInterface) (*Object, error) {
		return r.Get(ctx, o.GetName(), metav1.GetOptions{})
	})
}

// Create creates an object under a manager's name.
func (c *Cluster) Create(manager string, o *Object) (*Object, error) {
	return c.call(o, func(ctx context.Context, r dynamic.ResourceInterface) (*Object, error) {
		return r.Create(ctx, o, metav1.CreateOptions{FieldManager: manager})
	})
}

// Update replaces an object under a manager's name.
func (c *Cluster) Update(manager string, o *Object) (*Object, error) {
	return c.call(o, func(ctx context.Context, r dynamic.ResourceInterface) (*Object, error) {
		return r.Update(ctx, o, metav1.UpdateOptions{FieldManager: manager})
	})
}

// Apply applies an object on the server, with force.
func (c *Cluster) Apply(manager string, o *Object) (*Object, error) {
	return c.call(o, func(ctx context.Context, r dynamic.ResourceInterface) (*Object, error) {
		return r.Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: manager, Force: true})
	})
}

// Patch patches an object with a patch in YAML: a JSON patch if it is a list, else a strategic
// merge patch for a built-in kind, else a merge patch.
func (c *Cluster) Patch(manager string, o *Object, patch string, subresources ...string) (*Object, error) {
	data, err := yaml.YAMLToJSON([]byte(patch))
	if err != nil {
		return nil, err
	}

	patchType := types.MergePatchType
	if group := o.GroupVersionKind().Group; data[0] == '[' {
		patchType = types.JSONPatchType
	} else if !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io") {
		patchType = types.StrategicMergePatchType
	}

	return c.call(o, func(ctx context.Context, r dynamic.ResourceInterface) (*Object, error) {
		return r.Patch(ctx, o.GetName(), patchType, data, metav1.PatchOptions{FieldManager: manager}, subresources...)
	})
}

// Delete deletes an object.
func (c *Cluster) Delete(o *Object) error {
	_, err := c.call(o, func(ctx context.Context, r dynamic.ResourceInterface) (*Object, error) {
		return nil, r.Delete(ctx, o.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})

	return err
}

// Command prepares a program to run as the administrator, with a home of its own.
func (c *Cluster) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + c.Dir, "PATH=" + Tool("") + string(filepath.ListSeparator) + os.Getenv("PATH")}

	return cmd
}

// Run runs a fetched tool: helm3, helm4 or kubectl. It gives the standard output.
func (c *Cluster) Run(tool string, args ...string) (string, error) {
	return Output(c.Command(Tool(tool), args...))
}

// Output runs a command. Its error holds what the command said.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer

	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%v: %w\n%s%s", cmd.Args, err, &stdout, &stderr)
	}

	return stdout.String(), nil
}
