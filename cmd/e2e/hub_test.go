package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// spoke is a cluster to which a hub delivers. The user's kubeconfig has it as the context "edge", for a user who may only list.
type spoke struct {
	*plane
	stop func() error
	// kubeconfig has the hub as its current context.
	kubeconfig string
}

func newSpoke(t *testing.T, hub *plane) *spoke {
	// Otherwise the engine's watches would keep it from stopping.
	p := got(startPlane(testcluster.Options{Flags: map[string]string{"shutdown-watch-termination-grace-period": "1s"}}))(t)
	s := &spoke{plane: p, stop: sync.OnceValue(p.Stop), kubeconfig: filepath.Join(t.TempDir(), "config")}
	t.Cleanup(func() { must(t, s.stop()) })

	both := got(clientcmd.LoadFromFile(hub.listerKubeconfig))(t)
	edge := got(clientcmd.LoadFromFile(p.listerKubeconfig))(t)
	both.Clusters["edge"] = edge.Clusters["test"]
	both.AuthInfos["edge"] = edge.AuthInfos["test"]
	both.Contexts["edge"] = &clientcmdapi.Context{Cluster: "edge", AuthInfo: "edge"}
	must(t, clientcmd.WriteToFile(*both, s.kubeconfig))

	return s
}

// testHub has an engine deliver one target to its own cluster, and one, with that spec, to the destination "there".
func testHub(t *testing.T, hub *plane, e engine, edge *spoke, spec string) {
	there := edge.space(t, "far")
	near := hub.newDelivery(t, e, "near", "", settings).deliver()
	far := hub.newDelivery(t, e, "far", spec, withSecret).deliver()
	id := strings.ToLower(e.kind()) + "/gitops/far"

	run := func(args ...string) *outcome {
		return reportOf(t, append(args, "--kubeconfig", edge.kubeconfig, "--destination", "there=edge")...)
	}

	equal(t, "where it was read", "edge", run("gitops", "-A").wantFindings().Targets[0].Destination)

	// Objects of the same names on the hub must not be audited for this target.
	far.create("kubectl-create", configMap("c", "data: {on-the-hub: must-not-print}"))
	near.patch("k9s", "ConfigMap/c", "data: {near: must-not-print}")
	there.patch("k9s", "ConfigMap/c", "data: {far: must-not-print}")
	there.create("kubectl-create", secret("stray"))

	const nearEdit = "field-live-only ConfigMap/c data.near"
	run("gitops", "-A").wantFindings(nearEdit, "field-live-only ConfigMap/c data.far", "object-unmanaged Secret/stray")

	run("prune", "-n", home, strings.ToLower(far.target()), "-f", writeTemp(t, "m.yaml", settings)).wantFindings("prune-hazard Secret/s")
	equal(t, "who delivers it", []string{id}, run("trace", "-n", "far", "secret/s").Trace.DeliveredBy)

	previewOnHub(t, far, edge)

	unmapped := near.command("gitops", "-A", "-o", "prometheus").report(t).wantFindings(nearEdit)
	contains(t, unmapped.stdout, `driftaudit_targets_not_audited{reason="remote-cluster"} 1`)
	equal(t, "targets", 1, len(unmapped.Targets))

	// The hub alone shows that delivery is stuck.
	failingWith(withSecret + "data: [")(far)
	equal(t, "blocked", id, near.command("gitops", "-A").report(t).Findings[0].Target)

	must(t, edge.stop())

	o := run("gitops", "-A")
	equal(t, "what is refused", []any{1, id}, []any{len(o.Refusals), o.Refusals[0].Target})
	equal(t, "verdicts", []report.Verdict{report.Refused, report.Drift}, []report.Verdict{o.Targets[0].Verdict, o.Targets[1].Verdict})
	contains(t, o.Refusals[0].Advice, "In context edge")
	o.find(nearEdit)
}

// previewOnHub previews a merge that takes the Secret out of the target that delivers to the spoke.
func previewOnHub(t *testing.T, far *delivery, edge *spoke) {
	b := &branch{delivery: far, dir: repository(far)}

	if flux, isFlux := far.engine.(*realFlux); isFlux {
		b.flux = flux
		b.propose(files{"all.yaml": withSecret})
		b.commit()
		far.engine.reconcile(far)
	}

	b.propose(files{"all.yaml": settings})
	preview := []string{"preview", "-n", home, strings.ToLower(far.target()), "--checkout", b.checkout(), "--kubeconfig", edge.kubeconfig}

	reportOf(t, preview...).wantRefusal(report.ReasonNoTarget, "--destination")
	o := reportOf(t, append(preview, "--destination", "there=edge")...).wantFindings("upgrade-deletes Secret/s")
	equal(t, "where it was read", "edge", o.Targets[0].Destination)
}

func TestEngineArgoHub(t *testing.T) {
	hub, e := startArgo(t)
	edge := newSpoke(t, hub)

	credentials := got(json.Marshal(map[string]map[string][]byte{
		"tlsClientConfig": {"caData": edge.Config.CAData, "certData": edge.Config.CertData, "keyData": edge.Config.KeyData},
	}))(t)

	(&space{hub, t, home}).create("bootstrap",
		fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: there, labels: {argocd.argoproj.io/secret-type: cluster}},
		stringData: {name: there, server: %q, config: %q}}`, strings.TrimSuffix(edge.Config.Host, "/"), credentials))

	testHub(t, hub, e, edge, "destination: {name: there, namespace: far}, "+autoPrune)
}

func TestEngineFluxHub(t *testing.T) {
	hub, e := startFlux(t)
	edge := newSpoke(t, hub)

	(&space{hub, t, home}).do("kubectl", "create", "secret", "generic", "there", "--from-file=value="+edge.Kubeconfig)
	testHub(t, hub, e, edge, "kubeConfig: {secretRef: {name: there}}")
}
