package judge

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/upgrade"
	"github.com/driftaudit/driftaudit/internal/kube/discovery"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/dryrun"
)

// Each dry run is held against a quota alone. This file adds up what the writes of one deploy take together.

// usage holds amounts by the names that a quota gives them.
type usage map[string]resource.Quantity

func (u usage) add(other usage, sign int64) {
	for name, amount := range other {
		amount = amount.DeepCopy()
		amount.Mul(sign)
		amount.Add(u[name])
		u[name] = amount
	}
}

// quotaLedger holds what the writes so far have taken, by namespace.
type quotaLedger struct {
	kinds *discovery.Catalog
	taken map[string]usage
	// freers names, for each namespace, an object whose write has given something back.
	freers map[string]object.Ref
}

func newQuotaLedger(kinds *discovery.Catalog) *quotaLedger {
	return &quotaLedger{kinds: kinds, taken: map[string]usage{}, freers: map[string]object.Ref{}}
}

func (l *quotaLedger) freedBy(namespace string) object.Ref { return l.freers[namespace] }

func (l *quotaLedger) release(live *object.Object) { l.book(live.Ref, live.Tree, nil) }

// book records that an object goes from one state to another, and gives the difference. A nil tree is an absent object.
func (l *quotaLedger) book(ref object.Ref, from, to object.Tree) usage {
	change := l.usageOf(ref, to)
	change.add(l.usageOf(ref, from), -1)

	if l.taken[ref.Namespace] == nil {
		l.taken[ref.Namespace] = usage{}
	}

	l.taken[ref.Namespace].add(change, 1)

	for _, amount := range change {
		if amount.Sign() < 0 {
			l.freers[ref.Namespace] = ref
		}
	}

	return change
}

// countedByName are the resources that a quota can also count without the prefix "count/".
var countedByName = []string{
	"configmaps", "persistentvolumeclaims", "pods", "replicationcontrollers", "resourcequotas", "secrets", "services",
}

// usageOf leaves out the CPU and the memory of pods, since a deploy rarely creates pods itself.
func (l *quotaLedger) usageOf(ref object.Ref, tree object.Tree) usage {
	u := usage{}

	kind, served := l.kinds.Find(ref.GroupKind())
	if tree == nil || !served {
		return u
	}

	count := func(name string, n int) { u[name] = *resource.NewQuantity(int64(n), resource.DecimalSI) }
	count(strings.TrimSuffix("count/"+kind.Plural+"."+kind.Group, "."), 1)

	if kind.Group == "" && slices.Contains(countedByName, kind.Plural) {
		count(kind.Plural, 1)
	}

	switch sort := object.String(tree, "spec", "type"); ref.GroupKind() {
	case object.Service:
		if sort == "LoadBalancer" {
			count("services.loadbalancers", 1)
		}

		if sort == "NodePort" || sort == "LoadBalancer" && object.Get(tree, "spec", "allocateLoadBalancerNodePorts") != false {
			count("services.nodeports", len(object.List(tree, "spec", "ports")))
		}
	case object.Claim:
		u["requests.storage"], _ = diff.ParseQuantity(object.Get(tree, "spec", "resources", "requests", "storage"))

		if class := object.String(tree, "spec", "storageClassName"); class != "" {
			u[class+".storageclass.storage.k8s.io/requests.storage"] = u["requests.storage"]
			count(class+".storageclass.storage.k8s.io/persistentvolumeclaims", 1)
		}
	}

	return u
}

// exceedsQuota books a write that the server accepts, and gives a fault if that takes the deploy over a quota.
func (p *previewAudit) exceedsQuota(s *step, w upgrade.Write) []upgrade.Fault {
	ref := s.declared.Ref
	if !p.checksOnServer() || ref.Namespace == "" {
		return nil
	}

	var before object.Tree
	if w.Live != nil {
		before = w.Live.Tree
	}

	change := p.quotas.book(ref, before, s.effect.Stored)

	for _, quota := range p.optional(object.NewRef(dryrun.Quota, ref.Namespace, "")) {
		hard := object.Map(quota.Status("hard"))
		if next := p.stored[quota.Ref]; next != nil {
			hard = object.Map(next, "spec", "hard")
		}

		for _, name := range slices.Sorted(maps.Keys(change)) {
			limit, _ := diff.ParseQuantity(hard[name])
			total, _ := diff.ParseQuantity(quota.Status("used", name))
			total.Add(p.quotas.taken[ref.Namespace][name])

			isScoped := quota.Spec("scopes") != nil || quota.Spec("scopeSelector") != nil

			if more := change[name]; hard[name] != nil && !isScoped && more.Sign() > 0 && total.Cmp(limit) > 0 {
				return []upgrade.Fault{{Why: "Together with the earlier writes of the same upgrade, this object " +
					"exceeds " + name + " of the ResourceQuota " +
					quota.Name + ". That sum was worked out locally. Raise the quota, or ask for less."}}
			}
		}
	}

	return nil
}
