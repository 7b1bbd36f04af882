// Package testworld builds the inputs of table tests for pure code: a few objects, whose
// managedFields come from the API server's own field manager. It fills in no default and runs no
// controller, so whatever depends on those is tested on a real control plane.
package testworld

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// Namespace is where objects go that name none.
const Namespace = "shop"

// World is a handful of objects. Each write to it comes a minute after the one before.
type World struct {
	t       testing.TB
	objects map[object.Ref]*unstructured.Unstructured
	// Now is the time of the last write.
	Now time.Time
	// Denied are the kinds that RBAC forbids, and Unserved those that the cluster lacks.
	Denied, Unserved []object.Kind
	// Excluded are patterns for the kinds that the user left out.
	Excluded []string
}

// New makes an empty world.
func New(t testing.TB) *World {
	return &World{t: t, objects: map[object.Ref]*unstructured.Unstructured{}, Now: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func (w *World) must(err error) {
	w.t.Helper()

	if err != nil {
		w.t.Fatal(err)
	}
}

// Tree reads one YAML document.
func (w *World) Tree(text string) object.Tree {
	w.t.Helper()

	var tree object.Tree
	w.must(kyaml.Unmarshal([]byte(text), &tree))

	return tree
}

// Ref reads Kind/name or Kind/namespace/name.
func (w *World) Ref(name string) object.Ref {
	parts := strings.Split(name, "/")

	kind, known := kinds[parts[0]]
	if !known {
		w.t.Fatalf("the world has no kind %s", parts[0])
	}

	ref := object.NewRef(kind.GroupKind(), "", parts[len(parts)-1])

	switch {
	case len(parts) == 3:
		ref.Namespace = parts[1]
	case kind.Namespaced:
		ref.Namespace = Namespace
	}

	return ref
}

// Manifest is the object of that name, as Ref reads it, with the fields given in YAML.
func (w *World) Manifest(name, fields string) object.Tree {
	w.t.Helper()

	ref := w.Ref(name)
	u := &unstructured.Unstructured{Object: object.Tree{}}
	maps.Copy(u.Object, w.Tree("{"+fields+"}"))

	u.SetGroupVersionKind(kinds[ref.Kind].GroupVersionKind)
	u.SetNamespace(ref.Namespace)
	u.SetName(ref.Name)

	return u.Object
}

// Apply applies an object on the server's side, with force.
func (w *World) Apply(manager, name, fields string) {
	w.t.Helper()

	w.write(name, func(fm *managedfields.FieldManager, live *unstructured.Unstructured) (runtime.Object, error) {
		return fm.Apply(live, &unstructured.Unstructured{Object: w.Manifest(name, fields)}, manager, true)
	})
}

// Write creates an object, or patches it as kubectl patch does.
func (w *World) Write(manager, name, fields string) {
	w.t.Helper()

	w.write(name, func(fm *managedfields.FieldManager, live *unstructured.Unstructured) (runtime.Object, error) {
		return fm.Update(live, w.patched(live, w.Manifest(name, fields)), manager)
	})
}

// Delete removes an object.
func (w *World) Delete(name string) { delete(w.objects, w.Ref(name)) }

// Alter changes an object behind the field manager's back, as admission or the server itself does.
func (w *World) Alter(name, fields string) {
	w.t.Helper()

	ref := w.Ref(name)
	w.objects[ref] = w.patched(w.objects[ref], w.Manifest(name, fields))
}

var builtinTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

func (w *World) write(name string, change func(*managedfields.FieldManager, *unstructured.Unstructured) (runtime.Object, error)) {
	w.t.Helper()

	ref := w.Ref(name)
	gvk := kinds[ref.Kind].GroupVersionKind

	converter := managedfields.NewDeducedTypeConverter()
	if scheme.Scheme.Recognizes(gvk) {
		converter = builtinTypes()
	}

	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(gvk)

	if old := w.objects[ref]; old != nil {
		live = old
	}

	changed, err := change(managedfieldstest.NewFakeFieldManager(converter, gvk), live)
	w.must(err)

	w.objects[ref] = w.stamped(changed.(*unstructured.Unstructured))
}

// stamped moves the world's clock on, and puts the write that was just made at that time.
func (w *World) stamped(u *unstructured.Unstructured) *unstructured.Unstructured {
	w.Now = w.Now.Add(time.Minute)
	now := metav1.NewTime(w.Now)

	entries := u.GetManagedFields()
	for i, e := range entries {
		if e.Time != nil && e.Time.After(w.Now) {
			entries[i].Time = &now
		}
	}

	u.SetManagedFields(entries)
	u.SetResourceVersion(fmt.Sprint(w.Now.Unix()))

	if u.GetUID() == "" {
		u.SetUID(types.UID(fmt.Sprint("uid-", w.Now.Unix())))
		u.SetCreationTimestamp(now)
	}

	return u
}

func (w *World) patched(live *unstructured.Unstructured, patch object.Tree) *unstructured.Unstructured {
	w.t.Helper()

	var data []byte

	typed, err := scheme.Scheme.New(live.GroupVersionKind())
	if err == nil {
		data, err = strategicpatch.StrategicMergePatch(w.toJSON(live.Object), w.toJSON(patch), typed)
	} else {
		data, err = jsonpatch.MergePatch(w.toJSON(live.Object), w.toJSON(patch))
	}

	w.must(err)

	return &unstructured.Unstructured{Object: w.Tree(string(data))}
}

func (w *World) toJSON(tree object.Tree) []byte {
	data, err := json.Marshal(tree)
	w.must(err)

	return data
}

// Get gives an object as the reader would, or nil.
func (w *World) Get(name string) *object.Object { return w.decode(w.Ref(name)) }

// All gives every object, in order.
func (w *World) All() []*object.Object {
	var all []*object.Object
	for _, ref := range slices.SortedFunc(maps.Keys(w.objects), object.CompareRefs) {
		all = append(all, w.decode(ref))
	}

	return all
}

func (w *World) decode(ref object.Ref) *object.Object {
	u := w.objects[ref]
	if u == nil {
		return nil
	}

	o, err := object.Decode(u.GroupVersionKind(), w.toJSON(u.Object))
	w.must(err)

	return o
}
