package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// home is the namespace of the engines and their targets.
const home = "gitops"

// engine is a real GitOps controller, on a control plane of its own.
type engine interface {
	// kind is that of its targets.
	kind() string
	// create makes the target of a delivery, with those further fields in its spec.
	create(d *delivery, spec string)
	// publish makes a manifest the newest commit, and does not wait for the engine.
	publish(d *delivery, manifest string)
	// look waits until the engine has seen the cluster and the source as they are, where it can do that without applying.
	look(d *delivery)
	// reconcile has the engine apply the source, and reports whether that succeeded.
	reconcile(d *delivery) bool
	// surroundings are the objects beside a target that an audit of it reads, as Kind/name.
	surroundings(d *delivery) []string
}

// delivery is one target of an engine, which delivers to a namespace of the same name.
type delivery struct {
	*space
	engine engine
	home   *space
	// manifest is the newest commit.
	manifest string
	// recorded are further objects that a recording needs, as Kind/name.
	recorded []string
}

// newDelivery makes a target, and has the engine apply its first commit.
func (p *plane) newDelivery(t *testing.T, e engine, name, spec, manifest string) *delivery {
	t.Helper()

	d := &delivery{space: p.space(t, name), engine: e, home: &space{p, t, home}}
	d.publish(manifest)
	e.create(d, spec)

	// Left in place, it would be reconciled again whenever a later test changes a setting.
	t.Cleanup(func() { d.home.discard(d.target()) })

	return d
}

// discard deletes a target, if it is still there, and leaves its objects.
func (s *space) discard(target string) {
	_, _ = s.Patch("bootstrap", s.ref(target), "metadata: {finalizers: null}")
	_ = s.Delete(s.ref(target))
}

func (d *delivery) target() string { return d.engine.kind() + "/" + d.ns }

func (d *delivery) publish(manifest string) {
	d.manifest = strings.ReplaceAll(manifest, "NAMESPACE", d.ns)
	d.engine.publish(d, d.manifest)
}

// push publishes a commit, and waits until the engine has seen it.
func (d *delivery) push(manifest string) {
	d.publish(manifest)
	d.engine.look(d)
}

// deliver applies the newest commit, which must succeed.
func (d *delivery) deliver() *delivery {
	d.t.Helper()

	if !d.engine.reconcile(d) {
		d.t.Fatalf("the engine failed: %v", d.field("status"))
	}

	return d
}

// field reads the target as it is now.
func (d *delivery) field(path ...string) any {
	d.t.Helper()

	v, _, _ := unstructured.NestedFieldNoCopy(d.home.get(d.target()).Object, path...)

	return v
}

// until waits for the target to reach a state.
func (d *delivery) until(what string, reached func() bool) {
	d.t.Helper()

	err := testcluster.Eventually(func() error {
		if reached() {
			return nil
		}

		return errors.New(what)
	})
	if err != nil {
		d.t.Fatalf("waited in vain until %s: %v", what, d.field("status"))
	}
}

func (d *delivery) gitops(args ...string) *outcome {
	d.t.Helper()
	return d.space.gitops(append([]string{strings.ToLower(d.target())}, args...)...)
}

// withManifests gives the arguments that add the newest commit to a command.
func (d *delivery) withManifests() []string {
	return []string{"-f", writeTemp(d.t, "manifests.yaml", d.manifest)}
}

// nextName gives a namespace that no other test has.
func nextName() string { return fmt.Sprintf("d%d", namespaces.Add(1)) }
