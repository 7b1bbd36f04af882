package workload

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/report"
)

// Volume is a claim to which a release's values give a size.
type Volume struct {
	Name  string
	Claim object.Ref
	size  resource.Quantity
}

// Volumes reads persistence.<volume>.{claimName,size} from a release's values.
func Volumes(namespace string, persistence object.Tree) []Volume {
	var volumes []Volume
	for _, name := range slices.Sorted(maps.Keys(persistence)) {
		v := persistence[name]
		claim := object.String(v, "claimName")

		size, sized := diff.ParseQuantity(object.Get(v, "size"))
		if sized && len(validation.IsDNS1123Subdomain(claim)) == 0 && object.Get(v, "enabled") != false {
			volumes = append(volumes, Volume{name, object.NewRef(object.Claim, namespace, claim), size})
		}
	}

	return volumes
}

// Undersized compares a volume with its live claim, which is nil if it is absent. A claim that reports no capacity
// counts as undersized, because it is not known to be big enough.
func (v Volume) Undersized(claim *object.Object) (finding.Draft, report.VolumeCapacity, bool) {
	sizes := report.VolumeCapacity{Volume: v.Name, ClaimName: v.Claim.Name, Declared: v.size.String(), Live: "absent"}

	f := finding.Draft{
		Type: report.VolumeUndersized, Object: v.Claim.Report(), Subject: report.SubjectVolume, Name: v.Name, OnUpgrade: report.Survives,
		Advice: "The release's values give a size for this claim, and the claim does not exist. Create it, or correct the values.",
	}
	if claim == nil {
		return f, sizes, true
	}
	f.Object = claim.Report()

	capacity, known := diff.ParseQuantity(object.Get(claim.Tree, "status", "capacity", "storage"))
	if !known {
		sizes.Live = "unknown"
		f.Advice = "The claim reports no capacity, so it may lack the size that the release's values give it. Check that the claim is bound."
		return f, sizes, true
	}
	sizes.Live = capacity.String()
	f.Advice = "The claim is smaller than the release's values say. Expand the claim, or correct the values."

	return f, sizes, capacity.Cmp(v.size) < 0
}
