package main

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// auditLog times an audit of the demo's dump with a generated log of 1 GiB, in which every tenth event is about one of its findings.
func auditLog(b *timer) error {
	const event = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Request","stage":"ResponseComplete","verb":"patch",` +
		`"requestURI":"/api/v1/namespaces/shop/configmaps/%[1]s?fieldManager=kubectl-patch","user":{"username":"user-%[2]d"},` +
		`"objectRef":{"resource":"configmaps","namespace":"shop","name":"%[1]s"},"responseStatus":{"code":200},` +
		`"requestObject":{"data":{"a":"%0700[2]d"}},` +
		`"requestReceivedTimestamp":"2020-01-01T00:00:00.000000Z","stageTimestamp":"2020-01-01T00:00:00.000000Z"}` + "\n"

	path := b.generate("audit.log", func(w io.Writer) {
		for i, size := 0, 0; size < 1<<30; i++ {
			name := fmt.Sprint("c-", i)
			if i%10 == 0 {
				name = "web"
			}

			n, _ := fmt.Fprintf(w, event, name, i%1000)
			size += n
		}
	})

	dumps := filepath.Join(testcluster.Root(), "fixtures", "dumps")
	audit := []string{ours, "-n", "shop", "--from", filepath.Join(dumps, "shop.json"), "--from", filepath.Join(dumps, "shop-cluster.json")}

	fmt.Println(sizeHeader)
	b.size("A release, from a dump", audit)
	b.size("The same, with an audit log of 1 GiB", append(audit, "--audit-log", path))

	return nil
}
