package upgrade

import (
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/report"
)

var (
	valueSources  = []string{"configMapKeyRef", "secretKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef"}
	handlers      = []string{"exec", "httpGet", "tcpSocket", "grpc", "sleep"}
	volumeSources = []string{"configMap", "secret", "emptyDir", "hostPath", "persistentVolumeClaim", "projected", "downwardAPI", "csi", "nfs", "ephemeral", "image"}

	// unions are sets of fields of which an object may have only one side by side.
	unions = [][]string{{"value", "valueFrom"}, {"minAvailable", "maxUnavailable"}, valueSources, handlers, volumeSources}
)

// markRejected finds what would be put back, were it not that the API server refuses the result.
func (deploy Deploy) markRejected(diffs []diff.Difference, outcomes []Outcome) {
	blocks := Outcome{OnUpgrade: report.Conflicts, Blocks: true}
	for i, d := range diffs {
		if outcomes[i].OnUpgrade != report.Reverted {
			continue
		}

		if isImmutable(deploy.Live, deploy.Shape, d) {
			outcomes[i] = blocks
		}

		for j, other := range diffs {
			if d.Change == diff.Missing && outcomes[j].OnUpgrade == report.Survives && exclusive(d.Path, other.Path) {
				outcomes[i], outcomes[j] = blocks, blocks
			}
		}
	}
}

// exclusive reports whether two fields are siblings of which only one may be set.
func exclusive(a, b object.Path) bool {
	siblings := len(a) > 1 && a.Root() == "spec" && a.Parent().Equal(b.Parent())

	return siblings && slices.ContainsFunc(unions, func(union []string) bool {
		return slices.Contains(union, a.Last()) && slices.Contains(union, b.Last())
	})
}

// swapsUnion reports whether an edit put a member of a union into something that was there before.
// That must have had another member, which the source therefore declares.
func (deploy Deploy) swapsUnion(d diff.Difference) bool {
	if d.Change != diff.LiveOnly || d.Path.Root() != "spec" || deploy.Shape.Custom {
		return false
	}

	// An update owns each block that it creates, and no block that it only adds to.
	isPutIn := func(member object.Path) bool {
		inUnion := slices.ContainsFunc(unions, func(union []string) bool { return slices.Contains(union, member.Last()) })

		return inUnion && slices.ContainsFunc(deploy.Own, func(h object.Holding) bool {
			return !h.IsApply() && h.Has(member) && !h.Has(member.Parent())
		})
	}

	block, isBlock := d.Live.(object.Tree)
	for field, v := range block {
		if object.Map(v) != nil && isPutIn(d.Path.Field(field)) {
			return true
		}
	}

	// Where a union has a default, the difference is found inside that member.
	return isBlock && isPutIn(d.Path) || isPutIn(d.Path.Parent())
}
