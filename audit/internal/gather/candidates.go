package gather

import (
	"github.com/driftaudit/driftaudit/internal/kube/cluster"
	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// candidates holds the objects to fetch whole, by kind and namespace.
type candidates map[object.Ref]*candidateGroup

type candidateGroup struct {
	// uids holds each candidate's UID by its name.
	uids map[string]string
	// others counts the objects of the same kind and namespace that are not candidates.
	others int
}

func groupOf(ref object.Ref) object.Ref { return object.NewRef(ref.GroupKind(), ref.Namespace, "") }

func (c candidates) add(m *object.Meta, isCandidate bool) {
	group := c[groupOf(m.Ref)]
	if group == nil {
		group = &candidateGroup{}
		c[groupOf(m.Ref)] = group
	}

	switch {
	case !isCandidate:
		group.others++
	case group.uids == nil:
		group.uids = map[string]string{m.Name: m.UID}
	default:
		group.uids[m.Name] = m.UID
	}
}

// has reports whether an object is a candidate. An object that was created again since the sweep is not.
func (c candidates) has(m *object.Meta) bool {
	group := c[groupOf(m.Ref)]
	if group == nil {
		return false
	}

	uid, isCandidate := group.uids[m.Name]

	return isCandidate && uid == m.UID
}

// listRequests asks for each candidate by name. Where every object of a kind or a namespace is a candidate, it asks for
// one list instead.
func (c candidates) listRequests(kinds *discovery.Catalog, scope string) []cluster.ListRequest {
	others := map[object.Kind]int{}
	for key, group := range c {
		others[key.GroupKind()] += group.others
	}

	var requests []cluster.ListRequest

	askedWhole := map[object.Kind]bool{}
	for key, group := range c {
		kind := key.GroupKind()
		resource, _ := kinds.Find(kind)

		switch {
		case askedWhole[kind]:
		case others[kind] == 0:
			requests = append(requests, cluster.ListRequest{Resource: resource, Namespace: scope})
			askedWhole[kind] = true
		case group.others == 0:
			requests = append(requests, cluster.ListRequest{Resource: resource, Namespace: key.Namespace})
		default:
			for name := range group.uids {
				requests = append(requests, cluster.ListRequest{Resource: resource, Namespace: key.Namespace, Name: name})
			}
		}
	}

	return requests
}
