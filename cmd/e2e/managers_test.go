package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

const (
	flux       = "kustomize-controller"
	argo       = "argocd-controller"
	fluxLabels = "labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system}"
	fluxName   = `metadata.labels["kustomize.toolkit.fluxcd.io/name"]`
	fluxSpace  = `metadata.labels["kustomize.toolkit.fluxcd.io/namespace"]`
	// oddName is as hostile as an RBAC name can be.
	oddName = "it's \"odd\" $(touch pwned) `touch pwned`;\ntouch pwned #"
)

// stageMigration moves objects from Flux to Argo CD, and gives the fields that Flux alone still holds.
func stageMigration(s *space) (stuck []string) {
	move := func(object, byFlux, byArgo string, paths ...string) {
		s.apply(flux, byFlux)
		s.apply(argo, byArgo)
		for _, path := range paths {
			stuck = append(stuck, "dead-manager-field "+object+" "+path)
		}
	}
	labelled := func(manifest string) string {
		return regexp.MustCompile(`metadata: \{name: [\w-]+`).ReplaceAllString(manifest, "$0, "+fluxLabels)
	}
	plain := configMap("labels-only", "data: {a: must-not-print}")
	move("ConfigMap/labels-only", labelled(plain), plain, fluxName, fluxSpace)
	move("ConfigMap/no-labels", configMap("no-labels", "data: {a: must-not-print, forgotten: must-not-print}"),
		configMap("no-labels", "data: {a: must-not-print}"), "data.forgotten")
	move("ConfigMap/co-owned", configMap("co-owned", "data: {a: b}"), configMap("co-owned", "data: {a: b}"))
	s.apply(argo, labelled(configMap("labels-and-no-entry", "")))

	namespace := "apiVersion: v1\nkind: Namespace\nmetadata: {name: moved}\n"
	move("Namespace/moved", labelled(namespace)+"spec: {}", namespace, fluxName, fluxSpace, "spec")
	web := deployment("", "")
	move("Deployment/web", strings.NewReplacer("spec:\n", "spec:\n  strategy: {}\n", "metadata: {labels",
		"metadata: {creationTimestamp: null, labels").Replace(labelled(web)), web, fluxName, fluxSpace, "spec.strategy")
	api := func(env string) string {
		return strings.Replace(deployment("", "env: ["+env+"]"), "name: web", "name: api", 1)
	}
	move("Deployment/api", api("{name: A, value: a}, {name: OLD, value: must-not-print}"),
		api("{name: A, value: a}"), "containers[name=app].env[name=OLD]")
	move("Widget/w", labelled(widget("{colour: c, backends: [{name: must-not-print}]}")),
		widget("{colour: c}"), fluxName, fluxSpace, "spec.backends")
	source := "origin, annotations: {reflector.v1.k8s.emberstack.com/reflection-allowed: 'true'}"
	move("Secret/origin", secret(source), "apiVersion: v1\nkind: Secret\nmetadata: {name: "+source+"}", "data.key")
	move("ConfigMap/protected", labelled(configMap("protected", "")), configMap("protected", ""), fluxName, fluxSpace)
	role := fmt.Sprintf("apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: %q%%s}\n", oddName)
	move("ClusterRole/"+oddName, fmt.Sprintf(role, ", "+fluxLabels)+"rules: [{apiGroups: [a], resources: [b], verbs: [get]}]",
		fmt.Sprintf(role, ""), fluxName, fluxSpace, "rules")
	// Two dead managers do not keep each other alive.
	both := configMap("two-dead", "data: {a: b, shared: must-not-print}")
	s.apply("old-tool", both)
	move("ConfigMap/two-dead", both, configMap("two-dead", "data: {a: b}"), "data.shared")
	// The only entry that this object has.
	s.apply(flux, "apiVersion: v1\nkind: Namespace\nmetadata: {name: orphan}\nspec: {}")
	return append(stuck, "dead-manager-field Namespace/orphan spec")
}

