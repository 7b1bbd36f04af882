package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"hash/maphash"
	"io"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/version"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/internal/catalog"
	"github.com/driftaudit/driftaudit/internal/document"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/report"
)

// Dump reads a cluster from the output of kubectl get. It holds in memory only the objects that
// Keep asks for, and reads the files again for the rest.
type Dump struct {
	// Files may include "-" for Stdin.
	Files []string
	Stdin io.Reader
	Keep  func(kind object.Kind, namespace string) bool

	catalog *catalog.Catalog
	// kept is indexed by whole identity, by kind and namespace, and by kind.
	kept    map[object.Ref][]*item
	partial map[object.Kind]bool
}

type item struct {
	gvk  schema.GroupVersionKind
	meta *object.Meta
	data []byte
}

// scopes are the index keys under which an object is found.
func scopes(ref object.Ref) []object.Ref {
	kind := ref.GroupKind()

	keys := []object.Ref{ref, object.NewRef(kind, "", "")}
	if ref.Namespace != "" {
		keys = append(keys, object.NewRef(kind, ref.Namespace, ""), object.NewRef(kind, "", ref.Name))
	}

	return keys
}

func (q Query) scope() object.Ref {
	if !q.Namespaced {
		q.Namespace = ""
	}

	return object.NewRef(q.GroupKind(), q.Namespace, q.Name)
}

// Discover reads the dumps through once, and takes their kinds for the cluster's.
func (d *Dump) Discover(ctx context.Context) (*catalog.Catalog, error) {
	d.catalog = &catalog.Catalog{Dump: true, Namespaces: map[string]bool{}}

	d.kept, d.partial = map[object.Ref][]*item{}, map[object.Kind]bool{}
	for _, name := range d.Files {
		// A pipe cannot be read twice.
		if info, err := os.Stat(name); name == "-" || err == nil && !info.Mode().IsRegular() {
			d.Keep = func(object.Kind, string) bool { return true }
		} else if err == nil && info.Size() == 0 {
			return nil, refusal.New(report.ReasonUnreadable, "%s is empty, as a kubectl that failed leaves it; dump again.", name)
		}
	}

	if err := d.scan(ctx, d.take); err != nil {
		return nil, err
	}

	if len(d.catalog.Resources) == 0 {
		return nil, noManagedFields(d.Files[0])
	}
	d.catalog.Sort()

	return d.catalog, nil
}

func noManagedFields(name string) error {
	return refusal.New(report.ReasonNoManagedFields, "No object in %s has managedFields; dump again with kubectl get --show-managed-fields.", name)
}

func (d *Dump) take(it *item) {
	plural, _ := meta.UnsafeGuessKindToResource(it.gvk)
	d.catalog.Add(catalog.Resource{GroupVersionKind: it.gvk, Plural: plural.Resource, Namespaced: it.meta.Namespace != ""})

	d.catalog.Namespaces[it.meta.Namespace] = true
	for _, e := range it.meta.Entries {
		if e.Time.After(d.catalog.Taken) {
			d.catalog.Taken = e.Time
		}
	}

	if it.gvk.GroupKind() != object.CRD && !d.Keep(it.gvk.GroupKind(), it.meta.Namespace) {
		d.partial[it.gvk.GroupKind()] = true
		return
	}

	var compact bytes.Buffer
	if json.Compact(&compact, it.data) == nil {
		it.data = bytes.Clone(compact.Bytes())
	}

	for _, key := range scopes(it.meta.Ref) {
		d.kept[key] = append(d.kept[key], it)
	}
}

