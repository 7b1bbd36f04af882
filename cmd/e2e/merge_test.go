package e2e

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// mergeCase is a repository that a real engine delivers, a pull request, and the right preview. The preview is checked on the
// cluster and against what the engine then does. It is also checked on a recording, in every run of the tests.
type mergeCase struct {
	// name is that of the namespace, of the recording and of the target at the top, which delivers the folder top.
	name          string
	before, after files
	// breaking is a commit between the two, which the engine cannot deliver.
	breaking files
	// prepare changes the cluster before the first commit is delivered, and edit changes it afterwards.
	prepare, edit func(b *branch)

	// findings are as outline gives them. notes are those that must be among the notes.
	findings, notes []string
	// changed counts the targets that the merge changes.
	changed int
	// refusal is a part of the advice of a refusal.
	refusal         string
	says, neverSays []string
	// startsBroken means that a target cannot deliver the first commit.
	startsBroken bool
	// reconcilesFirst means that an interval passes between the preview and the merge.
	reconcilesFirst bool
	// isRace means that what the engine does depends on which target reconciles first.
	isRace bool
	// restsOnAbsence means that the answer rests on something being absent, which a dump cannot show.
	restsOnAbsence bool
	// needsSchema means that the answer rests on the schema of an engine's kind. The recordings lack those, so the case has none.
	needsSchema bool
}

