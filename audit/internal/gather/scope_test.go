package gather

import (
	"fmt"
	"slices"
	"testing"

	"github.com/driftaudit/driftaudit/internal/request"
)

func TestEditedObjectsAreJudgedInBatches(t *testing.T) {
	const edited = editsAtOnce + 20

	reader := newChangingReader(t)

	for i := range edited {
		name := fmt.Sprint("ConfigMap/c", i)
		reader.world.Write("operator", name, "data: {a: a}, metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u}]}")
		reader.world.Write("kubectl-set", name, "data: {b: b}")
	}

	r := reader.audit(t, request.Request{Command: request.Release, AllNamespaces: true})

	if len(r.Findings) != edited || len(r.Refusals) > 0 || slices.Max(reader.batches) != editsAtOnce {
		t.Errorf("got %d findings and the refusals %v, in batches of %v", len(r.Findings), r.Refusals, reader.batches)
	}
}
