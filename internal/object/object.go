package object

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/driftaudit/driftaudit/internal/wildcard"
	"github.com/driftaudit/driftaudit/report"
)

// LastApplied is the annotation in which client-side apply keeps a copy of the manifest.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Meta is a live object's metadata.
type Meta struct {
	Ref
	UID             string
	ResourceVersion string
	Generation      int64
	Created         time.Time
	Deleting        bool
	Labels          map[string]string
	Annotations     map[string]string
	Owners          []metav1.OwnerReference
	Entries         []Entry
}

// Entry is one entry of managedFields.
type Entry struct {
	report.Manager
	APIVersion string
	// Fields is the raw FieldsV1 document, parsed only where it is needed.
	Fields []byte
}

// IsApply reports whether server-side apply wrote the entry.
func (e Entry) IsApply() bool { return e.Operation == string(metav1.ManagedFieldsOperationApply) }

// NewMeta takes what the audit needs from an object's metadata.
func NewMeta(kind Kind, m *metav1.ObjectMeta) *Meta {
	meta := &Meta{
		Ref: NewRef(kind, m.Namespace, m.Name), UID: string(m.UID), ResourceVersion: m.ResourceVersion,
		Generation: m.Generation, Created: m.CreationTimestamp.UTC(), Deleting: m.DeletionTimestamp != nil,
		Labels: m.Labels, Annotations: m.Annotations, Owners: m.OwnerReferences,
		Entries: make([]Entry, len(m.ManagedFields)),
	}
	for i, f := range m.ManagedFields {
		e := &meta.Entries[i]

		e.Name, e.Operation, e.Subresource, e.APIVersion = f.Manager, string(f.Operation), f.Subresource, f.APIVersion
		if f.Time != nil {
			e.Time = f.Time.UTC()
		}

		if f.FieldsV1 != nil {
			e.Fields = f.FieldsV1.GetRawBytes()
		}
	}

	return meta
}

// Report is the identity with its UID.
func (m *Meta) Report() report.Object {
	o := m.Ref.Report()
	o.UID = m.UID

	return o
}

// HasMark reports whether a label's or an annotation's key matches one of the patterns.
func (m *Meta) HasMark(patterns []string) bool {
	for _, marks := range []map[string]string{m.Labels, m.Annotations} {
		for key := range marks {
			if wildcard.Any(patterns, key) {
				return true
			}
		}
	}

	return false
}

// Slim is a copy that is small enough to keep for every object of a cluster. It lacks the fields
// of each entry, and long annotations.
func (m *Meta) Slim() *Meta {
	const longest = 1024

	slim := *m

	slim.Entries = slices.Clone(m.Entries)
	for i := range slim.Entries {
		slim.Entries[i].Fields = nil
	}

	slim.Annotations = maps.Clone(m.Annotations)
	for key, value := range slim.Annotations {
		if len(value) > longest {
			slim.Annotations[key] = "…"
		}
	}

	return &slim
}

// Object is a whole live object.
type Object struct {
	*Meta
	Version string
	Tree    Tree
}

// Decode reads an object from JSON. The kind is given because the items of a list may lack it.
func Decode(gvk schema.GroupVersionKind, data []byte) (*Object, error) {
	var head struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, err
	}

	o := &Object{Meta: NewMeta(gvk.GroupKind(), &head.Metadata), Version: gvk.Version}
	if err := kjson.Unmarshal(data, &o.Tree); err != nil {
		return nil, err
	}
	delete(Map(o.Tree, "metadata"), "managedFields")

	return o, nil
}

// GVK is the kind in the version in which the object was read.
func (o *Object) GVK() schema.GroupVersionKind { return o.GroupKind().WithVersion(o.Version) }

// Spec is a value below spec.
func (o *Object) Spec(fields ...string) any { return Get(o.Tree["spec"], fields...) }

// Status is a value below status.
func (o *Object) Status(fields ...string) any { return Get(o.Tree["status"], fields...) }

// Declared reads the labels and annotations of a declared object.
func Declared(tree Tree) *Meta {
	marks := func(field string) map[string]string {
		texts := map[string]string{}
		for key, v := range Map(tree, "metadata", field) {
			texts[key] = String(v)
		}

		return texts
	}

	return &Meta{Labels: marks("labels"), Annotations: marks("annotations")}
}
