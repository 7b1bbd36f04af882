package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Dump reads a cluster from the output of kubectl get. It streams the files once, and keeps an index of their objects.
type Dump struct {
	// Files may include "-" for Stdin.
	Files []string
	Stdin io.Reader

	catalog *discovery.Catalog
	kinds   map[object.Kind]*dumpedKind
	// metadata is kept apart from the whole objects, so that a sweep need not unpack those.
	metadata, objects store
}

// dumpedKind is the index of one kind: by namespace, and then by name.
type dumpedKind struct {
	namespaces map[string]map[string]item
	// versions are those in which its objects were dumped.
	versions []string
}

// item says where one object is stored.
type item struct {
	metadata, object span
	version          int32
}

// Discover reads the dumps, and takes their kinds for the cluster's.
func (d *Dump) Discover(ctx context.Context) (*discovery.Catalog, error) {
	d.catalog = &discovery.Catalog{Dump: true, Namespaces: map[string]bool{}}
	d.kinds = map[object.Kind]*dumpedKind{}

	for _, name := range d.Files {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			return nil, refusal.New(report.ReasonUnreadable, "%s is empty, as a kubectl that failed leaves it; dump again.", name)
		}

		if err := d.read(ctx, name); err != nil {
			return nil, err
		}
	}

	if len(d.catalog.Resources) == 0 {
		return nil, noManagedFields(d.Files[0])
	}

	d.catalog.Sort()

	d.metadata.flush()
	d.objects.flush()

	return d.catalog, nil
}

func noManagedFields(name string) error {
	return refusal.New(report.ReasonNoManagedFields,
		"No object in %s has managedFields; dump again with kubectl get --show-managed-fields.", name)
}

func (d *Dump) read(ctx context.Context, name string) error {
	var compact bytes.Buffer

	objects := 0
	tracked := 0

	err := document.InFile(document.EachOfDump, name, d.Stdin, func(doc document.Document) error {
		compact.Reset()
		_ = json.Compact(&compact, doc.JSON) // The JSON has been parsed already, so this cannot fail.

		head, flaw := decodeHead(compact.Bytes())
		if flaw != "" {
			return refusal.New(report.ReasonUnreadable, "%s, line %d: %s.", name, doc.Line, flaw)
		}

		objects++
		tracked += len(head.ManagedFields)

		return cmp.Or(d.add(head, compact.Bytes()), ctx.Err())
	})
	if err == nil && objects > 0 && tracked == 0 {
		return noManagedFields(name)
	}

	return err
}

func decodeHead(data []byte) (_ *metav1.PartialObjectMetadata, flaw string) {
	head := &metav1.PartialObjectMetadata{}
	if json.Unmarshal(data, head) != nil && data[0] == '{' {
		return nil, "the metadata of the object here has a time or a type that kubectl would not write"
	}

	if gvk := head.GroupVersionKind(); gvk.Version == "" || gvk.Kind == "" || head.Name == "" {
		return nil, "not a Kubernetes object with an apiVersion, a kind and a name"
	}

	return head, ""
}

// add indexes an object, unless an earlier dump had it.
func (d *Dump) add(head *metav1.PartialObjectMetadata, data []byte) error {
	gvk := head.GroupVersionKind()

	kind := d.kinds[gvk.GroupKind()]
	if kind == nil {
		kind = &dumpedKind{namespaces: map[string]map[string]item{}}
		d.kinds[gvk.GroupKind()] = kind
	}

	if kind.namespaces[head.Namespace] == nil {
		kind.namespaces[head.Namespace] = map[string]item{}
		d.catalog.Namespaces[head.Namespace] = true
	}

	if _, again := kind.namespaces[head.Namespace][head.Name]; again {
		return nil
	}

	if !slices.Contains(kind.versions, gvk.Version) {
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		d.catalog.Add(discovery.Resource{GroupVersionKind: gvk, Plural: plural.Resource, Namespaced: head.Namespace != ""})
		kind.versions = append(kind.versions, gvk.Version)
	}

	for _, entry := range head.ManagedFields {
		if entry.Time != nil && entry.Time.After(d.catalog.Taken) {
			d.catalog.Taken = entry.Time.UTC()
		}
	}

	packed, err := head.ObjectMeta.Marshal()
	version := int32(slices.Index(kind.versions, gvk.Version))
	kind.namespaces[head.Namespace][head.Name] = item{d.metadata.add(packed), d.objects.add(data), version}

	return err
}