// setDifference is the sweep done the simple way, from a dump: the leaves of the dead, less all paths of the living.
func setDifference(t *testing.T, dump string, dead ...string) []string {
	var list struct{ Items []testcluster.Object }
	must(t, json.Unmarshal([]byte(readFile(t, dump)), &list))
	found := map[string]bool{}
	for _, o := range list.Items {
		deadLeaves := map[string]bool{}
		living := map[string]bool{}
		for _, entry := range o.GetManagedFields() {
			var walk func(string, map[string]any)
			walk = func(at string, node map[string]any) {
				if !slices.Contains(dead, entry.Manager) {
					living[at] = true
				} else if len(node) == 0 {
					deadLeaves[at] = true
				}
				for key, child := range node {
					if field, ok := strings.CutPrefix(key, "f:"); ok && strings.Contains(field, "/") {
						walk(at+`["`+field+`"]`, child.(map[string]any))
					} else if ok {
						walk(at+"."+strings.Replace(field, "stringData", "data", 1), child.(map[string]any))
					} else if key != "." {
						walk(at+strings.NewReplacer(`k:{"`, "[", `":"`, "=", `"}`, "]").Replace(key), child.(map[string]any))
					}
				}
			}
			var fields map[string]any
			must(t, json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields))
			walk("", fields)
		}
		for leaf := range deadLeaves {
			if item := leaf[:strings.LastIndex(leaf, "]")+1]; item != "" && !living[item] {
				leaf = item
			}
			if !living[leaf] && !strings.HasSuffix(leaf, "creationTimestamp") {
				found["dead-manager-field "+o.GetKind()+"/"+o.GetName()+" "+strings.TrimPrefix(leaf[1:], podSpec)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// contents is each object's content less Flux's labels and all server metadata.
func contents(t *testing.T, dump string) map[string]map[string]any {
	var list struct{ Items []testcluster.Object }
	must(t, json.Unmarshal([]byte(readFile(t, dump)), &list))
	all := map[string]map[string]any{}
	for _, o := range list.Items {
		labels := o.GetLabels()
		maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, "kustomize.toolkit") })
		tree := editable(&o)
		tree["metadata"] = []map[string]string{labels, o.GetAnnotations()}
		all[o.GetKind()+"/"+o.GetNamespace()+"/"+o.GetName()] = tree
	}
	return all
}

func TestLongManagersAfterAMigration(t *testing.T) {
	long(t)
	t.Parallel()
	s := ownPlane(t, testcluster.Options{}).space(t, "shop")
	stuck := stageMigration(s)
	dead := []string{"managers", "--dead", flux, "--dead", "old-tool"}
	dump := func() string { return s.dump("-A", "namespaces,configmaps,secrets,deployments,widgets,clusterroles") }
	before := dump()

	live := s.command(dead...).report(t).wantFindings(stuck...).
		wantNotes("phantom-path Deployment/web spec.template.metadata.creationTimestamp", "manager-suspected ConfigMap/co-owned")
	equal(t, "the simple set difference", sortedCopy(stuck), setDifference(t, before, flux, "old-tool"))
	fromDumps := reportOf(t,
		append(dead, "--from", s.dump("configmaps,secrets,deployments,widgets"), "--from", s.dump("namespaces,clusterroles,crds"))...)
	equal(t, "findings from dumps", live.Findings, fromDumps.Findings)
	row := live.Managers[slices.IndexFunc(live.Managers, func(m report.ManagerSummary) bool { return m.Name == flux })]
	equal(t, "the three counts", []int{12, 11, 9}, []int{row.Objects, row.SoleOwnerObjects, row.SoleOwnerBeyondTracking})
	if c := live.Coverage; c.Kinds < 40 || c.Objects < c.ObjectsWithManagedFields ||
		c.ObjectsWithManagedFields < 100 || row.LastWrite.IsZero() {
		t.Errorf("the controls are off: %+v %+v", c, row)
	}
	s.command(append(dead, "-n", "shop")...).report(t).wantFindings(slices.DeleteFunc(slices.Clone(stuck), func(f string) bool {
		return strings.Contains(f, "Namespace/") || strings.Contains(f, "ClusterRole/")
	})...)

	typo := s.command("managers", "--dead", "kustomise-controller").report(t)
	contains(t, typo.find("manager-not-found Manager/kustomise-controller").Advice, "nearest names are kustomize-controller")
	contains(t, typo.stderr, "WRN No object has a field manager")

	dead = append(dead, "--config", writeTemp(t, "c.yaml", "exemptions: [{reason: decided, name: protected, required: true}]"))
	cleanup, swept := s.cleanupScript(dead[1:]...)
	cleanup.checkWithShellcheck()
	text := readFile(t, cleanup.path)
	contains(t, text, "Secret/origin data.key: This object is a replication source")
	if strings.Contains(text, "co-owned") || strings.Contains(text, "protected") {
		t.Errorf("the plan touches a co-owned entry or an exempt object:\n%s", text)
	}

	cleanup.mustRun()
	equal(t, "the cluster after a rehearsal", readFile(t, before), readFile(t, dump()))

	cleanup.mustRun("--apply")
	equal(t, "values", contents(t, before), contents(t, dump()))
	equal(t, "files that a name made", 2, len(got(os.ReadDir(filepath.Dir(cleanup.path)))(t)))
	equal(t, "whether the entry that held only what the server puts back is still there", false,
		slices.ContainsFunc(s.get("Deployment/web").GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == flux }))

	after := s.command(dead...).report(t).wantFindings("dead-manager-field ConfigMap/no-labels data.forgotten",
		"dead-manager-field ConfigMap/two-dead data.shared",
		"dead-manager-field Deployment/api containers[name=app].env[name=OLD]", "dead-manager-field Secret/origin data.key",
		"dead-manager-field Widget/w spec.backends", "dead-manager-field ClusterRole/"+oddName+" rules")

	// What is left is what the script holds, and what it has no step for.
	left := []string{after.find("dead-manager-field Secret/origin data.key").ID}
	for _, f := range after.Findings {
		if slices.Contains(cleanup.held(), f.ID) {
			left = append(left, f.ID)
		}
	}
	equal(t, "the findings that were foreseen", len(after.Findings), len(left))

	cleanup.mustRun(append([]string{"--apply"}, cleanup.held()...)...)
	s.command(dead...).report(t).wantFindings("dead-manager-field Secret/origin data.key")

	cleanup.mustRun("--restore")
	equal(t, "values once restored", contents(t, before), contents(t, dump()))
	equal(t, "findings once restored", withManagers(swept), withManagers(s.command(dead...).report(t)))

	s.patch("someone", "ConfigMap/protected", "metadata: {labels: null}")
	s.command(dead...).report(t).find("exemption-unmatched */protected")
}

