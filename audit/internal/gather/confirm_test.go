package gather

import (
	"fmt"
	"slices"
	"testing"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/testing/testworld"
	"github.com/driftaudit/driftaudit/report"
)

// deploy stores a revision of the release "shop", and applies its one ConfigMap with the revision's number in it.
func deploy(w *testworld.World, revision int) {
	data := fmt.Sprintf("data: {revision: '%d'}", revision)

	w.Record(revision, "deployed", "manifest: "+w.Quoted("ConfigMap/c", data))
	w.Write("helm", "ConfigMap/c", data+", "+testworld.HelmStamps)
}

// With standard kinds the sweep comes after the audit of the release, so the reads have one order.
var oneRelease = request.Request{Command: request.Release, Namespace: "shop", Name: "shop", StandardKinds: true}

const (
	readOfRecord1 = "objects Secret/sh.helm.release.v1.shop.v1"
	readOfRecord2 = "objects Secret/sh.helm.release.v1.shop.v2"
	sweepOfMaps   = "metadata ConfigMap/"
	sweepOfClaims = "metadata PersistentVolumeClaim/"
	strayFinding  = "helm/shop/shop: object-unmanaged ConfigMap/stray survives"
)

func addStray(w *testworld.World) { w.Write("kubectl-create", "ConfigMap/stray", "data: {a: b}") }

func TestConfirmation(t *testing.T) {
	for _, c := range []struct {
		name  string
		stage func(c *changingReader, w *testworld.World)
		want  []string
	}{
		{"an edit that stands is reported", func(_ *changingReader, w *testworld.World) {
			w.Write("k9s", "ConfigMap/c", "data: {hotfix: a}")
		}, []string{"helm/shop/shop: field-live-only ConfigMap/c data.hotfix survives"}},
		{"an upgrade between the record and the object is no drift", func(c *changingReader, w *testworld.World) {
			c.after(readOfRecord1, func() { deploy(w, 2) })
		}, nil},
		{"the second audit still names an edit", func(c *changingReader, w *testworld.World) {
			w.Write("k9s", "ConfigMap/c", "data: {hotfix: a}")
			c.after(readOfRecord1, func() { deploy(w, 2) })
		}, []string{"helm/shop/shop: field-live-only ConfigMap/c data.hotfix survives"}},
		{"a release that moves during both audits is refused", func(c *changingReader, w *testworld.World) {
			c.after(readOfRecord1, func() { deploy(w, 2) })
			c.after(readOfRecord2, func() { deploy(w, 3) })
		}, []string{"helm/shop/shop: refused in-progress"}},
		{"a release that is uninstalled during the run leaves no finding", func(c *changingReader, w *testworld.World) {
			c.after(readOfRecord1, func() {
				w.Delete("ConfigMap/c")
				w.Delete("Secret/sh.helm.release.v1.shop.v1")
			})
		}, []string{"helm/shop/shop: refused no-release"}},
		{"a missing object that comes back is no finding", func(c *changingReader, w *testworld.World) {
			w.Delete("ConfigMap/c")
			c.after("objects ConfigMap/c", func() { w.Write("helm", "ConfigMap/c", "data: {revision: '1'}, "+testworld.HelmStamps) })
		}, nil},
		{"an unmanaged object that stays is reported", func(_ *changingReader, w *testworld.World) { addStray(w) }, []string{strayFinding}},
		{"an unmanaged object that is deleted is not", func(c *changingReader, w *testworld.World) {
			addStray(w)
			c.after(sweepOfMaps, func() { w.Delete("ConfigMap/stray") })
		}, nil},
		{"an unmanaged object that is created again waits for the next run", func(c *changingReader, w *testworld.World) {
			addStray(w)
			c.after(sweepOfMaps, func() {
				w.Delete("ConfigMap/stray")
				addStray(w)
			})
		}, nil},
		{"an unmanaged object that is only edited is still reported", func(c *changingReader, w *testworld.World) {
			addStray(w)
			c.after(sweepOfMaps, func() { w.Write("kubectl-create", "ConfigMap/stray", "data: {c: d}") })
		}, []string{strayFinding}},
		{"an object that a deployer adopts after the sweep is delivered", func(c *changingReader, w *testworld.World) {
			addStray(w)
			c.after(sweepOfMaps, func() { w.Apply("Terraform", "ConfigMap/stray", "data: {a: b}") })
		}, nil},
		{"an object whose inventory is written after the first read is delivered", func(c *changingReader, w *testworld.World) {
			addStray(w)
			c.after("objects Kustomization/", func() {
				w.Write("flux", "Kustomization/k", "status: {inventory: {entries: [{id: shop_stray__ConfigMap}]}}")
			})
		}, nil},
		{"a finding that cannot be confirmed comes with a refusal", func(c *changingReader, w *testworld.World) {
			w.Write("kubectl-create", "PersistentVolumeClaim/stray", "spec: {volumeMode: Block}")
			c.after(sweepOfClaims, func() { w.Denied = []object.Kind{object.Claim} })
		}, []string{"helm/shop/shop: refused forbidden", "helm/shop/shop: object-unmanaged PersistentVolumeClaim/stray survives"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			reader := newChangingReader(t)
			deploy(reader.world, 1)
			c.stage(reader, reader.world)

			reader.world.Expect(c.want, lines(reader.audit(t, oneRelease)))

			for read, left := range reader.changes {
				if len(left) > 0 {
					t.Errorf("the run never made the read %q", read)
				}
			}
		})
	}
}

func TestACleanRunReadsNothingTwice(t *testing.T) {
	reader := newChangingReader(t)
	deploy(reader.world, 1)
	reader.world.Expect(nil, lines(reader.audit(t, oneRelease)))

	seen := map[string]bool{}

	for _, read := range reader.reads {
		if seen[read] {
			t.Errorf("%q was read twice", read)
		}

		seen[read] = true
	}
}

func TestConfirmationJudgesAgainOnlyWhatWasReported(t *testing.T) {
	reader := newChangingReader(t)
	w := reader.world
	deploy(w, 1)

	// Both objects are read whole to look for edits, and only the first has an edit that is a finding.
	for name, edit := range map[string]string{"reported": "data: {b: b}", "fine": "metadata: {annotations: {" + object.LastApplied + ": a}}"} {
		w.Apply("Terraform", "ConfigMap/"+name, "data: {a: a}")
		w.Write("kubectl-edit", "ConfigMap/"+name, edit)
	}

	r := reader.audit(t, oneRelease)
	w.Expect([]string{"helm/shop/shop: field-live-only ConfigMap/reported data.b"}, lines(r))

	if reported, fine := reader.count("objects ConfigMap/reported"), reader.count("objects ConfigMap/fine"); reported != 2 || fine != 1 {
		t.Errorf("the reported object was read %d times, and the other %d times", reported, fine)
	}

	if delivered := slices.DeleteFunc(r.Notes, func(f report.Finding) bool { return f.Type != report.Delivered }); len(delivered) != 2 {
		t.Errorf("each object should keep one note, and there are %v", delivered)
	}
}
