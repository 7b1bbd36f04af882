package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/fluxcd/pkg/envsubst"

	"github.com/driftaudit/driftaudit/internal/testing/testworld"
)

// transformations are all that Flux's substitution can do to the variable T. Its value has the form x.y-z, in lower case.
var transformations = []string{
	"${T}", "${T,}", "${T,,}", "${T^}", "${T^^}", "${#T}", "${T:4}", "${T:0:2}", "${T: -2}", "${T:1:7}",
	"${T#*.}", "${T##*-}", "${T%-*}", "${T%%.*}", "${T/./-}", "${T//-/0}", "${T/#q/0}", "${T/%q/0}",
	"${T=a}", "${T:=a}", "${T:-a}", "${T:?a}", "${T:+a}", "${ABSENT:=${T}}", "${PUBLIC/a/${T%%.*}}",
}

// markedToken is a value that is made of pairs of letters which no word, and no hexadecimal id, has.
func markedToken(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))

	part := func() string {
		letters := []byte("q")
		for range 2 + random.IntN(5) {
			letters = append(letters, "jqz"[random.IntN(3)])
		}

		return string(letters) + "q"
	}

	return part() + "." + part() + "-" + part()
}

var partOfToken = regexp.MustCompile(`(?i)[jqz]{2}`)

// substitutedManifests puts each transformation into a name, a namespace and keys, wherever Kubernetes allows its result.
// written holds the names and paths as a report must show them.
func substitutedManifests(t *testing.T, token string) (manifests string, written []string) {
	var documents []string

	for i, variable := range transformations {
		result := got(envsubst.Eval(variable, func(name string) (string, bool) {
			return map[string]string{"T": token, "PUBLIC": "a"}[name], true
		}))(t)

		name := fmt.Sprint("c", i)
		if result == strings.ToLower(result) {
			name = fmt.Sprint("c", i, "x", variable)
		}

		// kustomize cannot move a name with a comma, so the namespace is written into each object.
		namespace := "plain"
		if result == strings.ToLower(result) && !strings.Contains(result, ".") {
			namespace = fmt.Sprint("n", i, variable)
			documents = append(documents, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %q}}", namespace))
		}

		documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap,
			metadata: {name: %q, namespace: %q, labels: {%[3]q: a}}, data: {%[3]q: a}}`, name, namespace, "k"+variable))
		written = append(written, namespace+" "+name)
	}

	// The workload is in the namespace of the transformation that keeps the token's first part.
	named := strings.NewReplacer("{name: web}", `{name: "${T%%.*}", namespace: "n13${T%%.*}"}`, "web:1", "${T}/web:1")
	workload := deployment("", `env: [{name: "${T^^}", value: a}], envFrom: [{secretRef: {name: "${T##*-}"}}]`)
	documents = append(documents, named.Replace(workload))

	return yamlList(documents...), written
}

func checkNoPartOf(t *testing.T, token string, outputs ...string) {
	t.Helper()

	for _, text := range outputs {
		// Base64 has every pair of letters by chance. The callers decode the payloads, and the page has only digests in it.
		text = regexp.MustCompile(`[A-Za-z0-9+/]{40,}`).ReplaceAllString(text, "")

		if at := partOfToken.FindStringIndex(text); at != nil {
			t.Errorf("a part of %s is in:\n%.400s", token, text[max(0, at[0]-200):])
		}
	}
}

// checkConcealed audits in every format, after each ConfigMap has been edited by hand.
func checkConcealed(t *testing.T, token string, cluster ...string) {
	t.Helper()

	manifests, written := substitutedManifests(t, token)
	checkout := writeTree(t, map[string]string{"all.yaml": manifests})
	testworld.Commit(t, checkout)

	folder := t.TempDir()
	args := slices.Concat([]string{"gitops", "-A", "--checkout", checkout, "--owner-label", "team"}, cluster)

	for _, format := range []string{"text", "markdown", "html", "yaml", "junit", "prometheus", "openreports"} {
		args = append(args, "-o", format+"="+filepath.Join(folder, format))
	}

	o := reportOf(t, args...)
	equal(t, "refusals", nil, o.Refusals)

	outputs := []string{o.stderr, o.stdout, string(got(json.Marshal(o.payloads()))(t))}
	for _, file := range got(filepath.Glob(folder + "/*"))(t) {
		outputs = append(outputs, readFile(t, file))
	}

	checkNoPartOf(t, token, outputs...)

	var named []string

	for _, f := range o.Findings {
		if f.Object.Kind == "ConfigMap" && strings.HasPrefix(f.Path, "data") {
			named = append(named, f.Object.Namespace+" "+f.Object.Name)
			contains(t, f.Path, "k${")
		}
	}

	equal(t, "the edited objects", sortedCopy(written), sortedCopy(named))
}

const recordedSeed = 1

func TestEngineFluxConcealsEachTransformation(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			token := markedToken(seed)
			manifests, _ := substitutedManifests(t, token)

			p, e := startFlux(t)
			d := &delivery{space: p.space(t, "plain"), engine: e, home: &space{p, t, home}}
			commit := testworld.Commit(t, writeTree(t, map[string]string{"all.yaml": manifests}))

			e.offer(d.home, d.ns, fstest.MapFS{"all.yaml": {Data: []byte(manifests), Mode: 0o600}}, commit)
			d.home.create("bootstrap", "{apiVersion: v1, kind: Secret, metadata: {name: variables}, stringData: {T: "+token+"}}")
			e.create(d, "targetNamespace: null, postBuild: {substitute: {PUBLIC: a}, substituteFrom: [{kind: Secret, name: variables}]}")
			d.deliver()

			for _, item := range d.items("configmaps", "-A", "-l", "kustomize.toolkit.fluxcd.io/name") {
				metadata := item["metadata"].(map[string]any)
				(&space{p, t, metadata["namespace"].(string)}).patch("k9s", fmt.Sprint("ConfigMap/", metadata["name"]), "{data: null}")
			}

			// What else is in such a namespace, or is named after such a workload, must not give the name away.
			first, _, _ := strings.Cut(token, ".")
			workload := &space{p, t, "n13" + first}
			workload.create("kubectl-create", configMap("stray", ""))
			workload.patch("k9s", "Deployment/"+first, inApp("image: "+token+"/web:2, env: [{name: "+strings.ToUpper(token)+", value: b}]"))
			workload.somePod()

			checkConcealed(t, token, "--kubeconfig", p.listerKubeconfig)

			if isRecording() && seed == recordedSeed {
				d.save(recording("Kustomization", "concealed"), slices.Concat(d.home.items("kustomizations,gitrepositories,secrets"),
					d.items("configmaps,namespaces", "-A", "-l", "kustomize.toolkit.fluxcd.io/name"),
					workload.items("deployments,replicasets,pods"), []map[string]any{workload.get("ConfigMap/stray").Object}))
			}
		})
	}
}

func TestEachTransformationOfASecretIsConcealed(t *testing.T) {
	t.Parallel()
	checkConcealed(t, markedToken(recordedSeed), "--from", recording("Kustomization", "concealed"))
}

func TestANameFromASecretThatHasChangedSinceIsConcealed(t *testing.T) {
	t.Parallel()

	token := markedToken(recordedSeed)
	manifests, _ := substitutedManifests(t, token)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

	checkout := writeTree(t, map[string]string{"all.yaml": manifests})

	for name, alter := range map[string]func(secret string) string{
		"rotated": func(secret string) string {
			secret = regexp.MustCompile(`"time":"[^"]*"`).ReplaceAllString(secret, `"time":"2100-01-01T00:00:00Z"`)
			return strings.Replace(secret, encode(token), encode("other.than-before"), 1)
		},
		"deleted": func(secret string) string { return strings.Replace(secret, `"name":"variables"`, `"name":"other"`, 1) },
	} {
		var dump strings.Builder

		for line := range strings.Lines(readFile(t, recording("Kustomization", "concealed"))) {
			if strings.Contains(line, encode(token)) {
				line = alter(line)
			}

			dump.WriteString(line)
		}

		o := reportOf(t, "gitops", "-A", "--checkout", checkout, "--from", writeTemp(t, "dump.json", dump.String()))
		payloads := string(got(json.Marshal(o.payloads()))(t))
		checkNoPartOf(t, name+" "+token, o.stdout, o.stderr, fmt.Sprint(o.Findings, o.Notes, o.Targets), payloads)

		// Without the value, several of the variable's forms could have given the name of the env var.
		contains(t, o.stdout, "Deployment/${T%%.*} in n13${T%%.*}: env ${T")
	}
}