// match is an object that lies in the scope of one request.
type match struct {
	item
	index int
}

// matches gives the objects in the order in which they are stored, so that no block is unpacked twice.
func (d *Dump) matches(requests []ListRequest) (all []match) {
	for i, req := range requests {
		kind := d.kinds[req.GroupKind()]
		if kind == nil {
			continue
		}

		namespaces := kind.namespaces
		if req.Namespaced && req.Namespace != "" {
			namespaces = map[string]map[string]item{req.Namespace: namespaces[req.Namespace]}
		}

		for _, names := range namespaces {
			if it, found := names[req.Name]; found {
				all = append(all, match{it, i})
			} else if req.Name == "" {
				for _, it := range names {
					all = append(all, match{it, i})
				}
			}
		}
	}

	slices.SortFunc(all, func(a, b match) int { return int(cmp.Or(a.object.block-b.object.block, a.object.start-b.object.start)) })

	return all
}

// each visits the objects that answer the requests, with their metadata.
func (d *Dump) each(ctx context.Context, requests []ListRequest, visit func(match, *object.Meta) error) []error {
	errs := make([]error, len(requests))
	selectors := make([]labels.Selector, len(requests))
	for i, req := range requests {
		selectors[i], errs[i] = labels.Parse(req.Labels)
	}

	reader := cursor{store: &d.metadata}

	for _, m := range d.matches(requests) {
		var metadata metav1.ObjectMeta

		packed, err := reader.read(m.metadata)
		if err == nil {
			err = metadata.Unmarshal(packed)
		}

		errs[m.index] = cmp.Or(errs[m.index], err, ctx.Err())

		if errs[m.index] == nil && selectors[m.index].Matches(labels.Set(metadata.Labels)) {
			errs[m.index] = visit(m, object.NewMeta(requests[m.index].GroupKind(), &metadata))
		}
	}

	return errs
}

// Metadata lists objects as metadata.
func (d *Dump) Metadata(ctx context.Context, requests []ListRequest, visit func(index int, m *object.Meta)) []error {
	return d.each(ctx, requests, func(m match, metadata *object.Meta) error {
		visit(m.index, metadata)
		return nil
	})
}

// Objects lists whole objects, in the version in which they were dumped.
func (d *Dump) Objects(ctx context.Context, requests []ListRequest, visit func(index int, o *object.Object)) []error {
	reader := cursor{store: &d.objects}

	return d.each(ctx, requests, func(m match, metadata *object.Meta) error {
		data, err := reader.read(m.object)
		if err != nil {
			return err
		}

		kind := metadata.GroupKind()

		o, err := object.Decode(kind.WithVersion(d.kinds[kind].versions[m.version]), data)
		if err != nil {
			return refusal.New(report.ReasonUnreadable, "%s in the dump cannot be decoded.", metadata.Ref).For(kind.String())
		}

		visit(m.index, o)

		return nil
	})
}

// Schema reads a kind's schema from its CRD, if the dump has that CRD.
func (d *Dump) Schema(ctx context.Context, gvk kschema.GroupVersionKind) (*schema.Node, error) {
	definitions := cmp.Or(d.kinds[object.CRD], &dumpedKind{})

	for name := range definitions.namespaces[""] {
		if _, group, _ := strings.Cut(name, "."); group == gvk.Group {
			if node, err := crdSchema(ctx, d, d.catalog, gvk, name); node != nil || err != nil {
				return node, err
			}
		}
	}

	return nil, nil
}

// Version is empty, because a dump does not record the server's version.
func (d *Dump) Version(context.Context) (version.Info, error) { return version.Info{}, nil }