// child is a Kustomization that delivers the folder of its name.
func child(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: NAMESPACE-%s, namespace: gitops},
		spec: {interval: 1h, prune: true, path: %[1]s, sourceRef: {kind: GitRepository, name: NAMESPACE}, %s}}`,
		name, cmp.Or(spec, "targetNamespace: NAMESPACE"))
}

// release is a HelmRelease of the chart in the folder chart.
func release(spec string) string {
	return fmt.Sprintf(`{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: NAMESPACE-shop, namespace: gitops},
		spec: {interval: 1h, targetNamespace: NAMESPACE, storageNamespace: NAMESPACE, chartRef: {kind: HelmChart, name: NAMESPACE},
			install: {disableWait: true}, uninstall: {disableWait: true}, %s}}`, spec)
}

func shopWith(spec string) string {
	return release("releaseName: shop, upgrade: {disableWait: true}, " + spec)
}

func atHome(kind, name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: NAMESPACE-%s, namespace: gitops}, %s}", kind, name, data)
}

var (
	anchor    = atHome("ConfigMap", "anchor", "")
	tunedApp  = strings.Replace(webApp, "web:1", "web:{{ .Values.tag }}", 1)
	keptClaim = `{{ if .Values.persistent }}` + claim + `{{ end }}`
)

// withChart is a repository that has a chart, and a manifest in the folder at the top.
func withChart(top ...string) files {
	return files{
		"top/all.yaml": yamlList(append(top, anchor)...), "chart/Chart.yaml": chartVersion(1), "chart/values.yaml": "{tag: 1, persistent: true}",
		"chart/templates/web.yaml": tunedApp, "chart/templates/claim.yaml": keptClaim,
	}
}

func chartVersion(patch int) string {
	return fmt.Sprint("{apiVersion: v2, name: chart, version: 0.1.", patch, "}")
}

func top(documents ...string) files {
	return files{"top/all.yaml": yamlList(append(documents, anchor)...)}
}

func (f files) and(name, content string) files {
	f[name] = content
	return f
}

func hotfix(b *branch) {
	b.patch("k9s", "Deployment/web", inApp("env: [{name: A, value: must-not-print-hotfix}]"))
}

const lostHotfix = "upgrade-reverts " + env + "[name=A].value reverted"

func sealed(ciphertext string) string {
	return `{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {key: "ENC[AES256_GCM,data:` + ciphertext + `]"}, sops: {mac: a}}`
}

const decrypting = "targetNamespace: NAMESPACE, decryption: {provider: sops, secretRef: {name: sops}}"

func sopsFile(name string) string {
	content, err := os.ReadFile(fixture("sops", name))
	if err != nil {
		panic(err)
	}

	return string(content)
}

var fluxMerges = []mergeCase{
	{
		name: "untouched", before: withChart(shopWith(""), child("a", "")).and("a/c.yaml", settings), edit: hotfix,
		after: files{"README.md": "words", "a/c.yaml": "# A comment changes no rendering.\n" + settings, "chart/values.yaml": "{tag: 2}"},
	},
	{
		name: "values", before: withChart(shopWith("")), edit: hotfix, after: top(shopWith("values: {tag: 2, persistent: false}")), changed: 2,
		findings: []string{lostHotfix, "upgrade-deletes PersistentVolumeClaim/data high"},
		notes:    []string{"upgrade-restarts Deployment/web", "upgrade-changes HelmRelease/values-shop"},
		says:     []string{"The merge changes 2 of 2 targets, and should succeed. It deletes 1 object and wipes out 1 hand edit.", "image"},
	},
	{
		name: "values-from", changed: 2, findings: []string{"upgrade-deletes PersistentVolumeClaim/data high"},
		before: withChart(shopWith("valuesFrom: [{kind: Secret, name: NAMESPACE-v}]"),
			atHome("Secret", "v", "stringData: {values.yaml: 'a: b'}")),
		after: top(shopWith("valuesFrom: [{kind: Secret, name: NAMESPACE-v}]"),
			atHome("Secret", "v", "stringData: {values.yaml: '{persistent: false, tag: must-not-print}'}")),
	},
	{
		name: "missing-values", restsOnAbsence: true,
		before: withChart(shopWith("")), after: top(shopWith("valuesFrom: [{kind: ConfigMap, name: anchor}]")),
		changed: 2, findings: []string{"upgrade-fails HelmRelease/missing-values-shop high"},
	},
	{
		name: "post-rendered", before: withChart(shopWith("")), changed: 2,
		findings: []string{"upgrade-fails Deployment/web spec.selector.matchLabels.b high"},
		after: top(shopWith(`postRenderers: [{kustomize: {patches: [{target: {kind: Deployment}, patch: '{kind: Deployment, metadata: {name: web},
			spec: {selector: {matchLabels: {b: b}}, template: {metadata: {labels: {b: b}}}}}'}]}}]`)),
	},
	{
		name: "new-chart", restsOnAbsence: true,
		before: withChart(shopWith("")), changed: 1,
		findings: []string{"crd-outdated CustomResourceDefinition/gizmos.example.com"},
		after: files{"chart/Chart.yaml": chartVersion(2), "chart/values.yaml": "{tag: 2, persistent: true}"}.
			and("chart/crds/a.yaml", definition("example.com", "Gizmo", "v1")),
		notes: []string{"upgrade-restarts Deployment/web"}, says: []string{"CreateReplace"}, neverSays: []string{"helm pull"},
	},
	{
		name: "crd-policy", restsOnAbsence: true,
		before: withChart(shopWith("")), changed: 2, notes: []string{"upgrade-changes Gadget/g"},
		after: top(release("releaseName: shop, upgrade: {disableWait: true, crds: CreateReplace}")).and("chart/Chart.yaml", chartVersion(2)).
			and("chart/crds/a.yaml", definition("example.com", "Gadget", "v1")).
			and("chart/templates/g.yaml", "{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}}"),
	},
	{
		name: "renamed-release", before: withChart(shopWith("")), after: top(release("releaseName: store")), changed: 2,
		findings: []string{"upgrade-deletes Deployment/web", "upgrade-deletes PersistentVolumeClaim/data high"}, says: []string{"uninstalls"},
	},
	{
		name: "removed-release", before: withChart(shopWith("")), after: top(), changed: 2,
		findings: []string{
			"upgrade-deletes HelmRelease/removed-release-shop", "upgrade-deletes Deployment/web",
			"upgrade-deletes PersistentVolumeClaim/data high",
		},
	},
	{
		name: "new-release", restsOnAbsence: true,
		before: withChart(), after: top(shopWith("")), changed: 2, notes: []string{"upgrade-changes Deployment/web"},
	},
	{
		name: "name-from-secret", refusal: "comes from the value of a Secret",
		before: withChart(shopWith("")), edit: func(b *branch) { b.create("bootstrap", secret("s")) },
		after: files{"chart/Chart.yaml": chartVersion(2), "chart/templates/leak.yaml": configMap(
			`{{ (lookup "v1" "Secret" .Release.Namespace "s").data.key | b64dec | quote }}`, "")},
	},
	{
		name: "target-from-secret", refusal: "comes from the value of a Secret",
		before: withChart(shopWith("")), edit: func(b *branch) { b.create("bootstrap", secret("s")) },
		after: files{"chart/Chart.yaml": chartVersion(2), "chart/templates/leak.yaml": strings.Replace(child("a", ""), "NAMESPACE-a",
			`{{ (lookup "v1" "Secret" .Release.Namespace "s").data.key | b64dec | quote }}`, 1)},
	},
	{
		name: "chart-of-targets", changed: 2, findings: []string{"upgrade-deletes ConfigMap/c"},
		before: withChart(shopWith("")).and("chart/templates/a.yaml", child("z", "")).and("z/c.yaml", settings).and("b/s.yaml", secret("s")),
		after:  files{"chart/Chart.yaml": chartVersion(2), "chart/templates/a.yaml": strings.Replace(child("z", ""), "path: z", "path: b", 1)},
	},
	{
		name: "remediated", changed: 1, says: []string{"use the strategy rollback"},
		before: withChart(release("upgrade: {disableWait: true, remediation: {remediateLastFailure: true, strategy: uninstall}}")),
		after:  files{"chart/Chart.yaml": chartVersion(2), "chart/templates/web.yaml": strings.ReplaceAll(webApp, "app: web", "app: other")},
		findings: []string{
			"upgrade-fails Deployment/web spec.selector.matchLabels.app high", "upgrade-deletes Deployment/web",
			"upgrade-deletes PersistentVolumeClaim/data high",
		},
	},
	{
		name: "child-spec", before: top(child("a", "")).and("a/web.yaml", webApp).and("a/c.yaml", settings).and("b/web.yaml", newerApp),
		after: top(strings.Replace(child("a", ""), "path: a", "path: b", 1)), edit: hotfix, changed: 2,
		findings: []string{"upgrade-deletes ConfigMap/c", lostHotfix},
	},
	{
		name: "variable", changed: 2, notes: []string{"upgrade-restarts Deployment/web"},
		before: top(child("a", substituted), atHome("ConfigMap", "v", "data: {APP: app, 'N': '0'}")).and("a/web.yaml", withVariables),
		after:  top(child("a", substituted), atHome("ConfigMap", "v", "data: {APP: app, 'N': '0', LOG: must-not-print}")),
	},
	{
		name: "removed-child", before: top(child("a", "")).and("a/all.yaml", yamlList(claim, settings)), after: top().and("a/all.yaml", ""),
		changed: 2, findings: []string{
			"upgrade-deletes Kustomization/removed-child-a", "upgrade-deletes ConfigMap/c", "upgrade-deletes PersistentVolumeClaim/data high",
		},
	},
	{
		name: "orphaned", before: top(child("a", "targetNamespace: NAMESPACE, deletionPolicy: Orphan")).and("a/c.yaml", settings), after: top(),
		changed: 2, findings: []string{"upgrade-deletes Kustomization/orphaned-a"}, notes: []string{"prune-skipped ConfigMap/c"},
	},
	{
		name: "new-child", restsOnAbsence: true,
		before: top(), changed: 2, notes: []string{"upgrade-changes ConfigMap/c"},
		after: top(child("a", "targetNamespace: NAMESPACE-new"), "{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-new}}").
			and("a/c.yaml", settings),
	},
	{
		name: "no-namespace", restsOnAbsence: true,
		before: top(), after: top(child("a", "targetNamespace: absent")).and("a/c.yaml", settings),
		changed: 2, findings: []string{"upgrade-fails Namespace/absent high"},
	},
	{
		name: "moved", isRace: true, changed: 2, findings: []string{"prune-hazard PersistentVolumeClaim/data high"},
		before: top(child("a", ""), child("b", "")).and("a/c.yaml", settings).and("a/claim.yaml", claim).and("b/s.yaml", secret("s")),
		after:  files{"a/claim.yaml": "", "b/claim.yaml": claim}, says: []string{"set spec.prune to false on Kustomization/moved-a"},
	},
	{
		name: "held-back", before: withChart(shopWith("")), changed: 2,
		after:    top(shopWith("values: {persistent: false}"), atHome("ConfigMap", "bad, labels: {a: 'a b'}", "")),
		findings: []string{"upgrade-fails ConfigMap/held-back-bad metadata.labels high"},
		notes:    []string{"upgrade-not-reached PersistentVolumeClaim/data"},
	},
	{
		name: "does-not-build", before: top(child("a", "")).and("a/c.yaml", settings), after: files{"a/c.yaml": "must-not-print: ["},
		refusal: "does not build. a/c.yaml, line 1: not valid",
	},
	{
		name: "kept-by-kubectl", before: top(child("a", "")).and("a/all.yaml", yamlList(claim, settings)), after: files{"a/all.yaml": settings},
		edit:    func(b *branch) { b.do("kubectl", "annotate", "pvc/data", "kustomize.toolkit.fluxcd.io/prune=disabled") },
		changed: 1, findings: []string{
			"upgrade-deletes PersistentVolumeClaim/data high",
			`upgrade-reverts PersistentVolumeClaim/data metadata.annotations["kustomize.toolkit.fluxcd.io/prune"] high reverted`,
		},
		says: []string{"Do not use kubectl"}, reconcilesFirst: true,
	},
	{
		name: "unplaced", restsOnAbsence: true,
		before: top(child("a", "")).and("a/c.yaml", settings), after: top(child("a", "wait: false")),
		changed: 2, findings: []string{"upgrade-fails ConfigMap/c high"}, says: []string{"names no namespace"},
	},
	{
		name: "own-definition", restsOnAbsence: true, changed: 2, findings: []string{"upgrade-fails Gear/g apiVersion high"},
		before: withChart().and("chart/crds/a.yaml", definition("example.com", "Gear", "v1")),
		after:  top(shopWith(""), "{apiVersion: example.com/v1, kind: Gear, metadata: {name: g, namespace: NAMESPACE}}"),
	},
	{
		name: "misspelt", needsSchema: true, before: top(child("a", "")).and("a/c.yaml", settings),
		after:   top(child("a", "targetNamespace: NAMESPACE, prunes: true")),
		changed: 1, findings: []string{"upgrade-fails Kustomization/misspelt-a spec.prunes high"},
	},
	{
		name:    "regenerated",
		before:  top(child("a", "")).and("a/kustomization.yaml", "secretGenerator: [{name: s, literals: [a=must-not-print]}]"),
		after:   files{"a/kustomization.yaml": "secretGenerator: [{name: s, literals: [a=must-not-print-2]}]"},
		changed: 1, findings: []string{"upgrade-deletes Secret/s-fgc9tgmftm"},
	},
	{
		name: "misnamed-source", restsOnAbsence: true, before: top(child("a", "")).and("a/c.yaml", settings),
		after:   top(strings.Replace(child("a", ""), "name: NAMESPACE}", "name: absent}", 1)),
		refusal: "its source GitRepository/absent does not exist",
	},
	{
		name: "ignored-file", before: top(child("a", "")).and("a/c.yaml", settings).and(".gitignore", "*.env"),
		after:   files{"a/kustomization.yaml": "configMapGenerator: [{name: e, envs: [a.env]}]", "a/a.env": "A=must-not-print"},
		refusal: "kustomization does not build",
	},
	{
		name: "never-applied", before: top(child("a", "")).and("a/c.yaml", "a: ["), startsBroken: true, after: files{"README.md": "words"},
	},
	{
		name: "mended", before: top(child("a", "")).and("a/c.yaml", "a: ["), startsBroken: true,
		after: files{"a/c.yaml": settings}, changed: 1, notes: []string{"upgrade-changes ConfigMap/c"},
	},
	{
		name: "rotated", changed: 1, notes: []string{"upgrade-changes Secret/s"},
		says: []string{"data.rotated"}, neverSays: []string{"data.same"},
		before: top(child("a", decrypting)).and("a/s.yaml", sopsFile("before.yaml")), after: files{"a/s.yaml": sopsFile("after.yaml")},
		prepare: func(b *branch) {
			b.home.do("kubectl", "create", "secret", "generic", "sops", "--from-file=test.agekey="+fixture("sops", "identity.txt"))
		},
	},
	{
		name: "comma", before: top(child("a", "")).and("a/c.yaml", settings), after: files{"a/d.yaml": configMap(`"in-${REGION,,}"`, "")},
		refusal: "does not build, because kustomize crashes",
	},
	{
		name: "undecrypted", before: top(child("a", "")).and("a/c.yaml", settings), after: files{"a/s.yaml": sealed("must-not-print")},
		changed: 1, findings: []string{"upgrade-fails Secret/s high"},
	},
}

const substituted = "targetNamespace: NAMESPACE, postBuild: {substituteFrom: [{kind: ConfigMap, name: NAMESPACE-v}]}"

// childApplication is an Application that delivers the folder of its name.
func childApplication(name, metadata, origin string) string {
	return fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: NAMESPACE-%s, namespace: gitops, %s},
		spec: {project: default, source: {repoURL: 'REPOSITORY', targetRevision: main, path: %[1]s, %[3]s},
		syncPolicy: {automated: {prune: true}, %s}, destination: {server: 'https://kubernetes.default.svc', namespace: NAMESPACE}}}`,
		name, metadata, origin, noRetries)
}

const cascading = "finalizers: [resources-finalizer.argocd.argoproj.io]"

func applicationSet(pattern string) string {
	return `{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: NAMESPACE-set, namespace: gitops},
		spec: {generators: [{git: {repoURL: 'REPOSITORY', revision: main, directories: [{path: '` + pattern + `'}]}}]}}`
}

func inWave(wave, manifest string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {argocd.argoproj.io/sync-wave: '"+wave+"'}, ", 1)
}

var argoMerges = []mergeCase{
	{
		name: "parameter", before: withChart(childApplication("chart", "", "")), edit: hotfix, changed: 2,
		after:    top(childApplication("chart", "", "helm: {valuesObject: {persistent: false}}")),
		findings: []string{lostHotfix, "upgrade-deletes PersistentVolumeClaim/data high"},
	},
	{
		name: "cascade", before: top(childApplication("a", cascading, ""), childApplication("b", "", "")).and("a/c.yaml", settings).
			and("b/s.yaml", secret("s")),
		after: top(), changed: 3, notes: []string{"prune-skipped Secret/s"},
		findings: []string{"upgrade-deletes Application/cascade-a", "upgrade-deletes Application/cascade-b", "upgrade-deletes ConfigMap/c"},
	},
	{
		name: "new-application", before: top(), after: top(childApplication("a", "", "")).and("a/c.yaml", settings),
		changed: 2, notes: []string{"upgrade-changes ConfigMap/c"},
	},
	{
		name: "waves", before: top(childApplication("a", "", "")).and("a/web.yaml", inWave("1", webApp)), edit: hotfix, changed: 1,
		after:    files{"a/c.yaml": configMap("c, labels: {a: 'a b'}", "")},
		findings: []string{"upgrade-fails ConfigMap/c metadata.labels high"},
		notes:    []string{"upgrade-not-reached " + env + "[name=A].value conflicts"},
	},
	{
		name: "redrawn", changed: 1, findings: []string{"upgrade-reverts Secret/s data.key"}, notes: []string{"upgrade-changes Deployment/web"},
		before: withChart(childApplication("chart", "", "")).and("chart/templates/s.yaml",
			"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: '{{ randAlpha 9 }}', same: must-not-print}}"),
		after: files{"chart/values.yaml": "{tag: 2, persistent: true}"},
	},
	{
		name: "late-namespace", restsOnAbsence: true, before: top(childApplication("a", "", "")).and("a/c.yaml", settings), changed: 1,
		after: files{"a/more.yaml": yamlList(configMap("c, namespace: NAMESPACE-late", ""),
			inWave("5", "{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-late}}"))},
	},
	{
		name: "too-large", before: top(childApplication("a", "", "")).and("a/c.yaml", settings), changed: 1,
		after:    files{"a/large.yaml": configMap("large", "data: {a: "+strings.Repeat("a", 256<<10)+"}")},
		findings: []string{"upgrade-fails ConfigMap/large metadata.annotations high"},
	},
	{
		name: "emptied", before: top(childApplication("a", "", "")).and("a/c.yaml", settings), after: files{"a/c.yaml": "# Nothing is left."},
		changed: 1, findings: []string{"upgrade-fails Application/emptied-a high"},
	},
	{
		name: "never-rendered", before: top(childApplication("a", "", "plugin: {name: absent}")).and("a/c.yaml", settings), startsBroken: true,
		after: files{"README.md": "words"},
	},
	{
		name: "never-built", before: top(childApplication("a", "", "")).and("a/c.yaml", settings+"["), startsBroken: true,
		after: files{"a/c.yaml": settings}, changed: 1, notes: []string{"upgrade-changes ConfigMap/c"},
	},
	{
		name: "broken-branch", before: top(childApplication("a", "", "")).and("a/c.yaml", settings).and("a/s.yaml", secret("s")),
		after: files{"a/c.yaml": settings, "a/s.yaml": ""}, changed: 1, findings: []string{"upgrade-deletes Secret/s high"},
		breaking: files{"a/c.yaml": settings + "["},
	},
	{
		name: "other-jsonnet", before: top(childApplication("a", "", "")).and("a/c.jsonnet", jsonnetSettings), after: files{"README.md": "words"},
	},
	{
		name: "jsonnet", before: top(childApplication("a", "", "")).and("a/c.jsonnet", "import '../lib/c.libsonnet'").
			and("lib/c.libsonnet", jsonnetSettings),
		after: files{"lib/c.libsonnet": jsonnetSettings + " + {data: {}}"}, refusal: "it has Jsonnet",
	},
	{name: "set-spec", before: top(applicationSet("apps/*")), after: top(applicationSet("other/*")), refusal: "ApplicationSet/set-spec-set"},
	{
		name: "set-input", before: top(applicationSet("apps/*")).and("apps/a/c.yaml", settings), after: files{"apps/b/c.yaml": settings},
		refusal: "a generator of ApplicationSet/set-input-set",
	},
	{name: "same-input", before: top(applicationSet("apps/*")).and("apps/a/c.yaml", settings), after: files{"apps/a/s.yaml": secret("s")}},
}

const jsonnetSettings = "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'c'}}"

func (c mergeCase) check(o *outcome) {
	t := o.t
	t.Helper()

	if c.refusal != "" {
		equal(t, "exit code and verdict", []any{exitFailed, report.Refused}, []any{o.code, o.Verdict})
		contains(t, fmt.Sprint(o.Refusals), string(report.ReasonUnreadable), c.refusal)

		return
	}

	equal(t, "refusals", nil, o.Refusals)
	equal(t, "findings", sortedCopy(c.findings), outlines(o.Findings))
	equal(t, "changed targets", c.changed, len(o.Targets))
	contains(t, strings.Join(outlines(o.Notes), "\n")+"\n", c.notes...)
	contains(t, o.stdout, c.says...)
	lacks(t, o.stdout, c.neverSays...)
}

// uids holds the objects that the branch has delivered, and that are not being deleted.
func (b *branch) uids() map[string]types.UID {
	uids := map[string]types.UID{}

	for _, item := range slices.Concat(b.items(mergeKinds), b.own("Kustomization", "HelmRelease", "Application")) {
		if o := (&testcluster.Object{Object: item}); o.GetDeletionTimestamp() == nil && !strings.HasPrefix(o.GetName(), "sh.helm.") {
			uids[nameOf(o)] = o.GetUID()
		}
	}

	return uids
}

func (c mergeCase) run(t *testing.T, p *plane, e engine) {
	b := p.newBranch(t, e, c.name, c.before)

	if c.prepare != nil {
		c.prepare(b)
	}

	if b.flux != nil {
		e.create(b.delivery, "path: top, targetNamespace: null")
	} else {
		b.home.create("bootstrap", application(b.ns, "source: {repoURL: 'file://"+b.dir+"', targetRevision: main, path: top}, "+
			"syncPolicy: {automated: {prune: true}}"))
	}

	if b.settle() == c.startsBroken {
		t.Fatalf("the first commit did not end as expected: %v", b.field("status"))
	}

	if c.edit != nil {
		c.edit(b)
	}

	if c.breaking != nil {
		b.propose(c.breaking)
		b.commit()
	}

	b.open(c.after)

	if isRecording() && !c.needsSchema {
		b.recordCluster("case-" + c.name)
	}

	o := b.preview("-o", "markdown")
	c.check(o)

	if strings.HasPrefix(c.refusal, "does not build") {
		b.commit()
		equal(t, "the engine succeeds", false, b.settle())
	}

	if c.refusal != "" || c.isRace || c.startsBroken && c.changed == 0 {
		return
	}

	tried := reportOf(t, "preview", "-A", "--checkout", b.checkout(), "--server-check", "--kubeconfig", b.Kubeconfig, "-o", "markdown")
	equal(t, "findings with --server-check", briefs(o.Findings), briefs(tried.Findings))

	before := b.uids()
	redrawn := map[string]string{}

	for _, f := range o.Findings {
		if f.Underlying == report.UpgradeChanges {
			redrawn[f.Path] = b.do("kubectl", "get", "secret/s", "-o", "jsonpath={."+f.Path+"}")
		}
	}

	if c.reconcilesFirst {
		b.settle()
	}

	b.commit()

	// A release that has been uninstalled after a failed upgrade is installed again, and is then ready.
	h := happened{Fails: !b.settle() || b.home.do("kubectl", "get", "events", "-o", "name",
		"--field-selector", "reason=UpgradeFailed,involvedObject.name="+b.ns+"-shop") != ""}

	for name, uid := range b.uids() {
		if before[name] == uid {
			delete(before, name)
		}
	}

	for name := range before {
		h.Deleted = append(h.Deleted, name)
	}

	if slices.Sort(h.Deleted); c.reconcilesFirst {
		// The edit is on the object that is deleted.
		h.Lost = h.Deleted
	} else if c.edit != nil && !strings.Contains(fmt.Sprint(b.get("Deployment/web")), "hotfix") {
		h.Lost = []string{"Deployment/web"}
	}

	for path, was := range redrawn {
		equal(t, path+" keeps its value", false, was == b.do("kubectl", "get", "secret/s", "-o", "jsonpath={."+path+"}"))
	}

	equal(t, "what happens", h, foretold(o))
}

// runMerges runs the cases one after the other, since each previews all targets of the cluster.
func runMerges(t *testing.T, p *plane, e engine, all []mergeCase) {
	for _, c := range all {
		t.Run(c.name, func(t *testing.T) { c.run(t, p, e) })
	}
}

func TestEngineFluxMerges(t *testing.T) {
	p, e := startBothOfFlux(t)
	runMerges(t, p, e, fluxMerges)
}

func TestEngineArgoMerges(t *testing.T) {
	p, e := startArgo(t)
	runMerges(t, p, e, argoMerges)
}

func TestRecordedMerges(t *testing.T) {
	t.Parallel()

	for kind, all := range map[string][]mergeCase{"Kustomization": fluxMerges, "Application": argoMerges} {
		for _, c := range slices.DeleteFunc(slices.Clone(all), func(c mergeCase) bool { return c.needsSchema }) {
			t.Run(c.name, func(t *testing.T) {
				r := recordedMerge{Namespace: c.name, Kind: kind, Before: c.before, After: c.after}

				if o := r.replay(t, "case-"+c.name, "-o", "markdown"); c.restsOnAbsence {
					equal(t, "it says what it could not see", true, len(o.Refusals) > 0 || strings.Contains(o.stdout, "cannot be read"))
				} else {
					c.check(o)
				}
			})
		}
	}
}
