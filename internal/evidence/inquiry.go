package evidence

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/version"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/shape"
	"github.com/driftaudit/driftaudit/report"
)

// ErrPending is what a lookup gives for something that has not been read yet.
var ErrPending = errors.New("not read yet")

// Inquiry is one pass over the facts. If it ends with needs, all that it concluded is void.
// Each lookup gives an answer, ErrPending or a refusal, so what was not read is never taken for absent.
type Inquiry struct {
	Facts
	Gaps
	Needs []Need
	// spoke is set in the inquiry into a hub, to that into the audited cluster.
	spoke *Inquiry
}

// Refuse records why something could not be measured, and reports whether there was an error.
func (q *Inquiry) Refuse(err error) bool { return q.RefuseFor("", err) }

// RefuseFor is Refuse for an error that concerns one target alone.
func (q *Inquiry) RefuseFor(target string, err error) bool {
	if err != nil && !errors.Is(err, ErrPending) {
		refused := refusal.Of(err)
		refused.Target = target
		q.Audited().Refusals = append(q.Audited().Refusals, refused)
	}

	return err != nil
}

// Lacks reports whether this pass has asked for something that has not been read, and so will be made again.
func (q *Inquiry) Lacks() bool { return len(q.Audited().Needs) > 0 }

// Skip records that a kind was not audited.
func (q *Inquiry) Skip(kind object.Kind, reason string) {
	q.Audited().Skipped = append(q.Audited().Skipped, report.Skipped{Kind: kind.String(), Reason: reason})
}

func (q *Inquiry) ask(need Need) (Answer, error) {
	need.OnHub, q = q.spoke != nil, q.Audited()
	answer, read := q.Answers[need]

	switch {
	case !read:
		q.Needs = append(q.Needs, need)
		return Answer{}, ErrPending
	case answer.Refusal != nil:
		return Answer{}, answer.Refusal
	}

	return answer, nil
}

// Object looks up an object that the audit cannot do without, in that version if it is served.
// It is nil only if it is certain that there is none.
func (q *Inquiry) Object(ref object.Ref, version string) (*object.Object, error) {
	return q.ObjectAmong(ref, version, "")
}

// ObjectAmong is Object for one that is expected to match a label selector.
func (q *Inquiry) ObjectAmong(ref object.Ref, version, among string) (*object.Object, error) {
	if served, err := q.serves(ref); !served {
		return nil, err
	}

	answer, err := q.ask(Need{Read: Objects, Ref: ref, Version: version, Among: among, Private: true})

	return first(answer.Objects), err
}

// serves is false with no error only if it is certain that the cluster has no such objects.
func (q *Inquiry) serves(ref object.Ref) (bool, error) {
	kind := ref.GroupKind()
	unreadable := func(format string, names ...any) (bool, error) {
		return false, refusal.New(report.ReasonUnreadable, format, names...).For(kind.String())
	}

	switch r, served := q.Catalog.Find(kind); {
	case served && r.Namespaced && !q.Catalog.Covers(ref.Namespace):
		return unreadable("The dump holds nothing from namespace %s; dump that too.", ref.Namespace)
	case served:
		return true, nil
	case q.Catalog.KnownAbsent(kind):
		q.Skip(kind, report.SkipNotServed)
		return false, nil
	case q.Catalog.Dump:
		return unreadable("The dump holds no %s, so none can be called missing; dump that kind too, or pass --exclude-kind %[1]s.", kind)
	case slices.Contains(q.Catalog.Broken, kind.Group):
		return false, BrokenGroup(kind.Group)
	}

	return unreadable("%s cannot be listed on this cluster; pass --exclude-kind %[1]s.", kind)
}

// BrokenGroup is the refusal for an API group whose kinds could not be discovered.
func BrokenGroup(group string) error {
	const advice = "The API group %s does not answer; mend or delete its APIService, or pass --exclude-kind '*.%[1]s'."
	return refusal.New(report.ReasonUnreadable, advice, group).For("*." + group)
}

// Related looks up an object that only explains another. known is false where it cannot be told
// whether it exists. A read that failed is recorded as a refusal.
func (q *Inquiry) Related(ref object.Ref) (o *object.Object, known bool) {
	if !q.canSee(ref) {
		return nil, false
	}

	answer, err := q.ask(Need{Read: Objects, Ref: ref})

	return first(answer.Objects), !q.Refuse(err)
}