func TestManagersWorksOutWhoIsDead(t *testing.T) {
	t.Parallel()
	s := ownPlane(t, testcluster.Options{}).space(t, "shop")
	evidence := func(o *outcome) map[string]string {
		found := map[string]string{}
		for _, m := range o.Managers {
			if m.Status != "living" {
				found[m.Name] = m.Status + ": " + strings.Join(m.Evidence, "; ")
			}
		}
		return found
	}
	s.deploy("helm3", configMap("living-release", "data: {a: b}"))
	s.do("helm3", "install", "gone", s.chart(configMap("no-record", "data: {a: must-not-print}")))
	s.delete("Secret/sh.helm.release.v1.gone.v1")
	s.do("kubectl", "apply", "-f", writeTemp(t, "a.yaml",
		yamlList(deployment("", "env: [{name: DROPPED, value: must-not-print}]"), configMap("only-kubectl", "data: {a: b}"))))
	s.apply(argo, deployment("", ""))
	s.create("x", configMap("untracked", "data: {a: b, old: must-not-print}"))
	s.patch("x", "ConfigMap/untracked", "[{op: replace, path: /metadata/managedFields, value: [{}]}]")
	s.apply(argo, configMap("untracked", "data: {a: b}"))
	s.apply(flux, yamlList(configMap("taken-over", "data: {a: b, old: must-not-print}"), configMap("maybe-remote", "data: {a: b}")))
	s.apply(argo, configMap("taken-over", "data: {a: b}"))
	// A hotfix by client-side apply after an applier is not a manager that was replaced.
	s.apply(argo, configMap("hotfixed", "data: {a: b}"))
	s.do("kubectl", "apply", "-f", writeTemp(t, "b.yaml", configMap("hotfixed", "data: {a: b, fix: must-not-print}")))

	certain := []string{
		"dead-manager-field ConfigMap/no-record data.a",
		`dead-manager-field ConfigMap/no-record metadata.annotations["meta.helm.sh/release-name"]`,
		`dead-manager-field ConfigMap/no-record metadata.annotations["meta.helm.sh/release-namespace"]`,
		`dead-manager-field ConfigMap/no-record metadata.labels["app.kubernetes.io/managed-by"]`,
		"dead-manager-field Deployment/web containers[name=app].env[name=DROPPED]",
		`dead-manager-field Deployment/web metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]`,
		"dead-manager-field ConfigMap/untracked data.old", "dead-manager-field ConfigMap/taken-over data.old",
	}
	script := filepath.Join(t.TempDir(), "plan.sh")
	o := s.command("managers", "--plan", script).report(t).wantFindings(certain...)
	equal(t, "evidence", map[string]string{
		"helm": "dead: Helm has no record of the release", "before-first-apply": "dead: the server's placeholder for an unknown author",
		"kubectl-client-side-apply": "dead: client-side apply, since replaced by an applier",
		argo:                        "suspected: its API is not served, but it may run in another cluster",
		flux: "dead: its API is not served, and another deployer has taken over; " +
			"its API is not served, but it may run in another cluster",
	}, evidence(o))
	o.find("manager-suspected ConfigMap/maybe-remote")
	contains(t, readFile(t, script), "  held "+o.find(certain[1]).ID, "This mark is the evidence that its manager is dead")

	// Flux is back, and lives only where its inventory lists the object.
	s.installGitOpsKinds()
	s.create("flux", strings.Replace(deployment("", ""), "name: web", "name: kustomize-controller", 1))
	s.kustomization("apps", "", readyStatus("shop_maybe-remote__ConfigMap"))
	s.apply(flux, configMap("left, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: shop}", ""))
	o = s.command("managers").report(t).
		wantFindings(append(certain, "dead-manager-field ConfigMap/left "+fluxName, "dead-manager-field ConfigMap/left "+fluxSpace)...)
	equal(t, "evidence",
		"dead: no inventory lists the object, and another deployer has taken over; the object has left its inventory", evidence(o)[flux])
}

func TestManagersRefusals(t *testing.T) {
	s := newSpace(t)
	script := filepath.Join(t.TempDir(), "plan.sh")
	reportOf(t, "managers", "-n", s.ns, "--plan", script, "--kubeconfig", s.user(`[{apiGroups: [""], resources: ["*"], verbs: [list]}]`)).
		wantRefusal(report.ReasonForbidden, "Deployment.apps")
	if _, err := os.Stat(script); err == nil {
		t.Error("a refused sweep wrote a plan")
	}
	s.command("managers", "-n", "no-such-namespace").report(t).wantRefusal(report.ReasonNoManagedFields)
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	s := newSpace(t)
	s.create("someone", configMap("c", "data: {a: b}"))
	slow := s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/services") {
			time.Sleep(time.Second)
		}
		server.ServeHTTP(w, r)
	})
	for _, terminal := range []bool{true, false} {
		o := call{args: []string{"managers", "-n", s.ns, "--kubeconfig", slow}, terminal: terminal}.run(t)
		equal(t, "progress", terminal, strings.Contains(o.stderr, "objects so far"))
	}
}
