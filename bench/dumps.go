package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// configMap is a ConfigMap in JSON, as a server gives it. metadata holds further fields, each with a comma after it.
func configMap(manager, namespace, name, metadata string, size int) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","data":{"a":"%0*d"},"metadata":{%s"name":%q,"namespace":%q,"uid":"%036s",`+
		`"creationTimestamp":"2026-01-01T00:00:00Z","resourceVersion":"1","managedFields":[{"manager":%q,"operation":"Update","apiVersion":"v1",`+
		`"time":"2026-01-01T00:00:00Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:a":{}}}}]}}`,
		size, 0, metadata, name, namespace, name, manager)
}

// jsonDump writes a List of so many objects.
func (b *timer) jsonDump(name string, objects int, item func(int) string) string {
	return b.generate(name, func(w io.Writer) {
		separator := `{"apiVersion":"v1","items":[`

		for i := range objects {
			_, _ = fmt.Fprintln(w, separator, item(i))
			separator = ","
		}

		_, _ = fmt.Fprint(w, `],"kind":"List"}`)
	})
}

func (b *timer) yamlDump(name string, objects int, item func(int) string) string {
	return b.generate(name, func(w io.Writer) {
		_, _ = fmt.Fprintln(w, "apiVersion: v1\nitems:")

		for i := range objects {
			text, _ := yaml.JSONToYAML([]byte("[" + item(i) + "]"))
			_, _ = w.Write(text)
		}

		_, _ = fmt.Fprintln(w, "kind: List")
	})
}

// ownerless is a ConfigMap with no owner. Such an object is costly, because the search for unmanaged objects must
// remember it. Few have the same labels.
func ownerless(i int) string { return labelled(i, "") }

// mixed gives every other object an owner, as pods and replica sets have.
func mixed(i int) string {
	if i%4 < 2 {
		return ownerless(i)
	}

	return labelled(i, `"ownerReferences":[{"apiVersion":"apps/v1","kind":"Deployment","name":"web","uid":"1","controller":true}],`)
}

func labelled(i int, metadata string) string {
	labels := fmt.Sprintf(`"labels":{"app.kubernetes.io/name":"app-%d","app.kubernetes.io/component":"worker","team":"team-%d"},`, i/20, i%500)
	manager := []string{"some-operator", "argocd-controller"}[i%2]

	return configMap(manager, fmt.Sprint("team-", i%500), fmt.Sprint("c-", i), metadata+labels, 2100)
}

// editedDeployment is what an operator made for its owner, and to which someone has added a variable with kubectl set env.
func editedDeployment(i int) string {
	var env, owned []string

	for n := range 12 {
		env = append(env, fmt.Sprintf(`{"name":"V%d","value":"%d"}`, n, i))
		owned = append(owned, fmt.Sprintf(`"k:{\"name\":\"V%d\"}":{".":{},"f:name":{},"f:value":{}}`, n))
	}

	entry := func(manager, container string) string {
		return fmt.Sprintf(`{"manager":%q,"operation":"Update","apiVersion":"apps/v1","time":"2026-01-01T00:00:00Z","fieldsType":"FieldsV1",`+
			`"fieldsV1":{"f:spec":{"f:template":{"f:spec":{"f:containers":{"k:{\"name\":\"app\"}":{%s}}}}}}}`, manager, container)
	}
	ofOperator := entry("some-operator", `".":{},"f:name":{},"f:image":{},"f:env":{`+strings.Join(owned[1:], ",")+`}`)
	ofPerson := entry("kubectl-set", `"f:env":{`+owned[0]+`}`)

	return fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"d-%d","namespace":"team-%d","uid":"%036[1]d",`+
		`"ownerReferences":[{"apiVersion":"example.com/v1","kind":"App","name":"a","uid":"1"}],"managedFields":[%[3]s,%s]},`+
		`"spec":{"replicas":1,"revisionHistoryLimit":10,"progressDeadlineSeconds":600,"template":{"spec":{"dnsPolicy":"ClusterFirst",`+
		`"restartPolicy":"Always","containers":[{"name":"app","image":"app:1","imagePullPolicy":"IfNotPresent","env":[%s]}]}}},`+
		`"status":{"observedGeneration":2,"conditions":[{"type":"Available","status":"True"},{"type":"Progressing","status":"True"}]}}`,
		i, i%500, ofOperator, ofPerson, strings.Join(env, ","))
}

// largeDumps sizes audits of the demo's releases among very many other objects.
func largeDumps(b *timer) error {
	estate := filepath.Join(testcluster.Root(), "fixtures", "dumps", "estate.json")

	row := func(command, dump, path string, args ...string) {
		if info, err := os.Stat(path); err == nil {
			b.size(fmt.Sprintf("`%s` on %s, %d MiB", command, dump, info.Size()>>20),
				append([]string{ours, command, "--from", estate, "--from", path}, args...))
		}
	}

	fmt.Println(sizeHeader)
	row("-A", "a YAML dump of 15,000 objects", b.yamlDump("small.yaml", 15_000, mixed))
	row("-A", "a JSON dump of 15,000 objects", b.jsonDump("small.json", 15_000, mixed))
	row("-A", "a JSON dump of 150,000 objects", b.jsonDump("large.json", 150_000, mixed))
	row("managers", "the same", b.path("large.json"), "--dead", "kubectl-patch")
	row("-A", "as many, of which none has an owner", b.jsonDump("ownerless.json", 150_000, ownerless))
	row("-A", "15,000 undeclared Deployments, each with an edit", b.jsonDump("edited.json", 15_000, editedDeployment))

	return nil
}