// scan visits each object of the dumps once, though several may hold it.
func (d *Dump) scan(ctx context.Context, visit func(*item)) error {
	seeds := [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

	seen := map[[2]uint64]struct{}{}
	for _, name := range d.Files {
		objects, tracked := 0, 0

		err := document.InFile(document.EachOfDump, name, d.Stdin, func(doc document.Document) error {
			it, flaw := decodeItem(doc.JSON)
			if flaw != "" {
				return refusal.New(report.ReasonUnreadable, "%s, line %d: %s.", name, doc.Line, flaw)
			}
			objects, tracked = objects+1, tracked+len(it.meta.Entries)

			id := [2]uint64{maphash.Comparable(seeds[0], it.meta.Ref), maphash.Comparable(seeds[1], it.meta.Ref)}
			if _, again := seen[id]; !again {
				seen[id] = struct{}{}
				visit(it)
			}

			return ctx.Err()
		})
		if err != nil {
			return err
		}

		if objects > 0 && tracked == 0 {
			return noManagedFields(name)
		}
	}

	return nil
}

func decodeItem(data []byte) (_ *item, flaw string) {
	var head metav1.PartialObjectMetadata
	if json.Unmarshal(data, &head) != nil && data[0] == '{' {
		return nil, "the metadata of the object here has a time or a type that kubectl would not write"
	}

	gvk := head.GroupVersionKind()
	if gvk.Version == "" || gvk.Kind == "" || head.Name == "" {
		return nil, "not a Kubernetes object with an apiVersion, a kind and a name"
	}

	return &item{gvk, object.NewMeta(gvk.GroupKind(), &head.ObjectMeta), data}, ""
}

// each answers all the queries with at most one pass over the files.
func (d *Dump) each(ctx context.Context, queries []Query, visit func(int, *item) error) []error {
	errs := make([]error, len(queries))
	selectors := make([]labels.Selector, len(queries))
	offer := func(i int, it *item) {
		if errs[i] == nil && selectors[i].Matches(labels.Set(it.meta.Labels)) {
			errs[i] = visit(i, it)
		}
	}

	waiting := map[object.Ref][]int{}
	for i, q := range queries {
		scope := q.scope()
		if selectors[i], errs[i] = labels.Parse(q.Labels); errs[i] == nil {
			errs[i] = ctx.Err()
		}

		if d.partial[q.GroupKind()] && (scope.Namespace == "" || !d.Keep(q.GroupKind(), scope.Namespace)) {
			waiting[scope] = append(waiting[scope], i)
			continue
		}

		for _, it := range d.kept[scope] {
			offer(i, it)
		}
	}

	if len(waiting) == 0 {
		return errs
	}

	if err := d.scan(ctx, func(it *item) {
		for _, key := range scopes(it.meta.Ref) {
			for _, i := range waiting[key] {
				offer(i, it)
			}
		}
	}); err != nil {
		for i := range errs {
			errs[i] = err
		}
	}

	return errs
}

// Metadata lists objects as metadata.
func (d *Dump) Metadata(ctx context.Context, queries []Query, visit func(query int, m *object.Meta)) []error {
	return d.each(ctx, queries, func(i int, it *item) error {
		visit(i, it.meta)
		return nil
	})
}

// Objects lists whole objects, in the version in which they were dumped.
func (d *Dump) Objects(ctx context.Context, queries []Query, visit func(query int, o *object.Object)) []error {
	return d.each(ctx, queries, func(i int, it *item) error {
		o, err := object.Decode(it.gvk, it.data)
		if err != nil {
			return refusal.New(report.ReasonUnreadable, "%s in the dump cannot be decoded.", it.meta.Ref).For(it.gvk.GroupKind().String())
		}
		visit(i, o)

		return nil
	})
}

// Schema comes from the kind's definition, if that was dumped too.
func (d *Dump) Schema(ctx context.Context, gvk schema.GroupVersionKind) (*shape.Node, error) {
	for _, it := range d.kept[object.NewRef(object.CRD, "", "")] {
		if _, group, _ := strings.Cut(it.meta.Name, "."); group == gvk.Group {
			if node, err := crdSchema(ctx, d, d.catalog, gvk, it.meta.Name); node != nil || err != nil {
				return node, err
			}
		}
	}

	return nil, nil
}

// Version is not in a dump.
func (d *Dump) Version(context.Context) (version.Info, error) { return version.Info{}, nil }