func (q *Inquiry) canSee(ref object.Ref) bool {
	r, _ := q.Catalog.Find(ref.GroupKind())
	return q.Readable(ref.GroupKind()) && (!r.Namespaced || q.Catalog.Covers(ref.Namespace))
}

// List looks up the objects of a kind, of that namespace and name unless those are empty.
// There are none if the kind is absent or excluded.
func (q *Inquiry) List(which object.Ref) ([]*object.Object, error) { return q.ListIn(which, "") }

// ListIn is List in an API version, if that is served.
func (q *Inquiry) ListIn(which object.Ref, apiVersion string) ([]*object.Object, error) {
	if !q.Readable(which.GroupKind()) {
		return nil, nil
	}

	answer, err := q.ask(Need{Read: Objects, Ref: which, Version: apiVersion})

	return answer.Objects, err
}

// Optional is List for what only adds evidence. If RBAC forbids it, the kind is recorded as
// skipped, and denied is the refusal that it would otherwise have been.
func (q *Inquiry) Optional(which object.Ref) (objects []*object.Object, denied *refusal.Error, err error) {
	return q.optional(which, false)
}

// Digests is Optional for targets, of which it keeps only what a survey uses.
func (q *Inquiry) Digests(which object.Ref) (objects []*object.Object, denied *refusal.Error, err error) {
	return q.optional(which, true)
}

func (q *Inquiry) optional(which object.Ref, digest bool) ([]*object.Object, *refusal.Error, error) {
	// Leaving a kind out of the audit does not leave out a deployer's settings, which are asked for by name.
	excluded := which.Name == "" && q.Excludes(which.GroupKind())
	if excluded || !q.Catalog.Serves(which.GroupKind()) {
		return nil, nil, nil
	}

	answer, err := q.ask(Need{Read: Objects, Ref: which, Optional: true, Digest: digest})
	if denied := refusal.Denied(err); denied != nil {
		q.Skip(which.GroupKind(), report.SkipNotPermitted)
		return nil, denied, nil
	}

	return answer.Objects, nil, err
}

// Metadata looks up the trimmed metadata of a served kind's objects that match a label selector.
func (q *Inquiry) Metadata(kind object.Kind, namespace, labels string) ([]*object.Meta, error) {
	answer, err := q.ask(Need{Read: Metadata, Ref: object.NewRef(kind, namespace, ""), Labels: labels})
	return answer.Metadata, err
}

// Labelled is Metadata for the objects that have a label, where that only adds evidence. If RBAC forbids it, the kind is recorded as skipped.
func (q *Inquiry) Labelled(kind object.Kind, namespace, label string) ([]*object.Meta, error) {
	if !q.Catalog.Serves(kind) {
		return nil, nil
	}

	answer, err := q.ask(Need{Read: Metadata, Ref: object.NewRef(kind, namespace, ""), Labels: label, Optional: true})
	if refusal.Denied(err) != nil {
		q.Skip(kind, report.SkipNotPermitted)
		return nil, nil //nolint:nilerr // The skip says so.
	}

	return answer.Metadata, err
}

// Shape describes a kind: from its Go type if it is built in, else from the cluster's schema.
func (q *Inquiry) Shape(gvk schema.GroupVersionKind) (*shape.Node, error) {
	if node := shape.Builtin(gvk); node != nil {
		return node, nil
	}

	node, err := q.Schema(gvk)
	if node == nil && err == nil {
		return shape.Schemaless(), nil
	}

	return node, err
}

// Schema is the server's own schema of a kind, or nil if it has none.
func (q *Inquiry) Schema(gvk schema.GroupVersionKind) (*shape.Node, error) {
	answer, err := q.ask(Need{Read: Schema, Ref: object.NewRef(gvk.GroupKind(), "", ""), Version: gvk.Version})
	return answer.Schema, err
}

// ServerVersion is the server's version, which is empty for a dump.
func (q *Inquiry) ServerVersion() (version.Info, error) {
	answer, err := q.ask(Need{Read: ServerVersion})
	return answer.Version, err
}

func first(objects []*object.Object) *object.Object {
	if len(objects) == 0 {
		return nil
	}

	return objects[0]
}