func TestAVariableThatHasChangedSinceHidesNoOtherDrift(t *testing.T) {
	t.Parallel()

	checkout, _ := replay(t, "Kustomization")

	dump := altered(t, "Kustomization", "variables", func(o map[string]any) {
		if o["kind"] == "Secret" {
			o["metadata"].(map[string]any)["managedFields"].([]any)[0].(map[string]any)["time"] = "2026-12-25T20:07:00Z"
		}
	})

	dump = writeTemp(t, "dump.json", strings.ReplaceAll(readFile(t, dump), `"name":"web-eu"`, `"name":"renamed"`))

	o := reportOf(t, "gitops", "-n", home, "variables", "--checkout", checkout, "--from", dump)
	o.find("field-changed ConfigMap/settings data.login")
	o.find("not-compared ConfigMap/settings")
	o.find("object-missing Deployment/web-eu")
}

func TestKustomizeDoesNotWarnOfDeprecatedFields(t *testing.T) {
	t.Parallel()
	slow(t)

	checkout := t.TempDir()
	must(t, os.CopyFS(checkout, os.DirFS(fixture("repository"))))

	// The Kustomization has a targetNamespace, and the variable REGION.
	for name, content := range map[string]string{
		"variables/kustomization.yaml":      "{bases: [more], commonLabels: {}, resources: [settings.yaml, web.yaml]}",
		"variables/more/kustomization.yaml": "resources: [c.yaml]", "variables/more/c.yaml": configMap(`"in-${REGION}"`, ""),
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(checkout, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(checkout, name), []byte(content), 0o600))
	}

	o := inProcessOfItsOwn(t, nil, "gitops", "-n", home, "variables", "--checkout", checkout,
		"--from", recording("Kustomization", "repository"))
	equal(t, "refusals", nil, o.Refusals)
	o.find("object-missing ConfigMap/in-eu")
	lacks(t, o.stderr, "deprecated")
}
