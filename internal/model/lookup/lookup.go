package lookup

import (
	"slices"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Lookup serves one pass of pure code from a cache. If the pass ends with unanswered queries, its result must be thrown
// away.
type Lookup struct {
	Cache
	Gaps
	Unanswered Queries

	// spoke is set only in the Lookup for a hub. It is the Lookup for the audited cluster.
	spoke *Lookup
}

// Skip records that a kind was not audited.
func (look *Lookup) Skip(kind object.Kind, reason string) {
	look.Audited().Skipped = append(look.Audited().Skipped, report.Skipped{Kind: kind.String(), Reason: reason})
}

// answer gives the answer to a query, or notes that the query is pending.
func (look *Lookup) answer(query Query) (Answer, error) {
	query.OnHub = look.spoke != nil
	audited := look.Audited()

	switch answer, read := audited.Answers[query]; {
	case !read:
		audited.Unanswered = append(audited.Unanswered, query)
		return Answer{}, ErrPending
	case answer.Refusal == nil:
		return answer, nil
	case query.Optional && refusal.Denied(answer.Refusal) != nil:
		look.Skip(query.GroupKind(), report.SkipNotPermitted)
		return Answer{}, hiddenError{answer.Refusal}
	default:
		return Answer{}, answer.Refusal
	}
}

// list answers a query that lists objects. Every such query comes through here, so that no caller can take a hidden
// kind for an empty one.
func (look *Lookup) list(query Query) (Answer, error) {
	if answer, isPlanned := look.planned(query); isPlanned {
		return answer, nil
	}

	if look.Catalog.KnownAbsent(query.GroupKind()) {
		return Answer{}, nil
	}

	if why := look.whyUnlistable(query.Ref); why != nil {
		return Answer{}, hiddenError{why}
	}

	return look.answer(query)
}

// listUnlessExcluded is list for the lookups that --exclude-kind applies to.
func (look *Lookup) listUnlessExcluded(query Query) (Answer, error) {
	if kind := query.GroupKind(); look.Excludes(kind) && !look.Catalog.KnownAbsent(kind) {
		return Answer{}, hiddenError{unreadable(kind,
			"The audit needs the kind %s, and --exclude-kind leaves it out. Take the kind off that flag.", kind)}
	}

	return look.list(query)
}

// whyUnlistable is nil if the objects can be listed. Their kind must not be known to be absent.
func (look *Lookup) whyUnlistable(which object.Ref) *refusal.Error {
	kind := which.GroupKind()

	switch resource, served := look.Catalog.Find(kind); {
	case served && resource.Namespaced && !look.Catalog.Covers(which.Namespace):
		return unreadable(kind, "The dump holds nothing from namespace %s. Dump that namespace too.", which.Namespace)
	case served:
		return nil
	case look.Catalog.Dump:
		return unreadable(kind,
			"The dump holds no %s, so it cannot show whether one is missing. Dump that kind too, or pass --exclude-kind %[1]s.", kind)
	case slices.Contains(look.Catalog.Broken, kind.Group):
		return BrokenGroup(kind.Group)
	}

	return unreadable(kind, "%s cannot be listed on this cluster. To audit the rest, pass --exclude-kind %[1]s.", kind)
}

func unreadable(kind object.Kind, format string, names ...any) *refusal.Error {
	return refusal.New(report.ReasonUnreadable, format, names...).For(kind.String())
}

// BrokenGroup is the refusal for an API group whose kinds could not be discovered.
func BrokenGroup(group string) *refusal.Error {
	const advice = "The API group %s does not answer. Mend its APIService, or pass --exclude-kind '*.%[1]s'."

	return refusal.New(report.ReasonUnreadable, advice, group).For("*." + group)
}

// Object looks up an object that is audited, in that version if the version is served. The object is nil if it is absent.
func (look *Lookup) Object(ref object.Ref, version string) (*object.Object, error) {
	return look.ObjectAmong(ref, version, "")
}

// ObjectAmong is Object for an object that is expected to match a label selector.
func (look *Lookup) ObjectAmong(ref object.Ref, version, among string) (*object.Object, error) {
	if look.Catalog.KnownAbsent(ref.GroupKind()) {
		look.Skip(ref.GroupKind(), report.SkipNotServed)
	}

	answer, err := look.list(Query{Read: Objects, Ref: ref, Version: version, Among: among, Private: true})
	if unread := look.Catalog.Unread; err == nil && len(answer.Objects) == 0 && unread != "" {
		const advice = "The dump lacks %s. The object may belong in %s, but that file is empty, packed, a link or an error message. " +
			"Dump or unpack that file again."
		return nil, unreadable(ref.GroupKind(), advice, ref, unread)
	}

	return first(answer.Objects), err
}

// Related looks up an object that only explains another object. The object is nil if it is absent.
func (look *Lookup) Related(ref object.Ref) (*object.Object, error) {
	objects, err := look.List(ref)
	return first(objects), err
}

// List looks up the objects of a kind. An empty namespace or name does not narrow the list.
func (look *Lookup) List(which object.Ref) ([]*object.Object, error) { return look.ListIn(which, "") }

// ListIn is List in an API version, if that version is served.
func (look *Lookup) ListIn(which object.Ref, apiVersion string) ([]*object.Object, error) {
	answer, err := look.listUnlessExcluded(Query{Read: Objects, Ref: which, Version: apiVersion})
	return answer.Objects, err
}

// HasListed reports whether the list that ListIn asks for has been read already. It asks for nothing.
func (look *Lookup) HasListed(which object.Ref, apiVersion string) bool {
	_, read := look.Audited().Answers[Query{Read: Objects, Ref: which, Version: apiVersion, OnHub: look.spoke != nil}]
	return read
}

// Optional is List for objects that a narrow role need not list. If RBAC forbids the list, the
// objects are hidden, and their kind is recorded as skipped.
func (look *Lookup) Optional(which object.Ref) ([]*object.Object, error) {
	list := look.listUnlessExcluded
	// Leaving a kind out of the audit does not leave out a deployer's settings, which are asked for by name.
	if which.Name != "" {
		list = look.list
	}

	answer, err := list(Query{Read: Objects, Ref: which, Optional: true})

	return answer.Objects, err
}

// Digests is Optional for a list of targets. It keeps only the part of each target that a deployer's index uses.
func (look *Lookup) Digests(which object.Ref) ([]*object.Object, error) {
	answer, err := look.listUnlessExcluded(Query{Read: Objects, Ref: which, Optional: true, Digest: true})
	return answer.Objects, err
}

// Metadata looks up the trimmed metadata of the objects that match a label selector.
func (look *Lookup) Metadata(kind object.Kind, namespace, labels string) ([]*object.Meta, error) {
	answer, err := look.list(Query{Read: Metadata, Ref: object.NewRef(kind, namespace, ""), Labels: labels})
	return answer.Metadata, err
}

// Labelled is Metadata for the objects that have a label. As with Optional, a narrow role need not list them.
func (look *Lookup) Labelled(kind object.Kind, namespace, label string) ([]*object.Meta, error) {
	answer, err := look.list(Query{Read: Metadata, Ref: object.NewRef(kind, namespace, ""), Labels: label, Optional: true})
	return answer.Metadata, err
}

// Schema describes a kind: from its Go type if it is built in, else from the cluster's schema.
func (look *Lookup) Schema(gvk kschema.GroupVersionKind) (*schema.Node, error) {
	if node := schema.Builtin(gvk); node != nil {
		return node, nil
	}

	node, err := look.ServedSchema(gvk)
	if node == nil && err == nil {
		return schema.Schemaless(), nil
	}

	return node, err
}

// ServedSchema is the server's own schema of a kind, or nil if the server has none.
func (look *Lookup) ServedSchema(gvk kschema.GroupVersionKind) (*schema.Node, error) {
	answer, err := look.answer(Query{Read: Schema, Ref: object.NewRef(gvk.GroupKind(), "", ""), Version: gvk.Version})
	return answer.Schema, err
}

// ServerVersion is the server's version, which is empty for a dump.
func (look *Lookup) ServerVersion() (version.Info, error) {
	answer, err := look.answer(Query{Read: ServerVersion})
	return answer.Version, err
}

func first(objects []*object.Object) *object.Object {
	if len(objects) == 0 {
		return nil
	}

	return objects[0]
}
