package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
)

const (
	findings     = 20_000
	shopManifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: '0'}}"
)

// growth shows, of each input that can be long, what ten times as much of it costs.
func growth(b *timer) error {
	fmt.Println(growthHeader)

	for _, format := range []string{"text", "json", "yaml", "hosting", "markdown", "html", "junit", "prometheus", "openreports"} {
		b.growth(fmt.Sprintf("`-A -o %s`, %d findings", format, findings), findings, func(n int) []string {
			return append(b.strays("a", n), "-o", format)
		})
	}

	b.growth(fmt.Sprintf("`show` of a YAML report of %d findings", findings), findings, func(n int) []string {
		return []string{ours, "show", b.report("yaml", "a", n)}
	})

	b.growth(fmt.Sprintf("`compare` of %d findings with as many others", findings), findings, func(n int) []string {
		return []string{ours, "compare", b.report("json", "a", n), b.report("json", "b", n)}
	})

	for _, n := range []int{findings, 50_000} {
		b.growth(fmt.Sprintf("`exemptions` for %d findings", n), n, func(n int) []string {
			return []string{ours, "exemptions", b.report("json", "a", n)}
		})
	}

	b.growth(fmt.Sprintf("%d exemptions, and %d findings", findings/4, findings), findings, func(n int) []string {
		exemptions := b.run([]string{ours, "exemptions", b.report("json", "a", n/4)}).stdout
		return append(b.strays("a", n), "--config", b.file(fmt.Sprint("config-", n, ".yaml"), exemptions))
	})

	b.growth("An env list of 3000", 3000, b.longEnv)
	b.growth("200 releases that render into `kube-system`", 200, b.sharedNamespace)

	return nil
}

func (b *timer) file(name, content string) string {
	return b.generate(name, func(w io.Writer) { _, _ = io.WriteString(w, content) })
}

// strays is an audit that finds so many objects made by hand, twenty to a namespace.
func (b *timer) strays(prefix string, n int) []string {
	dump := b.jsonDump(fmt.Sprint(prefix, n, "-dump.json"), n, func(i int) string {
		return configMap("kubectl-create", fmt.Sprint("team-", i/20), fmt.Sprint(prefix, "-", i), "", 10)
	})

	release := releaseRecord("shop", "shop", shopManifest) + configMap("helm", "shop", "c", stampOf("shop", "shop"), 1)

	return []string{ours, "-A", "--from", dump, "--from", b.file("release.json", release)}
}

// report saves the report of such an audit.
func (b *timer) report(format, prefix string, n int) string {
	path := b.path(fmt.Sprint(prefix, n, "-report.", format))
	b.run(append(b.strays(prefix, n), "-o", format+"="+path))

	return path
}

// longEnv is an audit of a Deployment with so many variables, of which one in ten was set by hand.
func (b *timer) longEnv(n int) []string {
	var declared, live, ofDeployer, ofPerson []string

	for i := range n {
		variable := fmt.Sprintf(`{"name":"V%d","value":"a"}`, i)
		field := fmt.Sprintf(`"k:{\"name\":\"V%d\"}":{".":{},"f:name":{},"f:value":{}}`, i)

		if live = append(live, variable); i%10 == 0 {
			ofPerson = append(ofPerson, field)
		} else {
			declared = append(declared, variable)
			ofDeployer = append(ofDeployer, field)
		}
	}

	entry := func(manager string, fields []string) string {
		return fmt.Sprintf(`{"manager":%q,"operation":"Update","apiVersion":"apps/v1","time":"2026-01-01T00:00:00Z","fieldsType":"FieldsV1",`+
			`"fieldsV1":{"f:spec":{"f:template":{"f:spec":{"f:containers":{"k:{\"name\":\"app\"}":{"f:env":{%s}}}}}}}}`,
			manager, strings.Join(fields, ","))
	}

	deployment := func(metadata string, env []string) string {
		return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{%s"name":"web","namespace":"shop"},`+
			`"spec":{"template":{"spec":{"containers":[{"name":"app","env":[%s]}]}}}}`, metadata, strings.Join(env, ","))
	}

	managed := fmt.Sprintf(`%s"managedFields":[%s,%s],`, stampOf("shop", "shop"), entry("helm", ofDeployer), entry("kubectl-set", ofPerson))
	dump := releaseRecord("shop", "shop", deployment("", declared)) + deployment(managed, live)

	return []string{ours, "-n", "shop", "--release", "shop", "--from", b.file(fmt.Sprint("env-", n, ".json"), dump)}
}

// sharedNamespace is an audit of so many releases, each with fifty objects in one namespace that is not its own.
func (b *timer) sharedNamespace(n int) []string {
	var dump strings.Builder

	for i := range n {
		var manifest []string

		release := fmt.Sprint("team-", i)

		for j := range 50 {
			name := fmt.Sprint(release, "-", j)
			manifest = append(manifest,
				fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: kube-system}, data: {a: '0'}}", name))
			dump.WriteString(configMap("helm", "kube-system", name, stampOf(release, release), 1))
		}

		dump.WriteString(releaseRecord(release, release, strings.Join(manifest, "\n---\n")))
	}

	return []string{ours, "-A", "--from", b.file(fmt.Sprint("shared-", n, ".json"), dump.String())}
}

// stampOf is what Helm adds to the metadata of a release's objects.
func stampOf(namespace, name string) string {
	return fmt.Sprintf(`"labels":{"app.kubernetes.io/managed-by":"Helm"},`+
		`"annotations":{"meta.helm.sh/release-name":%q,"meta.helm.sh/release-namespace":%q},`, name, namespace)
}

func releaseRecord(namespace, name, manifest string) string {
	var packed bytes.Buffer

	w := gzip.NewWriter(&packed)
	_, _ = fmt.Fprintf(w, `{"name":%q,"namespace":%q,"version":1,"info":{"status":"deployed"},"manifest":%q}`, name, namespace, manifest)
	_ = w.Close()

	data := base64.StdEncoding.EncodeToString(base64.StdEncoding.AppendEncode(nil, packed.Bytes()))

	return fmt.Sprintf(
		`{"apiVersion":"v1","kind":"Secret","data":{"release":%q},"metadata":{"name":"sh.helm.release.v1.%s.v1","namespace":%q,`+
			`"labels":{"owner":"helm","name":%[2]q,"version":"1","status":"deployed"},"managedFields":[{"manager":"Helm"}]}}`, data, name, namespace)
}
